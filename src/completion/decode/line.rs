//! The output of decoding one line.

use crate::completion::source_location::SourceLocation;
use crate::model::Token;

/// The generated text from the cursor towards the end of the line.
#[derive(Clone, Default)]
pub struct GeneratedLine {
    pub bytes: Vec<u8>,
    /// One entry for each token, except a final token that only breaks the line.
    pub steps: Vec<TokenStep>,
    /// The probability of the line break, or `None` if generation stopped before it.
    pub end_probability: Option<f32>,
    /// One entry for each token, including the line break.
    pub choices: Vec<TokenChoice>,
    /// The retrieved line that the text was derived from, if any.
    pub source: Option<SourceLocation>,
}

#[derive(Clone, Copy)]
pub struct TokenStep {
    /// The offset in [`GeneratedLine::bytes`] at which the token ends.
    pub end: usize,
    pub probability: f32,
}

#[derive(Clone, Copy)]
pub struct TokenChoice {
    pub token: Token,
    /// In greedy decoding, the token's probability minus that of the runner-up.
    pub margin: f32,
}

impl GeneratedLine {
    /// A complete line with the given token texts and probabilities.
    #[cfg(test)]
    pub(in crate::completion) fn from_tokens(tokens: &[(&str, f32)]) -> Self {
        let mut line = Self { end_probability: Some(1.0), ..Self::default() };
        for &(text, probability) in tokens {
            line.push_step(text.as_bytes(), probability);
        }
        line
    }

    /// The text up to the first invalid UTF-8 sequence.
    pub fn text(&self) -> &str {
        self.text_from(0)
    }

    /// The text from byte `offset` up to the next invalid UTF-8 sequence.
    pub fn text_from(&self, offset: usize) -> &str {
        self.bytes[offset..].utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    /// Whether generation reached the line break.
    pub fn is_complete(&self) -> bool {
        self.end_probability.is_some()
    }

    /// The probability that the line starts with `bytes`.
    pub fn confidence(&self) -> f32 {
        self.steps.iter().map(|step| step.probability).product()
    }

    /// Like [`Self::confidence`], including the line break of a complete line.
    pub fn probability(&self) -> f32 {
        self.confidence() * self.end_probability.unwrap_or(1.0)
    }

    pub(super) fn push_step(&mut self, bytes: &[u8], probability: f32) {
        self.bytes.extend(bytes);
        self.steps.push(TokenStep { end: self.bytes.len(), probability });
    }
}
