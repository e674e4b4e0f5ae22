//! A cursor in a document.

use std::ops::Range;
use std::sync::Arc;

use crate::index::normalize;
use crate::syntax::{Document, lines, tokens};

/// Longer lines get no suggestion.
pub const MAX_LINE_BYTES: usize = 1000;
/// How many lines on each side of the cursor are searched for the file's indentation style.
const INDENTATION_SEARCH_LINES: usize = 100;

#[derive(Clone)]
pub struct CursorPosition {
    pub document: Arc<Document>,
    /// The byte offset in the document's text.
    pub cursor: usize,
    /// The byte range of the cursor's line, without its line ending.
    pub line: Range<usize>,
    /// Zero-based.
    pub line_number: usize,
}

impl CursorPosition {
    pub fn new(document: Arc<Document>, cursor: usize) -> Self {
        let (line, line_number) = (document.get_line_range(cursor), lines::get_line_number(&document.text, cursor));
        Self { document, cursor, line, line_number }
    }

    /// Parses source text in which `$0` marks the cursor.
    #[cfg(test)]
    pub(super) fn from_fixture(language: crate::syntax::Language, fixture: &str) -> Self {
        let (document, cursor) = Document::from_fixture(language, fixture);
        Self::new(Arc::new(document), cursor)
    }

    /// The line's text before the cursor.
    pub fn line_prefix(&self) -> &str {
        &self.document.text[self.line.start..self.cursor]
    }

    /// The line's text after the cursor.
    pub fn line_suffix(&self) -> &str {
        &self.document.text[self.cursor..self.line.end]
    }

    /// All text before the line. It ends with a line ending unless it is empty.
    pub fn text_above(&self) -> &str {
        &self.document.text[..self.line.start]
    }

    /// All text after the line. It starts with a line ending unless it is empty.
    pub fn text_below(&self) -> &str {
        &self.document.text[self.line.end..]
    }

    /// The line's indentation before the cursor, in spaces.
    pub fn indentation(&self) -> usize {
        measure_indentation(self.line_prefix())
    }

    pub fn is_within_line_limit(&self) -> bool {
        self.line.len() <= MAX_LINE_BYTES
    }

    /// Whether both positions are in the same file, and all lines but the cursor's are equal.
    pub(super) fn is_on_same_line(&self, other: &Self) -> bool {
        self.document.path == other.document.path
            && self.text_above() == other.text_above()
            && self.text_below() == other.text_below()
    }

    pub fn is_in_comment_or_docstring(&self) -> bool {
        let document = &self.document;
        if document.is_in_comment_or_docstring(self.cursor) {
            return true;
        }
        // An unterminated comment or docstring has no node in the syntax tree.
        let has_syntax_error = document.tree().is_some_and(|tree| tree.root_node().has_error());
        has_syntax_error && tokens::ends_in_unterminated_block(document.language, &document.text[..self.cursor])
    }

    /// The byte offset of line `line_number`, which must not be below the cursor's line.
    pub fn find_line_start(&self, line_number: usize) -> usize {
        lines::find_start_of_last_lines(self.text_above(), self.line_number - line_number)
    }

    /// The position after inserting `text` at the cursor.
    #[must_use]
    pub fn with_inserted_text(&self, text: &str) -> Self {
        Self::new(Arc::new(self.document.apply_edit(self.cursor..self.cursor, text)), self.cursor + text.len())
    }

    /// The position after starting a new line in the file's line ending and indentation style. `indentation` is in
    /// spaces.
    #[must_use]
    pub fn with_line_break(&self, blank_lines: usize, indentation: usize) -> Self {
        let spaces = " ".repeat(indentation);
        let indentation = if self.is_indented_with_tabs() { spaces.replace(normalize::TAB, "\t") } else { spaces };
        self.with_inserted_text(&(self.detect_line_ending().repeat(blank_lines + 1) + &indentation))
    }

    fn detect_line_ending(&self) -> &'static str {
        let is_adjacent = |ending: &&str| self.text_above().ends_with(ending) || self.text_below().starts_with(ending);
        ["\r\n", "\n", "\r"].into_iter().find(is_adjacent).unwrap_or("\n")
    }

    fn is_indented_with_tabs(&self) -> bool {
        let mut nearby_lines = std::iter::once(self.line_prefix())
            .chain(lines::iter_lines_reversed(self.text_above()).take(INDENTATION_SEARCH_LINES))
            .chain(lines::iter_lines(self.text_below()).take(INDENTATION_SEARCH_LINES));
        nearby_lines.find_map(|line| lines::get_indentation(line).chars().next()) == Some('\t')
    }
}

/// The indentation of `line` in spaces, with tabs expanded as in the models' input.
pub fn measure_indentation(line: &str) -> usize {
    let count_spaces = |character| if character == '\t' { normalize::TAB.len() } else { 1 };
    lines::get_indentation(line).chars().map(count_spaces).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Language::{Cpp, Python};

    #[test]
    fn unterminated_comments_and_docstrings_are_detected() {
        for (language, source, expected) in [
            (Python, "def f():\n    \"\"\"Adds\n    two $0\n\ndef g():\n    \"\"\"Doc.\"\"\"\n", true),
            (Python, "def f():\n    \"\"\"Adds.\"\"\"\n    g($0\n", false),
            (Cpp, "int x;\n/* Adds\n * two $0\nint y;\n", true),
            (Cpp, "void f() { /* a */ g($0\n", false),
        ] {
            assert_eq!(
                CursorPosition::from_fixture(language, source).is_in_comment_or_docstring(),
                expected,
                "{source}"
            );
        }
    }
}
