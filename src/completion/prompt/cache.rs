//! Double-buffered KV caches, so that a request never waits for a long prompt.
//!
//! A request uses a slot that is nearly prefilled for its position, or else a short prompt. Between requests, the full
//! prompt is prefilled in the other slot, and then the two are swapped.

use std::mem;
use std::path::Path;

use anyhow::Result;

use super::budget::TokenBudget;
use super::builder::build_short_prompt;
use super::slot::{PromptCacheKey, PromptSlot};
use crate::completion::context::ContextProvider;
use crate::completion::request::CompletionRequest;
use crate::model::{Backbone, Models};
use crate::platform::memory;

pub struct PromptCache {
    pub serving: PromptSlot,
    building: PromptSlot,
}

impl PromptCache {
    pub fn new(backbone: &Backbone) -> Result<Self> {
        Ok(Self { serving: PromptSlot::new(backbone)?, building: PromptSlot::new(backbone)? })
    }

    /// Ensures that the serving slot covers `request.position` and needs only a short prefill.
    pub fn select_slot(
        &mut self,
        request: &CompletionRequest,
        context_provider: &mut ContextProvider,
        models: &Models,
    ) -> Result<()> {
        let position = request.position;
        if self.serving.can_serve(position, &models.vocabulary) {
            return Ok(());
        }
        if self.building.can_serve(position, &models.vocabulary) {
            mem::swap(&mut self.serving, &mut self.building);
            return Ok(());
        }
        let line_context = context_provider.get_line_context(request, models)?;
        self.serving.set_prompt(build_short_prompt(position, &line_context, models));
        Ok(())
    }

    /// Prefills a full prompt for `request` and serves it. After a cancellation, the next call resumes the prefill.
    pub fn prefill_context(
        &mut self,
        request: &CompletionRequest,
        context_provider: &mut ContextProvider,
        models: &mut Models,
    ) -> Result<()> {
        let (position, vocabulary) = (request.position, &*models.vocabulary);
        let budget = TokenBudget::from_settings(request.settings, models.device());
        let line_context = context_provider.get_upcoming_line_context(request, models)?;
        let key = PromptCacheKey::new(request, &line_context, budget);
        let is_valid = |slot: &PromptSlot| slot.has_valid_context(&key, position, vocabulary);

        if !is_valid(&self.serving) && !is_valid(&self.building) {
            let prompt = context_provider.build_prompt(request, budget, models)?;
            // Cancellation stops name resolution early, so the prompt may lack definitions.
            request.cancellation.check()?;
            // Retrieval often selects the same snippets again, which the serving slot has already prefilled.
            let reuses_serving = prompt
                .encode(position, vocabulary)
                .is_some_and(|encoded| self.serving.is_nearly_prefilled(&encoded, vocabulary));
            let slot = if reuses_serving { &mut self.serving } else { &mut self.building };
            slot.set_prompt(prompt);
            slot.key = Some(key);
            // Name resolution has freed many syntax trees, and the KV cache is about to grow.
            memory::trim_heap();
        }

        let is_serving_valid = is_valid(&self.serving);
        let slot = if is_serving_valid { &mut self.serving } else { &mut self.building };
        let Some(encoded) = slot.encode(position, vocabulary) else { return Ok(()) };
        models.backbone.prefill(&mut slot.kv_cache, &encoded.tokens, Some(request.cancellation))?;
        if !is_serving_valid {
            mem::swap(&mut self.serving, &mut self.building);
            self.building.clear_prompt();
            self.building.kv_cache.truncate(0);
        }
        Ok(())
    }

    pub fn has_retrieved_context(&self) -> bool {
        self.serving.key.is_some()
    }

    pub fn invalidate(&mut self, path: &Path) {
        for slot in [&mut self.serving, &mut self.building] {
            if slot.prompt.as_ref().is_some_and(|prompt| prompt.path() == path) {
                slot.clear_prompt();
            }
        }
    }
}
