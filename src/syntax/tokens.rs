//! Approximate tokenization, for code that is too incomplete to have a useful syntax tree.

use super::language::Language;
use super::lexer::DirectiveMode;
pub use super::lexer::LexerSpec;
pub use super::token::{ALTERNATIVE_OPERATORS, MEMBER_ACCESS_OPERATORS, Token, TokenKind, find_unmatched_brackets};

/// Tokenizes `text`. A preprocessor directive is one [`TokenKind::Comment`].
pub fn tokenize(language: Language, text: &str) -> impl Iterator<Item = Token<'_>> {
    language.spec().lexer.tokenize(text, DirectiveMode::AsComment)
}

/// Like [`tokenize`], but splits each preprocessor directive into tokens.
pub fn tokenize_with_directives(language: Language, text: &str) -> impl Iterator<Item = Token<'_>> {
    language.spec().lexer.tokenize(text, DirectiveMode::AsTokens)
}

/// Like [`tokenize`], but skips comments.
pub fn tokenize_code(language: Language, text: &str) -> impl Iterator<Item = Token<'_>> {
    language.spec().lexer.tokenize_code(text)
}

/// Whether `text` ends inside a block comment or a multi-line string.
pub fn ends_in_unterminated_block(language: Language, text: &str) -> bool {
    tokenize(language, text).last().is_some_and(|last| last.is_unterminated() && last.may_span_lines())
}
