//! RETROcode's `[N, F]` chunks. A chunk is stored as a token offset, with the neighbour `N` before it and the
//! continuation `F` after it, and is retrieved by the SimHash of `N`.

use anyhow::Result;

use super::file::IndexedFile;
use super::mapped_vec::MappedVec;
use super::vectors::BinaryIndex;
use crate::model::{CanonicalToken, Token, Vocabulary};

/// The paper's `m`. A chunk starts at the beginning of each line, and after every `m` tokens within it.
pub const CHUNK_TOKENS: usize = 8;
const SIMHASH_BYTES: usize = 32;
pub(super) const SIMHASH_BITS: usize = 8 * SIMHASH_BYTES;
/// The weight of a token relative to the next one.
const DECAY: f32 = 0.94;
/// Earlier tokens have a negligible weight.
const SIMHASH_CONTEXT_TOKENS: usize = 80;
const BIGRAM_WEIGHT: f32 = 0.6;

type SimHash = [u8; SIMHASH_BYTES];

pub(super) struct ChunkIndex {
    /// The token offset in the segment for each row of `hashes`.
    pub(super) offsets: MappedVec<u32>,
    pub(super) hashes: BinaryIndex,
}

impl ChunkIndex {
    pub(super) fn build(
        tokens: &[Token],
        files: &[IndexedFile],
        chunk_tokens: usize,
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        let (mut offsets, mut hashes) = (Vec::new(), Vec::new());
        for file in files {
            let mut hasher = SimHasher::new(vocabulary);
            let mut column = 0;
            for offset in file.tokens.clone().skip(1) {
                let previous_token = tokens[offset - 1];
                hasher.push(previous_token);
                column = if vocabulary.has_line_break(previous_token) { 0 } else { column + 1 };
                if column % chunk_tokens == 0 && !vocabulary.has_line_break(tokens[offset]) {
                    offsets.push(offset as u32);
                    hashes.push(hasher.finish());
                }
            }
        }
        Ok(Self { offsets: offsets.into(), hashes: BinaryIndex::build(hashes.as_flattened(), SIMHASH_BYTES)? })
    }
}

/// Returns the SimHash of a chunk whose neighbour ends with `context`.
pub(super) fn hash_context(context: &[Token], vocabulary: &Vocabulary) -> SimHash {
    let mut hasher = SimHasher::new(vocabulary);
    for &token in &context[context.len().saturating_sub(SIMHASH_CONTEXT_TOKENS)..] {
        hasher.push(token);
    }
    hasher.finish()
}

/// The paper's frozen encoder, as a rolling SimHash of unigrams and bigrams with exponentially decaying weights. It
/// takes constant time per token, whereas running a transformer on every chunk would take minutes.
struct SimHasher<'a> {
    vocabulary: &'a Vocabulary,
    sums: [[f32; 8]; SIMHASH_BYTES],
    previous_token: CanonicalToken,
}

/// Maps a byte to its bits as 1 and -1, least significant first.
static BIT_SIGNS: [[f32; 8]; 256] = {
    let mut signs = [[0.0; 8]; 256];
    let mut bit = 0;
    while bit < 8 * 256 {
        signs[bit / 8][bit % 8] = if (bit / 8) >> (bit % 8) & 1 == 1 { 1.0 } else { -1.0 };
        bit += 1;
    }
    signs
};

impl<'a> SimHasher<'a> {
    fn new(vocabulary: &'a Vocabulary) -> Self {
        Self { vocabulary, sums: [[0.0; 8]; SIMHASH_BYTES], previous_token: vocabulary.separator_token }
    }

    fn push(&mut self, token: Token) {
        let token = self.vocabulary.canonicalize(token);
        // Length approximates inverse document frequency.
        let length = self.vocabulary.token_bytes(token).iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
        let weight = 0.3 + 0.15 * length.min(6) as f32;
        let unigram_hash = hash_feature(u64::from(token));
        let bigram_hash = hash_feature((u64::from(self.previous_token) + 1) << 32 | u64::from(token));
        for ((sums, unigram_byte), bigram_byte) in self.sums.iter_mut().zip(unigram_hash).zip(bigram_hash) {
            let (unigram, bigram) = (&BIT_SIGNS[usize::from(unigram_byte)], &BIT_SIGNS[usize::from(bigram_byte)]);
            *sums = std::array::from_fn(|bit| DECAY * sums[bit] + weight * unigram[bit] + BIGRAM_WEIGHT * bigram[bit]);
        }
        self.previous_token = token;
    }

    fn finish(&self) -> SimHash {
        self.sums.map(|sums| sums.iter().fold(0, |byte, &sum| byte << 1 | u8::from(sum > 0.0)))
    }
}

fn hash_feature(feature: u64) -> SimHash {
    let words: [u64; SIMHASH_BYTES / 8] =
        std::array::from_fn(|seed| xxhash_rust::xxh3::xxh3_64_with_seed(&feature.to_le_bytes(), seed as u64));
    bytemuck::cast(words)
}
