//! The truncating filters. Each returns a prefix of its `text`.

use std::ops::Range;

use crate::completion::position::CursorPosition;
use crate::syntax::credentials::find_credentials;
use crate::syntax::lines;

// Text counts as a repetition if one unit occurs this often in a row, over at least this many bytes.
const MIN_REPETITION_COUNT: usize = 6;
const MIN_REPETITION_BYTES: usize = 48;

/// Also stops at a replacement character or a control character, which includes a redaction gap.
pub fn truncate_at_special_token(text: &str) -> &str {
    let is_invalid =
        |character: char| character == char::REPLACEMENT_CHARACTER || (character.is_control() && character != '\t');
    let markers = ["<|endoftext", "<|im_", "<|fim_", "<file_sep>", "<filename>", "<reponame>", "<repo_name>"];
    let end = markers.iter().filter_map(|marker| text.find(marker)).chain(text.find(is_invalid)).min();
    &text[..end.unwrap_or(text.len())]
}

/// Keeps one copy of a unit that repeats until the end of `text`.
pub fn truncate_at_repetition(text: &str) -> &str {
    let bytes = text.as_bytes();
    let find_first_copy_end = |period: usize| {
        let repeated_len = bytes.iter().rev().zip(bytes.iter().rev().skip(period)).take_while(|(a, b)| a == b).count();
        (repeated_len + period >= MIN_REPETITION_BYTES.max(MIN_REPETITION_COUNT * period))
            .then(|| bytes.len() - repeated_len)
    };
    let end = (1..=bytes.len() / MIN_REPETITION_COUNT).find_map(find_first_copy_end);
    &text[..text.floor_char_boundary(end.unwrap_or(text.len()))]
}

/// The index holds no credentials, but the model can invent or memorize one.
pub fn truncate_at_credential<'a>(position: &CursorPosition, statement_start: usize, text: &'a str) -> &'a str {
    let statement = &position.document.text[statement_start..position.cursor];
    let credentials = find_credentials(position.document.language, &[statement, text].concat());
    let first = credentials.into_iter().find(|span| span.end > statement.len());
    &text[..first.map_or(text.len(), |span| span.start.saturating_sub(statement.len()))]
}

/// The model generates to the end of the line without seeing the text after the cursor. The insertion must be balanced,
/// and must stop where the generated text starts to duplicate that text.
pub fn truncate_at_line_suffix<'a>(position: &CursorPosition, text: &'a str, balanced_lengths: &[usize]) -> &'a str {
    let suffix = position.line_suffix().trim_end();
    let lengths = &balanced_lengths[..balanced_lengths.partition_point(|&length| length <= text.len())];
    let count_overlap = |length: usize| {
        let (generated, existing) = (text[length..].trim_start(), suffix.trim_start());
        let common_len = generated.bytes().zip(existing.bytes()).take_while(|(a, b)| a == b).count();
        let first_word_length = existing.len() - existing.trim_start_matches(lines::is_word_char).len();
        let has_same_spacing = text[length..].starts_with(' ') == suffix.starts_with(' ');
        if common_len >= first_word_length && has_same_spacing { common_len } else { 0 }
    };
    let best = lengths
        .iter()
        .copied()
        .rev()
        .max_by_key(|&length| count_overlap(length))
        .filter(|&length| count_overlap(length) > 0);
    let suffix_accepts_any_text = suffix.trim_start().starts_with([')', ']', '}', ',', ';', ':', '"', '\''])
        || suffix.trim_start().starts_with(position.document.language.spec().line_comment);
    &text[..best.or(lengths.last().copied().filter(|_| suffix_accepts_any_text)).unwrap_or(0)]
}

/// Truncates at a syntax error inside `text`, but not at one that only results from `text` being incomplete. Files that
/// already have errors, as is common with macros, are exempt.
pub fn truncate_at_syntax_error<'a>(position: &CursorPosition, text: &'a str) -> &'a str {
    let inserted = position.cursor..position.cursor + text.trim_end().len();
    let is_inside = |error: &Range<usize>| inserted.contains(&error.start) && error.end < inserted.end;
    // Once the buffer itself is parsed, the trial parses reuse its tree.
    if text.is_empty() || position.document.tree().is_none() {
        return text;
    }
    let errors = position.document.apply_edit(position.cursor..position.cursor, text).find_syntax_errors();
    match errors.into_iter().filter(is_inside).map(|error| error.start).min() {
        Some(start) if position.document.apply_edit(position.line.clone(), "").find_syntax_errors().is_empty() => {
            &text[..start - position.cursor]
        }
        _ => text,
    }
}
