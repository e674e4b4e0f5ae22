//! Retries transient download failures with exponential backoff.

use std::time::Duration;
use std::{fmt, thread};

use anyhow::Result;

const MAX_RETRIES: u32 = 4;
const INITIAL_DELAY: Duration = Duration::from_millis(500);
/// The length of Hugging Face's rate limit window.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

/// A failure that may succeed when retried.
#[derive(Debug)]
pub struct TransientError {
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl TransientError {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), retry_after: None }
    }
}

impl fmt::Display for TransientError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.retry_after.map_or(Ok(()), |delay| write!(formatter, ", retry after {} s", delay.as_secs()))
    }
}

impl std::error::Error for TransientError {}

/// Repeats `attempt` while it fails with a [`TransientError`], at most `MAX_RETRIES` times.
pub fn retry_transient<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for retry_index in 0..MAX_RETRIES {
        let result = attempt();
        let Some(error) = result.as_ref().err().and_then(|error| error.downcast_ref::<TransientError>()) else {
            return result;
        };
        if error.retry_after > Some(MAX_RETRY_AFTER) {
            return result;
        }
        let backoff = (INITIAL_DELAY * (1 << retry_index)).mul_f32(0.75 + fastrand::f32() / 2.0);
        let delay = backoff.max(error.retry_after.unwrap_or_default());
        log::info!("retrying a download in {delay:.1?}: {error}");
        thread::sleep(delay);
    }
    attempt()
}
