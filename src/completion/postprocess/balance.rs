//! The effect of a suggestion on the brackets and quotes of the whole buffer. Unfinished code has no usable syntax
//! tree, so this works on tokens.

use std::cell::OnceCell;
use std::ops::Range;

use crate::completion::position::CursorPosition;
use crate::syntax::tokens::{self, Token, TokenKind, tokenize_with_directives};

/// The lexer state at the cursor.
pub struct CursorContext<'a> {
    position: &'a CursorPosition,
    open_brackets: Vec<Token<'a>>,
    /// `open_brackets` from this index on belong to the cursor's statement. Earlier ones are blocks, or were left open
    /// by an unfinished statement.
    statement_bracket_index: usize,
    /// The token that inserted text would continue: a word, or the start of a literal or a comment.
    pending_token: Option<Token<'a>>,
    pub statement_start: usize,
    text_after_cursor: OnceCell<TextAfterCursor<'a>>,
}

/// The brackets and terminators that the buffer has after the cursor.
struct TextAfterCursor<'a> {
    brackets: Vec<Token<'a>>,
    /// Whether it terminates the literal that the cursor is in.
    has_terminator: bool,
}

/// A suggestion's tokens. Public offsets are relative to the suggestion.
pub struct BalanceChecker<'a> {
    context: &'a CursorContext<'a>,
    /// The pending token followed by the suggestion.
    text: &'a str,
    pending_length: usize,
    tokens: Vec<Token<'a>>,
    /// Whether generation stopped early, so that a number at the end of `text` may have more digits.
    is_truncated: bool,
}

impl<'a> CursorContext<'a> {
    pub fn new(position: &'a CursorPosition) -> Self {
        let language = position.document.language;
        let is_block = |bracket: &Token| bracket.text == "{" && !language.spec().lexer.is_indentation_sensitive;
        // Each open bracket with the first token of its line.
        let mut stack: Vec<(Token, Token)> = Vec::new();
        let (mut statement_bracket_index, mut line_first_token, mut last_token) = (0, None, None);
        let find_outermost = |stack: &[(Token, Token<'a>)]| {
            stack
                .iter()
                .rev()
                .take_while(|(bracket, _)| !is_block(bracket))
                .take(64)
                .last()
                .map(|&(_, first_token)| first_token)
        };
        for token in tokenize_with_directives(language, &position.document.text[..position.cursor]) {
            if token.indentation.is_some() {
                line_first_token = Some(token);
                // Continuation lines are indented further than the statement's first line.
                let outermost =
                    find_outermost(&stack[statement_bracket_index..]).filter(|_| token.kind == TokenKind::Word);
                if outermost.is_some_and(|first_token| token.indentation <= first_token.indentation) {
                    statement_bracket_index = stack.len();
                }
            }
            if token.get_closing_bracket().is_some() {
                stack.push((token, line_first_token.unwrap_or(token)));
            } else if let Some(depth) = token.find_opening_bracket(stack.iter().map(|(bracket, _)| bracket)) {
                stack.truncate(stack.len() - 1 - depth);
                statement_bracket_index = statement_bracket_index.min(stack.len());
            }
            last_token = Some(token);
        }
        let statement_first_token = find_outermost(&stack[statement_bracket_index..]).or(line_first_token);
        Self {
            position,
            open_brackets: stack.into_iter().map(|(bracket, _)| bracket).collect(),
            statement_bracket_index,
            pending_token: last_token.filter(|token| token.end() == position.cursor && !token.is_bracket()),
            statement_start: statement_first_token.map_or(position.cursor, |first_token| first_token.start),
            text_after_cursor: OnceCell::new(),
        }
    }

    pub fn get_pending_text(&self) -> &'a str {
        self.pending_token.map_or("", |token| token.text)
    }

    fn get_text_after_cursor(&self) -> &TextAfterCursor<'a> {
        self.text_after_cursor.get_or_init(|| {
            let (document, pending_length) = (&self.position.document, self.get_pending_text().len());
            let text = &document.text[self.position.cursor - pending_length..];
            let mut tokens = tokenize_with_directives(document.language, text).peekable();
            let literal = tokens.peek().copied();
            let (brackets, unterminated): (Vec<_>, Vec<_>) =
                tokens.filter(|token| token.is_bracket() || token.is_unterminated()).partition(Token::is_bracket);
            let has_terminator = literal.is_some_and(|literal| {
                // A terminator that belongs to a later literal leaves some later literal unterminated.
                let limit = if literal.may_span_lines() {
                    text.len()
                } else {
                    pending_length + self.position.line_suffix().len()
                };
                let is_affected =
                    |token: &Token| token.start < limit && token.may_span_lines() == literal.may_span_lines();
                let contains_next_comment =
                    literal.kind == TokenKind::Comment && literal.text[pending_length..].contains("/*");
                // Triple quotes that text follows directly open a later literal.
                let ends_at_next_docstring = literal.may_span_lines()
                    && literal.text.starts_with(['"', '\''])
                    && text[literal.end()..].starts_with(char::is_alphabetic);
                !contains_next_comment && !ends_at_next_docstring && !unterminated.iter().any(is_affected)
            });
            TextAfterCursor { brackets, has_terminator }
        })
    }
}

impl<'a> BalanceChecker<'a> {
    /// `text` is [`CursorContext::get_pending_text`] followed by the suggestion.
    pub fn new(context: &'a CursorContext<'a>, text: &'a str, is_truncated: bool) -> Self {
        let tokens = tokenize_with_directives(context.position.document.language, text).collect();
        Self { context, text, pending_length: context.get_pending_text().len(), tokens, is_truncated }
    }

    pub fn has_literal_or_comment(&self) -> bool {
        self.tokens.iter().any(|token| token.is_string() || token.kind == TokenKind::Comment)
    }

