//! A temporary index of the text around the cursor. It is rebuilt for each line, because the project index lags behind
//! the buffer.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::features::{LineStructure, NameUsage, SubwordContext, WeightedNames};
use crate::completion::position::CursorPosition;
use crate::index::{IndexedFile, Searcher, Segment, Snapshot, normalize};
use crate::model::{CanonicalToken, Token, Vocabulary};
use crate::syntax::lines;

const MAX_BYTES_ABOVE: usize = 8 << 10;
const MAX_BYTES_BELOW: usize = 4 << 10;
const NEARBY_TOKENS: usize = 128;

pub struct LocalBufferIndex {
    /// Its files are `above`, `below`, and the user's recent edits in other files, in that order.
    pub snapshot: Snapshot,
    /// The number of buffer lines before `above`.
    unindexed_lines_above: usize,
    /// The number of buffer lines after `below`.
    unindexed_lines_below: usize,
    /// Ends with the line break before the cursor's line.
    pub above: Vec<Token>,
    /// Starts with the line break after the cursor's line.
    pub below: Vec<Token>,
    /// Occurrence counts in six regions: the previous line, the last [`NEARBY_TOKENS`] of `above`, all of `above`, and
    /// the same three for `below`.
    pub token_counts: FxHashMap<CanonicalToken, [u16; 6]>,
    /// Weighted by proximity to the cursor.
    pub names_above: WeightedNames,
    /// The names that occur below and not above, which the cursor's line may have to define.
    pub names_only_below: WeightedNames,
    pub name_usage: NameUsage,
    pub line_structure: LineStructure,
    pub subwords: SubwordContext,
}

impl LocalBufferIndex {
    pub fn new(position: &CursorPosition, index: &Snapshot, vocabulary: &Vocabulary) -> Result<Self> {
        let CursorPosition { document, line, line_number, .. } = position;
        let (text, Range { start, end }) = (&document.text, find_indexed_range(position));
        let next_line_start =
            lines::iter_line_starts(&text[line.end..end]).nth(1).map_or(end, |offset| line.end + offset);
        let above = normalize::encode_lines(document, start..line.start, vocabulary);
        let below = normalize::encode_lines(document, next_line_start..end, vocabulary);
        let unindexed_lines_above = line_number - lines::iter_lines_reversed(&text[start..line.start]).count();

        let create_file =
            |line_offset| IndexedFile { line_offset, ..IndexedFile::new(&document.path, document.language) };
        let mut files =
            vec![(create_file(unindexed_lines_above), above.clone()), (create_file(line_number + 1), below.clone())];
        files.extend(index.find_edits_in_other_files(document).cloned());

        // Decode the tokens instead of slicing the buffer, whose credentials are not redacted.
        let (text_above, text_below) = (vocabulary.decode(&above), vocabulary.decode(&below));
        let names_above = WeightedNames::from_ranked(iter_identifiers(&text_above).rev());
        let new_names_below = iter_identifiers(&text_below).filter(|name| names_above.get_weight(name) == 0.0);
        let text_without_line = [position.text_above(), position.text_below()].concat();
        Ok(Self {
            snapshot: Snapshot::from_segment(Segment::build(files, vocabulary)?),
            unindexed_lines_above,
            unindexed_lines_below: lines::iter_line_starts(text[end..].trim_end()).count() - 1,
            token_counts: count_tokens_by_region(&above, &below, vocabulary),
            above,
            below,
            names_only_below: WeightedNames::from_ranked(new_names_below),
            names_above,
            name_usage: NameUsage::new(position, &text_without_line),
            line_structure: LineStructure::new(document.language, [&text_above, &text_below], &text_without_line),
            subwords: SubwordContext::new(position, [&text_above, &text_below]),
        })
    }

    /// A searcher over `index` that excludes the saved copy of the lines which this index covers.
    pub fn create_project_searcher<'a>(
        &self,
        index: &'a Snapshot,
        position: &CursorPosition,
        vocabulary: &'a Vocabulary,
    ) -> Searcher<'a> {
        let build_query =
            || [&self.above[..], &vocabulary.encode(&format!(" {}", position.line_prefix().trim()))].concat();
        Searcher::new(index, position.document.language, vocabulary)
            .excluding_lines(&position.document.path, self.unindexed_lines_above, self.unindexed_lines_below)
            .prune_segments(build_query)
    }
}

/// The byte range of the whole lines within [`MAX_BYTES_ABOVE`] and [`MAX_BYTES_BELOW`] of the cursor's line.
fn find_indexed_range(position: &CursorPosition) -> Range<usize> {
    let CursorPosition { document, line, .. } = position;
    let text = &document.text;
    let start = line.start.checked_sub(MAX_BYTES_ABOVE).map_or(0, |min_start| {
        let min_start = text.ceil_char_boundary(min_start);
        min_start + lines::iter_line_starts(&text[min_start..line.start]).nth(1).unwrap_or_default()
    });
    let max_end = line.end + MAX_BYTES_BELOW;
    if max_end >= text.len() {
        return start..text.len();
    }
    start..document.get_line_range(text.floor_char_boundary(max_end)).start.max(line.end)
}

fn count_tokens_by_region(
    above: &[Token],
    below: &[Token],
    vocabulary: &Vocabulary,
) -> FxHashMap<CanonicalToken, [u16; 6]> {
    let is_line_break = |&token: &Token| vocabulary.has_line_break(token);
    let previous_line = above.rsplit(is_line_break).find(|line| !line.is_empty()).unwrap_or_default();
    let next_line = below.split(is_line_break).find(|line| !line.is_empty()).unwrap_or_default();
    let nearby_above = &above[above.len().saturating_sub(NEARBY_TOKENS)..];
    let nearby_below = &below[..below.len().min(NEARBY_TOKENS)];
    let mut counts: FxHashMap<CanonicalToken, [u16; 6]> = FxHashMap::default();
    for (region, tokens) in [previous_line, nearby_above, above, next_line, nearby_below, below].into_iter().enumerate()
    {
        for &token in tokens {
            counts.entry(vocabulary.canonicalize(token)).or_default()[region] += 1;
        }
    }
    counts
}

fn iter_identifiers(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    lines::iter_words(text).filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
}
