//! Finds snippets that resemble the lines above the cursor.
//!
//! The suffix array serves as an inverted index. Each rare n-gram above the cursor adds its weight to the windows that
//! contain it. The snippet is then shifted down from the best window, because the code that follows it matters most.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::snippet::{HEADER_TOKENS, Snippet};
use crate::index::{Searcher, TokenPosition};
use crate::model::{Token, Vocabulary};

const QUERY_TOKENS: usize = 256;
const NGRAM_LENGTHS: [usize; 2] = [2, 4];
/// A more frequent n-gram is ignored.
const MAX_OCCURRENCES: usize = 100;
/// The distance from the cursor at which an n-gram's weight is halved.
const HALF_LIFE_TOKENS: f32 = 64.0;
/// A window is two strides long, so each token is in two windows.
const WINDOW_STRIDE: usize = 48;
/// The token range of a snippet, relative to the start of its window.
const SNIPPET_RANGE: Range<usize> = 24..184;
/// Scales the weight of the n-grams in a selected window, to diversify the snippets.
const REPEATED_NGRAM_FACTOR: f32 = 0.6;
const MAX_WINDOWS: usize = 64;

struct Window<'a> {
    start: TokenPosition<'a>,
    /// The indices of the query n-grams that occur in it.
    ngram_indices: Vec<usize>,
}

/// A token range in an indexed file.
struct Span<'a> {
    start: TokenPosition<'a>,
    end: usize,
}

/// Returns the snippets that best match the end of `tokens_above` and fit in `max_tokens`, best first.
pub fn find_similar_snippets(
    searcher: &Searcher,
    tokens_above: &[Token],
    max_tokens: usize,
    vocabulary: &Vocabulary,
) -> Vec<Snippet> {
    let query = &tokens_above[tokens_above.len().saturating_sub(QUERY_TOKENS)..];
    let (mut windows, mut weights) = collect_windows(searcher, query);
    let (mut selected, mut remaining_tokens) = (Vec::new(), max_tokens);
    while remaining_tokens > HEADER_TOKENS + WINDOW_STRIDE && !windows.is_empty() {
        let score_window = |window: &Window| window.ngram_indices.iter().map(|&index| weights[index]).sum::<f32>();
        windows.sort_by(|a, b| score_window(b).total_cmp(&score_window(a)));
        windows.truncate(MAX_WINDOWS);
        let window = windows.remove(0);
        let Some(span) = find_snippet_span(searcher, window.start, remaining_tokens - HEADER_TOKENS, vocabulary) else {
            continue;
        };
        if selected.iter().any(|other| span.duplicates(other)) {
            continue;
        }
        for index in window.ngram_indices {
            weights[index] *= REPEATED_NGRAM_FACTOR;
        }
        remaining_tokens -= span.tokens().len() + HEADER_TOKENS;
        selected.push(span);
    }
    selected.into_iter().map(|span| Snippet::from_lines(span.start, span.end + 1, vocabulary)).collect()
}

impl Span<'_> {
    fn tokens(&self) -> &[Token] {
        &self.start.tokens[self.start.token_index..self.end]
    }

    /// Whether the spans overlap in one file, or have equal tokens.
    fn duplicates(&self, other: &Span) -> bool {
        let overlaps = std::ptr::eq(self.start.file, other.start.file)
            && other.start.token_index < self.end
            && self.start.token_index < other.end;
        overlaps || self.tokens() == other.tokens()
    }
}

/// Returns the windows that contain any n-gram of `query`, in a deterministic order, and the weight of each n-gram.
fn collect_windows<'a>(searcher: &Searcher<'a>, query: &[Token]) -> (Vec<Window<'a>>, Vec<f32>) {
    let mut windows: FxHashMap<(u64, usize), Window> = FxHashMap::default();
    let (mut weights, mut seen_ngrams) = (Vec::new(), FxHashSet::default());
    let ngrams = NGRAM_LENGTHS.into_iter().flat_map(|length| query.windows(length).rev().enumerate());
    for (distance, ngram) in ngrams.filter(|&(_, ngram)| seen_ngrams.insert(ngram)) {
        let (ngram_index, occurrences) = (weights.len(), searcher.find_occurrences(ngram, MAX_OCCURRENCES));
        let inverse_frequency = (2.0 * MAX_OCCURRENCES as f32 / occurrences.len().max(1) as f32).ln();
        weights.push(inverse_frequency * 0.5_f32.powf(distance as f32 / HALF_LIFE_TOKENS));
        for occurrence in occurrences {
            let last_window_index = occurrence.token_index / WINDOW_STRIDE;
            for window_index in last_window_index.saturating_sub(1)..=last_window_index {
                let start = TokenPosition { token_index: window_index * WINDOW_STRIDE, ..occurrence };
                let window = windows
                    .entry((occurrence.file.digest, window_index))
                    .or_insert(Window { start, ngram_indices: Vec::new() });
                if window.ngram_indices.last() != Some(&ngram_index) {
                    window.ngram_indices.push(ngram_index);
                }
            }
        }
    }
    let mut windows: Vec<Window> = windows.into_values().collect();
    windows.sort_unstable_by_key(|window| (window.start.file.path.as_os_str(), window.start.token_index));
    (windows, weights)
}

/// The whole lines to include for the window at `window_start`, in at most `max_tokens`.
fn find_snippet_span<'a>(
    searcher: &Searcher,
    window_start: TokenPosition<'a>,
    max_tokens: usize,
    vocabulary: &Vocabulary,
) -> Option<Span<'a>> {
    let (visible_range, offset) = (searcher.get_visible_range(&window_start), window_start.token_index);
    let find_previous_line_break = |index: usize| {
        let tokens = window_start.tokens.get(..=index.min(visible_range.end.saturating_sub(1))).unwrap_or_default();
        tokens.iter().rposition(|&token| vocabulary.has_line_break(token)).unwrap_or(0)
    };
    let start = find_previous_line_break(if offset == 0 { 0 } else { offset + SNIPPET_RANGE.start });
    let end = find_previous_line_break((offset + SNIPPET_RANGE.end).min(start + max_tokens));
    (visible_range.contains(&start) && start < end)
        .then_some(Span { start: TokenPosition { token_index: start, ..window_start }, end })
}
