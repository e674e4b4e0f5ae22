//! The request pipeline, and the prefetching that runs between requests.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::cache::{Continuation, Prediction, PredictionCache, PredictionId};
use super::context::ContextProvider;
use super::decode::{ContinuationLimits, Generator, generate_continuation, predict_next_positions};
use super::display::{self, select_suggestion};
use super::elision::BufferElider;
use super::outcome::{CompletionOutcome, NoSuggestionReason, Suggestion};
use super::position::CursorPosition;
use super::prompt::PromptCache;
use super::rejections::RejectionList;
use super::request::{CompletionRequest, ReadDeadline, Trigger};
use super::tokens::PromptTokens;
use super::trace::{Stage, Trace};
use crate::model::{Device, Models};

/// How long name resolution may open new files while a line is generated. [`Engine::prefetch`] reads the rest.
const FILE_READ_BUDGET: Duration = Duration::from_millis(50);
const AUTOMATIC_CONTINUATION_BUDGET: Duration = Duration::from_millis(60);
const MANUAL_CONTINUATION_BUDGET: Duration = Duration::from_millis(1000);
const PREFETCH_CONTINUATION_BUDGET: Duration = Duration::from_millis(2000);
const BEAM_SEARCH_BUDGET: Duration = Duration::from_millis(3000);
const BEAM_WIDTH: usize = 4;
const DEFAULT_MAX_LINES_ON_CPU: usize = 8;
const DEFAULT_MAX_LINES_ON_GPU: usize = 16;

/// The models, and the caches that persist between requests.
pub struct Engine {
    pub models: Models,
    elider: BufferElider,
    context_provider: ContextProvider,
    prompt_cache: PromptCache,
    predictions: PredictionCache,
    rejections: RejectionList,
}

#[derive(Debug, PartialEq)]
pub enum PrefetchStatus {
    Complete,
    /// Work remains for a call after the user has paused.
    Deferred,
}

/// A cached prediction, and the display policy's decision on it.
struct Selection {
    id: PredictionId,
    suggestion: Result<Suggestion, NoSuggestionReason>,
}

impl Engine {
    pub fn new(models: Models) -> Result<Self> {
        Ok(Self {
            elider: BufferElider::default(),
            context_provider: ContextProvider::default(),
            prompt_cache: PromptCache::new(&models.backbone)?,
            predictions: PredictionCache::default(),
            rejections: RejectionList::default(),
            models,
        })
    }

    /// The entry point of completion: computes the suggestions at `request.position`.
    ///
    /// A request passes through these stages:
    ///
    /// 1. **Elide** the distant parts of a large buffer, so that no later stage depends on the file's size.
    /// 2. **Check the position.** Long lines are never completed, and comments only on a manual trigger.
    /// 3. **Record rejections:** suggestions that the user has typed over, and text that they have deleted.
    /// 4. **Look up** a cached prediction. Typing the characters of a suggestion runs no model.
    /// 5. **Generate** a line on a cache miss: select a prompt, then decode with retrieval at every token.
    /// 6. **Select** the text to show. The display policy applies the confidence threshold and post-processing, to a
    ///    cached and a new line alike.
    /// 7. **Continue** onto further lines if the whole first line is shown.
    /// 8. **Add alternatives** from a beam search if a manual trigger is repeated.
    ///
    /// No stage waits for a long prompt: retrieved context is used only once [`Self::prefetch`] has prefilled it.
    ///
    /// # Errors
    ///
    /// Returns [`Cancelled`](crate::model::Cancelled) if `request.cancellation` stops the work. The caches stay valid.
    pub fn complete(
        &mut self,
        request: &CompletionRequest,
        trigger: Trigger,
        trace: &mut Trace,
    ) -> Result<CompletionOutcome> {
        let deleted_lines = &request.position.document.deleted_lines;
        let position = &self.elider.elide(request.position);
        let request = &request.with_position(position);

        if let Err(reason) = display::check_position(position, trigger) {
            return Ok(Err(reason));
        }
        self.rejections.update(position, self.predictions.remove_typed_over(position), deleted_lines);
        let is_repeated = trigger == Trigger::Invoked && self.predictions.was_returned_at(position);

        let Selection { id, suggestion } = match self.lookup_prediction(request, trigger) {
            Some(selection) => selection,
            None => self.generate_prediction(request, trigger, trace)?,
        };
        let mut suggestion = match suggestion {
            Ok(suggestion) => suggestion,
            Err(reason) => return Ok(Err(reason)),
        };
        self.predictions[id].mark_shown(position, &suggestion.text, trigger);

        self.append_continuation(request, trigger, id, &mut suggestion, trace)?;
        let mut suggestions = vec![suggestion];
        if is_repeated {
            self.append_alternatives(request, id, &mut suggestions, trace)?;
        }
        Ok(Ok(suggestions))
    }

