//! The text documents and notebooks that the client has open.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dashmap::DashMap;
use tower_lsp_server::gen_lsp_types::{
    DidChangeNotebookDocumentParams, DidOpenNotebookDocumentParams, Position, Range,
    TextDocumentContentChangeEvent as Change, TextDocumentItem, TextDocumentPositionParams, Uri,
};
use url::Url;

use super::edits::Edit;
use super::notebook::Notebook;
use super::positions::PositionEncoding;
use crate::completion::CursorPosition;
use crate::syntax::{Document, Language, lines};

pub struct Documents {
    encoding: PositionEncoding,
    buffers: DashMap<Uri, Arc<Document>>,
    notebooks: DashMap<Uri, Notebook>,
}

/// A cursor position, in both the client's and the engine's coordinates.
pub struct Cursor {
    pub params: TextDocumentPositionParams,
    pub position: CursorPosition,
    /// The first line of the cursor's cell in the concatenated notebook, or 0 outside notebooks.
    cell_start_line: usize,
}

impl Documents {
    pub fn new(encoding: PositionEncoding) -> Self {
        Self { encoding, buffers: DashMap::new(), notebooks: DashMap::new() }
    }

    /// Ignores documents in unsupported languages. Falls back to the file extension, because clients may open `.h`
    /// files as C.
    pub fn open(&self, item: TextDocumentItem) -> Option<Edit> {
        let path = resolve_document_path(&item.uri);
        let language =
            Language::from_editor_id(&item.language_id.to_string()).or_else(|| Language::from_path(&path))?;
        let document = Arc::new(Document::new(path, language, item.text));
        self.buffers.insert(item.uri, Arc::clone(&document));
        Some(Edit::from_document(document))
    }

    pub fn apply_changes(&self, uri: &Uri, changes: Vec<Change>) -> Option<Edit> {
        let mut document = self.buffers.get_mut(uri)?;
        let edit = Edit::from_changes(&document, changes, self.encoding);
        *document = Arc::clone(&edit.document);
        Some(edit)
    }

    pub fn open_notebook(&self, params: DidOpenNotebookDocumentParams) -> Option<Edit> {
        let uri = params.notebook_document.uri;
        let notebook =
            Notebook::new(resolve_document_path(&uri), params.notebook_document.cells, params.cell_text_documents);
        let document = Arc::clone(&notebook.document);
        self.notebooks.insert(uri, notebook);
        Some(Edit::from_document(document))
    }

    /// Returns `None` if only metadata changed, as it does when a cell is executed.
    pub fn apply_notebook_changes(&self, params: DidChangeNotebookDocumentParams) -> Option<Edit> {
        let cells = params.change.cells.filter(|cells| cells.structure.is_some() || cells.text_content.is_some())?;
        Some(self.notebooks.get_mut(&params.notebook_document.uri)?.apply_changes(cells, self.encoding))
    }

    /// Returns the path of the closed document or notebook.
    pub fn close(&self, uri: &Uri) -> Option<PathBuf> {
        let buffer = self.buffers.remove(uri).map(|(_, document)| document);
        let document = buffer.or_else(|| self.notebooks.remove(uri).map(|(_, notebook)| notebook.document))?;
        Some(document.path.clone())
    }

    pub fn get_all(&self) -> Vec<Arc<Document>> {
        let buffers = self.buffers.iter().map(|buffer| Arc::clone(&buffer));
        buffers.chain(self.notebooks.iter().map(|notebook| Arc::clone(&notebook.document))).collect()
    }

