//! Predicts the blank lines and the indentation that precede the next line of code.
//!
//! Tokenizers split whitespace in different ways, so every combination is encoded, and the backbone scores the branches
//! of the resulting token trie.

use anyhow::Result;

use crate::completion::retrieval::NextTokenDistribution;
use crate::completion::tokens::PromptTokens;
use crate::completion::trace::{Stage, Trace};
use crate::model::{CancellationToken, KvCache, Models, Token, Vocabulary};

pub const MAX_BLANK_LINES: usize = 2;
const MAX_INDENTATION: usize = 40;
/// A branch of the trie is pruned if it has less than this share of the probability at its node.
const MIN_BRANCH_SHARE: f32 = 0.02;

#[derive(Clone, Copy)]
pub struct LineStart {
    pub blank_lines: usize,
    /// In spaces.
    pub indentation: usize,
    pub probability: f32,
}

struct EncodedLineStart {
    tokens: Vec<Token>,
    start: LineStart,
}

pub struct LineStartScorer<'a> {
    pub models: &'a mut Models,
    pub kv_cache: &'a mut KvCache,
    pub cancellation: &'a CancellationToken,
    pub trace: &'a mut Trace,
}

impl LineStartScorer<'_> {
    /// The line starts that may follow `prompt`, most probable first.
    pub fn rank_line_starts(&mut self, prompt: &PromptTokens) -> Result<Vec<LineStart>> {
        let candidates = encode_line_starts(&prompt.healing_prefix, &self.models.vocabulary);
        let mut starts = self.score_subtree(&prompt.tokens, &candidates, 0)?;
        starts.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        Ok(starts)
    }

    /// Scores `candidates`, which are sorted and share their first `depth` tokens.
    fn score_subtree(
        &mut self,
        prompt: &[Token],
        candidates: &[EncodedLineStart],
        depth: usize,
    ) -> Result<Vec<LineStart>> {
        let branches: Vec<_> = candidates.chunk_by(|a, b| a.tokens.get(depth) == b.tokens.get(depth)).collect();
        match branches[..] {
            [[leaf]] => return Ok(vec![leaf.start]),
            [branch] => return self.score_subtree(prompt, branch, depth + 1),
            _ => {}
        }
        let tokens = [prompt, &candidates[0].tokens[..depth]].concat();
        let next_tokens: Vec<_> = branches.iter().map(|branch| branch[0].tokens.get(depth).copied()).collect();
        let probabilities = self.score_next_tokens(&tokens, &next_tokens)?;
        let min_probability = MIN_BRANCH_SHARE * probabilities.iter().sum::<f32>();

        let mut starts = Vec::new();
        for (branch, probability) in branches.into_iter().zip(probabilities) {
            if probability >= min_probability {
                for start in self.score_subtree(prompt, branch, depth + 1)? {
                    starts.push(LineStart { probability: probability * start.probability, ..start });
                }
            }
        }
        Ok(starts)
    }

    /// The probability of each of `next_tokens` after `tokens`. `None` stands for any token that is not listed.
    fn score_next_tokens(&mut self, tokens: &[Token], next_tokens: &[Option<Token>]) -> Result<Vec<f32>> {
        let logits = self.trace.measure(Stage::Backbone, || {
            self.models.backbone.prefill(self.kv_cache, tokens, Some(self.cancellation))?;
            self.models.backbone.get_or_compute_logits(self.kv_cache, tokens.len() - 1..tokens.len())
        })?;
        let distribution = NextTokenDistribution::new(&logits[0], &[], &self.models.vocabulary);
        let get_probability = |token| distribution.token_probability(token);
        let remainder = 1.0 - next_tokens.iter().flatten().copied().map(get_probability).sum::<f32>();
        Ok(next_tokens.iter().map(|token| token.map_or(remainder, get_probability)).collect())
    }
}

/// Encodes every line start after `healing_prefix`. The result is sorted by tokens and has no duplicates.
fn encode_line_starts(healing_prefix: &[u8], vocabulary: &Vocabulary) -> Vec<EncodedLineStart> {
    let (healing_prefix, mut candidates) = (String::from_utf8_lossy(healing_prefix), Vec::new());
    for blank_lines in 0..=MAX_BLANK_LINES {
        for indentation in 0..=MAX_INDENTATION {
            let (line_breaks, spaces) = ("\n".repeat(blank_lines + 1), " ".repeat(indentation));
            // The tokenization of whitespace depends on the next character, so append a placeholder.
            let mut tokens = vocabulary.encode(&format!("{healing_prefix}{line_breaks}{spaces}x"));
            tokens.pop();
            candidates
                .push(EncodedLineStart { tokens, start: LineStart { blank_lines, indentation, probability: 1.0 } });
        }
    }
    candidates.sort_by(|a, b| a.tokens.cmp(&b.tokens));
    candidates.dedup_by(|a, b| a.tokens == b.tokens);
    candidates
}
