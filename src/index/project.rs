//! Keeps the segments of one root consistent with its files.

use std::path::{Path, PathBuf};
use std::{fs, mem};

use anyhow::{Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::embedder::{EmbeddingProgress, PassageEmbedder};
use super::exclusions::Exclusions;
use super::file::{FileStamp, IndexedFile, SkipReason};
use super::pairs;
use super::roots::contains_home_directory;
use super::segment::SEGMENT_TOKENS;
use super::segment_reader::SegmentReader;
use super::segment_set::SegmentSet;
use super::snapshot::Snapshot;
use super::store::Store;
use super::walk::{self, Listing};
use crate::model::Vocabulary;
use crate::progress::{Progress, ProgressTask};
use crate::syntax::Language;

/// Work on fewer files finishes too quickly to need a progress report.
const MIN_FILES_WITH_PROGRESS: usize = 2;

pub struct Project {
    pub root: PathBuf,
    pub(super) listing: Listing,
    exclude: Vec<String>,
    exclusions: Exclusions,
    segments: SegmentSet,
    needs_purge: bool,
}

impl Project {
    /// Loads the cached segments of `root` and lists its files, which [`Self::update`] then reads. `root` is the
    /// canonical path of a directory or a pairs file, and need not exist yet.
    pub fn open(root: &Path, exclude: &[String], cache_directory: &Path, vocabulary: &Vocabulary) -> Result<Self> {
        ensure!(
            !contains_home_directory(root),
            "{} is not indexed, because it is or contains your home directory",
            root.display()
        );
        let exclusions = Exclusions::new(root, exclude)?;
        Ok(Self {
            root: root.to_owned(),
            listing: Listing::scan(root, &exclusions),
            exclude: exclude.to_vec(),
            exclusions,
            segments: SegmentSet::load(Store::open(cache_directory, root, vocabulary)),
            needs_purge: true,
        })
    }

    pub(super) fn set_exclude(&mut self, exclude: &[String]) -> Result<()> {
        self.exclude = exclude.to_vec();
        self.rescan().map(drop)
    }

    /// Lists the files again. Returns whether the listing changed.
    pub fn rescan(&mut self) -> Result<bool> {
        // The enclosing project can change too, for example when the root is cloned again.
        self.exclusions = self.exclusions.with_setting(&self.exclude)?;
        let previous = mem::replace(&mut self.listing, Listing::scan(&self.root, &self.exclusions));
        let has_changed = previous != self.listing;
        self.needs_purge |= has_changed;
        Ok(has_changed)
    }

    /// Updates the stamps of `paths` in the listing. Rescans the root if any path is not a listed, existing file.
    pub fn refresh_paths<'a>(&mut self, paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        for path in paths {
            let metadata = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file);
            let Some(((_, stamp), metadata)) = self.listing.files.get_mut(path).zip(metadata) else {
                return self.rescan().map(drop);
            };
            let current_stamp = FileStamp::from_metadata(&metadata);
            self.needs_purge |= *stamp != current_stamp;
            *stamp = current_stamp;
        }
        Ok(())
    }

    /// Indexes the listed files that are new or changed, and returns their count. `publish` is called after each new
    /// segment. Outdated copies are hidden at once, but stay on disk until [`Self::purge`].
    pub fn update(
        &mut self,
        vocabulary: &Vocabulary,
        progress: &dyn Progress,
        mut publish: impl FnMut(&Self),
    ) -> Result<usize> {
        let unindexed = self.hide_outdated_files();
        self.segments.merge_small_segments(vocabulary)?;
        let task = begin_task(progress, "Indexing", unindexed.len());
        let (mut batch, mut token_count) = (Vec::new(), 0);
        for (read_count, (path, (language, stamp))) in (1..).zip(&unindexed) {
            let read_file = if *path == self.root { pairs::read_file } else { IndexedFile::read };
            let (file, tokens) = read_file(path, *language, *stamp, vocabulary);
            token_count += tokens.len();
            batch.push((file, tokens));
            if token_count >= SEGMENT_TOKENS || read_count == unindexed.len() {
                self.segments.add_segment(mem::take(&mut batch), vocabulary)?;
                token_count = 0;
                publish(self);
            }
            if let Some(task) = &task {
                task.set_position(read_count as u64);
            }
        }
        Ok(unindexed.len())
    }

    pub(super) fn needs_purge(&self) -> bool {
        self.needs_purge || self.segments.has_retired_segments()
    }

    /// Removes from the cache all text that is no longer in a listed file. Call it after [`Self::update`], and after
    /// [`Self::load_embeddings`] so that embeddings are preserved. Returns whether the snapshot changed.
    pub fn purge(&mut self, vocabulary: &Vocabulary) -> Result<bool> {
        let has_changed = self.segments.compact(vocabulary)?;
        let mut exclusions_by_root = FxHashMap::default();
        let is_stale = |root: &Path, file: &IndexedFile| self.is_stale(root, file, &mut exclusions_by_root);
        let current_segments = self.segments.readers.iter().map(|reader| &*reader.segment);
        self.needs_purge = !self.segments.store.purge(current_segments, is_stale);
        Ok(has_changed)
    }

    /// Whether the cached `file` from the index of `root`, which overlaps this project, is outdated or excluded.
    fn is_stale(
        &self,
        root: &Path,
        file: &IndexedFile,
        exclusions_by_root: &mut FxHashMap<PathBuf, Option<Exclusions>>,
    ) -> bool {
        let differs_from_disk = || FileStamp::read(&file.path) != Some(file.stamp);
        match self.listing.files.get(&file.path) {
            // Another process may have seen a newer version than the listing has.
            Some(&(_, stamp)) => stamp != file.stamp && differs_from_disk(),
            None if root == self.root => true,
            None if !file.path.starts_with(&self.root) => false,
            // A path that this project omits, such as a hidden directory, may be a separate project.
            None => {
                let exclusions = (exclusions_by_root.entry(root.to_owned()))
                    .or_insert_with(|| Exclusions::new(root, &self.exclude).ok());
                let is_excluded =
                    |exclusions: &Exclusions| !file.has_path(root) && exclusions.excludes_file(&file.path);
                differs_from_disk() || exclusions.as_ref().is_none_or(is_excluded)
            }
        }
    }

    /// Loads the cached embeddings. Returns the token count of the segments that still have none.
    pub fn load_embeddings(&mut self, embedder: &PassageEmbedder) -> usize {
        self.segments.load_passages(embedder);
        self.unembedded_readers().map(|reader| reader.segment.tokens.len()).sum()
    }

    /// Counts the functions and comments that remain to be embedded. Returns `None`, without parsing anything, if their
    /// files have more than `max_token_count` tokens.
    pub fn count_pending_passages(&self, embedder: &mut PassageEmbedder, max_token_count: usize) -> Option<usize> {
        self.segments.reuse_embeddings(embedder);
        let mut files = Vec::new();
        for SegmentReader { segment, .. } in self.unembedded_readers() {
            let pending = segment.files.iter().filter(|file| !embedder.is_embedded(segment.hash_content(file)));
            files.extend(pending.map(|file| (segment, file)));
        }
        (files.iter().map(|(_, file)| file.tokens.len()).sum::<usize>() <= max_token_count)
            .then(|| files.iter().map(|(segment, file)| embedder.count_pending(segment, file)).sum())
    }

    /// Embeds the newest segment that has no embeddings, until it is finished or `should_yield` returns true.
    pub fn embed_passages(
        &mut self,
        embedder: &mut PassageEmbedder,
        progress: &dyn Progress,
        should_yield: impl Fn() -> bool,
    ) -> Result<EmbeddingProgress> {
        let Some(index) = self.segments.readers.iter().rposition(|reader| reader.passages.is_none()) else {
            return Ok(EmbeddingProgress::Complete);
        };
        self.segments.reuse_embeddings(embedder);
        let segment = &self.segments.readers[index].segment;
        let task = begin_task(progress, "Embedding functions and comments", segment.files.len());
        let mut reported_count = 0;
        let passages = embedder.embed_segment(segment, |finished_count| {
            if let Some(task) = &task
                && finished_count != reported_count
            {
                task.set_position(finished_count as u64);
                reported_count = finished_count;
            }
            should_yield()
        })?;
        let Some(passages) = passages else { return Ok(EmbeddingProgress::Yielded) };
        self.segments.set_passages(index, passages, embedder.fingerprint());
        Ok(EmbeddingProgress::SegmentFinished)
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::from_projects([self])
    }

    /// Returns and clears the last error from writing to the cache. The affected segment is kept in memory only.
    pub fn take_write_error(&mut self) -> Option<anyhow::Error> {
        self.segments.write_error.take()
    }

    /// Returns the number of listed files, and the number of those whose indexed copy is current.
    pub fn count_files(&self) -> (usize, usize) {
        let is_current =
            |file: &&IndexedFile| self.listing.files.get(&file.path).is_some_and(|&(_, stamp)| stamp == file.stamp);
        let current_paths: FxHashSet<_> = self.live_files().filter(is_current).map(|file| &file.path).collect();
        (self.listing.files.len(), current_paths.len())
    }

    /// If the root is a pairs file that could not be read, returns the reason.
    pub fn get_root_skip_reason(&self) -> Option<SkipReason> {
        self.live_files().next().filter(|file| file.has_path(&self.root))?.skip_reason
    }

    /// Returns the skipped files and directories, each with its reason.
    pub fn list_skipped(&self) -> Vec<(&Path, SkipReason)> {
        let skipped_by_content = self.live_files().filter_map(|file| Some((file.path.as_path(), file.skip_reason?)));
        let skipped_by_path = self.listing.skipped.iter().map(|(path, &reason)| (path.as_path(), reason));
        skipped_by_content.chain(skipped_by_path).collect()
    }

    /// Returns one message for each invalid ignore file or settings file, and one if the root itself is excluded.
    pub fn get_problems(&self) -> Vec<String> {
        let mut problems: Vec<String> = self.listing.problems.iter().cloned().collect();
        if let Some(reason @ SkipReason::Excluded) = self.listing.skipped.get(&self.root) {
            let (root, project_root) = (self.root.display(), self.exclusions.project_root.display());
            problems.push(format!("{root} is not indexed: within the project {project_root}, it is {reason}"));
        }
        problems
    }

    /// Fails with the messages of [`Self::get_problems`], if there are any.
    pub fn check_exclusions(&self) -> Result<()> {
        let problems = self.get_problems();
        ensure!(problems.is_empty(), problems.join("\n"));
        Ok(())
    }

    /// Whether `file`, which is below the root and need not exist, must not be indexed.
    pub(super) fn omits_file(&self, file: &Path) -> bool {
        !self.listing.files.contains_key(file) && walk::omits_file(&self.root, &self.exclusions, file)
    }

    fn live_files(&self) -> impl Iterator<Item = &IndexedFile> {
        self.segments.readers.iter().flat_map(SegmentReader::live_files)
    }

    fn unembedded_readers(&self) -> impl Iterator<Item = &SegmentReader> {
        self.segments.readers.iter().filter(|reader| reader.passages.is_none())
    }

    /// Keeps at most one current copy of each listed file live. Returns the listed files that have none.
    fn hide_outdated_files(&mut self) -> Vec<(PathBuf, (Language, FileStamp))> {
        // `OsStr` keys hash and compare much faster than `Path` keys.
        let listed_stamps: FxHashMap<_, _> =
            self.listing.files.iter().map(|(path, &(_, stamp))| (path.as_os_str(), stamp)).collect();
        let mut indexed_paths = FxHashSet::default();
        for reader in &mut self.segments.readers {
            reader.retain(|file| {
                let listed = listed_stamps.get_key_value(file.path.as_os_str());
                listed.is_some_and(|(&path, &stamp)| stamp == file.stamp && indexed_paths.insert(path))
            });
        }
        let unindexed = self.listing.files.iter().filter(|(path, _)| !indexed_paths.contains(path.as_os_str()));
        unindexed.map(|(path, &entry)| (path.clone(), entry)).collect()
    }
}

impl Snapshot {
    /// Combines the current segments of `projects`. The first project is the primary root.
    pub fn from_projects<'a>(projects: impl IntoIterator<Item = &'a Project>) -> Self {
        let mut snapshot = Self::default();
        for project in projects {
            let mut readers = project.segments.readers.clone();
            // Through a symlink, two subdirectories of one project can both list a file.
            if snapshot.exclusions.iter().any(|other| other.project_root == project.exclusions.project_root) {
                for reader in &mut readers {
                    reader.retain(|file| snapshot.find_file(&file.path).is_none());
                }
            }
            snapshot.readers.extend(readers);
            snapshot.roots.push(project.root.clone());
            snapshot.exclusions.push(project.exclusions.clone());
        }
        snapshot
    }
}

fn begin_task<'a>(progress: &'a dyn Progress, name: &'a str, file_count: usize) -> Option<ProgressTask<'a>> {
    (file_count >= MIN_FILES_WITH_PROGRESS).then(|| ProgressTask::begin(progress, name, file_count as u64))
}
