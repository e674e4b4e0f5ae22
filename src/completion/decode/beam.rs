//! Beam search, for alternative suggestions.

use std::time::Instant;

use anyhow::Result;

use super::hypothesis::{Hypothesis, Predictor};
use super::line::GeneratedLine;
use crate::completion::tokens::PromptTokens;

/// Log-probability alone prefers short lines, so each of the first [`MAX_REWARDED_TOKENS`] tokens adds this reward.
const LENGTH_REWARD: f32 = 0.35;
const MAX_REWARDED_TOKENS: usize = 32;
/// A hypothesis is pruned when its score is this far below the best one.
const BEAM_PRUNE_MARGIN: f32 = 5.0;

/// Returns the complete lines that a beam of `width` finds before `deadline`, best first.
pub fn decode_beam(
    predictor: &mut impl Predictor,
    prompt: PromptTokens,
    width: usize,
    deadline: Option<Instant>,
) -> Result<Vec<GeneratedLine>> {
    let (mut beam, mut complete_lines) = (vec![Hypothesis::new(prompt)], Vec::new());
    while !beam.is_empty() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let mut extensions = extend_beam(predictor, beam, width)?;
        extensions.sort_by(|a, b| score_line(&b.line).total_cmp(&score_line(&a.line)));
        let all_lines = extensions.iter().map(|hypothesis| &hypothesis.line).chain(&complete_lines);
        let min_score = all_lines.map(score_line).fold(f32::MIN, f32::max) - BEAM_PRUNE_MARGIN;

        beam = Vec::new();
        for hypothesis in
            extensions.into_iter().take(width).filter(|extension| score_line(&extension.line) >= min_score)
        {
            if hypothesis.line.is_complete() {
                complete_lines.push(hypothesis.into_line(predictor));
            } else if !hypothesis.is_finished() {
                beam.push(hypothesis);
            }
        }
        beam.retain(|hypothesis| {
            let score = score_line(&hypothesis.line);
            complete_lines.iter().filter(|line| score_line(line) > score).count() < width
        });
    }
    complete_lines.sort_by(|a, b| score_line(b).total_cmp(&score_line(a)));
    Ok(complete_lines)
}

/// Extends each hypothesis by each of its `width` best tokens.
fn extend_beam(predictor: &mut impl Predictor, mut beam: Vec<Hypothesis>, width: usize) -> Result<Vec<Hypothesis>> {
    // In this order, consecutive hypotheses share the longest prefixes in the KV cache.
    beam.sort_by(|a, b| a.prompt.tokens.cmp(&b.prompt.tokens));
    let mut extensions = Vec::new();
    for mut hypothesis in beam {
        for (token, probability) in predictor.rank_next_tokens(&mut hypothesis)?.into_iter().take(width) {
            extensions.push(hypothesis.with_token(token, probability, predictor));
        }
    }
    Ok(extensions)
}

fn score_line(line: &GeneratedLine) -> f32 {
    line.probability().ln() + LENGTH_REWARD * line.steps.len().min(MAX_REWARDED_TOKENS) as f32
}
