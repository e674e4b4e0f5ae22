//! The indexer thread's event loop: apply a batch of changes, publish a snapshot, and embed passages while idle.

use std::collections::BTreeSet;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::Receiver;

use super::batch::{Batch, Change};
use super::buffers::Buffers;
use super::watch::Watches;
use crate::index::embedder::{EmbeddingProgress, PassageEmbedder};
use crate::index::project::Project;
use crate::index::roots::filter_outermost_roots;
use crate::index::rule_files::RULE_FILE_NAMES;
use crate::index::snapshot::Snapshot;
use crate::model::Vocabulary;
use crate::platform::thread::lower_thread_priority;
use crate::progress::Progress;
use crate::syntax::Language;

/// The disk is polled for the changes that the watcher cannot report.
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(2);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(20);
/// The interval is this many times the duration of a poll, so that polling a large project takes 1% of a core.
const POLL_INTERVAL_FACTOR: u32 = 100;
/// Outdated text is removed from the cache this long after a change, so that a series of saves costs one rebuild.
const PURGE_DELAY: Duration = Duration::from_secs(15);

type ProblemReporter = dyn Fn(&BTreeSet<String>) + Send;

pub(super) struct Listeners {
    pub(super) progress: Arc<dyn Progress>,
    pub(super) publish: Box<dyn Fn(Snapshot) + Send>,
    pub(super) report_problems: Box<ProblemReporter>,
}

pub(super) struct IndexerState {
    vocabulary: Arc<Vocabulary>,
    embedder: PassageEmbedder,
    cache_directory: PathBuf,
    watches: Watches,
    listeners: Listeners,
    reported_problems: BTreeSet<String>,
    projects: Vec<Project>,
    buffers: Buffers,
    poll_at: Instant,
    purge_at: Option<Instant>,
}

impl IndexerState {
    pub(super) fn new(
        embedder: PassageEmbedder,
        cache_directory: PathBuf,
        watches: Watches,
        listeners: Listeners,
    ) -> Self {
        Self {
            vocabulary: Arc::clone(&embedder.vocabulary),
            embedder,
            cache_directory,
            watches,
            listeners,
            reported_problems: BTreeSet::new(),
            projects: Vec::new(),
            buffers: Buffers::default(),
            poll_at: Instant::now(),
            purge_at: None,
        }
    }

    pub(super) fn run(mut self, changes: &Receiver<Change>) {
        while let Some(batch) = Batch::receive(changes, self.get_timeout())
            && !batch.should_stop
        {
            if let Err(error) = self.apply_batch(batch).and_then(|()| self.embed_passages(changes)) {
                log::error!("indexing failed: {error:#}");
            }
        }
    }

    /// Returns the time until the next poll or purge.
    fn get_timeout(&self) -> Duration {
        let deadline = self.purge_at.map_or(self.poll_at, |purge_at| purge_at.min(self.poll_at));
        deadline.saturating_duration_since(Instant::now())
    }

    fn apply_batch(&mut self, batch: Batch) -> Result<()> {
        let has_new_roots = batch.roots.is_some();
        let is_purge_due =
            self.purge_at.take_if(|purge_at| *purge_at <= Instant::now()).is_some() || !batch.purge_requests.is_empty();
        let mut has_changed = !batch.buffers.is_empty() || has_new_roots;
        let changed_roots = if is_purge_due || self.poll_at <= Instant::now() { self.poll()? } else { Vec::new() };
        for (path, version) in batch.buffers {
            match version {
                Some(version) => self.buffers.set(version.document, version.edit_offset, &self.vocabulary),
                None => self.buffers.close(&path),
            }
        }
        if let Some((roots, exclude)) = batch.roots {
            self.set_roots(&roots, exclude)?;
        }
        // A removed directory loses its watch, even if it is recreated with the same inode.
        for path in &batch.changed_paths {
            self.watches.remove(path);
        }
        for index in 0..self.projects.len() {
            let project = &mut self.projects[index];
            let mut paths: Vec<PathBuf> =
                batch.changed_paths.iter().filter(|path| is_relevant_path(project, path)).cloned().collect();
            paths.extend(batch.has_lost_events.then(|| project.root.clone()));
            if has_new_roots || !paths.is_empty() || changed_roots.contains(&project.root) {
                project.refresh_paths(paths.iter().map(PathBuf::as_path))?;
                self.update_project(index)?;
                has_changed = true;
            }
        }
        if has_changed {
            self.publish_all()?;
        }
        if has_new_roots || is_purge_due {
            self.purge()?;
        }
        if self.projects.iter().any(Project::needs_purge) {
            self.purge_at.get_or_insert(Instant::now() + PURGE_DELAY);
        }
        Ok(())
    }

    /// Projects that stay open retain their last valid exclusions. Closed projects are purged.
    fn set_roots(&mut self, roots: &[PathBuf], exclude: Vec<String>) -> Result<()> {
        let mut previous = mem::take(&mut self.projects);
        for root in filter_outermost_roots(roots) {
            let project = match previous.extract_if(.., |project| project.root == *root).next() {
                Some(mut project) => project.set_exclude(&exclude).map(|()| project),
                None => Project::open(root, &exclude, &self.cache_directory, &self.vocabulary),
            };
            self.projects.extend(project.inspect_err(|error| log::warn!("{error:#}")));
        }
        self.buffers.set_exclude(exclude);
        previous.iter_mut().try_for_each(|project| project.purge(&self.vocabulary).map(drop))
    }

