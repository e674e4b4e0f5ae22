//! Selects the next-token candidates at one position, and computes the pointer's features for them.

use std::borrow::Cow;

use super::exact_matches::ExactMatches;
use super::features::{
    CandidateFeatures, Candidates, ContextSignature, ExactMatchFeatures, LinePrefixAnalysis, MAX_CANDIDATES,
    MatchStatistics, MemberCache, NextTokenDistribution, PositionFeatures, ScopeCandidates, SemanticStatistics,
    SubwordFeatures, TokenMatch, find_consensus_token, scale_count,
};
use super::redaction;
use super::sources::RetrievalSources;
use crate::completion::tokens::PromptTokens;
use crate::index::SuffixMatch;
use crate::model::Token;
use crate::syntax::lines;

/// The limit for the buffer, and separately for the project.
const MAX_EXACT_MATCHES: usize = 48;
/// The backbone's best tokens are candidates whatever retrieval proposes.
const BACKBONE_CANDIDATES: usize = 7;
const PROPOSED_NAMES_PER_LIST: usize = 2;
// The extent of the `near_longest_match` features.
const TOKENS_BEFORE_MATCH: usize = 128;
const TOKENS_AFTER_MATCH: usize = 6;
/// Keeps the log-probability of the tokens that are not candidates finite.
const MIN_REMAINING_PROBABILITY: f32 = 1e-5;

/// The state that all positions in a line share.
pub struct CandidateCollector {
    semantic: SemanticStatistics,
    members: MemberCache,
}

/// The retrieval results for the position after `prompt`.
struct PositionContext<'a> {
    sources: &'a RetrievalSources<'a>,
    semantic: &'a SemanticStatistics,
    prompt: &'a PromptTokens,
    line_tokens: &'a [Token],
    line_text: &'a str,
    /// The identifier characters at the end of `line_text`.
    partial_word: &'a str,
    healing_text: Cow<'a, str>,
    /// The token with which the tokenizer would start `healing_text`.
    first_healing_token: Option<Token>,
    signature: ContextSignature,
    longest_match: Option<&'a SuffixMatch<'a>>,
    exact_statistics: [MatchStatistics; 3],
    neighbour_statistics: [MatchStatistics; 5],
    scope: ScopeCandidates,
    line_structure: LinePrefixAnalysis<'a>,
}

impl CandidateCollector {
    pub fn new(sources: &RetrievalSources) -> Self {
        let RetrievalSources { intent, similar_functions, intent_matches, vocabulary, .. } = *sources;
        let semantic = SemanticStatistics::new(intent, similar_functions, intent_matches, vocabulary);
        Self { semantic, members: MemberCache::default() }
    }

    /// `prompt` must be in source order. `neighbour_matches` has one list for each kind of neighbour.
    pub fn collect(
        &self,
        sources: &RetrievalSources,
        prompt: &PromptTokens,
        distribution: &NextTokenDistribution,
        neighbour_matches: [Vec<TokenMatch>; 5],
    ) -> Candidates {
        let (local, vocabulary) = (&sources.line_context.local, sources.vocabulary);
        let line_tokens = prompt.get_last_line(vocabulary);
        let line_text = &vocabulary.decode(line_tokens);
        let healing_text = String::from_utf8_lossy(&prompt.healing_prefix);
        let signature = ContextSignature::from_tokens(&prompt.tokens, &local.below, vocabulary);
        let exact_matches = ExactMatches::find(sources, prompt, MAX_EXACT_MATCHES);
        let token_matches = exact_matches.predict_next_tokens(sources, line_tokens.len(), &signature);
        let context = PositionContext {
            sources,
            semantic: &self.semantic,
            prompt,
            line_tokens,
            line_text,
            partial_word: lines::get_last_word(line_text),
            first_healing_token: vocabulary.encode(&healing_text).first().copied(),
            healing_text,
            signature,
            longest_match: exact_matches.find_longest(),
            exact_statistics: token_matches.map(MatchStatistics::from_exact_matches),
            neighbour_statistics: neighbour_matches.map(MatchStatistics::from_neighbours),
            scope: ScopeCandidates::new(sources, &self.members, line_text),
            line_structure: local.line_structure.analyze_prefix(line_text),
        };

        let tokens = context.select_tokens(distribution);
        let extract_subword_features = local.subwords.create_extractor(line_text);
        let features = tokens.iter().map(|&token| context.compute_candidate_features(token, &extract_subword_features));
        Candidates {
            features: features.collect(),
            log_probabilities: compute_log_probabilities(&tokens, distribution),
            tokens,
            position_features: context.compute_position_features(),
            consensus_token: find_consensus_token(&context.exact_statistics),
            is_credential_next: redaction::is_credential_next(&exact_matches, vocabulary),
        }
    }
}

