//! Replaces credentials with a marker character.

use std::ops::Range;

use crate::syntax::lines;

/// Replaces each removed span. It is one token in every byte-level or byte-fallback vocabulary, and never suggested.
pub const GAP: char = '\u{1a}';

/// Returns the part of `text` in `range`, with each line of each of the sorted `spans` replaced by one [`GAP`].
pub fn redact_range(text: &str, range: Range<usize>, spans: &[Range<usize>]) -> String {
    let first_index = spans.partition_point(|span| span.end <= range.start);
    let overlapping = spans[first_index..].iter().take_while(|span| span.start < range.end);
    let selected = &text[range.clone()];
    let segments = overlapping.flat_map(|span| {
        let (start, end) = (span.start.max(range.start) - range.start, span.end.min(range.end) - range.start);
        let span_text = &selected[start..end];
        lines::iter_line_starts(span_text)
            .map(move |offset| start + offset..start + lines::get_line_range(span_text, offset).end)
    });
    let gap = GAP.to_string();
    lines::replace_ranges(selected, segments.filter(|segment| !segment.is_empty()).map(|segment| (segment, &gap)))
}

/// Replaces each [`GAP`] with a readable label, for text that is shown to the user.
pub fn label_gaps(text: &str) -> String {
    text.replace(GAP, "<redacted>")
}
