//! An owned copy of a passage that an embedding search has found.

use std::ops::Range;

use crate::index::{Hit, IndexedFile, Searcher, TokenPosition};
use crate::model::{Token, Vocabulary};

/// How many tokens before the passage are copied. Renaming reads its identifiers from them.
const LEADING_TOKENS: usize = 96;
const MAX_CODE_TOKENS: usize = 768;

/// A function, or a comment with the code below it.
pub struct RetrievedPassage {
    /// Its `line_offset` refers to the start of `tokens`.
    pub file: IndexedFile,
    /// The leading tokens and the passage, ending with a line break.
    pub tokens: Vec<Token>,
    /// The index in `tokens` at which the passage starts.
    pub start: usize,
    /// The index in `tokens` at which the passage's code starts.
    pub code_start: usize,
    /// The passage's token range in the indexed file.
    pub source_range: Range<usize>,
    /// The names that the passage's comment quotes.
    pub quoted_names: Box<[Box<str>]>,
    /// The cosine similarity to the query.
    pub similarity: f32,
    pub graph_embedding: Option<Vec<f32>>,
}

impl RetrievedPassage {
    pub(super) fn from_hit(hit: &Hit, searcher: &Searcher, vocabulary: &Vocabulary) -> Self {
        let Hit { position, tokens: range, .. } = hit;
        let copy_start = range.start.saturating_sub(LEADING_TOKENS).max(searcher.get_visible_range(position).start);
        let mut tokens = position.tokens[copy_start..range.end.min(position.token_index + MAX_CODE_TOKENS)].to_vec();
        if !tokens.last().is_some_and(|&last| vocabulary.has_line_break(last)) {
            tokens.push(vocabulary.newline_token);
        }
        let line_offset = TokenPosition { token_index: copy_start, ..*position }.get_line_number(vocabulary);
        Self {
            file: IndexedFile { line_offset, ..position.file.clone() },
            tokens,
            start: range.start - copy_start,
            code_start: position.token_index - copy_start,
            source_range: range.clone(),
            quoted_names: hit.passage.quoted_names.clone(),
            similarity: hit.similarity,
            graph_embedding: hit.get_graph_embedding(),
        }
    }

    pub(super) fn get_position(&self, token_index: usize) -> TokenPosition<'_> {
        TokenPosition { file: &self.file, tokens: &self.tokens, token_index }
    }

    /// Whether `position`, which refers to the project index, lies in the passage.
    pub(super) fn contains(&self, position: &TokenPosition) -> bool {
        position.file.digest == self.file.digest && self.source_range.contains(&position.token_index)
    }
}
