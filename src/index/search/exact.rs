//! Exact matching of token sequences against the suffix arrays.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::searcher::{Searcher, TokenPosition};
use crate::index::segment::Segment;
use crate::index::segment_reader::SegmentReader;
use crate::index::suffix_array::MAX_MATCH_TOKENS;
use crate::model::{CanonicalToken, Token};

/// Bounds the time that one search spends on entries that are filtered out.
const MAX_REJECTIONS: usize = 4096;
/// Most sequences have no more occurrences than this, so the end of their range is first searched within it.
const SHORT_RANGE_LENGTH: usize = 31;

#[derive(Clone, Copy)]
pub struct SuffixMatch<'a> {
    pub position: TokenPosition<'a>,
    /// The number of tokens before `position` that equal the end of the context.
    pub length: usize,
}

/// Iterates over a suffix array in one direction, away from the query's insertion point, so match lengths never grow.
struct Cursor<'a> {
    reader: &'a SegmentReader,
    offsets: Box<dyn Iterator<Item = &'a u32> + 'a>,
}

impl<'a> Searcher<'a> {
    /// Returns the `limit` longest matches of the end of `context`, longest first. `accept` receives the tokens that
    /// follow a match.
    pub fn find_longest_matches(
        &self,
        context: &[Token],
        limit: usize,
        accept: impl Fn(&[Token]) -> bool,
    ) -> Vec<SuffixMatch<'a>> {
        let query = self.build_query(context);
        let mut cursors: Vec<Cursor> =
            self.readers.iter().flat_map(|reader| self.open_cursors(reader, &query)).collect();
        let cursor_count = cursors.len();
        let mut remaining_rejections = MAX_REJECTIONS;
        let mut advance_cursor = |cursor_index: usize| {
            let Cursor { reader, offsets } = &mut cursors[cursor_index];
            for &offset in offsets {
                if accept(&reader.segment.tokens[offset as usize..]) && self.resolve_position(reader, offset).is_some()
                {
                    let (_, length) = self.compare_context(&reader.segment, offset, &query);
                    return Some((length, cursor_index, offset));
                }
                remaining_rejections = remaining_rejections.checked_sub(1)?;
            }
            None
        };
        // A k-way merge: the heap holds the next match of each cursor.
        let mut heap: BinaryHeap<_> = (0..cursor_count).filter_map(&mut advance_cursor).collect();
        let mut matches = Vec::with_capacity(limit);
        while matches.len() < limit
            && let Some((length, cursor_index, offset)) = heap.pop()
        {
            let position = self.resolve_position(self.readers[cursor_index / 2], offset);
            matches.extend(position.map(|position| SuffixMatch { position, length }));
            heap.extend(advance_cursor(cursor_index));
        }
        matches
    }

    pub fn contains_sequence(&self, sequence: &[Token]) -> bool {
        self.iter_occurrences(sequence).next().is_some()
    }

    /// Lazily returns the position after each occurrence of `sequence`.
    pub fn iter_occurrences(&self, sequence: &[Token]) -> impl Iterator<Item = TokenPosition<'a>> + use<'a, '_> {
        let query = self.build_query(sequence);
        self.readers.iter().flat_map(move |&reader| {
            self.find_equal_range(reader, &query).iter().filter_map(|&offset| self.resolve_position(reader, offset))
        })
    }

    /// Returns the position after each occurrence of `sequence`, or no positions if there are more than `limit`.
    pub fn find_occurrences(&self, sequence: &[Token], limit: usize) -> Vec<TokenPosition<'a>> {
        let query = self.build_query(sequence);
        let mut positions = Vec::new();
        for &reader in &self.readers {
            let offsets = self.find_equal_range(reader, &query).iter().take(4 * limit);
            positions.extend(offsets.filter_map(|&offset| self.resolve_position(reader, offset)));
            if positions.len() > limit {
                return Vec::new();
            }
        }
        positions
    }

    /// Returns the canonical tokens at the end of `context`, in the suffix array's reversed order.
    fn build_query(&self, context: &[Token]) -> Vec<CanonicalToken> {
        context.iter().rev().take(MAX_MATCH_TOKENS).map(|&token| self.vocabulary.canonicalize(token)).collect()
    }

    fn open_cursors(&self, reader: &'a SegmentReader, query: &[CanonicalToken]) -> [Cursor<'a>; 2] {
        let (before, after) = self.split_suffix_array(&reader.segment, query);
        [Cursor { reader, offsets: Box::new(before.iter().rev()) }, Cursor { reader, offsets: Box::new(after.iter()) }]
    }

    /// Splits the suffix array before the first entry that is not less than `query`.
    fn split_suffix_array(&self, segment: &'a Segment, query: &[CanonicalToken]) -> (&'a [u32], &'a [u32]) {
        let is_less = |&offset: &u32| self.compare_context(segment, offset, query).0.is_lt();
        segment.suffix_array.split_at(segment.suffix_array.partition_point(is_less))
    }

    fn find_equal_range(&self, reader: &'a SegmentReader, query: &[CanonicalToken]) -> &'a [u32] {
        let is_equal = |&offset: &u32| self.compare_context(&reader.segment, offset, query).0.is_eq();
        let (_, mut offsets) = self.split_suffix_array(&reader.segment, query);
        if offsets.get(SHORT_RANGE_LENGTH).is_some_and(|offset| !is_equal(offset)) {
            offsets = &offsets[..SHORT_RANGE_LENGTH];
        }
        &offsets[..offsets.partition_point(is_equal)]
    }

    /// Compares the tokens before `offset` with `query`. Returns their ordering and the match length.
    fn compare_context(&self, segment: &Segment, offset: u32, query: &[CanonicalToken]) -> (Ordering, usize) {
        let context = segment.tokens[..offset as usize].iter().rev().map(|&token| self.vocabulary.canonicalize(token));
        let mut orderings = context.zip(query).map(|(token, query_token)| token.cmp(query_token)).zip(0..);
        orderings.find(|(ordering, _)| ordering.is_ne()).unwrap_or((Ordering::Equal, query.len()))
    }
}
