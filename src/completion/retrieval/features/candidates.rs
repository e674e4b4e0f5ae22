//! The pointer's input features. The layers are trained on the memory layout of these structs, so after any change,
//! update `model/feature_schema.json` (see `schema_tests.rs`) and retrain.

use bytemuck::{Pod, Zeroable};

use super::line_structure::{LinePrefixFeatures, LineStructureFeatures};
use super::scaling::scale_count;
use super::scope::ScopeFeatures;
use super::semantic::{SemanticFeatures, SemanticPositionFeatures};
use super::similarity::ContextSimilarity;
use super::subwords::SubwordFeatures;
use super::weighted_names::NameFeatures;
use crate::index::MAX_MATCH_TOKENS;
use crate::model::retrocode::CandidateBatch;
use crate::model::{CanonicalToken, Token, Vocabulary};

/// The maximum number of tokens that the pointer scores at one position.
pub const MAX_CANDIDATES: usize = 24;
/// The minimum length of a match that counts towards a consensus token.
const MIN_CONSENSUS_MATCH_TOKENS: f32 = 10.0;
/// A match with the same previous line adds 2, or 3 if it also has the same next line.
const MIN_CONSENSUS_SUPPORT: usize = 6;

/// The pointer's inputs at one position.
pub struct Candidates {
    pub tokens: Vec<Token>,
    pub features: Vec<CandidateFeatures>,
    /// The backbone's log-probability of each token, followed by that of all other tokens combined.
    pub log_probabilities: Vec<f32>,
    pub position_features: PositionFeatures,
    /// See [`find_consensus_token`].
    pub consensus_token: Option<Token>,
    /// Whether the longest matches continue with a redacted credential.
    pub is_credential_next: bool,
}

/// The features of one candidate token. Counts and matches compare canonical tokens.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct CandidateFeatures {
    pub exact: ExactMatchFeatures,
    /// Indexed by [`MatchOrigin`].
    pub match_contexts: [MatchContextFeatures; 3],
    /// By source: retrieved chunks, similar functions, intent matches, sibling lines, and definition lines.
    pub neighbours: [NeighbourFeatures; 5],
    pub semantic: SemanticFeatures,
    /// The token's scaled count in each region of `LocalBufferIndex::token_counts`.
    pub region_counts: [f32; 6],
    pub count_in_line: f32,
    pub count_in_prompt: f32,
    /// For the identifiers above the cursor, and those that occur only below it.
    pub names: [NameFeatures; 2],
    pub scope: ScopeFeatures,
    /// Whether the token occurs shortly before the longest match, and shortly after its next token. This distinguishes
    /// an identifier that is local to the match from a fixed part of the pattern.
    pub near_longest_match: [f32; 2],
    /// Indexed like `NameUsage::lists`.
    pub name_usage: [NameFeatures; 4],
    pub line_structure: LineStructureFeatures,
    pub subwords: SubwordFeatures,
}

/// The features that the suffix gate uses. They must come first in [`CandidateFeatures`].
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct ExactMatchFeatures {
    pub ends_line: f32,
    /// The token covers only a part of the healing prefix.
    pub is_partial_healing: f32,
    /// The token is the first in the tokenization of the healing prefix.
    pub starts_healing_prefix: f32,
    /// Indexed by [`MatchOrigin`].
    pub matches: [MatchFeatures; 3],
}

/// Statistics of the exact matches of one origin that continue with the token.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct MatchFeatures {
    count: f32,
    share: f32,
    max_length: f32,
    /// The share among the longest matches of the origin.
    share_of_longest: f32,
    count_of_longest: f32,
    /// The share, weighted by match length.
    weighted_share: f32,
    /// A match covers the whole line prefix.
    covers_line: f32,
    /// A match continues with exactly this token, including its leading space.
    is_same_token: f32,
}

/// The similarity between the contexts of those matches and the cursor's context.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct MatchContextFeatures {
    max_similarity: ContextSimilarity,
    max_overall_similarity: f32,
    /// The share, weighted by context similarity.
    weighted_share: f32,
    proximity: f32,
}

