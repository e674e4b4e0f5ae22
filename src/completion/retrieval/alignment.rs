//! Approximate alignment of the line being generated with a prefix of a retrieved line.

use crate::model::{Token, Vocabulary};

const MATCH_SCORE: f32 = 1.0;
const MISMATCH_SCORE: f32 = -0.3;
const GAP_SCORE: f32 = -0.5;

pub struct Alignment {
    /// The retrieved tokens after the aligned prefix.
    pub continuation: Vec<Token>,
    /// 1 if the lines are equal so far, and at most 0 if they have nothing in common.
    pub quality: f32,
    pub last_token_matches: bool,
}

impl Alignment {
    /// Aligns all of `line` with the best-scoring prefix of `retrieved` (Needleman-Wunsch with a free end gap).
    pub fn new(line: &[Token], retrieved: &[Token], vocabulary: &Vocabulary) -> Self {
        let retrieved_len = retrieved.iter().take_while(|&&token| !vocabulary.has_line_break(token)).count();
        let is_match =
            |token, index: usize| vocabulary.canonicalize(token) == vocabulary.canonicalize(retrieved[index]);
        // `scores[n]` aligns the tokens of `line` so far with the first `n` tokens of `retrieved`.
        let mut scores: Vec<f32> = (0..=retrieved_len).map(|gap_len| GAP_SCORE * gap_len as f32).collect();
        for &token in line {
            let mut diagonal = scores[0];
            scores[0] += GAP_SCORE;
            for index in 0..retrieved_len {
                let paired = diagonal + if is_match(token, index) { MATCH_SCORE } else { MISMATCH_SCORE };
                diagonal = scores[index + 1];
                scores[index + 1] = paired.max(diagonal + GAP_SCORE).max(scores[index] + GAP_SCORE);
            }
        }
        let prefix_len = (0..=retrieved_len).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
        Self {
            continuation: retrieved[prefix_len..].to_vec(),
            quality: (scores[prefix_len] + MATCH_SCORE) / (line.len() + 1) as f32,
            last_token_matches: match line.last() {
                Some(&last) => prefix_len > 0 && is_match(last, prefix_len - 1),
                None => prefix_len == 0,
            },
        }
    }
}
