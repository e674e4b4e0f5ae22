//! Tokens and bracket matching.

use std::ops::Range;

pub const MEMBER_ACCESS_OPERATORS: [&str; 3] = [".", "->", "::"];
/// Operators whose result is one of their operands, as in `A | B`, `a or b` and `a if condition else b`.
pub const ALTERNATIVE_OPERATORS: [&str; 3] = ["|", "or", "if"];
/// A closing bracket that matches none of this many innermost open brackets is unmatched.
const MAX_BRACKET_SEARCH_DEPTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: usize,
    /// The line's indentation in bytes, if this is the first token of its line.
    pub indentation: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Word,
    Number,
    String,
    UnterminatedString,
    /// A comment or a preprocessor directive.
    Comment,
    Punctuation,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_string(&self) -> bool {
        matches!(self.kind, TokenKind::String | TokenKind::UnterminatedString)
    }

    pub fn is_member_access(&self) -> bool {
        MEMBER_ACCESS_OPERATORS.contains(&self.text)
    }

    /// Whether this is a keyword that an expression follows, so that a parenthesis after it does not start a call.
    pub fn is_expression_keyword(&self) -> bool {
        matches!(self.text, "return" | "if" | "else" | "in" | "and" | "or" | "not" | "await" | "yield" | "assert")
    }

    /// Whether this is a string or a block comment without its closing delimiter.
    pub fn is_unterminated(&self) -> bool {
        match self.kind {
            TokenKind::UnterminatedString => true,
            TokenKind::Comment => self.text.strip_prefix("/*").is_some_and(|rest| !rest.ends_with("*/")),
            _ => false,
        }
    }

    /// Whether this is a triple-quoted string, a raw string or a block comment.
    pub fn may_span_lines(&self) -> bool {
        let (opening_length, _) = self.count_delimiter_bytes();
        opening_length > 1
    }

    /// Returns the token's range in the text, without the delimiters of a string or a block comment.
    pub fn get_content_range(&self) -> Range<usize> {
        let (opening_length, closing_length) = self.count_delimiter_bytes();
        self.start + opening_length..self.end() - if self.is_unterminated() { 0 } else { closing_length }
    }

    fn count_delimiter_bytes(&self) -> (usize, usize) {
        match (self.kind, self.text.as_bytes()) {
            (TokenKind::Comment, [b'/', b'*', ..]) => (2, 2),
            _ if !self.is_string() => (0, 0),
            (_, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => (3, 3),
            (_, [b'"' | b'\'', ..]) => (1, 1),
            // `R"delimiter(` ends with `)delimiter"`.
            _ => match (self.text.find('"'), self.text.find('(')) {
                (Some(quote), Some(parenthesis)) => (parenthesis + 1, parenthesis + 1 - quote),
                _ => (0, 0),
            },
        }
    }

    /// Returns the matching closing bracket, if this is an opening bracket.
    pub fn get_closing_bracket(&self) -> Option<&'static str> {
        match self.text {
            "(" => Some(")"),
            "[" => Some("]"),
            "{" => Some("}"),
            _ => None,
        }
    }

    pub fn is_opening_bracket(&self) -> bool {
        self.get_closing_bracket().is_some()
    }

    pub fn is_closing_bracket(&self) -> bool {
        matches!(self.text, ")" | "]" | "}")
    }

    pub fn is_bracket(&self) -> bool {
        self.is_opening_bracket() || self.is_closing_bracket()
    }

    /// Returns the bracket nesting depth after this token, given the `depth` before it.
    pub fn get_depth_after(&self, depth: usize) -> usize {
        (depth + usize::from(self.is_opening_bracket())).saturating_sub(self.is_closing_bracket().into())
    }

    /// If this is a closing bracket, returns the distance of its match from the top of the `open_brackets` stack.
    pub fn find_opening_bracket<'b>(
        &self,
        open_brackets: impl DoubleEndedIterator<Item = &'b Token<'b>>,
    ) -> Option<usize> {
        if !self.is_closing_bracket() {
            return None;
        }
        let mut candidates = open_brackets.rev().take(MAX_BRACKET_SEARCH_DEPTH);
        candidates.position(|bracket| bracket.get_closing_bracket() == Some(self.text))
    }
}

/// Returns the sorted indices of the unmatched opening brackets and of the unmatched closing brackets.
pub fn find_unmatched_brackets(tokens: &[Token]) -> (Vec<usize>, Vec<usize>) {
    let (mut stack, mut unmatched_opening, mut unmatched_closing) = (Vec::new(), Vec::new(), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        if token.is_opening_bracket() {
            stack.push(index);
        } else if token.is_closing_bracket() {
            match token.find_opening_bracket(stack.iter().map(|&open_index| &tokens[open_index])) {
                Some(skipped_count) => {
                    unmatched_opening.extend(stack.drain(stack.len() - skipped_count..));
                    stack.pop();
                }
                None => unmatched_closing.push(index),
            }
        }
    }
    unmatched_opening.extend(stack);
    unmatched_opening.sort_unstable();
    (unmatched_opening, unmatched_closing)
}
