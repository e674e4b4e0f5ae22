//! A Bloom filter of the token trigrams in a segment.

use super::mapped_vec::MappedVec;
use crate::model::{Token, Vocabulary};

/// Gives a false positive rate below 2% for a full segment.
const BITS_PER_TOKEN: usize = 4;

pub(super) struct TrigramFilter {
    pub(super) words: MappedVec<u64>,
}

impl TrigramFilter {
    pub(super) fn build(tokens: &[Token], vocabulary: &Vocabulary) -> Self {
        let mut words = vec![0; (tokens.len() * BITS_PER_TOKEN).div_ceil(64)];
        for hash in hash_trigrams(tokens, vocabulary) {
            let (index, mask) = locate_bits(hash, words.len());
            words[index] |= mask;
        }
        Self { words: words.into() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Tests a hash from [`hash_trigrams`]. The filter must not be empty.
    pub(super) fn contains(&self, hash: u64) -> bool {
        let (index, mask) = locate_bits(hash, self.words.len());
        self.words[index] & mask == mask
    }
}

pub(super) fn hash_trigrams(tokens: &[Token], vocabulary: &Vocabulary) -> impl DoubleEndedIterator<Item = u64> {
    tokens.array_windows().map(|trigram: &[Token; 3]| {
        let canonical_trigram = trigram.map(|token| vocabulary.canonicalize(token));
        xxhash_rust::xxh3::xxh3_64(bytemuck::bytes_of(&canonical_trigram))
    })
}

/// Returns the word index and the mask for `hash`. Both bits are in one word, so a lookup is one memory access.
fn locate_bits(hash: u64, word_count: usize) -> (usize, u64) {
    ((hash >> 12) as usize % word_count, 1 << (hash & 63) | 1 << (hash >> 6 & 63))
}
