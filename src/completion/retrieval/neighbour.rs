//! A RETROcode neighbour: a position in retrieved code, with its line renamed to the identifiers at the cursor.

use std::rc::Rc;

use super::alignment::Alignment;
use super::features::{ContextSignature, ContextSimilarity, propagate_renames};
use crate::index::TokenPosition;
use crate::model::retrocode::{NEIGHBOUR_COUNT, NEIGHBOUR_PREFIX_TOKENS, NEIGHBOUR_TOKENS};
use crate::model::{Token, Vocabulary};

/// Longer lines are truncated.
const MAX_LINE_TOKENS: usize = 200;

#[derive(Clone)]
pub struct Neighbour<'a> {
    pub position: TokenPosition<'a>,
    /// The similarity of the lines around `position` to those around the cursor.
    pub context_similarity: ContextSimilarity,
    /// The ranking score, from 0 to 1.
    pub score: f32,
    /// The cosine similarity of the enclosing passage. For a sibling or a definition line, the weight of that line.
    pub passage_similarity: f32,
    /// Whether the line corresponds to the cursor's: for an intent match, it is equally far below its comment; for a
    /// sibling, it is above the cursor; for a definition, it has the same indentation.
    pub is_aligned: bool,
    /// The renamed line, followed by its line break unless it was truncated. Empty until the neighbour is selected.
    pub(super) line: Rc<[Token]>,
}

impl<'a> Neighbour<'a> {
    pub(super) fn new(
        position: TokenPosition<'a>,
        cursor_signature: &ContextSignature,
        vocabulary: &Vocabulary,
    ) -> Self {
        let context_similarity =
            cursor_signature.compute_similarity(&ContextSignature::from_position(&position, vocabulary));
        Self {
            position,
            context_similarity,
            score: 0.0,
            passage_similarity: 0.0,
            is_aligned: false,
            line: Rc::default(),
        }
    }

    /// The line before renaming, and its line break unless it was truncated.
    pub(super) fn get_original_line(&self, vocabulary: &Vocabulary) -> (&'a [Token], Option<Token>) {
        let is_line_break = |&token: &Token| vocabulary.has_line_break(token);
        let line_start = self.position.tokens_before().iter().rposition(is_line_break).map_or(0, |index| index + 1);
        let tokens = &self.position.tokens[line_start..];
        let line_len = tokens.iter().take(MAX_LINE_TOKENS).take_while(|token| !is_line_break(token)).count();
        (&tokens[..line_len], tokens.get(line_len).copied().filter(is_line_break))
    }

    /// The bytes of the renamed line, or `None` if it was truncated.
    pub(super) fn decode_complete_line(&self, vocabulary: &Vocabulary) -> Option<Vec<u8>> {
        let is_complete = self.line.last().is_some_and(|&last| vocabulary.has_line_break(last));
        is_complete
            .then(|| self.line.iter().flat_map(|&token| vocabulary.bytes_before_line_break(token)).copied().collect())
    }

    /// Whether renaming introduced `token`.
    pub(super) fn is_renamed_token(&self, token: Token, vocabulary: &Vocabulary) -> bool {
        !vocabulary.has_line_break(token) && !self.get_original_line(vocabulary).0.contains(&token)
    }

    pub(super) fn align(&self, line: &[Token], vocabulary: &Vocabulary) -> Alignment {
        Alignment::new(line, &self.line, vocabulary)
    }

    /// Like [`Self::align`], but an identifier that `line` has replaced is also replaced in the continuation.
    /// `line_text` is the decoded `line`.
    pub(super) fn align_with_renames(&self, line: &[Token], line_text: &str, vocabulary: &Vocabulary) -> Alignment {
        let alignment = self.align(line, vocabulary);
        let Some(renamed) = propagate_renames(line_text, &vocabulary.decode(&self.line)) else { return alignment };
        Alignment { quality: alignment.quality, ..Alignment::new(line, &vocabulary.encode(&renamed), vocabulary) }
    }
}

/// The first [`NEIGHBOUR_COUNT`] `neighbours` as padded rows of RETRO's `[N, F]`: the tokens before each position, and
/// its continuation.
pub fn build_encoder_input<'a, 'b: 'a>(
    neighbours: impl Iterator<Item = &'a Neighbour<'b>>,
    vocabulary: &Vocabulary,
) -> Vec<Token> {
    let mut input = vec![vocabulary.separator_token; NEIGHBOUR_COUNT * NEIGHBOUR_TOKENS];
    for (row, Neighbour { position, line, .. }) in input.chunks_mut(NEIGHBOUR_TOKENS).zip(neighbours) {
        let (prefix_cells, continuation_cells) = row.split_at_mut(NEIGHBOUR_PREFIX_TOKENS);
        let preceding_tokens = position.tokens_before().iter().rev();
        let column = preceding_tokens.clone().take_while(|&&token| !vocabulary.has_line_break(token)).count();
        let prefix = prefix_cells.iter_mut().rev().zip(preceding_tokens);
        let continuation = continuation_cells.iter_mut().zip(line.iter().skip(column));
        for (cell, &token) in prefix.chain(continuation) {
            // Line breaks are one candidate, whatever indentation follows them.
            *cell = if vocabulary.has_line_break(token) { vocabulary.canonicalize(token) } else { token };
        }
    }
    input
}
