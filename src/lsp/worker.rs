//! The thread that owns the models. A new request supersedes the current one, and idle time is used for prefetching.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::completion::{
    CompletionOutcome, CompletionRequest, CursorPosition, Engine, NoSuggestionReason, PrefetchStatus, Trace, Trigger,
};
use crate::index::Snapshot;
use crate::model::{CancellationToken, Cancelled};
use crate::settings::Settings;

/// The delay between a cursor move and its prefetch. It exceeds every editor's request debounce (at most 250 ms, in
/// Helix), so that a request does not have to wait for a prefetch to be cancelled.
const PREFETCH_DEBOUNCE: Duration = Duration::from_millis(300);
/// The user counts as having paused this long after the last request.
const TYPING_PAUSE: Duration = Duration::from_millis(200);
/// A running prefetch is still useful, and is not cancelled, if the cursor moves by at most this many lines.
const MAX_PREFETCH_LINE_DISTANCE: usize = 3;

#[derive(Default)]
pub struct Worker {
    state: Mutex<WorkerState>,
    state_changed: Condvar,
    /// Cancelled and reset only while `state` is locked, so that a cancellation always refers to the current job.
    cancellation: CancellationToken,
}

#[derive(Default)]
struct WorkerState {
    /// False while no engine is loaded.
    is_accepting_requests: bool,
    pending_request: Option<PendingRequest>,
    latest_request_id: u64,
    latest_request_time: Option<Instant>,
    is_running_latest_request: bool,
    /// The position to prefetch for.
    cursor: Option<CursorPosition>,
    /// Whether a prefetch has started since the state last changed.
    is_prefetched: bool,
    /// The earliest time for the next prefetch.
    prefetch_time: Option<Instant>,
    /// The documents that the engine has yet to invalidate.
    closed_paths: Vec<PathBuf>,
    index: Arc<Snapshot>,
    /// Identifies the current indexer. Snapshots of an earlier one may use another vocabulary.
    index_generation: u64,
    settings: Arc<Settings>,
}

struct PendingRequest {
    position: CursorPosition,
    trigger: Trigger,
    sender: oneshot::Sender<Result<CompletionOutcome>>,
}

/// A snapshot of the state for one iteration of [`Worker::run`].
struct Job {
    /// Without a request, the job is a prefetch at `cursor`.
    request: Option<PendingRequest>,
    cursor: Option<CursorPosition>,
    /// When the user will count as having paused, if that is in the future.
    pause_time: Option<Instant>,
    closed_paths: Vec<PathBuf>,
    index: Arc<Snapshot>,
    settings: Arc<Settings>,
}

/// Cancels a request when the protocol layer drops its future.
struct CancelOnDrop<'a> {
    worker: &'a Worker,
    request_id: u64,
}

impl Worker {
    /// Queues the request before the future is first polled, which preserves the order of requests. The future yields
    /// `None` if no engine is loaded, or if a newer request arrives before this one starts.
    pub fn submit_request(
        &self,
        position: CursorPosition,
        trigger: Trigger,
    ) -> impl Future<Output = Result<Option<CompletionOutcome>>> {
        let (sender, receiver) = oneshot::channel();
        let request_id = self.update_state(|state| {
            state.cursor = Some(position.clone());
            state.prefetch_time = None;
            // This drops the sender of an older pending request, whose future then yields `None`.
            state.pending_request = state.is_accepting_requests.then_some(PendingRequest { position, trigger, sender });
            state.latest_request_id += 1;
            state.latest_request_time = Some(Instant::now());
            state.is_running_latest_request = false;
            state.latest_request_id
        });
        let guard = CancelOnDrop { worker: self, request_id };
        async move {
            let _guard = guard;
            receiver.await.ok().transpose()
        }
    }