    /// Rescans the projects in which the watcher may have missed a change. Returns the roots that changed.
    fn poll(&mut self) -> Result<Vec<PathBuf>> {
        let (start, mut changed_roots) = (Instant::now(), Vec::new());
        // Set first, so that an error does not cause a busy loop.
        self.poll_at = start + MIN_POLL_INTERVAL;
        for project in &mut self.projects {
            let is_watched = project.listing.directories.keys().all(|directory| self.watches.is_watching(directory));
            if (!is_watched || project.listing.is_outdated(&project.root)) && project.rescan()? {
                changed_roots.push(project.root.clone());
            }
        }
        let interval = (start.elapsed() * POLL_INTERVAL_FACTOR).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        self.poll_at = Instant::now() + interval;
        Ok(changed_roots)
    }

    fn update_project(&mut self, index: usize) -> Result<()> {
        // Files created in a directory before it was watched raise no event, so each new watch requires a rescan.
        while self.synchronize_watches() {
            self.projects[index].rescan()?;
        }
        let (before, rest) = self.projects.split_at_mut(index);
        let Some((project, after)) = rest.split_first_mut() else { return Ok(()) };
        let publish = |project: &Project| {
            // Cached segments are loaded at normal priority. Building further segments must not slow down inference.
            lower_thread_priority();
            let on_disk = Snapshot::from_projects(before.iter().chain([project]).chain(&*after));
            (self.listeners.publish)(self.buffers.apply_overlays(on_disk));
        };
        project.load_embeddings(&self.embedder);
        project.update(&self.vocabulary, &*self.listeners.progress, publish)?;
        // Another process may have embedded the new segments already.
        project.load_embeddings(&self.embedder);
        if let Some(reason) = project.get_root_skip_reason() {
            log::warn!("{} is skipped: {reason}", project.root.display());
        }
        if let Some(error) = project.take_write_error() {
            log::warn!("cannot write the index to the cache, keeping it in memory: {error:#}");
        }
        Ok(())
    }

    /// Returns whether a watch was added.
    fn synchronize_watches(&mut self) -> bool {
        self.watches.synchronize(&self.projects.iter().flat_map(|project| &project.listing.directories).collect())
    }

    fn purge(&mut self) -> Result<()> {
        let mut has_changed = false;
        for project in self.projects.iter_mut().filter(|project| project.needs_purge()) {
            has_changed |= project.purge(&self.vocabulary)?;
        }
        if has_changed { self.publish_all() } else { Ok(()) }
    }

    /// Updates the buffer overlays, publishes a snapshot, and reports the problems if they changed.
    fn publish_all(&mut self) -> Result<()> {
        let on_disk = Snapshot::from_projects(&self.projects);
        let mut problems = self.buffers.update(&on_disk, &self.projects, &self.vocabulary)?;
        (self.listeners.publish)(self.buffers.apply_overlays(on_disk));
        problems.extend(self.projects.iter().flat_map(Project::get_problems));
        if problems != self.reported_problems {
            (self.listeners.report_problems)(&problems);
            self.reported_problems = problems;
        }
        Ok(())
    }

    /// Computes missing embeddings until all are finished, a change arrives, or a purge is due.
    fn embed_passages(&mut self, changes: &Receiver<Change>) -> Result<()> {
        lower_thread_priority();
        // Each interruption restarts the progress report, so polls are less frequent while embedding.
        let deadline = self.purge_at.unwrap_or(Instant::now() + PURGE_DELAY);
        let should_yield = || !changes.is_empty() || deadline <= Instant::now();
        while !should_yield() {
            match self.embed_next_segment(should_yield)? {
                EmbeddingProgress::SegmentFinished => {
                    (self.listeners.publish)(self.buffers.apply_overlays(Snapshot::from_projects(&self.projects)));
                }
                EmbeddingProgress::Yielded => break,
                EmbeddingProgress::Complete => {
                    self.embedder.discard_progress();
                    break;
                }
            }
        }
        Ok(())
    }

    /// Unsaved buffers take precedence over projects.
    fn embed_next_segment(&mut self, should_yield: impl Fn() -> bool) -> Result<EmbeddingProgress> {
        let mut outcome = self.buffers.embed_passages(&mut self.embedder, &should_yield)?;
        for project in &mut self.projects {
            if outcome == EmbeddingProgress::Complete {
                outcome = project.embed_passages(&mut self.embedder, &*self.listeners.progress, &should_yield)?;
            }
        }
        Ok(outcome)
    }
}

/// Whether a change to `path` can change the listing of `project`.
fn is_relevant_path(project: &Project, path: &Path) -> bool {
    let listing = &project.listing;
    let is_rule_file = RULE_FILE_NAMES.iter().any(|(_, name)| path.ends_with(name));
    let is_inside = path.starts_with(&project.root)
        || (project.root.is_dir() && path.parent().is_some_and(|parent| listing.directories.contains_key(parent)));
    path == project.root
        || listing.directories.contains_key(path)
        || listing.symlinks.contains(path)
        || (is_inside && (is_rule_file || Language::from_path(path).is_some() || path.is_dir()))
}
