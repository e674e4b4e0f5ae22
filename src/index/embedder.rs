//! Computes the embeddings of a segment. The work can yield after any passage and resume later.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{mem, panic, thread};

use anyhow::Result;
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::file::IndexedFile;
use super::passage_finder::{PendingPassage, find_passages};
use super::passages::{EmbeddedPassage, PassageIndex};
use super::segment::Segment;
use super::vectors::quantize;
use crate::graph::Graph;
use crate::model::embedding_models::GRAPH_EMBEDDING_SIZE;
use crate::model::sentence_encoder::MAX_SENTENCE_TOKENS;
use crate::model::{EmbeddingModels, Models, Vocabulary};
use crate::syntax::{Language, comments};

const CACHE_CAPACITY: NonZeroUsize = NonZeroUsize::new(8192).unwrap();

pub struct PassageEmbedder {
    pub models: Arc<EmbeddingModels>,
    pub vocabulary: Arc<Vocabulary>,
    /// Whether quoted spans in comments are replaced with placeholders. False only in ablation studies.
    pub anonymizes_comments: bool,
    /// Embeddings by the hash of their text. An edited file is indexed again, but most of its passages are unchanged.
    cache: LruCache<u64, Vec<i8>>,
    /// The files of unfinished segments, by content hash, so that progress survives a rename or a rebuilt segment.
    files: FxHashMap<u64, FileProgress>,
    /// One embedder for each additional thread.
    workers: Vec<Self>,
}

/// The result of one step of embedding.
#[derive(PartialEq)]
pub enum EmbeddingProgress {
    /// All segments already had embeddings.
    Complete,
    /// `should_yield` returned true before the segment was finished.
    Yielded,
    /// One segment was finished. Others may remain.
    SegmentFinished,
}

#[derive(Default)]
struct FileProgress {
    /// `None` until the file is parsed.
    pending: Option<Vec<PendingPassage>>,
    embedded: Vec<EmbeddedPassage>,
}

impl FileProgress {
    fn is_finished(&self) -> bool {
        self.pending.as_ref().is_some_and(Vec::is_empty)
    }
}

/// The unfinished files of a segment, shared by all threads.
struct FileQueue<'a> {
    segment: &'a Segment,
    files: Mutex<Vec<(&'a IndexedFile, &'a mut FileProgress)>>,
    finished_count: AtomicUsize,
}

impl PassageEmbedder {
    pub fn new(models: Arc<EmbeddingModels>, vocabulary: Arc<Vocabulary>) -> Self {
        Self {
            models,
            vocabulary,
            anonymizes_comments: true,
            cache: LruCache::new(CACHE_CAPACITY),
            files: FxHashMap::default(),
            workers: Vec::new(),
        }
    }

    pub fn from_models(models: &Models) -> Self {
        Self::new(Arc::clone(&models.embedding_models), Arc::clone(&models.vocabulary))
    }

    /// Raises the number of threads, including the calling one, to `thread_count`. Each loads its own models.
    pub fn set_thread_count(&mut self, thread_count: usize) -> Result<()> {
        while self.workers.len() + 1 < thread_count {
            let worker = Self::new(Arc::new(self.models.try_clone()?), Arc::clone(&self.vocabulary));
            self.workers.push(Self { anonymizes_comments: self.anonymizes_comments, ..worker });
        }
        Ok(())
    }

    /// Identifies the models and options. Stored embeddings are valid only for the same fingerprint.
    pub(super) fn fingerprint(&self) -> u64 {
        self.models.fingerprint ^ u64::from(self.anonymizes_comments)
    }

    /// Marks the file with `content_hash` as finished, with the passages that `extract` returns.
    pub(super) fn reuse_passages(&mut self, content_hash: u64, extract: impl FnOnce() -> Vec<EmbeddedPassage>) {
        let progress = self.files.entry(content_hash).or_default();
        if !progress.is_finished() {
            *progress = FileProgress { pending: Some(Vec::new()), embedded: extract() };
        }
    }

    pub(super) fn is_embedded(&self, content_hash: u64) -> bool {
        self.files.get(&content_hash).is_some_and(FileProgress::is_finished)
    }

    /// Counts the passages of `file` that remain to be embedded. [`Self::embed_segment`] reuses the parse result.
    pub(super) fn count_pending(&mut self, segment: &Segment, file: &IndexedFile) -> usize {
        let progress = self.files.entry(segment.hash_content(file)).or_default();
        progress.pending.get_or_insert_with(|| find_passages(segment, file, &self.vocabulary)).len()
    }

    /// Frees the progress on files that changed before their segment was finished.
    pub(super) fn discard_progress(&mut self) {
        self.files = FxHashMap::default();
    }

