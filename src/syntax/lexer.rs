//! An approximate, table-driven lexer for code that is too incomplete to have a useful syntax tree.

use super::lines;
use super::token::{Token, TokenKind};

const MULTI_CHARACTER_PUNCTUATION: [&str; 8] = ["...", "->", "::", "==", "!=", "<=", ">=", ":="];

/// How a language's text divides into tokens and statements.
pub struct LexerSpec {
    pub line_comment: &'static str,
    /// String delimiters.
    pub quotes: &'static [char],
    /// Returns the kind and length of the token at the start of the text, if it is one that may span lines.
    pub match_multiline_token: fn(&str) -> Option<(TokenKind, usize)>,
    /// The character that starts a preprocessor directive.
    pub directive_prefix: Option<char>,
    /// Whether line breaks and indentation delimit statements and blocks, rather than `;` and braces.
    pub is_indentation_sensitive: bool,
    /// The keywords that start the header of a compound statement.
    pub block_keywords: &'static [&'static str],
}

/// How preprocessor directives are tokenized.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DirectiveMode {
    AsComment,
    AsTokens,
}

impl LexerSpec {
    pub(super) fn tokenize<'a>(&self, text: &'a str, mode: DirectiveMode) -> impl Iterator<Item = Token<'a>> {
        let directive_prefix = self.directive_prefix.filter(|_| mode == DirectiveMode::AsTokens);
        let mut previous_end = 0;
        std::iter::from_fn(move || {
            let remaining = &text.as_bytes()[previous_end..];
            let start = previous_end + remaining.iter().position(|&byte| byte > b' ' && byte != b'\\')?;
            let whitespace = &text[previous_end..start];
            let indentation = match whitespace.rfind(['\n', '\r']) {
                // A backslash joins two lines.
                Some(line_break) => (!whitespace.contains('\\')).then_some(whitespace.len() - line_break - 1),
                None => (previous_end == 0).then_some(start),
            };
            let (kind, length) = match directive_prefix {
                Some(prefix) if text[start..].starts_with(prefix) => (TokenKind::Punctuation, prefix.len_utf8()),
                _ => self.match_token(&text[start..]),
            };
            previous_end = start + length;
            Some(Token { kind, text: &text[start..previous_end], start, indentation })
        })
    }

    /// Tokenizes `text` and skips comments and preprocessor directives.
    pub(super) fn tokenize_code<'a>(&self, text: &'a str) -> impl Iterator<Item = Token<'a>> {
        self.tokenize(text, DirectiveMode::AsComment).filter(|token| token.kind != TokenKind::Comment)
    }

    /// Returns the kind and length of the token at the start of `text`.
    fn match_token(&self, text: &str) -> (TokenKind, usize) {
        let first = text.chars().next().unwrap_or_default();
        let measure_prefix =
            |predicate: fn(char) -> bool| text.find(|character| !predicate(character)).unwrap_or(text.len());
        if let Some(multiline_token) = (self.match_multiline_token)(text) {
            multiline_token
        } else if first.is_ascii_digit() {
            (TokenKind::Number, measure_prefix(is_number_char))
        } else if lines::is_word_char(first) {
            (TokenKind::Word, measure_prefix(lines::is_word_char))
        } else if text.starts_with(self.line_comment) {
            (TokenKind::Comment, lines::get_line_range(text, 0).end)
        } else if self.quotes.contains(&first) {
            match_string(text, &text[..1])
        } else {
            let punctuation = MULTI_CHARACTER_PUNCTUATION.iter().find(|candidate| text.starts_with(**candidate));
            (TokenKind::Punctuation, punctuation.map_or(first.len_utf8(), |punctuation| punctuation.len()))
        }
    }
}

/// Returns the kind and length of the string that `quote` opens at the start of `text`. Only a triple quote opens a
/// multi-line string.
pub(super) fn match_string(text: &str, quote: &str) -> (TokenKind, usize) {
    let bytes = text.as_bytes();
    let is_multiline = quote.len() > 1;
    let mut offset = quote.len();
    while let Some(&byte) = bytes.get(offset) {
        match byte {
            b'\\' => offset += if bytes[offset..].starts_with(b"\\\r\n") { 3 } else { 2 },
            b'\n' | b'\r' if !is_multiline => return (TokenKind::UnterminatedString, offset),
            b'"' | b'\'' if bytes[offset..].starts_with(quote.as_bytes()) => {
                return (TokenKind::String, offset + quote.len());
            }
            _ => offset += 1,
        }
    }
    (TokenKind::UnterminatedString, text.len())
}

fn is_number_char(character: char) -> bool {
    lines::is_word_char(character) || matches!(character, '.' | '\'')
}
