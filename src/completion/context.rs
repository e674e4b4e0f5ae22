//! Builds the inputs of prompting, retrieval and decoding for a request.
//!
//! This is the only place that reads [`AblationConfig`].

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use lru::LruCache;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::ablation::AblationConfig;
use super::decode::DecoderConfig;
use super::prompt::{Prompt, PromptSources, TokenBudget, build_full_prompt};
use super::request::{CompletionRequest, ReadDeadline};
use super::retrieval::{LineContext, Renamer, RetrievalSources, Retriever, ScopeCache};
use crate::index::{Searcher, Snapshot};
use crate::model::{Models, Vocabulary};
use crate::syntax::{comments, lines};

/// Enough for the cursor's line and the prefetched next lines.
const LINE_CONTEXT_CAPACITY: NonZeroUsize = NonZeroUsize::new(4).unwrap();

static EMPTY_INDEX: LazyLock<Snapshot> = LazyLock::new(Snapshot::default);

pub struct ContextProvider {
    ablation: AblationConfig,
    scopes: ScopeCache,
    line_contexts: LruCache<u64, Arc<LineContext>>,
}

impl Default for ContextProvider {
    fn default() -> Self {
        Self {
            ablation: AblationConfig::FULL,
            scopes: ScopeCache::default(),
            line_contexts: LruCache::new(LINE_CONTEXT_CAPACITY),
        }
    }
}

impl ContextProvider {
    /// Applies `ablation` to all inputs that are built from now on.
    pub fn set_ablation(&mut self, ablation: AblationConfig) {
        self.ablation = ablation;
    }

    /// The context of the cursor's line, which is computed once for all keystrokes in that line.
    pub fn get_line_context(&mut self, request: &CompletionRequest, models: &Models) -> Result<Arc<LineContext>> {
        let (position, anonymizes_intent) = (request.position, self.ablation.substitution);
        let path = position.document.path.to_string_lossy();
        let indentation = lines::get_indentation(position.line_prefix());
        let seed = request.compute_index_fingerprint() ^ u64::from(anonymizes_intent);
        let key = [&path, position.text_above(), indentation, position.text_below()]
            .iter()
            .fold(seed, |hash, text| xxh3_64_with_seed(text.as_bytes(), hash));
        let compute = || LineContext::new(request, anonymizes_intent, models).map(Arc::new);
        self.line_contexts.try_get_or_insert(key, compute).cloned()
    }

    /// The context of the code that the user writes next. At the end of a comment, a docstring or a block header,
    /// that is the context of the next line.
    pub(super) fn get_upcoming_line_context(
        &mut self,
        request: &CompletionRequest,
        models: &Models,
    ) -> Result<Arc<LineContext>> {
        let position = request.position;
        let introduces_code = position.line_suffix().trim().is_empty()
            && comments::introduces_block(position.document.language, position.line_prefix().trim());
        if !introduces_code {
            return self.get_line_context(request, models);
        }
        let next_line = position.with_line_break(0, position.indentation() + 1);
        self.get_line_context(&request.with_position(&next_line), models)
    }

    /// Builds the prompt with retrieved context. If `request` is cancelled meanwhile, definitions may be missing.
    pub fn build_prompt(
        &mut self,
        request: &CompletionRequest,
        budget: TokenBudget,
        models: &Models,
    ) -> Result<Prompt> {
        let ablation = self.ablation;
        let line_context = &*self.get_upcoming_line_context(request, models)?;
        let semantic = &line_context.semantic;
        let read_deadline = ReadDeadline::Cancellation(request.cancellation);
        let scope = ablation.graph.then(|| self.scopes.get_scope(request, &read_deadline));
        let sources = PromptSources {
            definitions: scope.map_or_default(|scope| scope.find_definitions()),
            recent_edit: request.index.find_edits_in_other_files(&request.position.document).next(),
            intent_matches: if ablation.hybrid { semantic.get_relevant_intent_matches() } else { &[] },
            similar_function: semantic.similar_functions.first().filter(|_| ablation.expert),
            project_index: ablation.project.then_some(request.index),
            renamer: ablation.substitution.then(|| Renamer::new(line_context, &models.vocabulary)),
        };
        Ok(build_full_prompt(request.position, &sources, budget, models))
    }

    /// Builds the retriever for the line at `request.position`, and the matching decoder configuration.
    pub fn create_retriever<'a>(
        &'a mut self,
        request: &CompletionRequest<'a>,
        line_context: &'a LineContext,
        read_deadline: &'a ReadDeadline,
        vocabulary: &'a Vocabulary,
    ) -> (Retriever<'a>, DecoderConfig) {
        let (ablation, position) = (self.ablation, request.position);
        let LineContext { local, semantic } = line_context;
        let scope = (ablation.graph && ablation.names).then(|| self.scopes.get_scope(request, read_deadline));
        let project_index = if ablation.project { request.index } else { &EMPTY_INDEX };
        let intent = semantic.intent.as_ref();
        let sources = RetrievalSources {
            position,
            vocabulary,
            line_context,
            buffer: Searcher::new(&local.snapshot, position.document.language, vocabulary),
            project: local.create_project_searcher(project_index, position, vocabulary),
            scope,
            member_scope: scope.filter(|_| ablation.member_lists),
            arity_scope: scope.filter(|_| ablation.arity),
            intent: intent.filter(|_| ablation.intent),
            fallback_intent: intent.filter(|_| ablation.fallback),
            intent_matches: intent.filter(|_| ablation.hybrid).map_or(&[], |intent| &intent.matches),
            similar_functions: if ablation.expert { &semantic.similar_functions } else { &[] },
            renamer: ablation.substitution.then(|| Renamer::new(line_context, vocabulary)),
            searches_chunks: ablation.neighbours,
            chunk_tokens: ablation.chunk_tokens,
        };
        let config = DecoderConfig {
            scorer: ablation.scorer,
            uses_drafts: ablation.drafts,
            attends_to_neighbours: ablation.cross_attention && ablation.neighbours,
            attends_to_intent: ablation.cross_attention,
        };
        (Retriever::new(sources), config)
    }

    pub(super) fn clear(&mut self) {
        self.line_contexts.clear();
    }
}
