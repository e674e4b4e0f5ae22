//! Stores a project's segments in the cache, in `index-VERSION/TOKENIZER/ROOT/SEGMENT`.
//!
//! Processes share the cache. A segment is written atomically and named by a hash of its file list. If it is removed,
//! it stays readable to the processes that have mapped it, and the others build it again.

use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::chunks::ChunkIndex;
use super::file::IndexedFile;
use super::mapped_vec::MappedVec;
use super::passages::PassageIndex;
use super::segment::Segment;
use super::trigrams::TrigramFilter;
use super::vectors::BinaryIndex;
use crate::cache;
use crate::model::Vocabulary;

/// Increment the version when tokenization, hashing, redaction or the file layout changes.
const FORMAT_DIRECTORY: &str = "index-4";
/// Contains the path of the indexed root.
const ROOT_FILE: &str = "root";
/// Writers hold a shared lock on this file, so an exclusive lock proves that all staging directories are abandoned.
const WRITER_LOCK_FILE: &str = "lock";
const FILE_LIST_FILE: &str = "files.json";
const TOKENS_FILE: &str = "tokens";
const SUFFIX_ARRAY_FILE: &str = "suffix_array";
const CHUNK_OFFSETS_FILE: &str = "chunk_offsets";
const CHUNK_HASHES_FILE: &str = "chunk_hashes.faiss";
const TRIGRAMS_FILE: &str = "trigrams";

pub(super) struct Store {
    root: PathBuf,
    /// Contains the indexes of all tokenizers and roots.
    format_directory: PathBuf,
    /// Contains the segments of `root`.
    directory: PathBuf,
}

impl Store {
    /// Also removes the indexes that are in other formats or whose roots no longer exist, since they contain user code.
    pub(super) fn open(cache_directory: &Path, root: &Path, vocabulary: &Vocabulary) -> Self {
        cache::remove_matching(cache_directory, |name| {
            name.strip_prefix("index-").is_some_and(|version| version.parse::<u8>().is_ok()) && name != FORMAT_DIRECTORY
        });
        let format_directory = cache_directory.join(FORMAT_DIRECTORY);
        for (directory, root) in list_indexes(&format_directory) {
            if !directory.ends_with(format_root_hash(&root)) || !root.exists() {
                cache::remove_directory(&directory);
            }
        }
        let directory = format_directory.join(format_hash(vocabulary.fingerprint)).join(format_root_hash(root));
        Self { root: root.to_owned(), format_directory, directory }
    }

    /// Removes abandoned staging directories and segments with stale files, from the indexes of all tokenizers and
    /// overlapping roots. A segment without stale files is kept, so that processes do not undo each other's work.
    ///
    /// `is_stale` receives an index's root and one of its files. `current_segments` are not checked. Returns false if
    /// an active writer prevented the removal of staging directories.
    pub(super) fn purge<'a>(
        &self,
        current_segments: impl Iterator<Item = &'a Segment>,
        mut is_stale: impl FnMut(&Path, &IndexedFile) -> bool,
    ) -> bool {
        let current_directories: FxHashSet<PathBuf> =
            current_segments.filter_map(|segment| self.get_segment_directory(segment).ok()).collect();
        let overlaps = |root: &Path| root.starts_with(&self.root) || self.root.starts_with(root);
        let mut is_complete = true;
        for (index_directory, root) in list_indexes(&self.format_directory).filter(|(_, root)| overlaps(root)) {
            is_complete &= remove_abandoned_staging(&index_directory);
            for directory in cache::list_directories(&index_directory) {
                let is_current = current_directories.contains(&directory)
                    || read_file_list(&directory).is_ok_and(|files| files.iter().all(|file| !is_stale(&root, file)));
                if !is_current {
                    cache::remove_directory(&directory);
                }
            }
        }
        is_complete
    }

    /// Returns the stored segments, largest first. Corrupt segments are removed.
    pub(super) fn load(&self) -> Vec<Segment> {
        // If two segments contain the same file, every process must choose the same copy.
        let mut directories: Vec<PathBuf> = cache::list_directories(&self.directory).collect();
        directories.sort();
        let mut segments = Vec::new();
        for directory in directories {
            match cache::verify_checksums(&directory).then(|| read_segment(&directory)) {
                Some(Ok(segment)) => segments.push(segment),
                _ => cache::remove_directory(&directory),
            }
        }
        segments.sort_by_key(|segment| Reverse(segment.tokens.len()));
        segments
    }

    /// Returns the memory-mapped copy of `segment`.
    pub(super) fn save(&self, segment: &Segment) -> Result<Segment> {
        let _lock = self.begin_write()?;
        let directory = self.get_segment_directory(segment)?;
        cache::write_atomically(&directory, |staging_directory| write_segment(segment, staging_directory))?;
        read_segment(&directory)
    }

    /// `fingerprint` identifies the embedding models.
    pub(super) fn load_passages(&self, segment: &Segment, fingerprint: u64) -> Option<PassageIndex> {
        let directory = self.get_passage_directory(segment, fingerprint).ok()?;
        cache::verify_checksums(&directory).then(|| PassageIndex::read(&directory).ok())?
    }

    /// Returns the memory-mapped copy of `passages`.
    pub(super) fn save_passages(
        &self,
        segment: &Segment,
        fingerprint: u64,
        passages: &PassageIndex,
    ) -> Result<PassageIndex> {
        let _lock = self.begin_write()?;
        let directory = self.get_passage_directory(segment, fingerprint)?;
        cache::write_atomically(&directory, |staging_directory| passages.write(staging_directory))?;
        PassageIndex::read(&directory)
    }

    pub(super) fn contains(&self, segment: &Segment) -> bool {
        self.get_segment_directory(segment).is_ok_and(|directory| directory.exists())
    }

    pub(super) fn remove(&self, segment: &Segment) {
        if let Ok(directory) = self.get_segment_directory(segment) {
            cache::remove_directory(&directory);
        }
    }

    /// Creates the index's directory, and returns the lock to hold while writing.
    fn begin_write(&self) -> Result<File> {
        cache::create_private_directory(&self.directory)?;
        // Avoid rewriting the file: a process that read it partially written would remove the index.
        let (root_file, root) = (self.directory.join(ROOT_FILE), self.root.as_os_str().as_encoded_bytes());
        if fs::read(&root_file).ok().as_deref() != Some(root) {
            fs::write(root_file, root)?;
        }
        let lock = open_writer_lock(&self.directory)?;
        // Without file locks, a purge can remove the staging directory. The write then fails, which callers tolerate.
        _ = lock.lock_shared();
        Ok(lock)
    }

    fn get_segment_directory(&self, segment: &Segment) -> Result<PathBuf> {
        Ok(self.directory.join(format_hash(xxh3_64(&serde_json::to_vec(&segment.files)?))))
    }

    fn get_passage_directory(&self, segment: &Segment, fingerprint: u64) -> Result<PathBuf> {
        Ok(self.get_segment_directory(segment)?.join(format_hash(fingerprint)))
    }
}