    pub fn resolve_cursor(&self, params: &TextDocumentPositionParams) -> Option<Cursor> {
        let uri = &params.text_document.uri;
        let create_cursor = |document: &Arc<Document>, cell_text: &str, cell_offset: usize| {
            let offset = cell_offset + self.encoding.to_offset(cell_text, params.position);
            Cursor {
                params: params.clone(),
                position: CursorPosition::new(Arc::clone(document), offset),
                cell_start_line: lines::get_line_number(&document.text, cell_offset),
            }
        };
        if let Some(buffer) = self.buffers.get(uri) {
            return Some(create_cursor(&buffer, &buffer.text, 0));
        }
        self.notebooks.iter().find_map(|notebook| {
            let span = notebook.iter_cell_spans().find(|span| span.uri == uri)?;
            Some(create_cursor(&notebook.document, &span.cell.text, span.offset))
        })
    }

    /// Converts the engine's `path` and `line` to the client's URI and line. Both lines are 0-based.
    pub fn to_client_location(&self, path: &Path, line: usize) -> Option<(Uri, usize)> {
        if let Some(notebook) = self.notebooks.iter().find(|notebook| notebook.document.path == path) {
            let (uri, start_line) = notebook
                .iter_cell_spans()
                .map(|span| (span.uri, lines::get_line_number(&notebook.document.text, span.offset)))
                .take_while(|&(_, start_line)| start_line <= line)
                .last()?;
            return Some((uri.clone(), line - start_line));
        }
        let uri = match self.buffers.iter().find(|buffer| buffer.path == path) {
            Some(buffer) => buffer.key().clone(),
            None => Uri::from(Url::from_file_path(path).ok()?.as_str()),
        };
        Some((uri, line))
    }
}

impl Cursor {
    /// Returns the client's range of the `byte_count` bytes before the cursor.
    pub fn get_preceding_range(&self, byte_count: usize, encoding: PositionEncoding) -> Range {
        let to_client_position = |offset| {
            let Position { line, character } = encoding.to_position(&self.position.document.text, offset);
            Position { line: line - self.cell_start_line as u32, character }
        };
        let end_offset = self.position.cursor;
        Range { start: to_client_position(end_offset - byte_count), end: to_client_position(end_offset) }
    }
}

/// Returns the canonical path of a `file:` URI, as the index stores it. The file does not have to exist.
pub fn resolve_file_path(uri: &Uri) -> Option<PathBuf> {
    let path = Url::parse(&uri.0).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()?;
    path.ancestors().find_map(|ancestor| {
        Some(ancestor.canonicalize().ok()?.join(path.strip_prefix(ancestor).ok()?).components().collect())
    })
}

