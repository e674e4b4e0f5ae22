//! Applies LSP content changes to documents.

use std::ops::Range;
use std::sync::Arc;

use tower_lsp_server::gen_lsp_types::{Range as LspRange, TextDocumentContentChangeEvent as Change};

use super::positions::PositionEncoding;
use super::unicode::UNIT_PLACEHOLDER;
use crate::syntax::{Document, lines};

/// A new version of a document.
pub struct Edit {
    pub document: Arc<Document>,
    /// The byte range of the text that the last change inserted. `None` unless that change was incremental.
    pub inserted_range: Option<Range<usize>>,
}

impl Edit {
    pub fn from_document(document: Arc<Document>) -> Self {
        Self { document, inserted_range: None }
    }

    pub fn from_changes(document: &Arc<Document>, changes: Vec<Change>, encoding: PositionEncoding) -> Self {
        let mut edit = Self::from_document(Arc::clone(document));
        for change in changes {
            edit = match change {
                Change::TextDocumentContentChangePartial(change) => {
                    Self::apply_range_change(&edit.document, change.range, &change.text, encoding)
                }
                Change::TextDocumentContentChangeWholeDocument(change) => {
                    Self::from_document(Self::from_diff(&edit.document, &change.text).document)
                }
            };
        }
        edit
    }

    /// Replaces only the range in which `new_text` differs, so that the parser can reuse the rest of the tree.
    pub fn from_diff(document: &Document, new_text: &str) -> Self {
        let (range, replacement) = lines::find_minimal_edit(&document.text, new_text);
        Self::replace_range(document, range, replacement)
    }

    /// `range` can split a character, such as a surrogate pair. The client retains the code units outside `range`, so
    /// each of them becomes a placeholder.
    fn apply_range_change(document: &Document, range: LspRange, text: &str, encoding: PositionEncoding) -> Self {
        let mut bounds = [range.start, range.end].map(|position| encoding.locate_position(&document.text, position));
        bounds.sort_unstable();
        let [(start, leading_units), (mut end, replaced_units)] = bounds;
        let mut replacement = UNIT_PLACEHOLDER.repeat(leading_units) + text;
        if let Some(split_character) = document.text[end..].chars().next().filter(|_| replaced_units > 0) {
            replacement += &UNIT_PLACEHOLDER.repeat(encoding.count_code_units(split_character) - replaced_units);
            end += split_character.len_utf8();
        }
        Self::replace_range(document, start..end, &replacement)
    }

    fn replace_range(document: &Document, range: Range<usize>, text: &str) -> Self {
        let inserted_range = Some(range.start..range.start + text.len());
        Self { document: Arc::new(document.apply_user_edit(range, text)), inserted_range }
    }
}
