//! Generates text at the positions that one prompt covers.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::beam::decode_beam;
use super::decoder::Decoder;
use super::greedy::decode_greedy;
use super::line::GeneratedLine;
use super::line_start::{LineStart, LineStartScorer};
use crate::completion::context::ContextProvider;
use crate::completion::position::CursorPosition;
use crate::completion::prompt::PromptSlot;
use crate::completion::request::{CompletionRequest, ReadDeadline};
use crate::completion::retrieval::LineContext;
use crate::completion::tokens::PromptTokens;
use crate::completion::trace::{Stage, Trace};
use crate::model::Models;

/// Each method takes its own position, and returns an empty result if the slot's prompt does not cover it.
pub struct Generator<'a> {
    pub request: CompletionRequest<'a>,
    pub read_deadline: ReadDeadline<'a>,
    pub models: &'a mut Models,
    pub slot: &'a mut PromptSlot,
    pub context_provider: &'a mut ContextProvider,
    pub trace: &'a mut Trace,
}

impl Generator<'_> {
    /// Greedily decodes the rest of the line, or until `should_continue` returns false.
    pub fn generate_line(
        &mut self,
        position: &CursorPosition,
        should_continue: impl FnMut(&GeneratedLine) -> bool,
    ) -> Result<GeneratedLine> {
        let line = self.run_search(position, |decoder, prompt| decode_greedy(decoder, prompt, should_continue))?;
        self.trace.token_count += line.choices.len();
        Ok(line)
    }

    /// Returns the complete lines that a beam of `width` finds before `deadline`, best first.
    pub fn beam_search(
        &mut self,
        position: &CursorPosition,
        width: usize,
        deadline: Option<Instant>,
    ) -> Result<Vec<GeneratedLine>> {
        self.run_search(position, |decoder, prompt| decode_beam(decoder, prompt, width, deadline))
    }

    /// Predicts the blank lines and the indentation that follow if the line ends at `line_end`, most probable first.
    pub fn predict_line_starts(&mut self, line_end: &CursorPosition) -> Result<Vec<LineStart>> {
        let Some(prompt) = self.slot.encode(line_end, &self.models.vocabulary) else { return Ok(Vec::new()) };
        let mut scorer = LineStartScorer {
            models: self.models,
            kv_cache: &mut self.slot.kv_cache,
            cancellation: self.request.cancellation,
            trace: self.trace,
        };
        scorer.rank_line_starts(&prompt)
    }

    pub(super) fn get_line_context(&mut self, position: &CursorPosition) -> Result<Arc<LineContext>> {
        let request = self.request.with_position(position);
        self.trace.measure(Stage::Retrieval, || self.context_provider.get_line_context(&request, self.models))
    }

    /// Sets up retrieval for the line at `position`, runs `search`, and records its statistics in the trace.
    fn run_search<T: Default>(
        &mut self,
        position: &CursorPosition,
        search: impl FnOnce(&mut Decoder, PromptTokens) -> Result<T>,
    ) -> Result<T> {
        let vocabulary = Arc::clone(&self.models.vocabulary);
        let Some(prompt) = self.trace.measure(Stage::Prompt, || self.slot.encode(position, &vocabulary)) else {
            return Ok(T::default());
        };
        let line_context = self.get_line_context(position)?;
        let request = self.request.with_position(position);
        let (retriever, config) =
            self.context_provider.create_retriever(&request, &line_context, &self.read_deadline, &vocabulary);
        let initial_pass_count = self.models.backbone.forward_pass_count;
        let mut decoder = Decoder {
            config,
            retriever,
            models: self.models,
            kv_cache: &mut self.slot.kv_cache,
            cancellation: request.cancellation,
            trace: self.trace,
            encoded_neighbours: None,
        };
        let result = search(&mut decoder, prompt)?;

        let Decoder { retriever, models, trace, .. } = decoder;
        trace.forward_pass_count += models.backbone.forward_pass_count - initial_pass_count;
        if mem::take(&mut trace.records_sources) {
            trace.record_sources(self.slot.prompt.as_ref().map_or(&[], |prompt| &prompt.snippets), &retriever);
        }
        Ok(result)
    }
}