/// A document without a file, such as an untitled buffer, uses its URI as its path.
fn resolve_document_path(uri: &Uri) -> PathBuf {
    resolve_file_path(uri).unwrap_or_else(|| PathBuf::from(&uri.0))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    /// A reference implementation that shares no code with `PositionEncoding`.
    fn compute_expected_position(text: &[char], index: usize, encoding: PositionEncoding) -> Value {
        let prefix = String::from_iter(&text[..index]).replace("\r\n", "\n").replace('\r', "\n");
        let line = prefix.rsplit('\n').next().unwrap();
        let column = match encoding {
            PositionEncoding::Utf8 => line.len(),
            PositionEncoding::Utf16 => line.encode_utf16().count(),
            PositionEncoding::Utf32 => line.chars().count(),
        };
        json!({"line": prefix.matches('\n').count(), "character": column})
    }

    /// Moves an `index` between `\r` and `\n` to before the `\r`.
    fn snap_out_of_crlf(text: &[char], index: usize) -> usize {
        index - usize::from(index > 0 && text[index - 1..].starts_with(&['\r', '\n']))
    }

    #[test]
    fn random_edits_keep_the_text_in_sync_with_the_client() {
        let fragments = ["a", "def f():", " ", "\t", "\n", "\r\n", "\r", "é", "🙂", "中", "\u{2028}", "\u{feff}", "\""];
        for (seed, encoding) in (0..30).zip(PositionEncoding::ALL.into_iter().cycle()) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (documents, uri, mut text) = (Documents::new(encoding), Uri::from("untitled:1"), Vec::<char>::new());
            documents.open(from_value(json!({"uri": uri, "languageId": "python", "version": 0, "text": ""})).unwrap());
            for _ in 0..100 {
                let mut changes = Vec::new();
                for _ in 0..rng.usize(1..4) {
                    let start = snap_out_of_crlf(&text, rng.usize(..=text.len()));
                    let end = snap_out_of_crlf(&text, rng.usize(start..=text.len().min(start + 6))).max(start);
                    let inserted: String = (0..rng.usize(..4)).map(|_| rng.choice(fragments).unwrap()).collect();
                    let range = json!({
                        "start": compute_expected_position(&text, start, encoding),
                        "end": compute_expected_position(&text, end, encoding),
                    });
                    let start_offset = String::from_iter(&text[..start]).len();
                    assert_eq!(json!(encoding.to_position(&String::from_iter(&text), start_offset)), range["start"]);
                    changes.push(from_value(json!({"range": range, "text": inserted})).unwrap());
                    text.splice(start..end, inserted.chars());
                }
                let document = documents.apply_changes(&uri, changes).unwrap().document;
                assert_eq!(document.text, String::from_iter(&text), "seed {seed}");
                assert_eq!(document.tree().unwrap().root_node().end_byte(), document.text.len(), "seed {seed}");
            }
        }
    }

    #[test]
    fn notebook_concatenates_its_code_cells_in_order() {
        let (documents, notebook_uri) = (Documents::new(PositionEncoding::Utf16), "untitled:book.ipynb");
        let make_cell = |uri| json!({"kind": 2, "document": uri});
        let make_item = |uri, language, text| json!({"uri": uri, "languageId": language, "version": 0, "text": text});
        let open_params = json!({
            "notebookDocument": {
                "uri": notebook_uri, "notebookType": "jupyter", "version": 0,
                "cells": [make_cell("cell:a"), make_cell("cell:b"), make_cell("cell:c")],
            },
            "cellTextDocuments": [
                make_item("cell:a", "python", "%time\né = 1"),
                make_item("cell:b", "markdown", "# Title"),
                make_item("cell:c", "python", "x = 2\ny"),
            ],
        });
        let edit = documents.open_notebook(from_value(open_params).unwrap()).unwrap();
        assert_eq!(edit.document.text, "#time\né = 1\n\nx = 2\ny");

        let end = json!({"line": 1, "character": 1});
        let cells = json!({
            "structure": {
                "array": {"start": 0, "deleteCount": 2, "cells": [make_cell("cell:d")]},
                "didOpen": [make_item("cell:d", "python", "è = 1")],
                "didClose": [{"uri": "cell:a"}, {"uri": "cell:b"}],
            },
            "textContent": [{
                "document": {"uri": "cell:c", "version": 1},
                "changes": [{"range": {"start": end, "end": end}, "text": " ="}],
            }],
        });
        let change_params =
            json!({"notebookDocument": {"uri": notebook_uri, "version": 1}, "change": {"cells": cells}});
        let edit = documents.apply_notebook_changes(from_value(change_params).unwrap()).unwrap();
        assert_eq!(edit.document.text, "è = 1\n\nx = 2\ny =");

        let make_params = |uri| from_value(json!({"textDocument": {"uri": uri}, "position": end})).unwrap();
        let cursor = documents.resolve_cursor(&make_params("cell:c")).unwrap();
        assert_eq!((cursor.position.line_prefix(), cursor.position.line_number), ("y", 3));
        assert_eq!(json!(cursor.get_preceding_range(0, PositionEncoding::Utf16).end), end);
        assert_eq!(documents.to_client_location(Path::new(notebook_uri), 3), Some((Uri::from("cell:c"), 1)));
        assert!(documents.resolve_cursor(&make_params("cell:a")).is_none());
        documents.close(&Uri::from(notebook_uri));
        assert!(documents.get_all().is_empty());
    }
}