    /// Prepares for the next request: prefills the retrieved context, then generates the lines that probably follow.
    /// Without `has_paused`, the next line is generated only if the user has typed the current prediction to its end.
    ///
    /// # Errors
    ///
    /// Returns [`Cancelled`](crate::model::Cancelled) if `request.cancellation` stops the work. The next call resumes.
    pub fn prefetch(&mut self, request: &CompletionRequest, has_paused: bool) -> Result<PrefetchStatus> {
        if !request.position.is_within_line_limit() {
            return Ok(PrefetchStatus::Complete);
        }
        let position = &self.elider.elide(request.position);
        let request = &request.with_position(position);

        self.prompt_cache.prefill_context(request, &mut self.context_provider, &mut self.models)?;
        if !request.settings.lookahead {
            return Ok(PrefetchStatus::Complete);
        }
        let active = self.predictions.find_active(position);
        if let Some(id) = active.filter(|&id| self.predictions[id].is_fully_shown()) {
            self.prefetch_continuation(request, id)?;
        }
        if !has_paused && !active.is_some_and(|id| self.predictions[id].is_fully_typed(position)) {
            return Ok(PrefetchStatus::Deferred);
        }
        self.prefetch_next_lines(request)?;
        Ok(PrefetchStatus::Complete)
    }

    /// The backbone's input at `position`, if the current prompt covers it.
    pub fn get_prompt_tokens(&self, position: &CursorPosition) -> Option<PromptTokens> {
        self.prompt_cache.serving.encode(position, &self.models.vocabulary)
    }

    /// Drops everything that was derived from the document at `path`.
    pub fn invalidate(&mut self, path: &Path) {
        self.elider.invalidate(path);
        self.context_provider.clear();
        self.prompt_cache.invalidate(path);
        self.predictions.invalidate(path);
        self.rejections.invalidate(path);
    }

    /// Selects from the most recent usable prediction. Returns `None` on a cache miss.
    fn lookup_prediction(&mut self, request: &CompletionRequest, trigger: Trigger) -> Option<Selection> {
        let (position, fingerprint) = (request.position, self.compute_fingerprint(request));
        let selection = self.predictions.lookup(position, fingerprint, trigger).find_map(|(id, prediction)| {
            let suggestion = select_suggestion(prediction, position, trigger, &self.rejections);
            // If the user has typed part of a prediction that yields nothing, a new one may do better.
            let is_final = suggestion.is_ok()
                || prediction.count_typed_bytes(position) == 0
                || prediction.is_fully_typed(position);
            is_final.then_some(Selection { id, suggestion })
        })?;
        self.predictions.promote(selection.id);
        Some(selection)
    }

    /// Generates and caches the rest of the line, and selects from it.
    fn generate_prediction(
        &mut self,
        request: &CompletionRequest,
        trigger: Trigger,
        trace: &mut Trace,
    ) -> Result<Selection> {
        let position = request.position;
        let mut generator = self.create_generator(request, trace)?;
        let line = generator.generate_line(position, |line| line.confidence() >= trigger.min_confidence())?;
        request.cancellation.check()?;
        let id = self.predictions.insert(Prediction::new(position.clone(), self.compute_fingerprint(request), line));
        let suggestion = trace.measure(Stage::Postprocess, || {
            select_suggestion(&self.predictions[id], position, trigger, &self.rejections)
        });
        Ok(Selection { id, suggestion })
    }

    fn append_continuation(
        &mut self,
        request: &CompletionRequest,
        trigger: Trigger,
        id: PredictionId,
        suggestion: &mut Suggestion,
        trace: &mut Trace,
    ) -> Result<()> {
        let (budget, retry_if_timed_out) = match trigger {
            Trigger::Automatic { .. } => (AUTOMATIC_CONTINUATION_BUDGET, false),
            Trigger::Invoked => (MANUAL_CONTINUATION_BUDGET, true),
            Trigger::Menu => return Ok(()),
        };
        if self.predictions[id].is_finished_by(request.position, &suggestion.text) {
            self.ensure_continuation(request, id, budget, retry_if_timed_out, trace)?;
            display::append_continuation(suggestion, &self.predictions[id], trigger.min_confidence());
        }
        Ok(())
    }

