//! Keeps a file system watch on each listed directory, so that excluded directories use no watches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::index::walk::DirectoryId;

pub(super) struct Watches {
    watcher: Option<RecommendedWatcher>,
    directories: BTreeMap<PathBuf, DirectoryId>,
    /// The directories for which no watch could be added.
    failed: BTreeSet<PathBuf>,
}

impl Watches {
    /// `on_change` receives each changed path, or `None` if events were lost.
    pub(super) fn new(on_change: impl Fn(Option<PathBuf>) + Send + 'static) -> Self {
        let handle_event = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => event.paths.into_iter().map(Some).for_each(&on_change),
            _ => on_change(None),
        };
        let watcher =
            RecommendedWatcher::new(handle_event, notify::Config::default().with_event_kinds(EventKindMask::CORE));
        let watcher = watcher.inspect_err(|error| log::warn!("cannot watch files, polling instead: {error}")).ok();
        Self { watcher, directories: BTreeMap::new(), failed: BTreeSet::new() }
    }

    /// Whether the watcher reports changes in `directory`.
    pub(super) fn is_watching(&self, directory: &Path) -> bool {
        self.watcher.is_some() && !self.failed.contains(directory)
    }

    pub(super) fn remove(&mut self, directory: &Path) {
        if self.directories.remove(directory).is_some() && !self.failed.remove(directory) {
            self.watcher.iter_mut().for_each(|watcher| _ = watcher.unwatch(directory));
        }
    }

    /// Watches exactly the `listed` directories. Returns whether a watch was added.
    pub(super) fn synchronize(&mut self, listed: &BTreeMap<&PathBuf, &DirectoryId>) -> bool {
        let outdated = self.directories.iter().filter(|&(path, id)| listed.get(path) != Some(&id));
        for path in outdated.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.remove(&path);
        }
        let Some(watcher) = &mut self.watcher else { return false };
        let mut has_added = false;
        for (&path, &&id) in listed {
            if self.directories.contains_key(path) {
                continue;
            }
            self.directories.insert(path.clone(), id);
            match watcher.watch(path, RecursiveMode::NonRecursive) {
                Ok(()) => has_added = true,
                Err(error) => {
                    if self.failed.is_empty() {
                        log::warn!("cannot watch {}, polling instead: {error}", path.display());
                    }
                    self.failed.insert(path.clone());
                }
            }
        }
        has_added
    }
}
