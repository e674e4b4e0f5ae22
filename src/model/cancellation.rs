//! Cancellation of inference from another thread.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use ort::session::RunOptions;

/// The error of an operation that stopped because its [`CancellationToken`] was cancelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cancelled;

#[derive(Default)]
pub struct CancellationToken {
    is_cancelled: AtomicBool,
    /// Created on first use, since ONNX Runtime may not be loaded earlier.
    run_options: OnceLock<RunOptions>,
}

impl CancellationToken {
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
        self.run_options.get().map(RunOptions::terminate);
    }

    pub fn reset(&self) {
        self.is_cancelled.store(false, Ordering::SeqCst);
        self.run_options.get().map(RunOptions::unterminate);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Options under which a run stops at its next operator after [`Self::cancel`].
    pub(super) fn get_run_options(&self) -> Result<&RunOptions> {
        match self.run_options.get() {
            Some(options) => Ok(options),
            None => Ok(RunOptions::new().map(|options| self.run_options.get_or_init(|| options))?),
        }
    }

    /// ONNX Runtime reports a terminated run with a generic error code, so only the message identifies it.
    pub(super) fn convert_run_error(&self, error: ort::Error) -> anyhow::Error {
        let is_terminated = self.is_cancelled() && error.to_string().contains("terminate flag");
        if is_terminated { Cancelled.into() } else { error.into() }
    }
}

impl fmt::Display for Cancelled {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the operation was cancelled")
    }
}

impl std::error::Error for Cancelled {}
