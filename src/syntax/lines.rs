//! Lines and words of a text, addressed by byte offset. As in LSP, `\n`, `\r\n` and a lone `\r` each end a line.
//!
//! Line numbers start at zero, and lines and their ranges exclude the line break.

use std::iter;
use std::ops::Range;

const SCAN_BLOCK_BYTES: usize = 16 << 10;

/// Returns the range of the line that contains `offset`.
pub fn get_line_range(text: &str, offset: usize) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(offset);
    let start = memchr::memrchr2(b'\n', b'\r', before).map_or(0, |index| index + 1);
    let end = memchr::memchr2(b'\n', b'\r', after).map_or(text.len(), |index| offset + index);
    start..end
}

pub fn iter_line_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let line_breaks = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&index| !bytes[index..].starts_with(b"\r\n"));
    iter::once(0).chain(line_breaks.map(|index| index + 1))
}

/// Returns the number of the line that contains `offset`.
pub fn get_line_number(text: &str, offset: usize) -> usize {
    let before = &text.as_bytes()[..offset];
    let lone_carriage_returns = memchr::memchr_iter(b'\r', before).filter(|&index| !text[index..].starts_with("\r\n"));
    memchr::memchr_iter(b'\n', before).count() + lone_carriage_returns.count()
}

pub fn find_nth_line(text: &str, line_number: usize) -> Option<Range<usize>> {
    // Skip whole blocks first: counting line breaks is much faster than locating each one.
    let (mut offset, mut remaining_lines) = (0, line_number);
    while let Some(block) = text.as_bytes().get(offset..offset + SCAN_BLOCK_BYTES)
        && let Some(last_line_break) = memchr::memrchr(b'\n', block)
        && let Some(remaining) = remaining_lines.checked_sub(get_line_number(&text[offset..], last_line_break + 1))
    {
        offset += last_line_break + 1;
        remaining_lines = remaining;
    }
    iter_line_starts(&text[offset..]).nth(remaining_lines).map(|start| get_line_range(text, offset + start))
}

pub fn iter_lines(text: &str) -> impl Iterator<Item = &str> {
    iter_line_starts(text).map(|start| &text[get_line_range(text, start)])
}

/// Iterates from the last line to the first. `text` must end with a line break.
pub fn iter_lines_reversed(text: &str) -> impl Iterator<Item = &str> {
    iter_line_ranges_reversed(text).map(|line| &text[line])
}

/// Returns the offset at which the last `line_count` lines start. `text` must end with a line break.
pub fn find_start_of_last_lines(text: &str, line_count: usize) -> usize {
    iter_line_ranges_reversed(text).take(line_count).last().map_or(text.len(), |line| line.start)
}

fn iter_line_ranges_reversed(text: &str) -> impl Iterator<Item = Range<usize>> {
    let find_previous_line = move |line: &Range<usize>| {
        let before = &text[..line.start];
        let before = before.strip_suffix("\r\n").or_else(|| before.strip_suffix(['\n', '\r']))?;
        Some(get_line_range(before, before.len()))
    };
    iter::successors(Some(text.len()..text.len()), find_previous_line).skip(1)
}

pub fn get_indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn iter_words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|character| !is_word_char(character)).filter(|word| !word.is_empty())
}

/// Returns the word that `text` ends with, which may be empty.
pub fn get_last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_word_char).len()..]
}

/// Applies `replacements` to `text`. Their ranges must be sorted and disjoint.
pub fn replace_ranges(text: &str, replacements: impl IntoIterator<Item = (Range<usize>, impl AsRef<str>)>) -> String {
    let (mut result, mut offset) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in replacements {
        result.extend([&text[offset..range.start], replacement.as_ref()]);
        offset = range.end;
    }
    result + &text[offset..]
}

/// Returns the smallest single edit that turns `old` into `new`, as a range of `old` and its replacement.
pub fn find_minimal_edit<'a>(old: &str, new: &'a str) -> (Range<usize>, &'a str) {
    fn count_common_bytes(left: impl Iterator<Item = char>, right: impl Iterator<Item = char>) -> usize {
        left.zip(right).take_while(|(left, right)| left == right).map(|(character, _)| character.len_utf8()).sum()
    }
    let prefix_length = count_common_bytes(old.chars(), new.chars());
    let suffix_length = count_common_bytes(old[prefix_length..].chars().rev(), new[prefix_length..].chars().rev());
    (prefix_length..old.len() - suffix_length, &new[prefix_length..new.len() - suffix_length])
}

pub fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lf_crlf_and_cr_each_end_one_line() {
        let text = "a\r\nbb\rc\n\nd";
        assert_eq!(iter_lines(text).collect::<Vec<_>>(), ["a", "bb", "c", "", "d"]);
        assert_eq!([0, 1, 3, 6, 8, 10].map(|offset| get_line_number(text, offset)), [0, 0, 1, 2, 3, 4]);
        assert_eq!(find_nth_line(text, 1), Some(3..5));
        assert_eq!(find_nth_line(text, 5), None);
        assert_eq!(iter_lines_reversed(&text[..9]).collect::<Vec<_>>(), ["", "c", "bb", "a"]);
        assert_eq!(find_start_of_last_lines(&text[..9], 3), 3);
    }
}
