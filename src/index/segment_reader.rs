//! A shared segment, with the mask of the files that are still current.

use std::path::Path;
use std::sync::Arc;

use super::file::IndexedFile;
use super::passages::PassageIndex;
use super::segment::Segment;

#[derive(Clone)]
pub(super) struct SegmentReader {
    pub(super) segment: Arc<Segment>,
    /// `None` until the segment's embeddings are computed or loaded.
    pub(super) passages: Option<Arc<PassageIndex>>,
    /// For each of the segment's files, whether it is the current copy.
    live_mask: Vec<bool>,
    digest: u64,
}

impl SegmentReader {
    /// Creates a reader in which all files are live.
    pub(super) fn new(segment: Arc<Segment>) -> Self {
        let digest = combine_digests(segment.files.iter());
        Self { live_mask: vec![true; segment.files.len()], digest, segment, passages: None }
    }

    /// The XOR of the live files' digests.
    pub(super) fn digest(&self) -> u64 {
        self.digest
    }

    pub(super) fn find_live_file(&self, path: &Path) -> Option<&IndexedFile> {
        self.get_live_file(self.segment.find_file_by_path(path)?)
    }

    pub(super) fn get_live_file(&self, index: usize) -> Option<&IndexedFile> {
        self.live_mask[index].then(|| &self.segment.files[index])
    }

    pub(super) fn live_files(&self) -> impl Iterator<Item = &IndexedFile> {
        self.segment.files.iter().zip(&self.live_mask).filter_map(|(file, &is_live)| is_live.then_some(file))
    }

    pub(super) fn dead_files(&self) -> impl Iterator<Item = &IndexedFile> {
        self.segment.files.iter().zip(&self.live_mask).filter_map(|(file, &is_live)| (!is_live).then_some(file))
    }

    pub(super) fn has_dead_files(&self) -> bool {
        self.live_mask.contains(&false)
    }

    /// Marks the live files for which `predicate` returns false as dead.
    pub(super) fn retain(&mut self, mut predicate: impl FnMut(&IndexedFile) -> bool) {
        for (is_live, file) in self.live_mask.iter_mut().zip(&self.segment.files) {
            *is_live = *is_live && predicate(file);
        }
        self.digest = combine_digests(self.live_files());
    }

    /// Releases the memory-mapped pages. They are read from the cache again on the next access.
    pub(super) fn release_memory(&self) {
        self.segment.release_memory();
        if let Some(passages) = &self.passages {
            passages.release_memory();
        }
    }
}

fn combine_digests<'a>(files: impl Iterator<Item = &'a IndexedFile>) -> u64 {
    files.fold(0, |digest, file| digest ^ file.digest)
}