    /// Prefetches for `position` after [`PREFETCH_DEBOUNCE`].
    pub fn schedule_prefetch(&self, position: CursorPosition) {
        let mut state = self.state.lock();
        let previous = state.cursor.as_ref().filter(|previous| previous.document.path == position.document.path);
        let is_unchanged = previous.is_some_and(|previous| {
            Arc::ptr_eq(&previous.document, &position.document) && previous.cursor == position.cursor
        });
        if is_unchanged {
            return;
        }
        let is_nearby = previous
            .is_some_and(|previous| previous.line_number.abs_diff(position.line_number) <= MAX_PREFETCH_LINE_DISTANCE);
        if !is_nearby && !state.is_running_latest_request {
            self.cancellation.cancel();
        }
        state.cursor = Some(position);
        state.is_prefetched = false;
        state.prefetch_time = Some(Instant::now() + PREFETCH_DEBOUNCE);
        self.state_changed.notify_one();
    }

    /// Stops prefetching until the next request or cursor move.
    pub fn cancel_prefetch(&self) {
        self.update_state(|state| state.cursor = None);
    }

    /// Clears the index, and returns the generation that [`Self::set_index`] accepts from now on.
    pub fn discard_index(&self) -> u64 {
        self.update_state(|state| {
            state.index = Arc::default();
            state.index_generation += 1;
            state.index_generation
        })
    }

    /// Returns false, and ignores `index`, if `generation` is outdated.
    pub fn set_index(&self, generation: u64, index: Snapshot) -> bool {
        self.update_state(|state| {
            let is_current = generation == state.index_generation;
            if is_current {
                state.index = Arc::new(index);
            }
            is_current
        })
    }

    pub fn set_settings(&self, settings: Arc<Settings>) {
        self.update_state(|state| state.settings = settings);
    }

    pub fn close_document(&self, path: PathBuf) {
        self.update_state(|state| {
            state.cursor.take_if(|position| position.document.path == path);
            state.closed_paths.push(path);
        });
    }

    /// While `is_accepting` is true, requests wait for [`Self::run`], which the caller must start.
    pub fn set_accepting_requests(&self, is_accepting: bool) {
        self.update_state(|state| {
            state.is_accepting_requests = is_accepting;
            state.pending_request.take_if(|_| !is_accepting);
        });
    }

    /// Blocks until the worker's settings differ from `settings`.
    pub fn wait_for_settings_change(&self, settings: &Settings) {
        self.state_changed.wait_while(&mut self.state.lock(), |state| *state.settings == *settings);
    }

    /// Runs requests and prefetches until the settings require reloading `engine`, which was loaded with
    /// `engine_settings`.
    pub fn run(&self, mut engine: Engine, engine_settings: &Settings) {
        while let Some(job) = self.wait_for_job(engine_settings) {
            for path in &job.closed_paths {
                engine.invalidate(path);
            }
            let create_request = |position| CompletionRequest {
                position,
                index: &job.index,
                settings: &job.settings,
                cancellation: &self.cancellation,
            };
            if let Some(PendingRequest { position, trigger, sender }) = job.request {
                _ = sender.send(self.run_request(&mut engine, &create_request(&position), trigger));
            } else if let Some(position) = &job.cursor {
                self.run_prefetch(&mut engine, &create_request(position), job.pause_time);
            }
        }
    }

    /// Blocks until a request is pending or a prefetch is due. Returns `None` if the engine must be reloaded.
    fn wait_for_job(&self, engine_settings: &Settings) -> Option<Job> {
        let mut state = self.state.lock();
        loop {
            if engine_settings.needs_reload(&state.settings) {
                return None;
            }
            if state.pending_request.is_some() {
                break;
            }
            if state.is_prefetched {
                self.state_changed.wait(&mut state);
            } else if let Some(time) = state.prefetch_time.filter(|&time| Instant::now() < time) {
                self.state_changed.wait_until(&mut state, time);
            } else {
                break;
            }
        }
        self.cancellation.reset();
        let request = state.pending_request.take();
        state.is_running_latest_request = request.is_some();
        state.is_prefetched = request.is_none();
        Some(Job {
            request,
            cursor: state.cursor.clone(),
            pause_time: state.latest_request_time.map(|time| time + TYPING_PAUSE).filter(|&time| Instant::now() < time),
            closed_paths: mem::take(&mut state.closed_paths),
            index: Arc::clone(&state.index),
            settings: Arc::clone(&state.settings),
        })
    }

