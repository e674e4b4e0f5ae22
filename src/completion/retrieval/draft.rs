//! Drafts for speculative decoding: the continuation of the longest exact matches.

use super::exact_matches::ExactMatches;
use super::sources::RetrievalSources;
use crate::completion::tokens::PromptTokens;
use crate::index::SuffixMatch;
use crate::model::Token;

const MAX_DRAFT_TOKENS: usize = 16;
const MAX_MATCHES: usize = 12;
/// A draft token costs about this fraction of a forward pass, so it must be accepted at least this often.
const MIN_ACCEPTANCE_PROBABILITY: f32 = 0.09;

pub fn propose_draft(sources: &RetrievalSources, prompt: &PromptTokens) -> Vec<Token> {
    let (mut extended, mut acceptance_probability) = (prompt.clone(), 1.0);
    for _ in 0..MAX_DRAFT_TOKENS {
        let matches = ExactMatches::find(sources, &extended, MAX_MATCHES);
        let Some((token, probability)) = predict_next_token(&matches, extended.healing_prefix.len()) else { break };
        acceptance_probability *= probability;
        if acceptance_probability < MIN_ACCEPTANCE_PROBABILITY || sources.vocabulary.has_line_break(token) {
            break;
        }
        extended.push(token, sources.vocabulary);
    }
    extended.tokens.split_off(prompt.tokens.len())
}

/// The next token with the largest total match weight, and an estimate of the probability that it is accepted.
fn predict_next_token(matches: &ExactMatches, healing_prefix_len: usize) -> Option<(Token, f32)> {
    let compute_weight = |suffix_match: &SuffixMatch| (0.5 + suffix_match.length as f32).powi(3);
    let get_next_token = |suffix_match: &SuffixMatch| suffix_match.position.tokens_after()[0];
    let sum_weights =
        |token| matches.iter().filter(|other| get_next_token(other) == token).map(compute_weight).sum::<f32>();
    let (best, weight) = matches
        .iter()
        .map(|suffix_match| (suffix_match, sum_weights(get_next_token(suffix_match))))
        .max_by(|a, b| a.1.total_cmp(&b.1).then(a.0.length.cmp(&b.0.length)))?;
    let share = weight / matches.iter().map(compute_weight).sum::<f32>();
    let matched_len = (best.length + healing_prefix_len) as f32;
    Some((get_next_token(best), share.sqrt() * (0.95 * (matched_len + 0.5) / (matched_len + 1.8))))
}
