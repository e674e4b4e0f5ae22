//! Greedy decoding, in competition with a fallback line from the hybrid database.

use anyhow::{Context, Result};

use super::hypothesis::{Hypothesis, Predictor};
use super::line::{GeneratedLine, TokenChoice};
use crate::completion::tokens::PromptTokens;

/// The probability of a fallback line is clamped to this range. Above it, greedy decoding would choose the same line.
const MIN_FALLBACK_PROBABILITY: f32 = 0.01;
const MAX_FALLBACK_PROBABILITY: f32 = 0.5;

/// Decodes to the end of the line, or until `should_continue` returns false.
///
/// Greedy decoding misses a line whose first token is improbable, even if that line is the most probable as a whole.
/// So the fallback line is returned as soon as the decoded line becomes less probable.
pub fn decode_greedy(
    predictor: &mut impl Predictor,
    prompt: PromptTokens,
    mut should_continue: impl FnMut(&GeneratedLine) -> bool,
) -> Result<GeneratedLine> {
    let mut hypothesis = Hypothesis::new(prompt);
    let mut fallback = score_fallback_line(predictor, &mut hypothesis)?;
    if let Some(line) = fallback.take_if(|line| line.probability() > MAX_FALLBACK_PROBABILITY) {
        return Ok(line);
    }
    loop {
        let ranked = predictor.rank_next_tokens(&mut hypothesis)?;
        let &(token, probability) = ranked.first().context("no candidate token matches the text before the cursor")?;
        let margin = probability - ranked.get(1).map_or(0.0, |&(_, runner_up)| runner_up);
        hypothesis.push(TokenChoice { token, margin }, probability, predictor);
        if let Some(line) = fallback.take_if(|line| line.probability() > hypothesis.line.probability()) {
            return Ok(GeneratedLine { choices: hypothesis.line.choices, ..line });
        }
        // A pending fallback can still win, so `should_continue` cannot judge the result yet.
        if hypothesis.is_finished() || (fallback.is_none() && !should_continue(&hypothesis.line)) {
            return Ok(hypothesis.into_line(predictor));
        }
    }
}

/// Computes the probability of the fallback line, if there is one, by forced decoding from `root`.
fn score_fallback_line(predictor: &mut impl Predictor, root: &mut Hypothesis) -> Result<Option<GeneratedLine>> {
    let Some((bytes, source)) = predictor.find_fallback_line(root)? else { return Ok(None) };
    let agrees_with_fallback = |Hypothesis { line, .. }: &Hypothesis| {
        if line.is_complete() { bytes == line.bytes } else { bytes.starts_with(&line.bytes) }
    };
    let mut hypothesis = root.clone();
    let probability = loop {
        let probability = hypothesis.line.probability();
        if hypothesis.is_finished() && probability > MAX_FALLBACK_PROBABILITY {
            return Ok(Some(hypothesis.into_line(predictor)));
        }
        if hypothesis.is_finished() || probability < MIN_FALLBACK_PROBABILITY {
            break probability.clamp(MIN_FALLBACK_PROBABILITY, MAX_FALLBACK_PROBABILITY);
        }
        let ranked = predictor.rank_next_tokens(&mut hypothesis)?;
        let mut extensions =
            ranked.into_iter().map(|(token, probability)| hypothesis.with_token(token, probability, predictor));
        let Some(extended) = extensions.find(agrees_with_fallback) else { break MIN_FALLBACK_PROBABILITY };
        hypothesis = extended;
    };
    let mut line = GeneratedLine { end_probability: Some(1.0), source: Some(source), ..GeneratedLine::default() };
    line.push_step(&bytes, probability);
    Ok(Some(line))
}