    fn run_request(
        &self,
        engine: &mut Engine,
        request: &CompletionRequest,
        trigger: Trigger,
    ) -> Result<CompletionOutcome> {
        let mut trace = Trace::default();
        let outcome = run_cancellable(&self.cancellation, || engine.complete(request, trigger, &mut trace));
        // Log before responding, because the editor may stop the server as soon as it has the response.
        log::debug!("{} tokens in {} passes: {:.1?}", trace.token_count, trace.forward_pass_count, trace.milliseconds);
        self.state.lock().is_running_latest_request = false;
        Ok(outcome?.unwrap_or(Err(NoSuggestionReason::Superseded)))
    }

    fn run_prefetch(&self, engine: &mut Engine, request: &CompletionRequest, pause_time: Option<Instant>) {
        match run_cancellable(&self.cancellation, || engine.prefetch(request, pause_time.is_none())) {
            Ok(Ok(PrefetchStatus::Complete)) => log::debug!("prepared for line {}", request.position.line_number + 1),
            Ok(Ok(PrefetchStatus::Deferred) | Err(Cancelled)) => {
                // Run again at the pause, unless a state change has already scheduled the next prefetch.
                let mut state = self.state.lock();
                if mem::take(&mut state.is_prefetched) {
                    state.prefetch_time = pause_time;
                }
            }
            Err(error) => log::error!("prefetch failed: {error:#}"),
        }
    }

    /// Applies `update`. Every change cancels a running prefetch, but only a newer request cancels a running request.
    fn update_state<T>(&self, update: impl FnOnce(&mut WorkerState) -> T) -> T {
        let mut state = self.state.lock();
        let result = update(&mut state);
        state.is_prefetched = false;
        if !state.is_running_latest_request {
            self.cancellation.cancel();
        }
        self.state_changed.notify_one();
        result
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let mut state = self.worker.state.lock();
        if state.latest_request_id != self.request_id {
            return;
        }
        let was_pending = state.pending_request.take().is_some();
        if !was_pending && state.is_running_latest_request {
            self.worker.cancellation.cancel();
        }
    }
}

/// Runs `operation`, and separates cancellation from failure. A result is discarded if `cancellation` was cancelled
/// meanwhile, but an error never is.
///
/// A panic becomes an error. The engine stays usable, because its caches record tokens only after a successful run.
fn run_cancellable<T>(
    cancellation: &CancellationToken,
    operation: impl FnOnce() -> Result<T>,
) -> Result<Result<T, Cancelled>> {
    match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(Ok(value)) => Ok(cancellation.check().map(|()| value)),
        Ok(Err(error)) => error.downcast::<Cancelled>().map(Err),
        Err(_) => Err(anyhow!("internal error: the completion engine panicked; see the server log for the location")),
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn panic_becomes_an_error() {
        let result = run_cancellable::<()>(&CancellationToken::default(), || panic!("a bug"));
        assert!(result.unwrap_err().to_string().contains("panicked"));
    }

    #[test]
    fn cancellation_discards_a_result_but_does_not_mask_an_error() {
        let cancellation = CancellationToken::default();
        assert_eq!(run_cancellable(&cancellation, || Ok(1)).unwrap(), Ok(1));
        cancellation.cancel();
        assert_eq!(run_cancellable(&cancellation, || Ok(1)).unwrap(), Err(Cancelled));
        assert_eq!(run_cancellable::<()>(&cancellation, || Err(Cancelled.into())).unwrap(), Err(Cancelled));
        let result = run_cancellable::<()>(&cancellation, || bail!("out of memory"));
        assert_eq!(result.unwrap_err().to_string(), "out of memory");
    }
}
