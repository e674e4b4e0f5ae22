//! Similarity between the lines around two positions. It ranks the occurrences of an exact match by how much their
//! context resembles the cursor's.

use std::ops::BitOr;

use bytemuck::{Pod, Zeroable};

use crate::index::TokenPosition;
use crate::model::{Token, Vocabulary};

/// The number of tokens examined in each direction.
const CONTEXT_TOKENS: usize = 96;

/// Each field ranges from 0 to 1. The first five are Jaccard indices of token sets.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct ContextSimilarity {
    /// The line prefix.
    pub line: f32,
    pub previous: f32,
    /// The three lines before the previous one.
    pub earlier: f32,
    pub next: f32,
    /// The two lines after the next one.
    pub later: f32,
    /// Whether the indentation changes in the same direction from the previous line to this one, and from this line to
    /// the next.
    pub same_indent_from_previous: f32,
    pub same_indent_to_next: f32,
    /// The fraction of the other line's suffix that occurs above the cursor, and the fraction that occurs only below
    /// it.
    pub suffix_overlap_above: f32,
    pub suffix_overlap_below: f32,
    /// The similarity of the other line to the line after the cursor, which is unlikely to be repeated.
    pub repeats_next: f32,
}

/// The token sets of the lines around one position.
#[derive(Default)]
pub struct ContextSignature {
    line_prefix: TokenBitset,
    line_suffix: TokenBitset,
    previous: TokenBitset,
    earlier: TokenBitset,
    next: TokenBitset,
    later: TokenBitset,
    /// The indentation of the previous line, this one and the next.
    indentations: [Option<isize>; 3],
}

/// A set of canonical tokens, hashed into 256 bits.
#[derive(Clone, Copy, Default)]
struct TokenBitset([u64; 4]);

impl ContextSignature {
    pub fn from_position(position: &TokenPosition, vocabulary: &Vocabulary) -> Self {
        Self::from_tokens(position.tokens_before(), position.tokens_after(), vocabulary)
    }

    /// For the cursor's position, `after` must start with the line break.
    pub fn from_tokens(before: &[Token], after: &[Token], vocabulary: &Vocabulary) -> Self {
        let is_break = |&token: &Token| vocabulary.has_line_break(token);
        let (before, after) =
            (&before[before.len().saturating_sub(CONTEXT_TOKENS)..], &after[..after.len().min(CONTEXT_TOKENS)]);
        let mut lines_above = before.rsplit(is_break);
        let line_prefix = TokenBitset::from_lines(lines_above.next(), vocabulary);
        let mut lines_above = lines_above.filter(|line| !line.is_empty());
        let mut lines_below = after.split(is_break);
        let line_suffix = TokenBitset::from_lines(lines_below.next(), vocabulary);
        let mut lines_below = lines_below.filter(|line| !line.is_empty());
        let measure_indentation = |&token: &Token| vocabulary.count_trailing_spaces(token) as isize;
        let mut indentations_above = before.iter().rev().filter(|token| is_break(token)).map(measure_indentation);
        let current_indentation = indentations_above.next();
        Self {
            line_prefix,
            line_suffix,
            previous: TokenBitset::from_lines(lines_above.next(), vocabulary),
            earlier: TokenBitset::from_lines(lines_above.take(3), vocabulary),
            next: TokenBitset::from_lines(lines_below.next(), vocabulary),
            later: TokenBitset::from_lines(lines_below.take(2), vocabulary),
            indentations: [
                indentations_above.next(),
                current_indentation,
                after.iter().find(|token| is_break(token)).map(measure_indentation),
            ],
        }
    }

    /// `self` must be the signature of the cursor's position.
    pub fn compute_similarity(&self, other: &Self) -> ContextSimilarity {
        let above = self.line_prefix | self.previous | self.earlier;
        let same_indentation_change = |from| {
            f32::from(
                self.get_indentation_change(from).is_some()
                    && self.get_indentation_change(from) == other.get_indentation_change(from),
            )
        };
        ContextSimilarity {
            line: self.line_prefix.jaccard_index(&other.line_prefix),
            previous: self.previous.jaccard_index(&other.previous),
            earlier: self.earlier.jaccard_index(&other.earlier),
            next: self.next.jaccard_index(&other.next),
            later: self.later.jaccard_index(&other.later),
            same_indent_from_previous: same_indentation_change(0),
            same_indent_to_next: same_indentation_change(1),
            suffix_overlap_above: other.line_suffix.fraction_in(above),
            suffix_overlap_below: other.line_suffix.fraction_in(above | self.next | self.later)
                - other.line_suffix.fraction_in(above),
            repeats_next: self.next.jaccard_index(&(other.line_prefix | other.line_suffix)),
        }
    }

    /// Returns the sign of the indentation change after the previous line (`from` = 0) or this line (`from` = 1).
    pub fn get_indentation_change(&self, from: usize) -> Option<isize> {
        Some((self.indentations[from + 1]? - self.indentations[from]?).signum())
    }
}

impl ContextSimilarity {
    /// A weighted mean from 0 to 1, for ranking.
    pub fn overall_score(&self) -> f32 {
        (2.0 * (self.line + self.previous + self.next) + self.earlier + self.later + 0.3 * self.same_indent_to_next)
            / 8.3
    }

    #[must_use]
    pub fn max(self, other: Self) -> Self {
        type Fields = [f32; size_of::<ContextSimilarity>() / size_of::<f32>()];
        let (left, right): (Fields, Fields) = (bytemuck::cast(self), bytemuck::cast(other));
        bytemuck::cast::<Fields, Self>(std::array::from_fn(|index| left[index].max(right[index])))
    }
}

impl TokenBitset {
    fn from_lines<'a>(lines: impl IntoIterator<Item = &'a [Token]>, vocabulary: &Vocabulary) -> Self {
        let mut words = [0; 4];
        for &token in lines.into_iter().flatten() {
            let canonical_token = vocabulary.canonicalize(token);
            let hash = (u64::from(canonical_token) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes();
            // Longer tokens are rarer, so they set two bits.
            for bit in &hash[..1 + usize::from(vocabulary.token_bytes(canonical_token).len() > 2)] {
                words[usize::from(bit / 64)] |= 1 << (bit % 64);
            }
        }
        Self(words)
    }

    fn jaccard_index(&self, other: &Self) -> f32 {
        (*self | *other).fraction_in(self.intersection(other))
    }

    fn fraction_in(&self, other: Self) -> f32 {
        let count_bits = |bitset: &Self| bitset.0.iter().map(|word| word.count_ones()).sum::<u32>();
        count_bits(&self.intersection(&other)) as f32 / count_bits(self).max(1) as f32
    }

    fn intersection(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for TokenBitset {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}
