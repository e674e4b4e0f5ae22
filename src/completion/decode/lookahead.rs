//! Predicts the cursor position after the next line break, so that its line can be generated in advance.

use std::sync::Arc;

use anyhow::Result;

use super::generator::Generator;
use super::line_start::{LineStart, MAX_BLANK_LINES};
use crate::completion::position::CursorPosition;

/// The next line is prefetched only if the current one ends at the cursor with at least this probability.
const MIN_LINE_END_PROBABILITY: f32 = 0.1;
/// An indentation is prefetched only if it has at least this share of the probability.
const MIN_INDENTATION_SHARE: f32 = 0.25;
const MAX_POSITIONS: usize = 2;

/// The positions that a line break at `position` probably leads to.
pub fn predict_next_positions(generator: &mut Generator, position: &CursorPosition) -> Result<Vec<CursorPosition>> {
    let document = &position.document;
    let code_end = CursorPosition::new(Arc::clone(document), document.text[..position.cursor].trim_end().len());
    let blank_lines = position.line_number - code_end.line_number;
    if !position.line_suffix().trim().is_empty() || blank_lines > MAX_BLANK_LINES || !code_end.is_within_line_limit() {
        return Ok(Vec::new());
    }
    let mut starts = generator.predict_line_starts(&code_end)?;
    if blank_lines == 0 && sum_probabilities(&starts) < MIN_LINE_END_PROBABILITY {
        return Ok(Vec::new());
    }
    if starts.iter().any(|start| start.blank_lines == blank_lines) {
        starts.retain(|start| start.blank_lines == blank_lines);
    }
    let min_probability = MIN_INDENTATION_SHARE * sum_probabilities(&starts);
    let probable_starts = starts.iter().take(MAX_POSITIONS).filter(|start| start.probability >= min_probability);
    Ok(probable_starts.map(|start| position.with_line_break(0, start.indentation)).collect())
}

fn sum_probabilities(starts: &[LineStart]) -> f32 {
    starts.iter().map(|start| start.probability).sum()
}
