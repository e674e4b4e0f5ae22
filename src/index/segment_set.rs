//! The segments of one project and their cached copies. Rebuilding a segment copies the tokens and embeddings of its
//! live files, so nothing is read or embedded again.

use std::mem;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::embedder::PassageEmbedder;
use super::file::{IndexedFile, TokenizedFile};
use super::passages::{EmbeddedPassage, PassageIndex};
use super::segment::{SEGMENT_TOKENS, SMALL_SEGMENT_TOKENS, Segment};
use super::segment_reader::SegmentReader;
use super::store::Store;
use crate::model::Vocabulary;
use crate::platform::memory::trim_heap;

/// Every search visits every small segment, so they are merged when there are more than this.
const MAX_SMALL_SEGMENTS: usize = 8;

pub(super) struct SegmentSet {
    pub(super) store: Store,
    pub(super) readers: Vec<SegmentReader>,
    /// Removed from the store, but kept in memory for the embeddings of files that may reappear under another path.
    retired: Vec<SegmentReader>,
    /// Identifies the models that computed the embeddings of `readers`.
    fingerprint: u64,
    /// The last error from writing to the store.
    pub(super) write_error: Option<anyhow::Error>,
}

impl SegmentSet {
    pub(super) fn load(store: Store) -> Self {
        let readers = store.load().into_iter().map(|segment| SegmentReader::new(Arc::new(segment))).collect();
        Self { store, readers, retired: Vec::new(), fingerprint: 0, write_error: None }
    }

    pub(super) fn load_passages(&mut self, embedder: &PassageEmbedder) {
        self.fingerprint = embedder.fingerprint();
        for reader in self.readers.iter_mut().filter(|reader| reader.passages.is_none()) {
            let passages = self.store.load_passages(&reader.segment, self.fingerprint);
            reader.passages = passages.inspect(PassageIndex::release_memory).map(Arc::new);
        }
    }

    pub(super) fn add_segment(&mut self, files: Vec<TokenizedFile>, vocabulary: &Vocabulary) -> Result<()> {
        let segment = Segment::build(files, vocabulary)?;
        let segment = self.prefer_stored(self.store.save(&segment), segment);
        self.readers.push(SegmentReader::new(Arc::new(segment)));
        trim_heap();
        Ok(())
    }

    pub(super) fn set_passages(&mut self, reader_index: usize, mut passages: PassageIndex, fingerprint: u64) {
        self.fingerprint = fingerprint;
        let segment = &self.readers[reader_index].segment;
        // If another process has purged the segment, its passages must not be written either.
        if self.store.contains(segment) {
            passages = self.prefer_stored(self.store.save_passages(segment, fingerprint, &passages), passages);
        }
        self.readers[reader_index].passages = Some(Arc::new(passages));
        self.readers[reader_index].release_memory();
        trim_heap();
    }

    /// Passes the embeddings of dead files to `embedder`, in case an unembedded segment has the same content.
    pub(super) fn reuse_embeddings(&self, embedder: &mut PassageEmbedder) {
        let unembedded = self.readers.iter().filter(|reader| reader.passages.is_none());
        // Comparing token counts first avoids hashing most dead files.
        let token_counts: FxHashSet<usize> =
            unembedded.flat_map(|reader| &reader.segment.files).map(|file| file.tokens.len()).collect();
        for reader in self.readers.iter().chain(&self.retired) {
            let Some(passages) = &reader.passages else { continue };
            for file in reader.dead_files().filter(|file| token_counts.contains(&file.tokens.len())) {
                embedder.reuse_passages(reader.segment.hash_content(file), || passages.extract(file));
            }
        }
    }

    /// Drops the segments without live files, and merges the small ones if there are too many.
    pub(super) fn merge_small_segments(&mut self, vocabulary: &Vocabulary) -> Result<()> {
        self.rebuild(|reader| reader.live_files().next().is_none(), vocabulary)?;
        let is_small = |reader: &SegmentReader| reader.segment.tokens.len() < SMALL_SEGMENT_TOKENS;
        if self.readers.iter().filter(|reader| is_small(reader)).count() > MAX_SMALL_SEGMENTS {
            self.rebuild(is_small, vocabulary)?;
        }
        Ok(())
    }

    /// Rebuilds the segments that have dead files. Returns whether there were any.
    pub(super) fn compact(&mut self, vocabulary: &Vocabulary) -> Result<bool> {
        let had_dead_files = self.readers.iter().any(SegmentReader::has_dead_files);
        self.rebuild(SegmentReader::has_dead_files, vocabulary)?;
        if self.readers.iter().all(|reader| reader.passages.is_some()) {
            self.retired.clear();
        }
        Ok(had_dead_files)
    }

    pub(super) fn has_retired_segments(&self) -> bool {
        !self.retired.is_empty()
    }

    /// Replaces the selected segments with new ones that contain only their live files.
    fn rebuild(&mut self, is_selected: impl Fn(&SegmentReader) -> bool, vocabulary: &Vocabulary) -> Result<()> {
        let mut selected: Vec<SegmentReader> = self.readers.extract_if(.., |reader| is_selected(reader)).collect();
        // A segment has embeddings for all its files or for none, so the two kinds are not merged.
        selected.sort_by_key(|reader| reader.passages.is_none());
        let result = (selected.chunk_by(|a, b| a.passages.is_some() == b.passages.is_some()))
            .try_for_each(|group| self.copy_live_files(group, vocabulary));
        for reader in selected {
            // A segment's directory is named by the hash of its file list, so an unchanged segment reuses it.
            if !self.readers.iter().any(|kept| kept.segment.files == reader.segment.files) {
                self.store.remove(&reader.segment);
            }
            if reader.passages.is_some() && reader.has_dead_files() {
                reader.release_memory();
                self.retired.push(reader);
            }
        }
        result
    }

    fn copy_live_files(&mut self, readers: &[SegmentReader], vocabulary: &Vocabulary) -> Result<()> {
        let mut files =
            readers.iter().flat_map(|reader| reader.live_files().map(move |file| (reader, file))).peekable();
        let (mut batch, mut token_count) = (Vec::new(), 0);
        while let Some((reader, file)) = files.next() {
            batch.push((reader, file));
            token_count += file.tokens.len();
            if token_count >= SEGMENT_TOKENS || files.peek().is_none() {
                self.copy_to_segment(&mem::take(&mut batch), vocabulary)?;
                token_count = 0;
            }
        }
        Ok(())
    }

    fn copy_to_segment(&mut self, files: &[(&SegmentReader, &IndexedFile)], vocabulary: &Vocabulary) -> Result<()> {
        let tokenized = files.iter().map(|&(reader, file)| (file.clone(), reader.segment.get_tokens(file).to_vec()));
        self.add_segment(tokenized.collect(), vocabulary)?;
        let embedded: Option<Vec<Vec<EmbeddedPassage>>> =
            files.iter().map(|(reader, file)| Some(reader.passages.as_ref()?.extract(file))).collect();
        if let Some(embedded) = embedded {
            let reader_index = self.readers.len() - 1;
            let copied_files = self.readers[reader_index].segment.files.iter();
            let passages = PassageIndex::assemble(copied_files.zip(embedded.iter().map(Vec::as_slice)))?;
            self.set_passages(reader_index, passages, self.fingerprint);
        }
        Ok(())
    }

    /// Returns the memory-mapped `stored` copy. If it could not be written, records the error and returns `in_memory`.
    fn prefer_stored<T>(&mut self, stored: Result<T>, in_memory: T) -> T {
        stored.unwrap_or_else(|error| {
            self.write_error = Some(error);
            in_memory
        })
    }
}