    /// The prefix lengths, ascending, that close everything they open and nothing else.
    pub fn find_balanced_lengths(&self) -> Vec<usize> {
        let (mut excluded, mut limit, mut openers) = (Vec::new(), self.text.len(), Vec::new());
        if let Some(literal) = self.get_enclosing_literal() {
            limit = literal.get_content_range().end;
        } else {
            for token in &self.tokens {
                let is_line_comment = token.kind == TokenKind::Comment && !token.may_span_lines();
                if token.get_closing_bracket().is_some() {
                    openers.push(token);
                } else if token.is_closing_bracket()
                    && let Some(opener) = openers.pop_if(|opener| opener.get_closing_bracket() == Some(token.text))
                {
                    excluded.push(opener.end()..token.end());
                } else if token.is_closing_bracket() || is_line_comment || token.is_unterminated() {
                    limit = token.start;
                    break;
                } else if token.is_string() || token.kind == TokenKind::Comment {
                    excluded.push(token.start + 1..token.end());
                }
            }
            limit = openers.first().map_or(limit, |opener| opener.start);
        }
        let is_balanced = |&end: &usize| {
            let prefix = &self.text[self.pending_length..end];
            let is_escaped = (prefix.len() - prefix.trim_end_matches('\\').len()) % 2 == 1;
            let is_in_replacement_field =
                self.get_enclosing_literal().is_some() && prefix.rfind('{') > prefix.rfind('}');
            !is_escaped && !is_in_replacement_field && !excluded.iter().any(|range| range.contains(&end))
        };
        let ends = (self.pending_length + 1..=limit).filter(|&end| self.text.is_char_boundary(end));
        [0].into_iter().chain(ends.filter(is_balanced).map(|end| end - self.pending_length)).collect()
    }

    /// The longest prefix of at most `length` bytes that neither ends inside a literal nor repeats a terminator that
    /// the buffer has. With `ends_line`, `length` is the generated line's end, where a multi-line literal may continue.
    pub fn truncate_at_literal(&self, length: usize, ends_line: bool) -> usize {
        let end = self.pending_length + length;
        if let Some(literal) =
            self.get_enclosing_literal().filter(|_| self.context.get_text_after_cursor().has_terminator)
        {
            return end.min(literal.get_content_range().end).saturating_sub(self.pending_length);
        }
        let is_split = |token: &Token| match token.kind {
            _ if token.start >= end => false,
            _ if token.is_unterminated() => !(ends_line && (token.may_span_lines() || token.text.ends_with('\\'))),
            TokenKind::Number => end < token.end() || (token.end() == self.text.len() && self.is_truncated),
            _ => end < token.end() && (token.is_string() || token.may_span_lines()),
        };
        self.tokens.iter().position(is_split).map_or(length, |index| self.get_literal_range(index).start)
    }

    /// The longest prefix of at most `length` bytes that leaves no further closing bracket of the buffer unmatched,
    /// and has no unmatched one itself.
    pub fn truncate_at_surplus_closer(&self, length: usize) -> usize {
        let mut stack = self.context.open_brackets.clone();
        let (mut brackets, mut truncation_points, mut length) = (Vec::new(), Vec::new(), length);
        let (end, mut inserted_depth) = (self.pending_length + length, 0_usize);
        for &token in self.tokens.iter().filter(|token| token.is_bracket() && token.start < end) {
            if !token.is_closing_bracket() {
                stack.push(token);
                inserted_depth += 1;
            } else if stack.pop().is_none_or(|opener| opener.get_closing_bracket() != Some(token.text)) {
                length = token.start - self.pending_length;
                break;
            } else if inserted_depth == 0 {
                truncation_points.push((token.start - self.pending_length, brackets.len()));
            } else {
                inserted_depth -= 1;
            }
            brackets.push(token);
        }
        if truncation_points.is_empty() {
            return length;
        }
        truncation_points.push((length, brackets.len()));
        let baseline = self.count_unmatched_closers(&[]);
        let is_safe = |&&(_, count): &&(usize, usize)| {
            self.count_unmatched_closers(&brackets[..count])
                .iter()
                .zip(baseline)
                .all(|(&after, before)| after <= before)
        };
        truncation_points.iter().rfind(is_safe).unwrap_or(&truncation_points[0]).0
    }

    /// Counts the unmatched closing brackets after the cursor once `inserted` is added: against all open brackets, and
    /// against only those of the cursor's statement.
    fn count_unmatched_closers(&self, inserted: &[Token]) -> [usize; 2] {
        [0, self.context.statement_bracket_index].map(|first_index| {
            let preceding = [&self.context.open_brackets[first_index..], inserted].concat();
            let (_, unmatched) = tokens::find_unmatched_brackets(
                &[&preceding[..], &self.context.get_text_after_cursor().brackets].concat(),
            );
            unmatched.iter().filter(|&&index| index >= preceding.len()).count()
        })
    }

    /// The string or comment that the cursor is in, as the suggestion continues it.
    fn get_enclosing_literal(&self) -> Option<&Token<'a>> {
        let pending = self.context.pending_token?;
        let is_line_comment = pending.kind == TokenKind::Comment && !pending.may_span_lines();
        self.tokens.first().filter(|_| pending.is_unterminated() || is_line_comment)
    }

    /// Includes a prefix such as `f` or `L`.
    fn get_literal_range(&self, index: usize) -> Range<usize> {
        let literal = &self.tokens[index];
        let is_prefix = |word: &&Token| word.kind == TokenKind::Word && word.end() == literal.start;
        let start = self.tokens[..index].last().filter(is_prefix).unwrap_or(literal).start;
        start.saturating_sub(self.pending_length)..literal.end().saturating_sub(self.pending_length)
    }
}
