//! C++'s lexical rules.

use crate::syntax::lexer::LexerSpec;
use crate::syntax::token::TokenKind;

/// The limit that the C++ standard sets.
const MAX_RAW_STRING_DELIMITER_BYTES: usize = 16;

pub const LEXER: LexerSpec = LexerSpec {
    line_comment: "//",
    quotes: &['"', '\''],
    match_multiline_token,
    directive_prefix: Some('#'),
    is_indentation_sensitive: false,
    block_keywords: &["if", "else", "for", "while", "do", "case", "default", "public", "protected", "private"],
};

fn match_multiline_token(text: &str) -> Option<(TokenKind, usize)> {
    match text.as_bytes() {
        [b'/', b'*', ..] => Some((TokenKind::Comment, find_end_of(text, 2, "*/").unwrap_or(text.len()))),
        [b'#', ..] => Some((TokenKind::Comment, find_directive_end(text))),
        [b'R', b'"', ..] | [b'L' | b'u' | b'U', b'R', b'"', ..] | [b'u', b'8', b'R', b'"', ..] => {
            match_raw_string(text)
        }
        _ => None,
    }
}

/// Returns the offset of the first line break that no backslash escapes.
fn find_directive_end(text: &str) -> usize {
    let mut line_breaks = text.match_indices('\n').map(|(offset, _)| offset);
    line_breaks.find(|&offset| !text[..offset].trim_end_matches('\r').ends_with('\\')).unwrap_or(text.len())
}

fn match_raw_string(text: &str) -> Option<(TokenKind, usize)> {
    let delimiter_start = text.find('"')? + 1;
    let delimiter_length =
        text[delimiter_start..].bytes().take(MAX_RAW_STRING_DELIMITER_BYTES + 1).position(|byte| byte == b'(')?;
    let delimiter_end = delimiter_start + delimiter_length;
    let terminator = format!("){}\"", &text[delimiter_start..delimiter_end]);
    Some(match find_end_of(text, delimiter_end + 1, &terminator) {
        Some(end) => (TokenKind::String, end),
        None => (TokenKind::UnterminatedString, text.len()),
    })
}

/// Returns the offset after the first `terminator` in `text[start..]`.
fn find_end_of(text: &str, start: usize, terminator: &str) -> Option<usize> {
    text[start..].find(terminator).map(|offset| start + offset + terminator.len())
}
