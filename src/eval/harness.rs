//! Runs the models one prompt at a time, without deadlines or cancellation.

use anyhow::Result;

use crate::completion::{
    AblationConfig, CompletionRequest, ContextProvider, ContinuationLimits, CursorPosition, Generator, Prompt,
    PromptSlot, ReadDeadline, TokenBudget, Trace, generate_continuation, postprocess_line,
};
use crate::index::Snapshot;
use crate::model::{CancellationToken, Models};
use crate::settings::Settings;

pub struct EvalHarness<'a> {
    pub models: &'a mut Models,
    pub slot: PromptSlot,
    pub context_provider: ContextProvider,
    pub request_factory: RequestFactory,
    trace: Trace,
}

/// Creates requests that have the default settings and are never cancelled.
#[derive(Default)]
pub struct RequestFactory {
    settings: Settings,
    cancellation: CancellationToken,
}

impl RequestFactory {
    pub fn create_request<'a>(&'a self, position: &'a CursorPosition, index: &'a Snapshot) -> CompletionRequest<'a> {
        CompletionRequest { position, index, settings: &self.settings, cancellation: &self.cancellation }
    }
}

impl<'a> EvalHarness<'a> {
    pub fn new(models: &'a mut Models) -> Result<Self> {
        Ok(Self {
            slot: PromptSlot::new(&models.backbone)?,
            models,
            context_provider: ContextProvider::default(),
            request_factory: RequestFactory::default(),
            trace: Trace::default(),
        })
    }

    pub fn build_prompt(
        &mut self,
        position: &CursorPosition,
        index: &Snapshot,
        ablation: AblationConfig,
        budget: TokenBudget,
    ) -> Result<Prompt> {
        self.context_provider.set_ablation(ablation);
        self.context_provider.build_prompt(&self.request_factory.create_request(position, index), budget, self.models)
    }

    /// Fills the KV cache with the slot's prompt and the text before `end`, without token healing.
    pub fn prefill_up_to(&mut self, end: &CursorPosition) -> Result<()> {
        let Some(prompt_tokens) = self.slot.encode(end, &self.models.vocabulary) else { return Ok(()) };
        let tokens = prompt_tokens.into_tokens(&self.models.vocabulary);
        self.models.backbone.prefill(&mut self.slot.kv_cache, &tokens, None)
    }

    pub fn create_generator<'g>(
        &'g mut self,
        position: &'g CursorPosition,
        index: &'g Snapshot,
        ablation: AblationConfig,
    ) -> Generator<'g> {
        let Self { models, slot, context_provider, request_factory, trace } = self;
        context_provider.set_ablation(ablation);
        let request = request_factory.create_request(position, index);
        let read_deadline = ReadDeadline::Cancellation(request.cancellation);
        Generator { request, read_deadline, models, slot, context_provider, trace }
    }

    /// Generates up to `max_lines` lines, to the end of the enclosing block and regardless of confidence.
    ///
    /// The first line uses beam search if `beam_width` is greater than 1.
    pub fn generate_block(
        &mut self,
        position: &CursorPosition,
        index: &Snapshot,
        ablation: AblationConfig,
        beam_width: usize,
        max_lines: usize,
    ) -> Result<String> {
        let generator = &mut self.create_generator(position, index, ablation);
        let hypotheses = if beam_width > 1 { generator.beam_search(position, beam_width, None)? } else { Vec::new() };
        let best = hypotheses.into_iter().find(|line| postprocess_line(position, line.text()) == line.text());
        let first_line = match best {
            Some(line) => line,
            None => generator.generate_line(position, |_| true)?,
        };
        let limits = ContinuationLimits { max_lines, deadline: None, is_forced: true };
        let continuation = generate_continuation(generator, position, &first_line, limits)?;
        let mut text = postprocess_line(position, first_line.text()).to_owned();
        text.extend(continuation.iter().map(|line| line.text.as_str()));
        Ok(text)
    }
}
