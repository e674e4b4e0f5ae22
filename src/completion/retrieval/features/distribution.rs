//! The backbone's next-token distribution, restricted to the tokens that token healing allows.

use crate::model::{Token, Vocabulary};

/// Tokens whose logit is this far below the maximum are omitted from the normalization.
const LOGIT_CUTOFF: f32 = 12.0;

/// Tokens that contain only a line break are merged into [`Vocabulary::newline_token`], because each of them ends the
/// line.
pub struct NextTokenDistribution<'a> {
    logits: &'a [f32],
    vocabulary: &'a Vocabulary,
    line_end_logit: f32,
    log_normalizer: f32,
    /// The tokens within [`LOGIT_CUTOFF`] of the maximum, by descending logit.
    top_logits: Vec<(Token, f32)>,
}

impl<'a> NextTokenDistribution<'a> {
    pub fn new(logits: &'a [f32], healing_prefix: &[u8], vocabulary: &'a Vocabulary) -> Self {
        let line_end_logit = log_sum_exp(vocabulary.newline_tokens.iter().map(|&token| logits[token as usize]));
        let mut top_logits = if healing_prefix.is_empty() {
            select_top_logits((0..).zip(logits.iter().copied()), vocabulary)
        } else {
            let shorter =
                (1..healing_prefix.len()).filter_map(|length| vocabulary.find_token(&healing_prefix[..length]));
            let allowed = vocabulary.find_tokens_with_prefix(healing_prefix).iter().copied().chain(shorter);
            select_top_logits(allowed.map(|token| (token, logits[token as usize])), vocabulary)
        };
        top_logits.extend(healing_prefix.is_empty().then_some((vocabulary.newline_token, line_end_logit)));
        top_logits.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        Self {
            logits,
            vocabulary,
            line_end_logit,
            log_normalizer: log_sum_exp(top_logits.iter().map(|&(_, logit)| logit)),
            top_logits,
        }
    }

    pub fn ranked_tokens(&self) -> impl Iterator<Item = Token> {
        self.top_logits.iter().map(|&(token, _)| token)
    }

    /// Returns the probability of exactly `token`, without merging line breaks.
    pub fn token_probability(&self, token: Token) -> f32 {
        (self.logits[token as usize] - self.log_normalizer).exp()
    }

    pub fn log_probability(&self, token: Token) -> f32 {
        let logit = if self.vocabulary.canonicalize(token) == self.vocabulary.newline_token {
            self.line_end_logit
        } else {
            self.logits[token as usize]
        };
        logit - self.log_normalizer
    }
}

fn select_top_logits(logits: impl Iterator<Item = (Token, f32)>, vocabulary: &Vocabulary) -> Vec<(Token, f32)> {
    let (mut selected, mut threshold) = (Vec::new(), f32::NEG_INFINITY);
    for (token, logit) in logits {
        if logit > threshold
            && vocabulary.canonicalize(token) != vocabulary.newline_token
            && !vocabulary.token_bytes(token).is_empty()
        {
            threshold = threshold.max(logit - LOGIT_CUTOFF);
            selected.push((token, logit));
        }
    }
    selected.retain(|&(_, logit)| logit > threshold);
    selected
}

fn log_sum_exp(logits: impl Iterator<Item = f32> + Clone) -> f32 {
    let max_logit = logits.clone().fold(f32::NEG_INFINITY, f32::max);
    max_logit + logits.map(|logit| (logit - max_logit).exp()).sum::<f32>().ln()
}