    /// Starts or resumes embedding `segment`. Returns `None` once `should_yield`, which receives the number of finished
    /// files, returns true.
    pub(super) fn embed_segment(
        &mut self,
        segment: &Segment,
        should_yield: impl FnMut(usize) -> bool,
    ) -> Result<Option<PassageIndex>> {
        let hashes: Vec<u64> = segment.files.iter().map(|file| segment.hash_content(file)).collect();
        let mut files = FxHashMap::default();
        for (&hash, file) in hashes.iter().zip(&segment.files) {
            files.entry(hash).or_insert_with(|| (file, self.files.remove(&hash).unwrap_or_default()));
        }
        let unfinished = files.values_mut().filter(|(_, progress)| !progress.is_finished());
        let unfinished: Vec<_> = unfinished.map(|(file, progress)| (*file, progress)).collect();
        let finished_count = AtomicUsize::new(segment.files.len() - unfinished.len());
        let queue = FileQueue { segment, files: Mutex::new(unfinished), finished_count };
        if !self.embed_in_parallel(&queue, should_yield)? {
            self.files.extend(files.into_iter().map(|(hash, (_, progress))| (hash, progress)));
            return Ok(None);
        }
        let passages = hashes.iter().map(|hash| files[hash].1.embedded.as_slice());
        PassageIndex::assemble(segment.files.iter().zip(passages)).map(Some)
    }

    /// Returns whether all files in `queue` were finished.
    fn embed_in_parallel(&mut self, queue: &FileQueue, should_yield: impl FnMut(usize) -> bool) -> Result<bool> {
        let should_stop = AtomicBool::new(false);
        let run_worker = |worker: &mut Self| worker.embed_files(queue, |_| should_stop.load(Relaxed));
        let mut workers = mem::take(&mut self.workers);
        let is_finished = thread::scope(|scope| {
            let threads: Vec<_> = workers.iter_mut().map(|worker| scope.spawn(|| run_worker(worker))).collect();
            let is_finished = self.embed_files(queue, should_yield);
            should_stop.store(!matches!(is_finished, Ok(true)), Relaxed);
            for thread in threads {
                thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
            }
            is_finished
        });
        self.workers = workers;
        is_finished
    }

    /// Returns whether `queue` became empty before `should_yield` returned true.
    fn embed_files(&mut self, queue: &FileQueue, mut should_yield: impl FnMut(usize) -> bool) -> Result<bool> {
        // The closure releases the lock before the loop body runs.
        let take_file = || queue.files.lock().pop();
        while let Some((file, progress)) = take_file() {
            while !progress.is_finished() {
                if should_yield(queue.finished_count.load(Relaxed)) {
                    return Ok(false);
                }
                match progress.pending.as_mut().and_then(Vec::pop) {
                    Some(passage) => progress.embedded.push(self.embed_passage(passage)?),
                    None => progress.pending = Some(find_passages(queue.segment, file, &self.vocabulary)),
                }
            }
            queue.finished_count.fetch_add(1, Relaxed);
        }
        Ok(true)
    }

    fn embed_passage(&mut self, pending: PendingPassage) -> Result<EmbeddedPassage> {
        let PendingPassage { passage, mut sentence, function } = pending;
        if function.is_none() && self.anonymizes_comments {
            sentence = comments::anonymize_quoted_spans(&sentence);
        }
        let sentence_embedding = self.embed_sentence(&sentence)?;
        let graph_embedding = match function {
            Some((language, code)) => self.embed_function(language, &code)?,
            None => Vec::new(),
        };
        Ok(EmbeddedPassage { passage, graph_embedding, sentence_embedding })
    }

    fn embed_sentence(&mut self, sentence: &str) -> Result<Vec<i8>> {
        let key = xxh3_64_with_seed(sentence.as_bytes(), 0);
        self.get_or_compute(key, |models| models.sentence_encoder.embed_text(sentence, MAX_SENTENCE_TOKENS))
    }

    fn embed_function(&mut self, language: Language, code: &str) -> Result<Vec<i8>> {
        // Seed 0 is reserved for sentences.
        let key = xxh3_64_with_seed(code.as_bytes(), 1 + language as u64);
        self.get_or_compute(key, |models| match Graph::from_snippet(language, code) {
            Some(graph) => models.embed_graph(&graph),
            None => Ok(vec![0.0; GRAPH_EMBEDDING_SIZE]),
        })
    }

    fn get_or_compute(&mut self, key: u64, embed: impl Fn(&EmbeddingModels) -> Result<Vec<f32>>) -> Result<Vec<i8>> {
        self.cache.try_get_or_insert(key, || Ok(quantize(&embed(&self.models)?))).cloned()
    }
}