/// Returns the directory and the root of each index.
fn list_indexes(format_directory: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let tokenizer_directories = cache::list_directories(format_directory);
    tokenizer_directories.flat_map(|directory| cache::list_directories(&directory)).filter_map(|directory| {
        let root = fs::read_to_string(directory.join(ROOT_FILE)).ok()?;
        Some((directory, root.into()))
    })
}

fn open_writer_lock(index_directory: &Path) -> std::io::Result<File> {
    File::options().read(true).append(true).create(true).open(index_directory.join(WRITER_LOCK_FILE))
}

/// Returns false, and removes nothing, if a writer is active.
fn remove_abandoned_staging(index_directory: &Path) -> bool {
    let lock = open_writer_lock(index_directory);
    if lock.as_ref().is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock))) {
        return false;
    }
    cache::remove_stale_staging(index_directory);
    for segment_directory in cache::list_directories(index_directory) {
        cache::remove_stale_staging(&segment_directory);
    }
    true
}

fn write_segment(segment: &Segment, directory: &Path) -> Result<()> {
    fs::write(directory.join(FILE_LIST_FILE), serde_json::to_vec(&segment.files)?)?;
    segment.tokens.write(&directory.join(TOKENS_FILE))?;
    segment.suffix_array.write(&directory.join(SUFFIX_ARRAY_FILE))?;
    segment.chunks.offsets.write(&directory.join(CHUNK_OFFSETS_FILE))?;
    segment.chunks.hashes.write(&directory.join(CHUNK_HASHES_FILE))?;
    segment.trigrams.words.write(&directory.join(TRIGRAMS_FILE))
}

fn read_segment(directory: &Path) -> Result<Segment> {
    Ok(Segment::new(
        read_file_list(directory)?,
        MappedVec::map(&directory.join(TOKENS_FILE))?,
        MappedVec::map(&directory.join(SUFFIX_ARRAY_FILE))?,
        ChunkIndex {
            offsets: MappedVec::map(&directory.join(CHUNK_OFFSETS_FILE))?,
            hashes: BinaryIndex::map(&directory.join(CHUNK_HASHES_FILE))?,
        },
        TrigramFilter { words: MappedVec::map(&directory.join(TRIGRAMS_FILE))? },
    ))
}

fn read_file_list(segment_directory: &Path) -> Result<Vec<IndexedFile>> {
    Ok(serde_json::from_slice(&fs::read(segment_directory.join(FILE_LIST_FILE))?)?)
}

fn format_root_hash(root: &Path) -> String {
    format_hash(xxh3_64(root.as_os_str().as_encoded_bytes()))
}

fn format_hash(hash: u64) -> String {
    format!("{hash:016x}")
}