/// Statistics of the neighbours whose aligned line continues with the token.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct NeighbourFeatures {
    max_similarity: ContextSimilarity,
    score: f32,
    alignment_quality: f32,
    last_token_matches: f32,
    count: f32,
    weighted_share: f32,
    passage_similarity: f32,
    is_line_aligned: f32,
    is_renamed: f32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct PositionFeatures {
    pub column: f32,
    pub healing_prefix_length: f32,
    pub in_word: f32,
    pub open_brackets: f32,
    pub prompt_length: f32,
    /// One-hot: the next line is indented less than this line, equally, or more.
    pub next_line_indentation: [f32; 3],
    pub semantic: SemanticPositionFeatures,
    pub line_structure: LinePrefixFeatures,
    pub has_neighbours: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MatchOrigin {
    Above,
    Below,
    Project,
}

/// The next token of one exact match or one aligned neighbour.
pub struct TokenMatch {
    pub token: Token,
    pub canonical_token: CanonicalToken,
    pub similarity: ContextSimilarity,
    /// The length of a match in tokens, or the alignment quality of a neighbour.
    pub strength: f32,
    /// The proximity of a match to the cursor or its file, or the score of a neighbour.
    pub proximity: f32,
    /// A match covers the whole line prefix, or a neighbour's last aligned token equals the last token of the prefix.
    pub is_anchored: bool,
    /// Set for a match in one of the user's recent edits. Lower is more recent.
    pub edit_rank: Option<usize>,
    /// This and the following fields apply only to neighbours.
    pub passage_similarity: f32,
    pub is_line_aligned: bool,
    pub is_renamed: bool,
}

impl TokenMatch {
    /// All other fields are zero. A line break is canonicalized, so that its indentation is ignored.
    pub fn new(token: Token, similarity: ContextSimilarity, vocabulary: &Vocabulary) -> Self {
        let canonical_token = vocabulary.canonicalize(token);
        Self {
            token: if vocabulary.has_line_break(token) { canonical_token } else { token },
            canonical_token,
            similarity,
            strength: 0.0,
            proximity: 0.0,
            is_anchored: false,
            edit_rank: None,
            passage_similarity: 0.0,
            is_line_aligned: false,
            is_renamed: false,
        }
    }
}

impl Candidates {
    pub fn as_batch(&self) -> CandidateBatch<'_> {
        CandidateBatch {
            tokens: &self.tokens,
            candidate_features: bytemuck::cast_slice(&self.features),
            log_probabilities: &self.log_probabilities,
            position_features: bytemuck::cast_slice(std::slice::from_ref(&self.position_features)),
        }
    }
}

/// The matches of one source at one position, with their normalized weights.
pub struct MatchStatistics {
    matches: Vec<TokenMatch>,
    strength_weights: Vec<f32>,
    similarity_weights: Vec<f32>,
    max_strength: f32,
}

impl MatchStatistics {
    pub fn from_exact_matches(matches: Vec<TokenMatch>) -> Self {
        Self::new(matches, |token_match| (0.2 + token_match.strength).powi(2))
    }

    pub fn from_neighbours(matches: Vec<TokenMatch>) -> Self {
        Self::new(matches, |token_match| {
            (6.0 * token_match.proximity + 3.0 * token_match.strength + f32::from(token_match.is_anchored)).exp()
        })
    }

    fn new(matches: Vec<TokenMatch>, compute_weight: fn(&TokenMatch) -> f32) -> Self {
        let normalize = |compute_weight: &dyn Fn(&TokenMatch) -> f32| {
            let total: f32 = matches.iter().map(compute_weight).sum();
            matches.iter().map(|token_match| compute_weight(token_match) / total).collect()
        };
        let (strength_weights, similarity_weights) = (
            normalize(&compute_weight),
            normalize(&|token_match| {
                compute_weight(token_match).sqrt() * (10.0 * token_match.similarity.overall_score()).exp()
            }),
        );
        Self {
            max_strength: matches.iter().map(|token_match| token_match.strength).fold(0.0, f32::max),
            matches,
            strength_weights,
            similarity_weights,
        }
    }

    /// Returns the distinct next tokens, by descending total weight.
    pub fn rank_tokens(&self) -> Vec<Token> {
        let mut weights: Vec<(Token, f32)> = Vec::new();
        for (token_match, (strength_weight, similarity_weight)) in
            self.matches.iter().zip(self.strength_weights.iter().zip(&self.similarity_weights))
        {
            match weights.iter_mut().find(|(token, _)| *token == token_match.token) {
                Some((_, weight)) => *weight += strength_weight + similarity_weight,
                None => weights.push((token_match.token, strength_weight + similarity_weight)),
            }
        }
        weights.sort_by(|a, b| b.1.total_cmp(&a.1));
        weights.into_iter().map(|(token, _)| token).collect()
    }

