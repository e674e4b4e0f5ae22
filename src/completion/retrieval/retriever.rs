//! The interface through which decoding and training query retrieval for one line.

use anyhow::Result;

use super::candidates::CandidateCollector;
use super::features::{self, Candidates, NextTokenDistribution};
use super::intent::IntentOrigin;
use super::neighbour::build_encoder_input;
use super::neighbour_cache::NeighbourCache;
use super::semantic::MIN_INTENT_SIMILARITY;
use super::sources::RetrievalSources;
use super::{draft, exact_matches};
use crate::completion::source_location::SourceLocation;
use crate::completion::tokens::PromptTokens;
use crate::model::Token;

/// After its first line, an intent match is followed only if the preceding lines are at least this similar.
const MIN_PREVIOUS_LINE_SIMILARITY: f32 = 0.4;

/// Every result depends only on the `prompt` argument, so no position sees what a later token would retrieve.
pub struct Retriever<'a> {
    pub(in crate::completion) sources: RetrievalSources<'a>,
    pub(in crate::completion) neighbours: NeighbourCache<'a>,
    collector: CandidateCollector,
}

impl<'a> Retriever<'a> {
    pub(in crate::completion) fn new(sources: RetrievalSources<'a>) -> Self {
        Self { collector: CandidateCollector::new(&sources), neighbours: NeighbourCache::default(), sources }
    }

    pub fn intent_states(&self) -> Option<&'a [f32]> {
        self.sources.intent.map(|intent| intent.hidden_states.as_slice())
    }

    /// The encoder input for the neighbours that the token after `prompt` attends to.
    pub fn fetch_neighbour_tokens(&mut self, prompt: &PromptTokens) -> Result<Vec<Token>> {
        let vocabulary = self.sources.vocabulary;
        let chunk_index = self.neighbours.fetch(&self.sources, &prompt.to_source_order(vocabulary))?;
        Ok(build_encoder_input(self.neighbours.iter_attended(&self.sources, chunk_index), vocabulary))
    }

    /// The tokens that may follow `prompt`, with their features.
    pub fn collect_candidates(
        &mut self,
        prompt: &PromptTokens,
        distribution: &NextTokenDistribution,
    ) -> Result<Candidates> {
        let prompt = &*prompt.to_source_order(self.sources.vocabulary);
        let chunk_index = self.neighbours.fetch(&self.sources, prompt)?;
        let neighbour_matches = self.neighbours.predict_next_tokens(&self.sources, chunk_index, prompt);
        Ok(self.collector.collect(&self.sources, prompt, distribution, neighbour_matches))
    }

    /// The tokens that probably follow `prompt` within its line, for speculative decoding.
    pub(in crate::completion) fn propose_draft(&self, prompt: &PromptTokens) -> Vec<Token> {
        draft::propose_draft(&self.sources, &prompt.to_source_order(self.sources.vocabulary))
    }

    /// Lowers the probability of the `choices` that would give a known function a wrong argument count.
    pub(in crate::completion) fn apply_arity_penalty(&self, prompt: &PromptTokens, choices: &mut [(Token, f32)]) {
        if let Some(scope) = self.sources.arity_scope {
            features::apply_arity_penalty(scope, prompt, choices, self.sources.vocabulary);
        }
    }

    /// The rest of the corresponding line in the best intent match, if it starts with the last line of `prompt`.
    pub(in crate::completion) fn find_fallback_line(
        &mut self,
        prompt: &PromptTokens,
    ) -> Result<Option<(Vec<u8>, SourceLocation)>> {
        self.neighbours.fetch(&self.sources, &prompt.to_source_order(self.sources.vocabulary))?;
        Ok(self.select_fallback_line(prompt))
    }

    /// The line that the last line of `prompt` was most probably derived from.
    pub(in crate::completion) fn find_source(&self, prompt: &PromptTokens) -> Option<SourceLocation> {
        let vocabulary = self.sources.vocabulary;
        let position = exact_matches::find_copied_line(&self.sources, prompt)
            .or_else(|| self.neighbours.find_best_aligned(prompt.get_last_line(vocabulary), vocabulary))?;
        Some(SourceLocation::from_position(&position, vocabulary))
    }

    fn select_fallback_line(&self, prompt: &PromptTokens) -> Option<(Vec<u8>, SourceLocation)> {
        let vocabulary = self.sources.vocabulary;
        let intent = self.sources.fallback_intent.filter(|intent| intent.origin != IntentOrigin::FunctionName)?;
        let aligned_lines = self.neighbours.intent_match_lines().iter().filter(|line| line.is_aligned);
        let neighbour = aligned_lines.max_by(|a, b| a.passage_similarity.total_cmp(&b.passage_similarity))?;
        let follows_same_code =
            intent.code_line_count == 0 || neighbour.context_similarity.previous >= MIN_PREVIOUS_LINE_SIMILARITY;
        if neighbour.passage_similarity < MIN_INTENT_SIMILARITY || !follows_same_code {
            return None;
        }
        let line = neighbour.decode_complete_line(vocabulary)?;
        let rest = line.trim_ascii().strip_prefix(prompt.decode_last_line(vocabulary).as_slice())?;
        (!rest.is_empty()).then(|| (rest.to_vec(), SourceLocation::from_position(&neighbour.position, vocabulary)))
    }
}
