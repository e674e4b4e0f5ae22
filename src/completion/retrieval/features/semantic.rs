//! Token features from the semantic context: the intent, similar functions, and code under similar comments.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::scaling::scale_count;
use super::weighted_names::{NameFeatures, WeightedNames};
use crate::completion::retrieval::intent::{Intent, IntentOrigin};
use crate::completion::retrieval::passage::RetrievedPassage;
use crate::model::{CanonicalToken, Token, Vocabulary};
use crate::syntax::comments;
use crate::syntax::lines::iter_words;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct SemanticFeatures {
    /// For the words of the intent. Quoted words have the highest weight.
    intent_names: NameFeatures,
    /// The token equals a subword of the intent, ignoring case.
    is_in_intent: f32,
    /// The token's scaled count in the top similar function, all similar functions, the top intent match, and all
    /// intent matches.
    counts: [f32; 4],
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct SemanticPositionFeatures {
    /// One-hot encoding of [`IntentOrigin`].
    intent_origin: [f32; 3],
    intent_recency: f32,
    max_intent_similarity: f32,
    max_function_similarity: f32,
}

#[derive(Default)]
pub struct SemanticStatistics {
    pub names: WeightedNames,
    pub position_features: SemanticPositionFeatures,
    intent_subwords: Vec<String>,
    counts: FxHashMap<CanonicalToken, [usize; 4]>,
}

impl SemanticStatistics {
    pub fn new(
        intent: Option<&Intent>,
        similar_functions: &[RetrievedPassage],
        intent_matches: &[RetrievedPassage],
        vocabulary: &Vocabulary,
    ) -> Self {
        let mut statistics = Self::default();
        if let Some(Intent { sentence, origin, code_line_count, .. }) = intent {
            let quoted = comments::find_quoted_spans(sentence).into_iter().flat_map(|span| iter_words(&sentence[span]));
            let weight = |word: &str| if comments::split_identifier(word).len() > 1 { 0.8 } else { 0.4 };
            statistics.names = WeightedNames::new(
                quoted.map(|word| (word, 1.0)).chain(iter_words(sentence).map(|word| (word, weight(word)))),
            );
            statistics.intent_subwords = comments::split_identifier(sentence);
            statistics.position_features.intent_origin =
                [IntentOrigin::Comment, IntentOrigin::Documentation, IntentOrigin::FunctionName]
                    .map(|variant| f32::from(variant == *origin));
            statistics.position_features.intent_recency = 1.0 / (1 + code_line_count) as f32;
        }
        let top_similarity = |passages: &[RetrievedPassage]| passages.first().map_or(0.0, |passage| passage.similarity);
        (statistics.position_features.max_intent_similarity, statistics.position_features.max_function_similarity) =
            (top_similarity(intent_matches), top_similarity(similar_functions));
        for (first_column, passages) in [(0, similar_functions), (2, intent_matches)] {
            for (rank, passage) in passages.iter().enumerate() {
                for &token in &passage.tokens[passage.code_start..] {
                    let counts = statistics.counts.entry(vocabulary.canonicalize(token)).or_default();
                    counts[first_column] += usize::from(rank == 0);
                    counts[first_column + 1] += 1;
                }
            }
        }
        statistics
    }

    pub fn compute_features(
        &self,
        token: Token,
        word_prefix: &str,
        token_text: &str,
        vocabulary: &Vocabulary,
    ) -> SemanticFeatures {
        let word = token_text.trim_matches(|character: char| !character.is_alphanumeric());
        SemanticFeatures {
            intent_names: self.names.compute_features(&self.names, word_prefix, token_text),
            is_in_intent: f32::from(self.intent_subwords.iter().any(|subword| subword.eq_ignore_ascii_case(word))),
            counts: self.counts.get(&vocabulary.canonicalize(token)).copied().unwrap_or_default().map(scale_count),
        }
    }
}
