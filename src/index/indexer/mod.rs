//! The background thread that applies changes from the disk and the editor, and publishes snapshots.

mod batch;
mod buffers;
mod state;
mod watch;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::embedder::PassageEmbedder;
use super::snapshot::Snapshot;
use crate::progress::Progress;
use crate::syntax::Document;
use batch::{BufferVersion, Change};
use state::{IndexerState, Listeners};
use watch::Watches;

/// A handle that sends changes to the indexer thread. Changes are queued until the thread starts.
#[derive(Clone)]
pub struct Indexer {
    changes: Sender<Change>,
}

impl Indexer {
    pub fn new() -> (Self, IndexerBuilder) {
        let (sender, changes) = crossbeam_channel::unbounded();
        let indexer = Self { changes: sender };
        (indexer.clone(), IndexerBuilder { changes, indexer })
    }

    pub fn set_roots(&self, roots: Vec<PathBuf>, exclude: Vec<String>) {
        self.send(Change::Roots { roots, exclude });
    }

    /// Indexes `document` instead of its file. `edit_offset` is the byte offset of the last edit, if there was one.
    pub fn set_buffer(&self, document: Arc<Document>, edit_offset: Option<usize>) {
        self.send(Change::Buffer(document.path.clone(), Some(BufferVersion { document, edit_offset })));
    }

    /// Re-reads `path` without waiting for a watcher event.
    pub fn notify_file_saved(&self, path: PathBuf) {
        self.send(Change::Disk(path));
    }

    pub fn close_buffer(&self, path: PathBuf) {
        // An editor that does not report saves may have written the file.
        self.notify_file_saved(path.clone());
        self.send(Change::Buffer(path, None));
    }

    /// Removes outdated text from the cache immediately. Blocks until that is done, for at most `timeout`.
    pub fn purge_cache(&self, timeout: Duration) {
        let (sender, finished) = crossbeam_channel::bounded(0);
        self.send(Change::Purge(sender));
        _ = finished.recv_timeout(timeout);
    }

    /// Stops the thread. Dropping the handle is not enough, because the file watcher owns a clone.
    pub fn stop(self) {
        self.send(Change::Stop);
    }

    fn send(&self, change: Change) {
        // If the models failed to load, the thread never starts and the receiver is dropped.
        _ = self.changes.send(change);
    }
}

/// Starts the indexer thread once the models are loaded.
pub struct IndexerBuilder {
    changes: Receiver<Change>,
    indexer: Indexer,
}

impl IndexerBuilder {
    /// `publish` receives each new snapshot. `report_problems` receives all current problems with exclusions whenever
    /// they change.
    pub fn start(
        self,
        embedder: PassageEmbedder,
        cache_directory: PathBuf,
        progress: Arc<dyn Progress>,
        publish: impl Fn(Snapshot) + Send + 'static,
        report_problems: impl Fn(&BTreeSet<String>) + Send + 'static,
    ) {
        let Self { changes, indexer } = self;
        let watches = Watches::new(move |path| indexer.send(path.map_or(Change::EventsLost, Change::Disk)));
        let listeners = Listeners { progress, publish: Box::new(publish), report_problems: Box::new(report_problems) };
        let state = IndexerState::new(embedder, cache_directory, watches, listeners);
        thread::spawn(move || state.run(&changes));
    }
}