    pub fn compute_match_features(
        &self,
        token: Token,
        canonical_token: CanonicalToken,
    ) -> (MatchFeatures, MatchContextFeatures) {
        let (mut exact, mut context) = (MatchFeatures::default(), MatchContextFeatures::default());
        let (mut count, mut count_of_longest) = (0, 0);
        for (token_match, strength_weight, similarity_weight) in self.filter_matches(canonical_token) {
            count += 1;
            count_of_longest += usize::from(token_match.strength == self.max_strength);
            exact.max_length = exact.max_length.max(token_match.strength.ln_1p() / (MAX_MATCH_TOKENS as f32).ln_1p());
            exact.weighted_share += strength_weight;
            exact.covers_line = exact.covers_line.max(f32::from(token_match.is_anchored));
            exact.is_same_token = exact.is_same_token.max(f32::from(token_match.token == token));
            context.max_similarity = context.max_similarity.max(token_match.similarity);
            context.max_overall_similarity = context.max_overall_similarity.max(token_match.similarity.overall_score());
            context.weighted_share += similarity_weight;
            context.proximity = context.proximity.max(token_match.proximity);
        }
        let longest_count = self.matches.iter().filter(|token_match| token_match.strength == self.max_strength).count();
        (exact.count, exact.share) = (scale_count(count), count as f32 / self.matches.len().max(1) as f32);
        (exact.count_of_longest, exact.share_of_longest) =
            (scale_count(count_of_longest), count_of_longest as f32 / longest_count.max(1) as f32);
        (exact, context)
    }

    pub fn compute_neighbour_features(&self, canonical_token: CanonicalToken) -> NeighbourFeatures {
        let mut features = NeighbourFeatures {
            count: scale_count(self.filter_matches(canonical_token).count()),
            ..NeighbourFeatures::default()
        };
        for (token_match, strength_weight, _) in self.filter_matches(canonical_token) {
            features.max_similarity = features.max_similarity.max(token_match.similarity);
            features.score = features.score.max(token_match.proximity);
            features.alignment_quality = features.alignment_quality.max(token_match.strength);
            features.last_token_matches = features.last_token_matches.max(f32::from(token_match.is_anchored));
            features.weighted_share += strength_weight;
            features.passage_similarity = features.passage_similarity.max(token_match.passage_similarity);
            features.is_line_aligned = features.is_line_aligned.max(f32::from(token_match.is_line_aligned));
            features.is_renamed = features.is_renamed.max(f32::from(token_match.is_renamed));
        }
        features
    }

    fn filter_matches(&self, canonical_token: CanonicalToken) -> impl Iterator<Item = (&TokenMatch, f32, f32)> {
        let indexed = self
            .matches
            .iter()
            .enumerate()
            .filter(move |(_, token_match)| token_match.canonical_token == canonical_token);
        indexed.map(|(index, token_match)| (token_match, self.strength_weights[index], self.similarity_weights[index]))
    }
}

/// Returns the token that all long matches predict, if enough of them also have the cursor's adjacent lines. One such
/// match in a recent edit overrides all others.
pub fn find_consensus_token(statistics: &[MatchStatistics]) -> Option<Token> {
    // Matches are capped at `MAX_MATCH_TOKENS` tokens, so none can cover a longer line prefix.
    let is_long = |token_match: &&TokenMatch| {
        token_match.strength
            >= if token_match.is_anchored { MIN_CONSENSUS_MATCH_TOKENS } else { MAX_MATCH_TOKENS as f32 }
    };
    let long_matches = || statistics.iter().flat_map(|source| &source.matches).filter(is_long);
    let compute_support = |token_match: &TokenMatch| {
        usize::from(token_match.similarity.previous > 0.9) * (2 + usize::from(token_match.similarity.next > 0.9))
    };
    if let Some(edited) = long_matches()
        .filter(|token_match| token_match.edit_rank.is_some() && compute_support(token_match) > 0)
        .min_by_key(|token_match| token_match.edit_rank)
    {
        return Some(edited.token);
    }
    let token = long_matches().next()?.token;
    (long_matches().all(|token_match| token_match.token == token)
        && long_matches().map(compute_support).sum::<usize>() >= MIN_CONSENSUS_SUPPORT)
        .then_some(token)
}
