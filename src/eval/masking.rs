//! Removes a span from existing code to simulate a buffer that is being edited.

use std::ops::Range;
use std::sync::Arc;

use crate::completion::CursorPosition;
use crate::syntax::{Document, lines};

/// Shorter lines are mostly brackets, and longer ones mostly data.
const SCORED_LINE_BYTES: Range<usize> = 12..101;

/// How much text after the cursor is removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaskExtent {
    RestOfLine,
    /// Outside a function, this extends to the next blank line.
    RestOfFunction,
}

/// Consecutive lines of one file. They share one prompt, as they do when a user types them.
pub struct LineGroup {
    pub document: Arc<Document>,
    /// Byte ranges of the non-blank lines.
    pub lines: Vec<Range<usize>>,
    /// The sampled byte offset, which lies in the first line.
    pub sampled_offset: usize,
}

impl LineGroup {
    pub fn new(document: Arc<Document>, sampled_offset: usize, line_count: usize) -> Self {
        let lines = iter_non_blank_lines(&document, sampled_offset).take(line_count).collect();
        Self { document, lines, sampled_offset }
    }

    /// The position at which the group's prompt is built: the end of the preceding line, with the whole group masked.
    pub fn mask_group(&self, extent: MaskExtent) -> CursorPosition {
        let previous_line_start = lines::find_start_of_last_lines(&self.document.text[..self.lines[0].start], 1);
        let cursor = self.document.get_line_range(previous_line_start).end;
        self.remove_span(cursor..self.find_mask_end(&self.lines[self.lines.len() - 1], extent))
    }

    /// The position at `cursor`, with the text after it masked up to `extent`.
    pub fn mask_from(&self, cursor: usize, extent: MaskExtent) -> CursorPosition {
        self.remove_span(cursor..self.find_mask_end(&self.document.get_line_range(cursor), extent))
    }

    /// The position at `cursor` in the unmasked document.
    pub fn get_position(&self, cursor: usize) -> CursorPosition {
        CursorPosition::new(Arc::clone(&self.document), cursor)
    }

    /// The range of `line` without leading and trailing whitespace.
    pub fn trim_line(&self, line: &Range<usize>) -> Range<usize> {
        let text = &self.document.text[line.clone()];
        line.start + lines::get_indentation(text).len()..line.start + text.trim_end().len()
    }

    /// Whether `line` starts and ends outside comments and docstrings.
    pub fn is_code(&self, line: &Range<usize>) -> bool {
        let content = self.trim_line(line);
        !self.document.is_in_comment_or_docstring(content.start + 1)
            && !self.document.is_in_comment_or_docstring(content.end)
    }

    pub fn is_scored(&self, line: &Range<usize>) -> bool {
        SCORED_LINE_BYTES.contains(&self.trim_line(line).len()) && self.is_code(line)
    }

    fn remove_span(&self, span: Range<usize>) -> CursorPosition {
        CursorPosition::new(Arc::new(self.document.apply_edit(span.clone(), "")), span.start)
    }

    fn find_mask_end(&self, line: &Range<usize>, extent: MaskExtent) -> usize {
        let end = match extent {
            MaskExtent::RestOfLine => line.end,
            MaskExtent::RestOfFunction => self.find_function_end(line).unwrap_or_else(|| self.find_paragraph_end(line)),
        };
        end.max(line.end)
    }

    fn find_function_end(&self, line: &Range<usize>) -> Option<usize> {
        let function = self.document.find_function_before(self.trim_line(line).end)?;
        let (text, last_line) = (&self.document.text, self.document.get_line_range(function.end_byte()));
        // Editors insert the closing brace together with the opening one, so it is not masked.
        let is_closing_brace = text[last_line.clone()].trim() == "}";
        Some(if is_closing_brace { text[..last_line.start].trim_end().len() } else { last_line.end })
    }

    fn find_paragraph_end(&self, line: &Range<usize>) -> usize {
        let paragraph = iter_line_ranges(&self.document, line.start).take_while(|line| !is_blank(&self.document, line));
        paragraph.last().map_or(line.end, |last_line| last_line.end)
    }
}

/// The non-blank lines, starting with the line that contains `offset`.
pub fn iter_non_blank_lines(document: &Document, offset: usize) -> impl Iterator<Item = Range<usize>> {
    iter_line_ranges(document, document.get_line_range(offset).start).filter(|line| !is_blank(document, line))
}

fn iter_line_ranges(document: &Document, first_line_start: usize) -> impl Iterator<Item = Range<usize>> {
    lines::iter_line_starts(&document.text[first_line_start..])
        .map(move |start| document.get_line_range(first_line_start + start))
}

fn is_blank(document: &Document, line: &Range<usize>) -> bool {
    document.text[line.clone()].trim().is_empty()
}
