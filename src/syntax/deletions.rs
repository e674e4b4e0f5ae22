//! Tracks the lines from which the user has just deleted text, so that it is not suggested again.

use std::ops::Range;
use std::sync::Arc;

use super::lines;

/// An edit more than this many lines from the deletion clears the record.
const MAX_LINE_DISTANCE: usize = 1;
const MAX_LINE_COUNT: usize = 64;
const MAX_LINE_BYTES: usize = 1000;

#[derive(Clone, Default)]
pub struct DeletedLines {
    /// Each line as it was before the deletion, trimmed.
    old_lines: Vec<Arc<str>>,
    line_number: usize,
    /// Whether the last edit was a deletion within `line_number`. Consecutive deletions count as one.
    is_deleting: bool,
}

impl DeletedLines {
    /// Returns the state after `range` of `text` is replaced.
    #[must_use]
    pub fn record_edit(&self, text: &str, range: Range<usize>, replacement: &str) -> Self {
        // Editors also send an insertion as a replacement of the word or the line.
        let (removed, inserted) = lines::find_minimal_edit(&text[range.clone()], replacement);
        let removed = range.start + removed.start..range.start + removed.end;
        let line_number = lines::get_line_number(text, removed.start);
        let mut next = if self.is_near(line_number) { self.clone() } else { Self::default() };
        let removed_text = &text[removed.clone()];
        let is_within_line = !removed_text.contains(['\n', '\r']);
        let continues_deletion = next.is_deleting && next.line_number == line_number && is_within_line;
        next.is_deleting &= continues_deletion && inserted.is_empty();
        if continues_deletion || removed_text.trim().is_empty() {
            return next;
        }
        let parts = lines::iter_line_starts(removed_text)
            .zip(lines::iter_lines(removed_text))
            .filter(|(_, part)| !part.trim().is_empty());
        let old_lines =
            parts.take(MAX_LINE_COUNT).map(|(offset, _)| &text[lines::get_line_range(text, removed.start + offset)]);
        next.old_lines.extend(old_lines.filter(|line| line.len() <= MAX_LINE_BYTES).map(|line| line.trim().into()));
        next.old_lines.drain(..next.old_lines.len().saturating_sub(MAX_LINE_COUNT));
        Self { line_number, is_deleting: is_within_line && inserted.is_empty(), ..next }
    }

    /// Whether inserting `suggestion` between `line_prefix` and `line_suffix` would restore deleted text.
    pub fn is_restored_by(&self, line_number: usize, line_prefix: &str, suggestion: &str, line_suffix: &str) -> bool {
        let is_restored = |old_line: &Arc<str>| {
            let Some(remainder) = old_line.strip_prefix(line_prefix.trim_start()) else { return false };
            let deleted = remainder.strip_suffix(line_suffix.trim_end()).unwrap_or(remainder).trim();
            !deleted.is_empty() && (deleted.starts_with(suggestion.trim()) || suggestion.trim().starts_with(deleted))
        };
        self.is_near(line_number) && self.old_lines.iter().any(is_restored)
    }

    fn is_near(&self, line_number: usize) -> bool {
        self.line_number.abs_diff(line_number) <= MAX_LINE_DISTANCE
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::{Document, Language, lines};

    /// Applies each `(old, new)` replacement at the last occurrence of `old`, and suggests at the end of the last one.
    fn is_suppressed(source: &str, edits: &[(&str, &str)], suggestion: &str) -> bool {
        let (mut document, mut cursor) = (Document::new("a.py".into(), Language::Python, source.to_owned()), 0);
        for (old, new) in edits {
            let start = document.text.rfind(old).unwrap();
            (document, cursor) = (document.apply_user_edit(start..start + old.len(), new), start + new.len());
        }
        let (text, line) = (&document.text, document.get_line_range(cursor));
        let line_number = lines::get_line_number(text, cursor);
        document.deleted_lines.is_restored_by(
            line_number,
            &text[line.start..cursor],
            suggestion,
            &text[cursor..line.end],
        )
    }

    #[test]
    fn deleted_text_is_suppressed_with_its_prefixes_and_extensions() {
        for suggestion in [".code", ".co", ".code, urgent=True"] {
            assert!(is_suppressed("send(item.code)\n", &[(".code", "")], suggestion), "{suggestion}");
        }
        assert!(!is_suppressed("send(item.code)\n", &[(".code", "")], ".label"));
    }

    #[test]
    fn repeated_backspace_or_delete_counts_as_one_deletion() {
        for keys in [["c", "b", "a", "."], [".", "a", "b", "c"]] {
            let edits = keys.map(|key| (key, ""));
            assert!(is_suppressed("f(x.abc)\n", &edits, ".abc"));
            assert!(!is_suppressed("f(x.abc)\n", &edits, ".other"));
        }
    }

    #[test]
    fn deleted_lines_are_suppressed_on_a_reopened_line() {
        let edits = [("    stop(a)\r\n", ""), ("    halt(b)\r\n", ""), ("start()", "start()\r\n    ")];
        for suggestion in ["stop(a)", "halt(b)"] {
            assert!(is_suppressed("    start()\r\n    stop(a)\r\n    halt(b)\r\n    end()\r\n", &edits, suggestion));
        }
    }

    #[test]
    fn retyping_or_editing_elsewhere_ends_suppression() {
        assert!(is_suppressed("x = load\n", &[("load", ""), ("= ", "= lo")], "ad(path)"));
        assert!(!is_suppressed("x = load\n", &[("load", ""), ("= ", "= load")], "(path)"));
        assert!(!is_suppressed("a\n\n\nx = load\n", &[("load", ""), ("a", "ab"), ("= ", "= ")], "load"));
    }
}
