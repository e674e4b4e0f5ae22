//! Stops generation where the retrieved code had a credential. The backbone was never trained on the gap token that
//! replaces one, and would otherwise skip it or invent a value.

use super::exact_matches::ExactMatches;
use crate::completion::tokens::PromptTokens;
use crate::model::{Token, Vocabulary};
use crate::syntax::credentials::GAP;

/// Shorter matches, such as `= "`, precede all kinds of literals.
const MIN_MATCH_LENGTH: usize = 3;

/// Replaces `ranked` with the gap token if `is_credential_next`, or if the best token would skip a proposed gap.
pub fn force_gap_token(
    ranked: &mut Vec<(Token, f32)>,
    prompt: &PromptTokens,
    is_credential_next: bool,
    vocabulary: &Vocabulary,
) {
    let Some(gap_token) = find_gap_token(vocabulary) else { return };
    let skips_gap = ranked.iter().any(|&(token, _)| token == gap_token)
        && is_empty_literal(&prompt.decode_last_line(vocabulary), ranked[0].0, vocabulary);
    if is_credential_next || skips_gap {
        *ranked = vec![(gap_token, 1.0)];
    }
}

/// Whether at least half of the longest `matches` continue with a gap.
pub(super) fn is_credential_next(matches: &ExactMatches, vocabulary: &Vocabulary) -> bool {
    let max_length = matches.find_longest().map_or(0, |longest| longest.length);
    let iter_longest = || matches.iter().filter(|suffix_match| suffix_match.length == max_length);
    let gap_token = find_gap_token(vocabulary);
    let gap_count = iter_longest().filter(|longest| Some(longest.position.tokens_after()[0]) == gap_token).count();
    max_length >= MIN_MATCH_LENGTH && 2 * gap_count >= iter_longest().count()
}

fn find_gap_token(vocabulary: &Vocabulary) -> Option<Token> {
    vocabulary.find_token(&[GAP as u8])
}

/// Whether `next_token` would close the literal that `line` has just opened.
fn is_empty_literal(line: &[u8], next_token: Token, vocabulary: &Vocabulary) -> bool {
    matches!(line.last(), Some(b'"' | b'\'')) && line.last() == vocabulary.token_bytes(next_token).first()
}
