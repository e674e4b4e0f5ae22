//! Capability negotiation.

use tower_lsp_server::gen_lsp_types::*;

use super::positions::PositionEncoding;
use crate::settings::{MenuMode, Settings};
use crate::syntax::Language;

/// Clients open the completion menu on identifier characters, and on these.
const MENU_TRIGGER_CHARACTERS: [&str; 7] = [".", ">", ":", "(", "[", "=", " "];

/// The client's features and known bugs that affect the server.
#[derive(Clone, Copy)]
pub struct ResolvedClientCapabilities {
    pub encoding: PositionEncoding,
    pub supports_inline_completion: bool,
    /// Whether `textDocument/completion` can be registered after `initialize`.
    pub supports_menu_registration: bool,
    pub supports_progress: bool,
    /// Whether the client handles `retrograph/status`.
    pub supports_status: bool,
    /// Neovim splits ghost text at `\n`, which would leave a `\r` at the end of each line.
    pub requires_lf_line_endings: bool,
    /// Neovim 0.11 truncates a completion item's `textEdit` at the first space. Without one, it inserts the full label.
    pub truncates_text_edits: bool,
}

impl ResolvedClientCapabilities {
    pub fn new(params: &InitializeParams) -> Self {
        let ClientCapabilities { general, text_document, window, experimental, .. } = &params.capabilities;
        let document = text_document.as_ref();
        let encodings = general.as_ref().and_then(|general| general.position_encodings.as_deref());
        let completion = document.and_then(|document| document.completion.as_ref());
        let supports_inline_completion = document.is_some_and(|document| document.inline_completion.is_some());
        let is_neovim = params.client_info.as_ref().is_some_and(|client| client.name == "Neovim");
        Self {
            encoding: PositionEncoding::negotiate(encodings.unwrap_or_default()),
            supports_inline_completion,
            supports_menu_registration: completion.and_then(|completion| completion.dynamic_registration) == Some(true),
            supports_progress: window.as_ref().and_then(|window| window.work_done_progress) == Some(true),
            supports_status: experimental.as_ref().is_some_and(|experimental| experimental["retrographStatus"] == true),
            requires_lf_line_endings: is_neovim,
            truncates_text_edits: is_neovim && !supports_inline_completion,
        }
    }

    pub fn is_menu_enabled(self, settings: &Settings) -> bool {
        match settings.menu {
            MenuMode::Auto => !self.supports_inline_completion,
            MenuMode::Always => true,
            MenuMode::Never => false,
        }
    }
}

pub fn build_server_capabilities(encoding: PositionEncoding, has_menu: bool, commands: &[&str]) -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::Incremental),
        save: Some(Save::Bool(true)),
        ..Default::default()
    };
    let workspace_folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(ChangeNotifications::Bool(true)),
    };
    let commands = commands.iter().map(ToString::to_string).collect();
    ServerCapabilities {
        position_encoding: Some(encoding.to_lsp_kind()),
        text_document_sync: Some(TextDocumentSync::Options(sync)),
        notebook_document_sync: Some(build_notebook_sync()),
        inline_completion_provider: Some(InlineCompletionProvider::Bool(true)),
        completion_provider: has_menu.then(build_completion_options),
        execute_command_provider: Some(ExecuteCommandOptions { commands, ..Default::default() }),
        workspace: Some(WorkspaceOptions { workspace_folders: Some(workspace_folders), ..Default::default() }),
        ..Default::default()
    }
}

pub fn build_menu_registration() -> Registration {
    let options =
        CompletionRegistrationOptions { completion_options: build_completion_options(), ..Default::default() };
    Registration {
        id: "retrograph/menu".to_owned(),
        method: CompletionRequest::METHOD.to_string(),
        register_options: serde_json::to_value(options).ok(),
    }
}

fn build_completion_options() -> CompletionOptions {
    let trigger_characters = Some(MENU_TRIGGER_CHARACTERS.map(String::from).into());
    CompletionOptions { trigger_characters, ..Default::default() }
}

fn build_notebook_sync() -> NotebookDocumentSync {
    let language_ids = Language::ALL.into_iter().flat_map(|language| language.spec().editor_ids);
    let cells = language_ids.map(|&id| NotebookCellLanguage { language: id.to_owned() }).collect();
    let any_notebook = NotebookDocumentFilterWithCells { notebook: Some(Notebook::String("*".to_owned())), cells };
    NotebookDocumentSync::Options(NotebookDocumentSyncOptions {
        notebook_selector: vec![NotebookSelector::NotebookDocumentFilterWithCells(any_notebook)],
        save: None,
    })
}
