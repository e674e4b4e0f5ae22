//! Approximate matching of a token context against the SimHashes of chunks.

use std::cmp::Reverse;

use anyhow::Result;

use super::searcher::{Searcher, TokenPosition};
use crate::index::chunks::{SIMHASH_BITS, hash_context};
use crate::model::Token;

/// Compensates for the results that are dead, excluded, or in another language.
const OVERFETCH_FACTOR: usize = 3;

impl<'a> Searcher<'a> {
    /// Returns the `limit` chunks most similar to the end of `context`, best first, with similarities from 0 to 1.
    pub fn find_nearest_chunks(&self, context: &[Token], limit: usize) -> Result<Vec<(TokenPosition<'a>, f32)>> {
        let query = hash_context(context, self.vocabulary);
        let mut candidates = Vec::new();
        for reader in &self.readers {
            let chunks = &reader.segment.chunks;
            for (row, distance) in chunks.hashes.search(&query, OVERFETCH_FACTOR * limit)? {
                // Equal bits minus differing bits.
                let score = (SIMHASH_BITS as i32 - 2 * distance).max(0);
                candidates.extend(self.resolve_position(reader, chunks.offsets[row]).map(|position| (position, score)));
            }
        }
        candidates.sort_by_key(|&(_, score)| Reverse(score));
        let nearest = candidates.into_iter().take(limit);
        Ok(nearest.map(|(position, score)| (position, score as f32 / SIMHASH_BITS as f32)).collect())
    }
}
