//! Builds a suffix array over reversed contexts, so that offsets with the same preceding tokens are adjacent.

use crate::model::{CanonicalToken, Token, Vocabulary};

/// The maximum length of an exact match.
pub const MAX_MATCH_TOKENS: usize = 24;
const TOKENS_PER_SORT_KEY: usize = 3;
const BITS_PER_TOKEN: usize = u64::BITS as usize / TOKENS_PER_SORT_KEY;

/// Sorts `offsets` by the [`MAX_MATCH_TOKENS`] canonical tokens that precede each, compared from last to first.
pub(super) fn build_suffix_array(
    tokens: &[Token],
    offsets: impl Iterator<Item = usize>,
    vocabulary: &Vocabulary,
) -> Vec<u32> {
    let canonical_tokens: Vec<CanonicalToken> = tokens.iter().map(|&token| vocabulary.canonicalize(token)).collect();
    let mut entries: Vec<(u64, u32)> = offsets.map(|offset| (0, offset as u32)).collect();
    sort_from_depth(&mut entries, &canonical_tokens, 0);
    entries.iter().map(|&(_, offset)| offset).collect()
}

/// Sorts `(sort key, offset)` entries whose last `depth` tokens are equal, and recurses into the ties.
fn sort_from_depth(entries: &mut [(u64, u32)], tokens: &[CanonicalToken], depth: usize) {
    for (key, offset) in entries.iter_mut() {
        let end = *offset as usize - depth;
        let key_tokens = &tokens[end - TOKENS_PER_SORT_KEY..end];
        *key = key_tokens.iter().rev().fold(0, |key, &token| key << BITS_PER_TOKEN | u64::from(token));
    }
    entries.sort_unstable_by_key(|&(key, _)| key);
    if depth + TOKENS_PER_SORT_KEY < MAX_MATCH_TOKENS {
        for ties in entries.chunk_by_mut(|a, b| a.0 == b.0).filter(|ties| ties.len() > 1) {
            sort_from_depth(ties, tokens, depth + TOKENS_PER_SORT_KEY);
        }
    }
}
