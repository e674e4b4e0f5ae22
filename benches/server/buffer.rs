//! An open editor buffer with a cursor.

use retrograph::syntax::lines;
use serde_json::json;

use crate::masking::MaskedSpan;
use crate::support::{BINARY, Sandbox, TestClient};

/// Starts a server that provides both ghost text and menu completions.
pub fn start_client(sandbox: &Sandbox) -> TestClient {
    let options = json!({"initializationOptions": {"menu": "always"}});
    TestClient::start_with(sandbox, sandbox.create_command(BINARY), options)
}

pub struct Buffer {
    pub path: String,
    /// The line and the UTF-16 column.
    pub cursor: (usize, usize),
}

impl Buffer {
    /// Opens the masked file, with the cursor at the end of the line above `span`.
    pub fn open(client: &mut TestClient, span: &MaskedSpan) -> Self {
        client.open_document(&span.path, &span.to_buffer_text());
        Self { path: span.path.clone(), cursor: advance_cursor((0, 0), &span.text_above) }
    }

    pub fn insert_text(&mut self, client: &mut TestClient, text: &str) {
        client.replace_range(&self.path, [self.cursor; 2], text);
        self.cursor = advance_cursor(self.cursor, text);
    }

    pub fn request_ghost_text(&self, client: &mut TestClient, is_manual: bool) -> String {
        client.request_ghost_text(&self.path, self.cursor, is_manual)
    }

    /// Returns the text that the first menu item appends to `text_before_cursor`.
    pub fn request_menu_item(&self, client: &mut TestClient, text_before_cursor: &str) -> String {
        let params = client.make_completion_params(&self.path, self.cursor, true);
        let response = client.request("textDocument/completion", params);
        let label = response["result"]["items"][0]["label"].as_str().unwrap_or_default();
        label.strip_prefix(lines::get_last_word(text_before_cursor)).unwrap_or_default().to_owned()
    }
}

fn advance_cursor(cursor: (usize, usize), text: &str) -> (usize, usize) {
    text.chars().fold(cursor, |(line, column), character| match character {
        '\n' => (line + 1, 0),
        _ => (line, column + character.len_utf16()),
    })
}

pub fn get_first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default().trim_end()
}
