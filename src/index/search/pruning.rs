//! Bounds the cost of a search in a very large project, by selecting the segments that share rare trigrams with the
//! context.

use super::searcher::Searcher;
use crate::index::segment_reader::SegmentReader;
use crate::index::trigrams::hash_trigrams;
use crate::model::Token;

/// About 1.2 million lines. Small segments and the segment of the current file are searched in addition.
const MAX_SEARCHED_SEGMENTS: usize = 12;
/// The number of trailing context tokens that are scored.
const QUERY_TOKENS: usize = 160;
/// The distances, in tokens, at which a trigram's weight halves. Each selects an equal share of the segments: the first
/// for the current line, and the second for the surrounding code.
const HALF_LIVES: [f32; 2] = [4.0, 48.0];
/// The number of pruned segments that stay resident, at about 15 MB each.
const MAX_IDLE_SEGMENTS: usize = 32;

/// A segment with one score for each of [`HALF_LIVES`].
type ScoredSegment<'a> = (&'a SegmentReader, [f32; HALF_LIVES.len()]);

impl<'a> Searcher<'a> {
    /// Keeps only the segments most relevant to the context. `get_context` is called only if there are too many.
    #[must_use]
    pub fn prune_segments<T: AsRef<[Token]>>(mut self, get_context: impl FnOnce() -> T) -> Self {
        let is_prunable =
            |reader: &&SegmentReader| !reader.segment.trigrams.is_empty() && !self.has_excluded_lines_in(reader);
        let candidates: Vec<&SegmentReader> = self.readers.iter().copied().filter(is_prunable).collect();
        if candidates.len() <= MAX_SEARCHED_SEGMENTS {
            return self;
        }
        let mut pruned = self.score_segments(candidates, get_context().as_ref());
        for index in 0..HALF_LIVES.len() {
            pruned.sort_by(|(_, a), (_, b)| b[index].total_cmp(&a[index]));
            pruned.drain(..MAX_SEARCHED_SEGMENTS / HALF_LIVES.len());
        }
        self.readers.retain(|reader| !pruned.iter().any(|(pruned_reader, _)| std::ptr::eq(*pruned_reader, *reader)));
        for reader in &self.readers {
            *reader.segment.idle_count.lock() = Some(0);
        }
        evict_idle_segments(pruned.into_iter().map(|(reader, _)| reader));
        self
    }

    /// Sums the inverse document frequencies of the trigrams that each segment shares with `context`.
    fn score_segments(&self, readers: Vec<&'a SegmentReader>, context: &[Token]) -> Vec<ScoredSegment<'a>> {
        let segment_count = readers.len() as f32;
        let mut segments: Vec<_> = readers.into_iter().map(|reader| (reader, [0.0; HALF_LIVES.len()])).collect();
        let query = &context[context.len().saturating_sub(QUERY_TOKENS)..];
        for (distance, hash) in hash_trigrams(query, self.vocabulary).rev().enumerate() {
            let matching: Vec<_> =
                segments.iter_mut().filter(|(reader, _)| reader.segment.trigrams.contains(hash)).collect();
            let idf = (segment_count / matching.len() as f32).ln();
            let weights = HALF_LIVES.map(|half_life| idf * 0.5_f32.powf(distance as f32 / half_life));
            for (_, scores) in matching {
                *scores = std::array::from_fn(|index| scores[index] + weights[index]);
            }
        }
        segments
    }
}

/// Increments the idle count of the resident segments in `pruned`, and releases the least recently searched ones.
fn evict_idle_segments<'a>(pruned: impl Iterator<Item = &'a SegmentReader>) {
    let mut resident = Vec::new();
    for reader in pruned {
        if let Some(idle_count) = &mut *reader.segment.idle_count.lock() {
            *idle_count += 1;
            resident.push((*idle_count, reader));
        }
    }
    resident.sort_by_key(|&(idle_count, _)| idle_count);
    for (_, reader) in resident.into_iter().skip(MAX_IDLE_SEGMENTS) {
        *reader.segment.idle_count.lock() = None;
        reader.release_memory();
    }
}
