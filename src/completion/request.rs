//! The parameters of a completion request.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use super::position::CursorPosition;
use crate::index::Snapshot;
use crate::model::CancellationToken;
use crate::settings::Settings;

/// The inputs that every stage of a request shares.
#[derive(Clone, Copy)]
pub struct CompletionRequest<'a> {
    pub position: &'a CursorPosition,
    pub index: &'a Snapshot,
    pub settings: &'a Settings,
    pub cancellation: &'a CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// A manual trigger, which has no confidence threshold. Repeating it at the same position adds alternatives.
    Invoked,
    /// The completion menu, which does not tell manual from automatic triggers. It gets a single line with no
    /// confidence threshold, and nothing in comments or docstrings.
    Menu,
    /// A keystroke, which gets only text whose probability is at least `confidence`.
    Automatic { confidence: f32 },
}

/// When name resolution stops opening files that it has not cached.
pub enum ReadDeadline<'a> {
    /// `budget` after the first file was opened.
    Budget { budget: Duration, first_read_at: OnceCell<Instant> },
    /// When the token is cancelled.
    Cancellation(&'a CancellationToken),
}

impl<'a> CompletionRequest<'a> {
    #[must_use]
    pub fn with_position(&self, position: &'a CursorPosition) -> Self {
        Self { position, ..*self }
    }

    /// Changes whenever the index changes outside the request's own file.
    pub(super) fn compute_index_fingerprint(&self) -> u64 {
        self.index.compute_fingerprint(&self.position.document.path)
    }
}

impl Trigger {
    pub(super) fn min_confidence(self) -> f32 {
        match self {
            Self::Automatic { confidence } => confidence,
            Self::Invoked | Self::Menu => 0.0,
        }
    }
}

impl ReadDeadline<'_> {
    pub(super) fn from_budget(budget: Duration) -> Self {
        Self::Budget { budget, first_read_at: OnceCell::new() }
    }

    /// The first call starts the clock of a [`Self::Budget`].
    pub(super) fn is_exceeded(&self) -> bool {
        match self {
            Self::Budget { budget, first_read_at } => first_read_at.get_or_init(Instant::now).elapsed() > *budget,
            Self::Cancellation(token) => token.is_cancelled(),
        }
    }
}
