//! The message loop on standard input and output. It replaces `tower_lsp_server::Server`, which stops reading at the
//! first malformed message.

use std::io::{self, Write};
use std::panic::AssertUnwindSafe;
use std::thread;

use futures_util::{FutureExt, SinkExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{self, ErrorCode};
use tower_lsp_server::{ClientSocket, LanguageServer, LspService};
use tower_service::Service;

use super::exit;
use super::message::{self, read_messages};

pub const CURSOR_METHOD: &str = "retrograph/cursor";
const SERVER_NOT_INITIALIZED: ErrorCode = ErrorCode::ServerError(-32002);

/// Returns on `exit` or at the end of the input.
pub async fn run_message_loop<S: LanguageServer>(
    mut service: LspService<S>,
    socket: ClientSocket,
    is_initialized: impl Fn(&S) -> bool,
) {
    // Unbounded, so that a client that writes before it reads cannot deadlock with `write_message`.
    let (sender, mut messages) = mpsc::unbounded_channel();
    thread::spawn(move || read_messages(io::stdin().lock()).try_for_each(|message| sender.send(message).ok()));
    let (server_requests, mut client_responses) = socket.split();
    tokio::spawn(server_requests.for_each(async |request| write_message(&request)));

    while let Some(message) = messages.recv().await {
        match message {
            message::Message::Request(request) if request.method() == "exit" => return,
            message::Message::Request(request) if request.id().is_none() && !is_initialized(service.inner()) => {
                log::warn!("malformed message: a notification before `initialize`");
            }
            message::Message::Request(request) if request.id().is_none() && !has_valid_params(&request) => {
                log::warn!("malformed message: `{}`: invalid `params`", request.method());
            }
            message::Message::Request(request) => dispatch_request(&mut service, request),
            message::Message::Response(response) => _ = client_responses.send(response).await,
            message::Message::Malformed(id, error) => {
                log::warn!("malformed message: {}", error.message);
                write_message(&jsonrpc::Response::from_error(id, error));
            }
        }
        // Prevents a burst of input from starving pending responses.
        tokio::task::yield_now().await;
    }
}

/// Runs the handler up to its first `.await` before it returns, so that messages take effect in order.
fn dispatch_request(service: &mut LspService<impl LanguageServer>, request: jsonrpc::Request) {
    let (method, id) = (request.method().to_owned(), request.id().cloned());
    let handler = AssertUnwindSafe(service.call(request)).catch_unwind();
    let mut task = Box::pin(async move {
        let response = match handler.await {
            Ok(response) => response.ok().flatten(),
            Err(_panic) => id.map(|id| jsonrpc::Response::from_error(id, jsonrpc::Error::internal_error())),
        };
        let Some(response) = response else { return };
        // Only the code is logged, because the error message can quote the parameters.
        if let Some(code @ (ErrorCode::InvalidRequest | ErrorCode::InvalidParams | SERVER_NOT_INITIALIZED)) =
            response.error().map(|error| error.code)
        {
            log::warn!("malformed message: `{method}`: error {}", code.code());
        }
        write_message(&response);
    });
    if (&mut task).now_or_never().is_none() {
        tokio::spawn(task);
    }
}

/// `LspService` silently drops a notification with invalid parameters, so they are checked here to log it.
fn has_valid_params(notification: &jsonrpc::Request) -> bool {
    fn is_valid<Params: DeserializeOwned>(params: &Value) -> bool {
        Params::deserialize(params).is_ok()
    }
    let validate = match notification.method() {
        "initialized" => is_valid::<InitializedParams>,
        "$/cancelRequest" => is_valid::<CancelParams>,
        "textDocument/didOpen" => is_valid::<DidOpenTextDocumentParams>,
        "textDocument/didChange" => is_valid::<DidChangeTextDocumentParams>,
        "textDocument/didSave" => is_valid::<DidSaveTextDocumentParams>,
        "textDocument/didClose" => is_valid::<DidCloseTextDocumentParams>,
        "notebookDocument/didOpen" => is_valid::<DidOpenNotebookDocumentParams>,
        "notebookDocument/didChange" => is_valid::<DidChangeNotebookDocumentParams>,
        "notebookDocument/didClose" => is_valid::<DidCloseNotebookDocumentParams>,
        "workspace/didChangeConfiguration" => is_valid::<DidChangeConfigurationParams>,
        "workspace/didChangeWorkspaceFolders" => is_valid::<DidChangeWorkspaceFoldersParams>,
        CURSOR_METHOD => is_valid::<TextDocumentPositionParams>,
        // These are requests. Without an `id`, `shutdown` would still stop the service.
        "initialize" | "shutdown" => return false,
        _ => return true,
    };
    notification.params().is_some_and(validate)
}

/// Exits if the client has closed standard output.
fn write_message(message: &impl Serialize) {
    let body = serde_json::to_string(message).expect("a JSON-RPC message is serializable");
    let (frame, mut output) = (format!("Content-Length: {}\r\n\r\n{body}", body.len()), io::stdout().lock());
    if output.write_all(frame.as_bytes()).and_then(|()| output.flush()).is_err() {
        exit::exit_process();
    }
}
