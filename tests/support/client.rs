//! An LSP client that drives the real binary over stdin and stdout.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{iter, thread};

use crossbeam_channel::Receiver;
use retrograph::syntax::Language;
use serde_json::{Value, json};
use url::Url;

use super::process::BINARY;
use super::sandbox::Sandbox;
use super::usage;

const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A zero-based line, and a column in the negotiated position encoding.
type Position = (usize, usize);

pub struct TestClient {
    pub server: Child,
    /// The server's capabilities.
    pub capabilities: Value,
    /// All notifications received so far.
    pub notifications: Vec<Value>,
    project_root: PathBuf,
    messages: Receiver<Value>,
    responses: HashMap<u64, Value>,
    last_request_id: u64,
}

impl TestClient {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::start_with(sandbox, sandbox.create_command(BINARY), json!({}))
    }

    /// By default, the client supports inline completion and has one workspace folder. Each top-level key of
    /// `param_overrides` replaces that parameter of the `initialize` request.
    pub fn start_with(sandbox: &Sandbox, mut command: Command, param_overrides: Value) -> Self {
        let mut server = command.arg("--stdio").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = crossbeam_channel::unbounded();
        thread::spawn(move || iter::from_fn(|| read_message(&mut stdout)).try_for_each(|message| sender.send(message)));
        let mut client = Self {
            server,
            capabilities: Value::Null,
            notifications: Vec::new(),
            project_root: sandbox.project.clone(),
            messages,
            responses: HashMap::new(),
            last_request_id: 0,
        };
        let mut params = json!({
            "processId": std::process::id(),
            "rootUri": null,
            "workspaceFolders": [{"uri": client.get_uri(""), "name": "project"}],
            "capabilities": {"textDocument": {"inlineCompletion": {}}, "window": {"workDoneProgress": true}},
        });
        params.as_object_mut().unwrap().extend(param_overrides.as_object().unwrap().clone());
        client.capabilities = client.request("initialize", params)["result"]["capabilities"].take();
        client.notify("initialized", json!({}));
        client
    }

    /// `path` is relative to the project root. If it has a scheme, it is returned unchanged.
    pub fn get_uri(&self, path: &str) -> String {
        if path.contains(':') {
            return path.to_owned();
        }
        Url::from_file_path(self.project_root.join(path)).unwrap().into()
    }

    pub fn open_document(&mut self, path: &str, text: &str) {
        let language_id = if Language::from_path(path.as_ref()) == Some(Language::Cpp) { "cpp" } else { "python" };
        self.notify(
            "textDocument/didOpen",
            json!({"textDocument": {"uri": self.get_uri(path), "languageId": language_id, "version": 0, "text": text}}),
        );
    }

    pub fn replace_range(&mut self, path: &str, [start, end]: [Position; 2], text: &str) {
        let change = json!({"range": {"start": to_lsp_position(start), "end": to_lsp_position(end)}, "text": text});
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": {"uri": self.get_uri(path), "version": 1}, "contentChanges": [change]}),
        );
    }

    pub fn close_document(&mut self, path: &str) {
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": self.get_uri(path)}}));
    }

    /// `is_invoked` selects the manual trigger instead of the automatic one.
    pub fn make_completion_params(&self, path: &str, cursor: Position, is_invoked: bool) -> Value {
        json!({
            "textDocument": {"uri": self.get_uri(path)},
            "position": to_lsp_position(cursor),
            "context": {"triggerKind": if is_invoked { 1 } else { 2 }},
        })
    }

    /// Returns an empty string if there is no suggestion.
    pub fn request_ghost_text(&mut self, path: &str, cursor: Position, is_invoked: bool) -> String {
        let params = self.make_completion_params(path, cursor, is_invoked);
        let response = self.request("textDocument/inlineCompletion", params);
        assert!(response["error"].is_null(), "{response}");
        response["result"][0]["insertText"].as_str().unwrap_or_default().to_owned()
    }

    /// Opens `fixture`, requests a completion at its `$0` marker, and closes it. Returns the text with the suggestion.
    pub fn complete_and_accept(&mut self, path: &str, fixture: &str, is_invoked: bool) -> String {
        let prefix = fixture.split("$0").next().unwrap();
        let cursor = (prefix.matches('\n').count(), prefix.rsplit('\n').next().unwrap().encode_utf16().count());
        self.open_document(path, &fixture.replace("$0", ""));
        let suggestion = self.request_ghost_text(path, cursor, is_invoked);
        self.close_document(path);
        fixture.replace("$0", &suggestion)
    }

    /// Polls `check` until it succeeds. After the timeout, panics with its last error.
    #[track_caller]
    pub fn wait_until(&mut self, mut check: impl FnMut(&mut Self) -> Result<(), String>) {
        let deadline = Instant::now() + TIMEOUT;
        while let Err(message) = check(self) {
            assert!(Instant::now() < deadline, "timed out after {TIMEOUT:?}: {message}");
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Retries until `fixture` is completed to `expected`, because indexing runs in the background.
    #[track_caller]
    pub fn wait_for_completion(&mut self, path: &str, fixture: &str, expected: &str) {
        self.wait_until(|client| {
            let actual = client.complete_and_accept(path, fixture, true);
            if actual == expected { Ok(()) } else { Err(actual) }
        });
    }

    /// Sends a request and waits for its response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        self.wait_for_response(id)
    }

    /// Receives everything that the server has sent so far, by waiting for the error response to an unknown method.
    pub fn receive_pending_messages(&mut self) {
        self.request("test/ping", Value::Null);
    }

    /// Returns the request's ID without waiting for the response.
    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_request_id += 1;
        self.send_message(json!({"id": self.last_request_id, "method": method, "params": params}));
        self.last_request_id
    }

    pub fn wait_for_response(&mut self, id: u64) -> Value {
        let response = self.wait_for_response_until(id, Instant::now() + TIMEOUT);
        response.unwrap_or_else(|| panic!("no response to request {id}: the server exited or timed out"))
    }

    /// Meanwhile, records notifications and responds to the server's requests with `null`.
    pub fn wait_for_response_until(&mut self, id: u64, deadline: Instant) -> Option<Value> {
        while !self.responses.contains_key(&id) {
            let message = self.messages.recv_deadline(deadline).ok()?;
            match (message.get("id"), message.get("method")) {
                (Some(id), None) => _ = self.responses.insert(id.as_u64().unwrap(), message),
                (Some(id), Some(_)) => self.send_message(json!({"id": id, "result": null})),
                (None, _) => self.notifications.push(message),
            }
        }
        self.responses.remove(&id)
    }

    /// Waits until the models are loaded and indexing has finished, including the embeddings.
    pub fn wait_for_index(&mut self) {
        self.wait_until(|client| {
            let response = client.request("workspace/executeCommand", json!({"command": "retrograph.explain"}));
            if response["result"] == "loading the models" { Err(response.to_string()) } else { Ok(()) }
        });
        self.wait_until_idle(Duration::MAX);
    }

    /// Waits until the server uses no CPU time for one poll interval, or until `timeout` has elapsed.
    pub fn wait_until_idle(&mut self, timeout: Duration) {
        let start = Instant::now();
        let mut previous_cpu_seconds = None;
        while start.elapsed() < timeout {
            let cpu_seconds = Some(usage::read_cpu_seconds(self.server.id()));
            if cpu_seconds == previous_cpu_seconds {
                return;
            }
            previous_cpu_seconds = cpu_seconds;
            thread::sleep(POLL_INTERVAL);
        }
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_message(json!({"method": method, "params": params}));
    }

    fn send_message(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        message.as_object_mut().unwrap().retain(|key, value| key != "params" || !value.is_null());
        self.send_body(message.to_string());
    }

    pub fn send_body(&self, body: impl AsRef<[u8]>) {
        self.server.stdin.as_ref().unwrap().write_all(&frame_message(body)).unwrap();
    }
}

impl Drop for TestClient {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

fn to_lsp_position((line, character): Position) -> Value {
    json!({"line": line, "character": character})
}

pub fn frame_message(body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.as_ref().len()).as_bytes(), body.as_ref()].concat()
}

pub fn read_message(reader: &mut impl BufRead) -> Option<Value> {
    let headers: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|header| header.strip_prefix("Content-Length: ")?.parse().ok())?;
    serde_json::from_reader(reader.take(length)).ok()
}
