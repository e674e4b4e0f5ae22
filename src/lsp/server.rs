//! The handlers of requests and notifications.
//!
//! All handlers run on one thread and interleave at `.await` points. To preserve message order, each one mutates the
//! session, or takes its snapshot, before its first `.await`.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::{Client, LanguageServer, LspService};

use super::capabilities::{ResolvedClientCapabilities, build_server_capabilities};
use super::documents::{Cursor, resolve_file_path};
use super::notifier::ClientNotifier;
use super::session::Session;
use super::settings_sources::SettingsSources;
use super::{commands, exit, items, loading, transport};
use crate::completion::{Suggestion, Trigger};

/// Serves one client on standard input and output, until it sends `exit` or disconnects.
pub fn serve() -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime.block_on(async {
        let (service, socket) = LspService::build(|client| Server { client, session: OnceLock::new() })
            .custom_method(transport::CURSOR_METHOD, Server::did_move_cursor)
            .finish();
        transport::run_message_loop(service, socket, |server| server.session.get().is_some()).await;
    });
    exit::exit_process()
}

struct Server {
    client: Client,
    session: OnceLock<Arc<Session>>,
}

impl Server {
    fn session(&self) -> &Arc<Session> {
        self.session.get().expect("`initialize` is handled before any other message")
    }

    /// A custom notification is needed because the standard requests that carry the cursor position, such as
    /// `textDocument/documentHighlight`, may be routed to only one server.
    async fn did_move_cursor(&self, params: TextDocumentPositionParams) {
        let session = self.session();
        if let Some(cursor) = session.documents.resolve_cursor(&params) {
            session.schedule_prefetch(cursor.position);
        }
    }

    async fn request_suggestions(&self, cursor: &Cursor, trigger: Trigger) -> Result<Vec<Suggestion>> {
        let session = self.session();
        if session.notifier.is_paused() {
            return Ok(Vec::new());
        }
        let request_id = session.history.record_request(cursor);
        let outcome = session.worker.submit_request(cursor.position.clone(), trigger).await.map_err(|error| {
            log::error!("completion request failed: {error:#}");
            Error { message: error.to_string().into(), ..Error::internal_error() }
        })?;
        let Some(outcome) = outcome else { return Ok(Vec::new()) };
        session.history.record_outcome(request_id, cursor, &outcome);
        Ok(outcome.unwrap_or_default())
    }
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        if let Some(process_id) = params.process_id {
            exit::exit_with_client(process_id);
        }
        let client_capabilities = ResolvedClientCapabilities::new(&params);
        let sources = SettingsSources {
            workspace_folders: resolve_initial_folders(&params),
            client_settings: params.initialization_options.unwrap_or_default(),
        };
        let notifier = ClientNotifier::spawn(self.client.clone(), client_capabilities);
        let session = self.session.get_or_init(|| Arc::new(Session::new(client_capabilities, sources, notifier)));
        let capabilities =
            build_server_capabilities(client_capabilities.encoding, session.is_menu_registered(), &commands::NAMES);
        let server_info =
            ServerInfo { name: "retrograph".to_owned(), version: Some(env!("CARGO_PKG_VERSION").to_owned()) };
        Ok(InitializeResult { capabilities, server_info: Some(server_info) })
    }

    async fn initialized(&self, _: InitializedParams) {
        let session = self.session();
        if session.mark_started() {
            // Problems in the settings cannot be shown before this notification.
            session.reload_settings();
            session.spawn_settings_poller();
            loading::spawn_model_thread(Arc::clone(session));
        }
    }

    async fn shutdown(&self) -> Result<()> {
        exit::mark_shutdown_requested();
        self.session().purge_cache();
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let session = self.session();
        session.handle_edit(session.documents.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let session = self.session();
        let uri = &params.text_document.text_document_identifier.uri;
        session.handle_edit(session.documents.apply_changes(uri, params.content_changes));
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        if let Some(path) = resolve_file_path(&params.text_document.uri) {
            self.session().notify_file_saved(path);
        }
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.session().close_document(&params.text_document.uri);
    }

    async fn notebook_did_open(&self, params: DidOpenNotebookDocumentParams) {
        let session = self.session();
        session.handle_edit(session.documents.open_notebook(params));
    }

    async fn notebook_did_change(&self, params: DidChangeNotebookDocumentParams) {
        let session = self.session();
        session.handle_edit(session.documents.apply_notebook_changes(params));
    }

    async fn notebook_did_close(&self, params: DidCloseNotebookDocumentParams) {
        self.session().close_document(&params.notebook_document.uri);
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        let session = self.session();
        if let Some(client_settings) = params.settings.get("retrograph") {
            session.set_client_settings(client_settings.clone());
        }
        session.reload_settings();
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let WorkspaceFoldersChangeEvent { added, removed } = &params.event;
        self.session().change_workspace_folders(resolve_folder_paths(added), &resolve_folder_paths(removed));
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<LspAny>> {
        let message = commands::execute_command(&params.command, self.session(), &self.client).await?;
        Ok(Some(message.into()))
    }

    async fn inline_completion(&self, params: InlineCompletionParams) -> Result<Option<InlineCompletionResponse>> {
        let session = self.session();
        let Some(cursor) = session.documents.resolve_cursor(&params.text_document_position_params) else {
            return Ok(None);
        };
        let trigger = match params.context.trigger_kind {
            InlineCompletionTriggerKind::Invoked => Trigger::Invoked,
            _ => Trigger::Automatic { confidence: session.settings().confidence },
        };
        let suggestions = self.request_suggestions(&cursor, trigger).await?;
        let items = items::build_inline_items(&cursor, suggestions, session.client_capabilities);
        Ok(Some(InlineCompletionResponse::InlineCompletionItemList(items)))
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        let session = self.session();
        if !session.client_capabilities.is_menu_enabled(&session.settings()) {
            return Ok(None);
        }
        let Some(cursor) = session.documents.resolve_cursor(&params.text_document_position_params) else {
            return Ok(None);
        };
        let suggestions = self.request_suggestions(&cursor, Trigger::Menu).await?;
        Ok(Some(CompletionResponse::CompletionList(items::build_completion_list(&cursor, &suggestions, session))))
    }
}

#[expect(deprecated, reason = "some clients send only `rootUri`")]
fn resolve_initial_folders(params: &InitializeParams) -> Vec<PathBuf> {
    match &params.workspace_folders_initialize_params.workspace_folders {
        Some(WorkspaceFolders::WorkspaceFolderList(folders)) if !folders.is_empty() => resolve_folder_paths(folders),
        _ => params.root_uri.iter().filter_map(resolve_file_path).collect(),
    }
}

fn resolve_folder_paths(folders: &[WorkspaceFolder]) -> Vec<PathBuf> {
    folders.iter().filter_map(|folder| resolve_file_path(&folder.uri)).collect()
}
