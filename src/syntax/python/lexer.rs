//! Python's lexical rules.

use crate::syntax::lexer::{LexerSpec, match_string};
use crate::syntax::token::TokenKind;

pub const LEXER: LexerSpec = LexerSpec {
    line_comment: "#",
    quotes: &['"', '\''],
    match_multiline_token: match_triple_quoted_string,
    directive_prefix: None,
    is_indentation_sensitive: true,
    block_keywords: &[
        "if", "elif", "else", "for", "while", "try", "except", "finally", "with", "def", "class", "async",
    ],
};

fn match_triple_quoted_string(text: &str) -> Option<(TokenKind, usize)> {
    let quote = ["\"\"\"", "'''"].into_iter().find(|quote| text.starts_with(quote))?;
    Some(match_string(text, quote))
}
