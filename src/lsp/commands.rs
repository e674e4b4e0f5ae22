//! The commands of `workspace/executeCommand`. They are implemented in the server, so that every editor has them.

use tower_lsp_server::Client;
use tower_lsp_server::gen_lsp_types::{MessageType, Position, Range, ShowDocumentParams, Uri};
use tower_lsp_server::jsonrpc::{Error, Result};

use super::items::format_provenance;
use super::session::Session;
use super::status::StatusKind;
use crate::escape::escape_line;

const PAUSE: &str = "retrograph.pause";
const EXPLAIN: &str = "retrograph.explain";
const SOURCE: &str = "retrograph.source";
pub const NAMES: [&str; 3] = [PAUSE, EXPLAIN, SOURCE];

struct CommandResult {
    message: String,
    /// Whether the user can already see the effect, which makes a notification redundant.
    is_visible: bool,
}

/// Returns a sentence that describes the result, and shows it to the user unless the effect is already visible.
pub async fn execute_command(command: &str, session: &Session, client: &Client) -> Result<String> {
    let result = match command {
        PAUSE => toggle_pause(session),
        EXPLAIN => CommandResult { message: explain_latest_request(session), is_visible: false },
        SOURCE => open_suggestion_source(session, client).await,
        _ => {
            let message = format!("unknown command `{command}`; expected one of {}", NAMES.join(", "));
            return Err(Error::invalid_params(message));
        }
    };
    let message = escape_line(&result.message);
    if !result.is_visible {
        client.show_message(MessageType::Info, format!("retrograph: {message}")).await;
    }
    Ok(message)
}

fn toggle_pause(session: &Session) -> CommandResult {
    session.notifier.update_state(|state| state.is_paused = !state.is_paused);
    session.worker.cancel_prefetch();
    CommandResult {
        message: session.notifier.get_status().message,
        is_visible: session.client_capabilities.supports_status,
    }
}

fn explain_latest_request(session: &Session) -> String {
    let status = session.notifier.get_status();
    if !matches!(status.state, StatusKind::Ready | StatusKind::Indexing) {
        return status.message;
    }
    let Some(request) = session.history.get_latest_request() else {
        return "no completion has been requested yet. Suggestions appear as you type Python or C++".to_owned();
    };
    let location = session.format_location(&request.path, request.params.position.line as usize + 1);
    match &request.suggestions {
        Ok(suggestions) => format!("suggested at {location}, {}", format_provenance(&suggestions[0], session)),
        Err(reason) if status.state == StatusKind::Indexing => {
            format!("no suggestion at {location}, while still indexing. {reason}")
        }
        Err(reason) => format!("no suggestion at {location}. {reason}"),
    }
}

async fn open_suggestion_source(session: &Session, client: &Client) -> CommandResult {
    let Some(suggestion) = session.history.find_latest_suggestion(&session.documents) else {
        return CommandResult { message: "nothing has been suggested yet".to_owned(), is_visible: false };
    };
    let Some(source) = suggestion.source else {
        let message = "the last suggestion is not based on a line of the project".to_owned();
        return CommandResult { message, is_visible: false };
    };
    let message = format!("the last suggestion is based on {}", session.format_location(&source.path, source.line));
    let is_visible = match session.documents.to_client_location(&source.path, source.line.saturating_sub(1)) {
        Some((uri, line)) => show_line(client, uri, line).await,
        None => false,
    };
    CommandResult { message, is_visible }
}

/// Returns whether the client opened the document. Its capabilities are not checked, because Helix supports
/// `window/showDocument` without declaring it.
async fn show_line(client: &Client, uri: Uri, line: usize) -> bool {
    let start = Position { line: line as u32, character: 0 };
    let selection = Some(Range { start, end: start });
    let params = ShowDocumentParams { uri, external: None, take_focus: Some(true), selection };
    client.show_document(params).await == Ok(true)
}
