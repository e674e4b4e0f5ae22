//! Weighted lists of identifiers. Features based on whole identifiers do not depend on how the tokenizer splits them.

use bytemuck::{Pod, Zeroable};

use crate::model::{Token, Vocabulary};
use crate::syntax::lines;

/// Sorted by name. Weights are in (0, 1].
#[derive(Default)]
pub struct WeightedNames(Vec<(Box<str>, f32)>);

/// The features of one token with respect to one list.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct NameFeatures {
    /// The maximum weight of the names that the token starts or continues.
    prefix_weight: f32,
    /// The weight of the name that the token completes.
    exact_weight: f32,
    /// The weight of the preceding word, if the token does not extend it.
    preceding_word_weight: f32,
    /// The maximum weight of the names that start with the word prefix before the token.
    word_prefix_weight: f32,
    /// The fraction of the total weight of those names that remains after the token.
    share: f32,
}

impl WeightedNames {
    pub fn new<'a>(weighted: impl Iterator<Item = (&'a str, f32)>) -> Self {
        let mut names: Vec<(&str, f32)> = weighted.collect();
        names.sort_unstable_by(|a, b| a.0.cmp(b.0).then(b.1.total_cmp(&a.1)));
        names.dedup_by_key(|&mut (name, _)| name);
        Self(names.into_iter().map(|(name, weight)| (name.into(), weight)).collect())
    }

    /// Earlier words get higher weights.
    pub fn from_ranked<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        Self::new(words.enumerate().map(|(rank, word)| (word, Self::rank_to_weight(rank))))
    }

    pub fn rank_to_weight(rank: usize) -> f32 {
        1.0 / (1.0 + 0.4 * (rank as f32).ln_1p())
    }

    pub fn get_weight(&self, name: &str) -> f32 {
        self.find_by_prefix(name).first().filter(|(first, _)| **first == *name).map_or(0.0, |&(_, weight)| weight)
    }

    /// `self` lists the completions of `word_prefix`. `next` lists the names that the token may belong to, which differ
    /// from `self` if `token_text` starts a new word.
    pub fn compute_features(&self, next: &Self, word_prefix: &str, token_text: &str) -> NameFeatures {
        let continues_word = token_text.starts_with(lines::is_word_char);
        let (stem, suffix) = if continues_word { (word_prefix, token_text) } else { ("", token_text.trim_prefix(' ')) };
        let word = [stem, suffix].concat();
        let sum_weights = |prefix| next.find_by_prefix(prefix).iter().map(|&(_, weight)| weight).sum::<f32>();
        let prefix_weight = next.get_max_prefix_weight(&word);
        NameFeatures {
            prefix_weight,
            exact_weight: next.get_weight(&word),
            preceding_word_weight: if continues_word { 0.0 } else { self.get_weight(word_prefix) },
            word_prefix_weight: self.get_max_prefix_weight(word_prefix),
            share: if prefix_weight > 0.0 { sum_weights(&word) / sum_weights(stem) } else { 0.0 },
        }
    }

    /// Returns the next token of each of the top `count` names. At the start of a word, each name is tokenized with and
    /// without a leading space, unless it `follows_punctuation`.
    pub fn propose_tokens(
        &self,
        word_prefix: &str,
        healing_prefix: &str,
        count: usize,
        follows_punctuation: bool,
        vocabulary: &Vocabulary,
    ) -> Vec<Token> {
        let typed_text = [word_prefix, healing_prefix].concat();
        let mut names: Vec<_> = self
            .find_by_prefix(lines::get_last_word(&typed_text))
            .iter()
            .filter(|(name, _)| **name != *word_prefix)
            .collect();
        names.sort_by(|a, b| b.1.total_cmp(&a.1));
        let list_continuations = |name: &str| match name
            .strip_prefix(word_prefix)
            .filter(|_| !word_prefix.is_empty() && !healing_prefix.starts_with(' '))
        {
            Some(rest) => vec![rest.to_owned()],
            None if follows_punctuation => vec![name.to_owned()],
            None => vec![format!(" {name}"), name.to_owned()],
        };
        names
            .iter()
            .take(count)
            .flat_map(|(name, _)| list_continuations(name))
            .map(|text| vocabulary.encode(&text)[0])
            .collect()
    }

    pub fn get_max_prefix_weight(&self, prefix: &str) -> f32 {
        if prefix.is_empty() {
            return 0.0;
        }
        self.find_by_prefix(prefix).iter().map(|&(_, weight)| weight).fold(0.0, f32::max)
    }

    pub fn find_by_prefix(&self, prefix: &str) -> &[(Box<str>, f32)] {
        let tail = &self.0[self.0.partition_point(|(name, _)| **name < *prefix)..];
        &tail[..tail.partition_point(|(name, _)| name.starts_with(prefix))]
    }
}
