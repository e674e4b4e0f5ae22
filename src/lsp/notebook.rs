//! Concatenates a notebook's code cells into one document, so that each cell has the others as context.

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tower_lsp_server::gen_lsp_types::{NotebookCell, NotebookDocumentCellChanges, TextDocumentItem, Uri};

use super::edits::Edit;
use super::positions::PositionEncoding;
use crate::syntax::{Document, Language, lines};

const CELL_SEPARATOR: &str = "\n\n";

pub struct Notebook {
    /// The concatenated cells. Its language is that of the first cell in a supported language.
    pub document: Arc<Document>,
    /// All cells, since the client's indices also count those in unsupported languages.
    cell_order: Vec<Uri>,
    /// The cells in a supported language.
    cells: FxHashMap<Uri, Arc<Document>>,
}

/// A cell that is part of [`Notebook::document`].
pub struct CellSpan<'a> {
    pub uri: &'a Uri,
    pub cell: &'a Document,
    /// The byte offset of the cell in the concatenated text.
    pub offset: usize,
}

impl Notebook {
    pub fn new(path: PathBuf, cells: Vec<NotebookCell>, cell_documents: Vec<TextDocumentItem>) -> Self {
        let mut notebook = Self {
            document: Arc::new(Document::new(path, Language::Python, String::new())),
            cell_order: cells.into_iter().map(|cell| cell.document).collect(),
            cells: FxHashMap::default(),
        };
        notebook.open_cells(cell_documents);
        notebook.rebuild_document();
        notebook
    }

    pub fn apply_changes(&mut self, changes: NotebookDocumentCellChanges, encoding: PositionEncoding) -> Edit {
        if let Some(structure) = changes.structure {
            let start = self.cell_order.len().min(structure.array.start as usize);
            let end = self.cell_order.len().min(start + structure.array.delete_count as usize);
            self.cell_order.splice(start..end, structure.array.cells.into_iter().flatten().map(|cell| cell.document));
            for closed in structure.did_close.into_iter().flatten() {
                self.cells.remove(&closed.uri);
            }
            self.open_cells(structure.did_open.unwrap_or_default());
        }
        for content in changes.text_content.into_iter().flatten() {
            if let Some(cell) = self.cells.get_mut(&content.document.text_document_identifier.uri) {
                *cell = Edit::from_changes(cell, content.changes, encoding).document;
            }
        }
        self.rebuild_document()
    }

    pub fn iter_cell_spans(&self) -> impl Iterator<Item = CellSpan<'_>> {
        let language = self.detect_language();
        let cells = self.iter_supported_cells().filter(move |(_, cell)| Some(cell.language) == language);
        cells.scan(0, |next_offset, (uri, cell)| {
            let offset = *next_offset;
            *next_offset += cell.text.len() + CELL_SEPARATOR.len();
            Some(CellSpan { uri, cell, offset })
        })
    }

    fn iter_supported_cells(&self) -> impl Iterator<Item = (&Uri, &Document)> {
        self.cell_order.iter().filter_map(|uri| Some((uri, &**self.cells.get(uri)?)))
    }

    fn detect_language(&self) -> Option<Language> {
        self.iter_supported_cells().next().map(|(_, cell)| cell.language)
    }

    fn open_cells(&mut self, cell_documents: Vec<TextDocumentItem>) {
        for TextDocumentItem { uri, language_id, text, .. } in cell_documents {
            if let Some(language) = Language::from_editor_id(&language_id.to_string()) {
                self.cells.insert(uri, Arc::new(Document::new(PathBuf::new(), language, text)));
            }
        }
    }

    fn rebuild_document(&mut self) -> Edit {
        let cell_texts: Vec<_> = self.iter_cell_spans().map(|span| comment_out_magics(span.cell)).collect();
        let text = cell_texts.join(CELL_SEPARATOR);
        let language = self.detect_language().unwrap_or(self.document.language);
        let edit = if language != self.document.language {
            Edit::from_document(Arc::new(Document::new(self.document.path.clone(), language, text)))
        } else if text == self.document.text {
            Edit::from_document(Arc::clone(&self.document))
        } else {
            Edit::from_diff(&self.document, &text)
        };
        self.document = Arc::clone(&edit.document);
        edit
    }
}

/// Turns IPython's `%time` and `!ls`, which are syntax errors in Python, into comments of the same length.
fn comment_out_magics(cell: &Document) -> String {
    let (spec, mut text) = (cell.language.spec(), cell.text.clone());
    let is_magic = |&start: &usize| cell.text[start..].starts_with(spec.notebook_magic_prefixes);
    for start in lines::iter_line_starts(&cell.text).filter(is_magic) {
        text.replace_range(start..=start, spec.line_comment);
    }
    text
}