impl PositionContext<'_> {
    /// The backbone's best tokens, followed by the proposals of all sources in round-robin order.
    fn select_tokens(&self, distribution: &NextTokenDistribution) -> Vec<Token> {
        let vocabulary = self.sources.vocabulary;
        let proposals = &self.propose_tokens(distribution);
        let interleaved =
            (0..MAX_CANDIDATES).flat_map(|rank| proposals.iter().filter_map(move |list| list.get(rank).copied()));
        let mut tokens = Vec::with_capacity(MAX_CANDIDATES);
        for token in distribution.ranked_tokens().take(BACKBONE_CANDIDATES).chain(interleaved) {
            if tokens.len() < MAX_CANDIDATES
                && !tokens.contains(&token)
                && self.prompt.is_compatible_with(&[token], vocabulary)
            {
                tokens.push(token);
            }
        }
        self.scope.mask_invalid_tokens(&mut tokens, self.partial_word, vocabulary);
        tokens
    }

    /// One ranked list for each source.
    fn propose_tokens(&self, distribution: &NextTokenDistribution) -> Vec<Vec<Token>> {
        let (local, vocabulary) = (&self.sources.line_context.local, self.sources.vocabulary);
        let (partial_word, healing_text) = (self.partial_word, &*self.healing_text);
        let statistics = self.exact_statistics.iter().chain(&self.neighbour_statistics);
        let mut proposals: Vec<_> = statistics.map(MatchStatistics::rank_tokens).collect();
        for names in [&local.names_above, &local.names_only_below, &self.semantic.names] {
            proposals
                .push(names.propose_tokens(partial_word, healing_text, PROPOSED_NAMES_PER_LIST, false, vocabulary));
        }
        let [undefined, unused_imports, unused, _defined] = &local.name_usage.lists;
        for names in [undefined, unused_imports, unused] {
            proposals.push(names.propose_tokens(partial_word, healing_text, 1, false, vocabulary));
        }
        proposals.extend(self.scope.propose_tokens(partial_word, healing_text, distribution, vocabulary));
        let other_backbone_tokens = distribution.ranked_tokens().skip(BACKBONE_CANDIDATES).take(MAX_CANDIDATES);
        proposals.push(self.first_healing_token.into_iter().chain(other_backbone_tokens).collect());
        proposals
    }

    fn compute_candidate_features(
        &self,
        token: Token,
        extract_subword_features: impl Fn(&str) -> SubwordFeatures,
    ) -> CandidateFeatures {
        let (local, vocabulary) = (&self.sources.line_context.local, self.sources.vocabulary);
        let (canonical_token, bytes) = (vocabulary.canonicalize(token), vocabulary.token_bytes(token));
        let (text, partial_word) = (&*String::from_utf8_lossy(bytes), self.partial_word);
        let is_equivalent = |other: &Token| vocabulary.canonicalize(*other) == canonical_token;
        let by_origin = self
            .exact_statistics
            .each_ref()
            .map(|statistics| statistics.compute_match_features(token, canonical_token));
        let region_counts = local.token_counts.get(&canonical_token).copied().unwrap_or_default();
        CandidateFeatures {
            exact: ExactMatchFeatures {
                ends_line: f32::from(vocabulary.has_line_break(token)),
                is_partial_healing: f32::from(bytes.len() < self.prompt.healing_prefix.len()),
                starts_healing_prefix: f32::from(self.first_healing_token == Some(token)),
                matches: by_origin.map(|(match_features, _)| match_features),
            },
            match_contexts: by_origin.map(|(_, context_features)| context_features),
            neighbours: self
                .neighbour_statistics
                .each_ref()
                .map(|statistics| statistics.compute_neighbour_features(canonical_token)),
            semantic: self.semantic.compute_features(token, partial_word, text, vocabulary),
            region_counts: region_counts.map(|count| scale_count(count.into())),
            count_in_line: scale_count(self.line_tokens.iter().filter(|other| is_equivalent(other)).count()),
            count_in_prompt: scale_count(self.prompt.tokens.iter().filter(|&&other| other == token).count()),
            names: [&local.names_above, &local.names_only_below]
                .map(|names| names.compute_features(names, partial_word, text)),
            name_usage: local.name_usage.compute_features(self.line_text, text),
            line_structure: self.line_structure.compute_features(text),
            subwords: extract_subword_features(text),
            scope: self.scope.compute_features(partial_word, text),
            near_longest_match: self
                .get_tokens_near_longest_match()
                .map(|tokens| f32::from(tokens.iter().any(is_equivalent))),
        }
    }

    fn compute_position_features(&self) -> PositionFeatures {
        let count_brackets = |brackets: [char; 3]| self.line_text.matches(brackets).count() as f32;
        let bracket_depth = count_brackets(['(', '[', '{']) - count_brackets([')', ']', '}']);
        let indentation_change = self.signature.get_indentation_change(1);
        PositionFeatures {
            column: scale_count(self.line_tokens.len()),
            healing_prefix_length: scale_count(self.prompt.healing_prefix.len()),
            in_word: f32::from(!self.partial_word.is_empty()),
            open_brackets: bracket_depth.clamp(-2.0, 2.0) / 2.0,
            prompt_length: self.prompt.tokens.len() as f32 / 1024.0,
            next_line_indentation: [-1, 0, 1].map(|change| f32::from(indentation_change == Some(change))),
            semantic: self.semantic.position_features,
            line_structure: self.line_structure.prefix_features,
            has_neighbours: f32::from(self.sources.searches_chunks),
        }
    }

    /// The tokens before the end of the longest match, and those after its next token.
    fn get_tokens_near_longest_match(&self) -> [&[Token]; 2] {
        let Some(SuffixMatch { position, .. }) = self.longest_match else { return [&[], &[]] };
        let (before, after) = (position.tokens_before(), position.tokens_after());
        [&before[before.len().saturating_sub(TOKENS_BEFORE_MATCH)..], &after[1..after.len().min(TOKENS_AFTER_MATCH)]]
    }
}

/// The backbone's log-probability of each of `tokens`, followed by that of all other tokens together.
fn compute_log_probabilities(tokens: &[Token], distribution: &NextTokenDistribution) -> Vec<f32> {
    let mut log_probabilities: Vec<f32> = tokens.iter().map(|&token| distribution.log_probability(token)).collect();
    let total_probability: f32 = log_probabilities.iter().map(|log_probability| log_probability.exp()).sum();
    log_probabilities.push((1.0 - total_probability).max(MIN_REMAINING_PROBABILITY).ln());
    log_probabilities
}
