//! An immutable view of the index at one point in time.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::chunks::CHUNK_TOKENS;
use super::exclusions::Exclusions;
use super::file::{IndexedFile, TokenizedFile};
use super::roots::is_in_external_directory;
use super::segment::Segment;
use super::segment_reader::SegmentReader;
use crate::model::Vocabulary;
use crate::syntax::Document;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub(super) readers: Vec<SegmentReader>,
    pub(super) roots: Vec<PathBuf>,
    /// One entry for each of `roots`.
    pub(super) exclusions: Vec<Exclusions>,
    /// The open buffers that differ from their files on disk.
    pub(super) unsaved_documents: Vec<Arc<Document>>,
    /// The lines around the last edit of each open buffer, most recent first.
    pub(super) recent_edits: Vec<TokenizedFile>,
}

impl Snapshot {
    pub fn from_segment(segment: Segment) -> Self {
        Self { readers: vec![SegmentReader::new(Arc::new(segment))], ..Self::default() }
    }

    /// Rebuilds the segments with chunks of `chunk_tokens` tokens, for ablation studies.
    pub fn with_chunk_size(mut self, chunk_tokens: usize, vocabulary: &Vocabulary) -> Result<Self> {
        if chunk_tokens == CHUNK_TOKENS {
            return Ok(self);
        }
        for reader in &mut self.readers {
            let (files, tokens) = (reader.segment.files.clone(), reader.segment.tokens.to_vec());
            reader.segment = Arc::new(Segment::from_tokens(files, tokens, chunk_tokens, vocabulary)?);
        }
        Ok(self)
    }

    pub fn files(&self) -> impl Iterator<Item = &IndexedFile> {
        self.readers.iter().flat_map(SegmentReader::live_files)
    }

    pub fn find_file(&self, path: &Path) -> Option<&IndexedFile> {
        self.readers.iter().find_map(|reader| reader.find_live_file(path))
    }

    pub fn find_files_with_suffix(&self, suffix: &Path) -> impl Iterator<Item = &IndexedFile> {
        let name = suffix.file_name().unwrap_or_default();
        let candidates = self.readers.iter().flat_map(|reader| {
            reader.segment.find_files_by_name(name).iter().filter_map(|&index| reader.get_live_file(index))
        });
        candidates.filter(move |file| file.path.ends_with(suffix))
    }

    /// Returns the first root that contains `path`.
    pub fn find_root(&self, path: &Path) -> Option<&Path> {
        self.roots.iter().map(PathBuf::as_path).find(|root| path.starts_with(root))
    }

    /// Whether `path` is below the first root and is not itself a root, as a pairs file is.
    pub fn is_in_primary_root(&self, path: &Path) -> bool {
        self.roots.first().is_some_and(|root| path.starts_with(root)) && !self.roots.iter().any(|root| root == path)
    }

    /// Whether `path`, which is not indexed, may be read on demand. False for a file that its project excludes.
    pub fn is_dependency(&self, path: &Path) -> bool {
        if let Some(root) = self.find_root(path) {
            return is_in_external_directory(path, root);
        }
        // When a subdirectory is the root, the rest of its project is read on demand, subject to its exclusions.
        let mut enclosing = self.exclusions.iter().filter(|exclusions| path.starts_with(&exclusions.project_root));
        enclosing.all(|project| is_in_external_directory(path, &project.project_root) || !project.excludes_file(path))
    }

    /// Returns the recent edits to other files in the language of `document`, most recent first.
    pub fn find_edits_in_other_files(&self, document: &Document) -> impl Iterator<Item = &TokenizedFile> {
        let edits = self.recent_edits.iter();
        edits.filter(|(file, _)| file.language == document.language && !file.has_path(&document.path))
    }

    pub fn find_unsaved_document(&self, path: &Path) -> Option<&Arc<Document>> {
        self.unsaved_documents.iter().find(|document| document.path == path)
    }

    /// Hides the files for which `predicate` returns false.
    pub fn retain(&mut self, mut predicate: impl FnMut(&IndexedFile) -> bool) {
        for reader in &mut self.readers {
            reader.retain(&mut predicate);
        }
    }

    pub(super) fn hide_file(&mut self, path: &Path) {
        for reader in self.readers.iter_mut().filter(|reader| reader.find_live_file(path).is_some()) {
            reader.retain(|file| !file.has_path(path));
        }
    }

    /// Returns a hash that changes when a file other than `ignored_path` changes, or a segment's embeddings are added.
    pub fn compute_fingerprint(&self, ignored_path: &Path) -> u64 {
        self.readers.iter().fold(0, |fingerprint, reader| {
            let digest = reader.digest() ^ reader.find_live_file(ignored_path).map_or(0, |file| file.digest);
            fingerprint ^ digest.rotate_left(reader.passages.is_some().into())
        })
    }
}
