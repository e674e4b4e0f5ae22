//! Debounces the changes that the indexer thread receives.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rustc_hash::FxHashSet;

use crate::syntax::Document;

/// Saving one file raises several events.
const DISK_DEBOUNCE: Duration = Duration::from_millis(25);
const TYPING_DEBOUNCE: Duration = Duration::from_millis(400);
/// Bounds the delay under a continuous stream of changes.
const MAX_DELAY: Duration = Duration::from_secs(3);

pub(super) struct BufferVersion {
    pub(super) document: Arc<Document>,
    /// The byte offset of the last edit. `None` if the buffer is unchanged since it was opened.
    pub(super) edit_offset: Option<usize>,
}

pub(super) enum Change {
    Roots {
        roots: Vec<PathBuf>,
        exclude: Vec<String>,
    },
    Disk(PathBuf),
    /// The watcher lost events, so any file may have changed.
    EventsLost,
    /// The version is `None` if the buffer was closed.
    Buffer(PathBuf, Option<BufferVersion>),
    /// The sender is dropped when the purge is finished.
    Purge(Sender<()>),
    Stop,
}

/// Consecutive changes, coalesced so that only the latest roots and the latest version of each buffer remain.
#[derive(Default)]
pub(super) struct Batch {
    /// The roots and the `exclude` setting.
    pub(super) roots: Option<(Vec<PathBuf>, Vec<String>)>,
    pub(super) changed_paths: FxHashSet<PathBuf>,
    pub(super) has_lost_events: bool,
    /// In the order of their last change.
    pub(super) buffers: Vec<(PathBuf, Option<BufferVersion>)>,
    pub(super) purge_requests: Vec<Sender<()>>,
    pub(super) should_stop: bool,
}

impl Batch {
    /// Returns an empty batch if no change arrives within `timeout`, and `None` if the channel is closed.
    pub(super) fn receive(changes: &Receiver<Change>, timeout: Duration) -> Option<Self> {
        let mut batch = Self::default();
        let mut debounce = match changes.recv_timeout(timeout) {
            Ok(change) => batch.add(change),
            Err(RecvTimeoutError::Timeout) => return Some(batch),
            Err(RecvTimeoutError::Disconnected) => return None,
        };
        let deadline = Instant::now() + MAX_DELAY;
        while let Ok(change) = changes.recv_deadline(deadline.min(Instant::now() + debounce)) {
            debounce = debounce.min(batch.add(change));
            if Instant::now() > deadline {
                break;
            }
        }
        Some(batch)
    }

    /// Returns the debounce interval for `change`.
    fn add(&mut self, change: Change) -> Duration {
        let debounce = if matches!(change, Change::Buffer(_, Some(_))) { TYPING_DEBOUNCE } else { DISK_DEBOUNCE };
        match change {
            Change::Roots { roots, exclude } => self.roots = Some((roots, exclude)),
            Change::Disk(path) => _ = self.changed_paths.insert(path),
            Change::EventsLost => self.has_lost_events = true,
            Change::Buffer(path, version) => {
                self.buffers.retain(|(other, _)| *other != path);
                self.buffers.push((path, version));
            }
            Change::Purge(sender) => self.purge_requests.push(sender),
            Change::Stop => self.should_stop = true,
        }
        debounce
    }
}
