//! A prompt together with its KV cache.

use anyhow::Result;

use super::budget::{SHORT_WINDOW_TOKENS, TokenBudget};
use super::template::Prompt;
use crate::completion::position::CursorPosition;
use crate::completion::request::CompletionRequest;
use crate::completion::retrieval::{HEADER_TOKENS, LineContext};
use crate::completion::tokens::PromptTokens;
use crate::model::{Backbone, KvCache, Vocabulary};

/// Within one function, the context is selected again when the cursor has moved further than this.
const MAX_LINE_DISTANCE: usize = 16;

pub struct PromptSlot {
    pub kv_cache: KvCache,
    pub(in crate::completion) prompt: Option<Prompt>,
    /// `None` unless `prompt` is a full prompt.
    pub(super) key: Option<PromptCacheKey>,
}

/// The conditions under which a full prompt's context was selected.
#[derive(Clone, Copy)]
pub struct PromptCacheKey {
    line_number: usize,
    /// The first line of the enclosing function.
    function_line: Option<usize>,
    index_fingerprint: u64,
    budget: TokenBudget,
    /// The file digest and token index of the best match for a pending intent.
    intent_match: Option<(u64, usize)>,
}

impl PromptSlot {
    pub fn new(backbone: &Backbone) -> Result<Self> {
        Ok(Self { kv_cache: backbone.create_cache()?, prompt: None, key: None })
    }

    /// Keeps the KV cache, so that a prefix shared with the previous prompt is not prefilled again.
    pub fn set_prompt(&mut self, prompt: Prompt) {
        self.kv_cache.soft_token.clone_from(&prompt.soft_token);
        self.prompt = Some(prompt);
        self.key = None;
    }

    /// The tokens up to `position`, or `None` if the slot has no prompt that covers it.
    pub fn encode(&self, position: &CursorPosition, vocabulary: &Vocabulary) -> Option<PromptTokens> {
        self.prompt.as_ref()?.encode(position, vocabulary)
    }

    /// Whether prefilling `encoded` costs no more than a short prompt does.
    pub(super) fn is_nearly_prefilled(&self, encoded: &PromptTokens, vocabulary: &Vocabulary) -> bool {
        let cached_len = self.kv_cache.common_prefix_len(&encoded.tokens);
        encoded.find_line_start(vocabulary) <= cached_len + SHORT_WINDOW_TOKENS + HEADER_TOKENS
    }

    /// Whether the slot can answer a request at `position` without a long prefill.
    pub(super) fn can_serve(&self, position: &CursorPosition, vocabulary: &Vocabulary) -> bool {
        self.encode(position, vocabulary).is_some_and(|encoded| self.is_nearly_prefilled(&encoded, vocabulary))
    }

    /// Whether the slot has a full prompt that is valid for `key` and covers `position`.
    pub(super) fn has_valid_context(
        &self,
        key: &PromptCacheKey,
        position: &CursorPosition,
        vocabulary: &Vocabulary,
    ) -> bool {
        self.key.is_some_and(|own_key| own_key.is_valid_for(key)) && self.encode(position, vocabulary).is_some()
    }

    pub(super) fn clear_prompt(&mut self) {
        self.prompt = None;
        self.key = None;
    }
}

impl PromptCacheKey {
    pub fn new(request: &CompletionRequest, line_context: &LineContext, budget: TokenBudget) -> Self {
        let CursorPosition { document, cursor, line_number, .. } = request.position;
        let function = document.find_function_before(document.text[..*cursor].trim_end().len());
        let intent_match = line_context.semantic.get_relevant_intent_matches().first();
        Self {
            line_number: *line_number,
            function_line: function.map(|function| function.start_position().row),
            index_fingerprint: request.compute_index_fingerprint(),
            budget,
            intent_match: intent_match.map(|passage| (passage.file.digest, passage.source_range.start)),
        }
    }

    fn is_valid_for(&self, current: &Self) -> bool {
        // Incomplete code often parses as no function, which does not mean that the cursor has left it.
        let is_same_function = current.function_line.is_none()
            || self.function_line == current.function_line
            || self.line_number == current.line_number;
        is_same_function
            && self.line_number.abs_diff(current.line_number) <= MAX_LINE_DISTANCE
            && self.index_fingerprint == current.index_fingerprint
            && self.budget == current.budget
            && (current.intent_match.is_none() || self.intent_match == current.intent_match)
    }
}
