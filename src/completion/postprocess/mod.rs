//! Truncates generated text so that inserting it does not damage the buffer.
//!
//! [`postprocess_prefix`] applies all filters in order.

mod balance;
mod filters;
#[cfg(test)]
mod tests;

use super::position::CursorPosition;
use balance::{BalanceChecker, CursorContext};
pub use filters::truncate_at_repetition;
use filters::{truncate_at_credential, truncate_at_line_suffix, truncate_at_special_token, truncate_at_syntax_error};

/// The prefix of a complete generated `line` that can be inserted at the cursor.
pub fn postprocess_line<'a>(position: &CursorPosition, line: &'a str) -> &'a str {
    postprocess_prefix(position, line, line.len(), true)
}

/// The prefix of `text`, of at most `max_length` bytes, that can be inserted at the cursor. `is_complete` says whether
/// `text` reaches the end of the generated line.
pub fn postprocess_prefix<'a>(
    position: &CursorPosition,
    text: &'a str,
    max_length: usize,
    is_complete: bool,
) -> &'a str {
    let line_length = is_complete.then(|| text.trim_end().len());
    let text = truncate_at_repetition(truncate_at_special_token(text));
    if text.is_empty() || max_length == 0 {
        return "";
    }
    let context = CursorContext::new(position);
    let continued_text = [context.get_pending_text(), text].concat();
    let balance = BalanceChecker::new(&context, &continued_text, !is_complete);
    let has_line_suffix = !position.line_suffix().trim().is_empty();
    let balanced_lengths = if has_line_suffix { balance.find_balanced_lengths() } else { Vec::new() };
    let truncate_unbalanced = |length: usize| {
        let length = balance.truncate_at_literal(length, line_length.is_some_and(|line_length| length >= line_length));
        match balanced_lengths.iter().rfind(|&&balanced_length| balanced_length <= length) {
            Some(&balanced_length) => &text[..balanced_length],
            None => &text[..balance.truncate_at_surplus_closer(length)],
        }
    };

    let mut insertion = &text[..text.floor_char_boundary(max_length)];
    if balance.has_literal_or_comment() {
        let safe_length = truncate_at_credential(position, context.statement_start, text).len();
        insertion = &insertion[..insertion.len().min(safe_length)];
    }
    if has_line_suffix {
        insertion = truncate_at_line_suffix(position, insertion, &balanced_lengths);
    }
    insertion = truncate_unbalanced(insertion.len());
    insertion = truncate_unbalanced(truncate_at_syntax_error(position, insertion).len());
    if has_line_suffix && !insertion.trim().is_empty() { insertion } else { insertion.trim_end() }
}
