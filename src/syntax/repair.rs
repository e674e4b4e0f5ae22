//! Error recovery: completes partially typed statements, so that the parser recognizes the enclosing functions.

use std::mem;

use super::document::Document;
use super::tokens::{self, LexerSpec, Token, TokenKind};

/// A text that needs more insertions was probably tokenized incorrectly, and is not repaired.
const MAX_INSERTIONS: usize = 16;
/// The tokens that require an operand after them.
const INCOMPLETE_OPERATORS: [&str; 22] = [
    ".", "->", "::", "=", "==", "!=", "<", "<=", ">=", ":=", "+", "-", "/", "%", "&", "|", "!", "and", "or", "not",
    "in", "if",
];

pub struct RepairedDocument {
    pub document: Document,
    /// Sorted by offset.
    insertions: Vec<Insertion>,
}

struct Insertion {
    /// An offset in the original text.
    offset: usize,
    text: String,
}

impl RepairedDocument {
    /// Blanks ignored macros and completes strings, operators and brackets. Returns `None` if nothing changes.
    pub fn new(original: &Document) -> Option<Self> {
        let mut insertions = Vec::new();
        if original.tree()?.root_node().has_error() {
            let tokens: Vec<_> = tokens::tokenize_code(original.language, &original.text).collect();
            insertions = find_insertions(&tokens, &original.language.spec().lexer);
        }
        if insertions.len() > MAX_INSERTIONS {
            insertions.clear();
        }
        let mut repaired = blank_ignored_macros(original);
        for Insertion { offset, text } in insertions.iter().rev() {
            repaired = Some(repaired.as_ref().unwrap_or(original).apply_edit(*offset..*offset, text));
        }
        Some(Self { document: repaired?, insertions })
    }

    pub fn to_original_offset(&self, mut offset: usize) -> usize {
        for insertion in &self.insertions {
            offset -= offset.saturating_sub(insertion.offset).min(insertion.text.len());
        }
        offset
    }

    pub fn to_repaired_offset(&self, offset: usize) -> usize {
        let preceding = self.insertions.iter().filter(|insertion| insertion.offset < offset);
        offset + preceding.map(|insertion| insertion.text.len()).sum::<usize>()
    }
}

/// Replaces the macros that break the parser with spaces. Returns `None` if there are none.
pub fn blank_ignored_macros(original: &Document) -> Option<Document> {
    let macros = (original.language.spec().resolution.find_ignored_macros)(&original.text);
    let edited_range = macros.first()?.start..macros.last()?.end;
    let (mut replacement, mut offset) = (String::new(), edited_range.start);
    for range in macros {
        replacement.extend([&original.text[offset..range.start], &" ".repeat(range.len())]);
        offset = range.end;
    }
    Some(original.apply_edit(edited_range, &replacement))
}

struct UnclosedBracket {
    closing_bracket: &'static str,
    /// The bracket is closed before the next line with at most this indentation. `None` for a block, which extends to
    /// the end of the text.
    indentation: Option<usize>,
    /// The number of matched brackets that enclose it.
    depth: usize,
}

impl UnclosedBracket {
    /// Whether to close the bracket before `next_token`, which is nested in `depth` matched brackets.
    fn should_close_before(&self, next_token: Option<&Token>, depth: usize) -> bool {
        let Some(next_token) = next_token else { return true };
        let is_dedent = next_token.indentation.is_some() && next_token.indentation <= self.indentation;
        self.depth == depth && (is_dedent || next_token.is_closing_bracket())
    }
}

fn find_insertions(tokens: &[Token], lexer: &LexerSpec) -> Vec<Insertion> {
    let (unclosed_indices, _) = tokens::find_unmatched_brackets(tokens);
    let mut insertions = Vec::new();
    let mut unclosed: Vec<UnclosedBracket> = Vec::new();
    let (mut depth, mut indentation, mut is_colon_missing) = (0, 0, false);
    for (index, token) in tokens.iter().enumerate() {
        indentation = token.indentation.unwrap_or(indentation);
        if lexer.is_indentation_sensitive && depth == 0 && unclosed.is_empty() {
            is_colon_missing |= token.indentation.is_some() && lexer.block_keywords.contains(&token.text);
            is_colon_missing &= token.text != ":";
        }
        match token.get_closing_bracket() {
            Some(closing_bracket) if unclosed_indices.binary_search(&index).is_ok() => {
                let is_block = closing_bracket == "}" && !lexer.is_indentation_sensitive;
                let indentation = (!is_block).then_some(indentation);
                unclosed.push(UnclosedBracket { closing_bracket, indentation, depth });
            }
            _ => depth = token.get_depth_after(depth),
        }

        let next_token = tokens.get(index + 1);
        let mut brackets_to_close = Vec::new();
        while let Some(bracket) = unclosed.pop_if(|bracket| bracket.should_close_before(next_token, depth)) {
            brackets_to_close.push(bracket);
        }
        let ends_statement = match next_token {
            None => true,
            Some(next) if lexer.is_indentation_sensitive => {
                next.indentation.is_some() && depth == 0 && unclosed.is_empty()
            }
            Some(next) => next.text == "}",
        };
        if !ends_statement && brackets_to_close.is_empty() {
            continue;
        }
        let mut text = format_missing_suffix(token, &brackets_to_close, lexer);
        if ends_statement && mem::take(&mut is_colon_missing) {
            text.push(':');
        }
        if !text.is_empty() {
            insertions.push(Insertion { offset: token.end(), text });
        }
    }
    insertions
}

/// Returns the text that completes `last_token` and closes `brackets`.
fn format_missing_suffix(last_token: &Token, brackets: &[UnclosedBracket], lexer: &LexerSpec) -> String {
    let mut suffix = String::new();
    if last_token.kind == TokenKind::UnterminatedString {
        let quote = &last_token.text[..1];
        suffix += last_token.text.get(..3).filter(|prefix| *prefix == quote.repeat(3)).unwrap_or(quote);
    } else if INCOMPLETE_OPERATORS.contains(&last_token.text) {
        suffix += if last_token.kind == TokenKind::Word { " _" } else { "_" };
    }
    for bracket in brackets {
        let is_block = bracket.indentation.is_none();
        let is_statement_complete = suffix.is_empty() && matches!(last_token.text, ";" | "{");
        if is_block && !is_statement_complete {
            suffix.push(';');
        }
        suffix += bracket.closing_bracket;
    }
    if !lexer.is_indentation_sensitive && !suffix.is_empty() {
        suffix.push(';');
    }
    suffix
}