    fn append_alternatives(
        &mut self,
        request: &CompletionRequest,
        id: PredictionId,
        suggestions: &mut Vec<Suggestion>,
        trace: &mut Trace,
    ) -> Result<()> {
        let position = request.position;
        if self.predictions[id].get_alternatives(position).is_none() {
            let deadline = Instant::now() + BEAM_SEARCH_BUDGET;
            let lines = self.create_generator(request, trace)?.beam_search(position, BEAM_WIDTH, Some(deadline))?;
            self.predictions[id].set_alternatives(position, lines);
        }
        let lines = self.predictions[id].get_alternatives(position).unwrap_or_default();
        display::append_alternatives(suggestions, lines, position);
        Ok(())
    }

    /// Generates the continuation of prediction `id` within `budget`, unless it is cached. With `retry_if_timed_out`,
    /// a cached continuation that exceeded a shorter budget is generated again.
    fn ensure_continuation(
        &mut self,
        request: &CompletionRequest,
        id: PredictionId,
        budget: Duration,
        retry_if_timed_out: bool,
        trace: &mut Trace,
    ) -> Result<()> {
        let prediction = &self.predictions[id];
        if prediction.continuation.as_ref().is_some_and(|cached| !(retry_if_timed_out && cached.is_retryable)) {
            return Ok(());
        }
        let (position, first_line) = (prediction.position.clone(), prediction.line.clone());
        let max_lines = request.settings.lines.unwrap_or(match self.models.device() {
            Device::Cpu => DEFAULT_MAX_LINES_ON_CPU,
            Device::Cuda => DEFAULT_MAX_LINES_ON_GPU,
        });
        let deadline = Instant::now() + budget;
        let limits = ContinuationLimits { max_lines, deadline: Some(deadline), is_forced: false };
        let mut generator = self.create_generator(&request.with_position(&position), trace)?;
        let lines = generate_continuation(&mut generator, &position, &first_line, limits)?;
        let is_retryable = !retry_if_timed_out && Instant::now() >= deadline;
        self.predictions[id].continuation = Some(Continuation { lines, is_retryable });
        Ok(())
    }

    fn prefetch_continuation(&mut self, request: &CompletionRequest, id: PredictionId) -> Result<()> {
        self.ensure_continuation(request, id, PREFETCH_CONTINUATION_BUDGET, true, &mut Trace::default())
    }

    /// Caches a prediction for each position that a line break at `request.position` probably leads to.
    fn prefetch_next_lines(&mut self, request: &CompletionRequest) -> Result<()> {
        let (fingerprint, trace) = (self.compute_fingerprint(request), &mut Trace::default());
        let positions = predict_next_positions(&mut self.create_generator(request, trace)?, request.position)?;
        for position in &positions {
            request.cancellation.check()?;
            if self.predictions.has_complete_line(position, fingerprint) || position.is_in_comment_or_docstring() {
                continue;
            }
            let request = &request.with_position(position);
            let line = self.create_generator(request, trace)?.generate_line(position, |_| true)?;
            let id = self.predictions.insert(Prediction::new(position.clone(), fingerprint, line));
            self.prefetch_continuation(request, id)?;
        }
        Ok(())
    }

    /// Selects a prompt that covers `request.position`, and returns a generator that decodes against it.
    fn create_generator<'a>(
        &'a mut self,
        request: &CompletionRequest<'a>,
        trace: &'a mut Trace,
    ) -> Result<Generator<'a>> {
        let Self { models, context_provider, prompt_cache, .. } = self;
        trace.measure(Stage::Prompt, || prompt_cache.select_slot(request, context_provider, models))?;
        Ok(Generator {
            request: *request,
            read_deadline: ReadDeadline::from_budget(FILE_READ_BUDGET),
            models,
            slot: &mut prompt_cache.serving,
            context_provider,
            trace,
        })
    }

    /// Changes when the same position may get a better prediction: the index has changed, or the retrieved context has
    /// been prefilled.
    fn compute_fingerprint(&self, request: &CompletionRequest) -> u64 {
        request.compute_index_fingerprint() ^ u64::from(self.prompt_cache.has_retrieved_context())
    }
}
