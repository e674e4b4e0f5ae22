//! Normalizes and tokenizes source text for the index and for prompts.

use std::iter;
use std::ops::Range;

use crate::model::{Token, Vocabulary};
use crate::syntax::{Document, Language, credentials, lines};

pub const TAB: &str = "    ";

/// Returns the lines in `range`, each after a `\n`, indented with spaces, without trailing whitespace or
/// credentials. The result does not depend on how the file was saved, and line numbers are preserved.
pub fn normalize_lines(document: &Document, range: Range<usize>) -> String {
    normalize_whitespace(&document.redact(range))
}

/// [`normalize_lines`] for text that is not a range of a document.
pub fn normalize_snippet(language: Language, text: &str) -> String {
    normalize_whitespace(&credentials::redact_code(language, text))
}

pub fn normalize_whitespace(text: &str) -> String {
    let mut normalized = String::with_capacity(text.len() + 1);
    lines::iter_lines(text.trim_start_matches('\u{feff}')).for_each(|line| push_line(&mut normalized, line.trim_end()));
    normalized
}

/// Appends a line feed and `line`, with its indentation converted to spaces.
pub fn push_line(normalized: &mut String, line: &str) {
    let indentation = lines::get_indentation(line);
    normalized.push('\n');
    normalized.extend(indentation.chars().map(|space| if space == '\t' { TAB } else { " " }));
    normalized.push_str(&line[indentation.len()..]);
}

/// The tokens of [`normalize_lines`], always followed by a newline token.
pub fn encode_lines(document: &Document, range: Range<usize>, vocabulary: &Vocabulary) -> Vec<Token> {
    let tokens = vocabulary.encode(normalize_lines(document, range).trim_end());
    tokens.into_iter().chain(iter::once(vocabulary.newline_token)).collect()
}

pub fn encode_document(document: &Document, vocabulary: &Vocabulary) -> Vec<Token> {
    encode_lines(document, 0..document.text.len(), vocabulary)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalization_ignores_bom_line_endings_tabs_and_trailing_whitespace() {
        let expected = "\nif a:\n    b('\t')\n\nc";
        assert_eq!(normalize_whitespace("if a:\n    b('\t')\n\nc"), expected);
        assert_eq!(normalize_whitespace("\u{feff}if a:  \r\n\tb('\t')\r\n\t\r\nc"), expected);
        assert_eq!(normalize_whitespace("if a:\r    b('\t')\r\rc"), expected);
    }
}
