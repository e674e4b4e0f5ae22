//! Credential detection.
//!
//! Only the contents of string literals and comments are candidates, so identifiers are never altered. Detection runs
//! on tokens rather than on the syntax tree, because it must also work on unfinished code and on every indexed file.

mod callees;
mod embedded;
mod formats;
mod names;
mod redaction;
mod roles;
mod strength;
#[cfg(test)]
mod tests;
mod values;

use std::iter;
use std::ops::Range;

use super::language::Language;
use super::lines;
use super::tokens::{self, Token, TokenKind};
use embedded::TextKind;
use formats::PrivateKeyScanner;
pub use formats::is_vendor_token;
pub use redaction::{GAP, label_gaps, redact_range};
use roles::{Role, RoleTracker};

/// A literal or a comment with a greater mean line length is data, and is redacted entirely without a search.
const MAX_MEAN_LINE_BYTES: usize = 16 << 10;
/// A line of code with more tokens would take too much memory to analyze, and is also redacted entirely.
const MAX_LINE_TOKENS: usize = 16 << 10;

/// Returns the byte ranges of the credentials in `text`, sorted and disjoint.
pub fn find_credentials(language: Language, text: &str) -> Vec<Range<usize>> {
    let PartitionedTokens { code, comments, oversized_lines } = partition_tokens(language, text);
    let mut candidates: Vec<_> = comments.into_iter().map(|comment| (comment, Role::Unknown)).collect();
    let mut tracker = RoleTracker::new(language.spec(), &code);
    for (index, &token) in code.iter().enumerate() {
        if token.is_string() {
            candidates.push((token, tracker.classify_literal(index)));
        }
        tracker.advance(index);
    }
    candidates.sort_by_key(|(token, _)| token.start);

    let mut spans = oversized_lines;
    let mut private_keys = PrivateKeyScanner::default();
    for (token, role) in candidates {
        let range = token.get_content_range();
        let content = &text[range.clone()];
        let found = [private_keys.scan(content), find_in_content(&token, role, content)].concat();
        spans.extend(found.into_iter().map(|span| range.start + span.start..range.start + span.end));
    }
    merge_spans(spans)
}

pub fn redact_code(language: Language, text: &str) -> String {
    redact_range(text, 0..text.len(), &find_credentials(language, text))
}

/// Redacts the `text` of a comment or a docstring, which excludes its delimiters.
pub fn redact_comment(text: &str) -> String {
    let spans = [embedded::find_values(text, TextKind::Comment), formats::find_tokens(text, true)].concat();
    redact_range(text, 0..text.len(), &merge_spans(spans))
}

#[derive(Default)]
struct PartitionedTokens<'a> {
    code: Vec<Token<'a>>,
    comments: Vec<Token<'a>>,
    /// The lines that exceed [`MAX_LINE_TOKENS`]. Their tokens are not in `code`.
    oversized_lines: Vec<Range<usize>>,
}

fn partition_tokens(language: Language, text: &str) -> PartitionedTokens<'_> {
    let mut partition = PartitionedTokens::default();
    let mut tokens = tokens::tokenize_with_directives(language, text).peekable();
    let mut line_start_index = 0;
    while let Some(token) = tokens.next() {
        if token.indentation.is_some() {
            line_start_index = partition.code.len();
        }
        if partition.code.len() - line_start_index == MAX_LINE_TOKENS {
            let last = iter::from_fn(|| tokens.next_if(|next| next.indentation.is_none())).last().unwrap_or(token);
            partition.oversized_lines.push(partition.code[line_start_index].start..last.end());
            partition.code.truncate(line_start_index);
        } else if token.kind == TokenKind::Comment {
            partition.comments.push(token);
        } else {
            partition.code.push(token);
        }
    }
    partition
}

fn find_in_content(token: &Token, role: Role, content: &str) -> Vec<Range<usize>> {
    let kind = match role {
        Role::IncludePath => return Vec::new(),
        _ if content.len() > MAX_MEAN_LINE_BYTES * lines::iter_line_starts(content).count() => {
            return iter::once(0..content.len()).collect();
        }
        Role::Credential => return vec![values::get_secret_range(content)],
        Role::Docstring => TextKind::Comment,
        _ if token.kind == TokenKind::Comment => TextKind::Comment,
        _ => TextKind::Literal,
    };
    [embedded::find_values(content, kind), formats::find_tokens(content, role != Role::PublicValue)].concat()
}

fn merge_spans(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, previous| {
        let overlaps = next.start <= previous.end;
        previous.end = if overlaps { previous.end.max(next.end) } else { previous.end };
        overlaps
    });
    spans
}
