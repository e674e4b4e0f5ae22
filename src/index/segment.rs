//! An immutable group of tokenized files, with their search structures.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::chunks::{CHUNK_TOKENS, ChunkIndex};
use super::file::{IndexedFile, TokenizedFile};
use super::mapped_vec::MappedVec;
use super::suffix_array::{MAX_MATCH_TOKENS, build_suffix_array};
use super::trigrams::TrigramFilter;
use crate::model::{Token, Vocabulary};

/// A segment is full once it has this many tokens.
pub(super) const SEGMENT_TOKENS: usize = 1 << 20;
/// Smaller segments have no trigram filter, so they are never pruned from a search.
pub(super) const SMALL_SEGMENT_TOKENS: usize = SEGMENT_TOKENS / 16;

pub struct Segment {
    pub files: Vec<IndexedFile>,
    files_by_path: FxHashMap<OsString, usize>,
    files_by_name: FxHashMap<OsString, Vec<usize>>,
    /// Each file is preceded by [`MAX_MATCH_TOKENS`] separator tokens, so that no match extends into the previous file.
    pub(super) tokens: MappedVec<Token>,
    /// Offsets into `tokens`. See [`build_suffix_array`] for their order.
    pub(super) suffix_array: MappedVec<u32>,
    pub(super) chunks: ChunkIndex,
    pub(super) trigrams: TrigramFilter,
    /// The number of consecutive searches that pruned this segment. `None` while its pages are not resident.
    pub(super) idle_count: Mutex<Option<usize>>,
}

impl Segment {
    pub fn build(tokenized_files: Vec<TokenizedFile>, vocabulary: &Vocabulary) -> Result<Self> {
        let token_count = tokenized_files.iter().map(|(_, tokens)| MAX_MATCH_TOKENS + tokens.len()).sum();
        let mut tokens = Vec::with_capacity(token_count);
        let mut files = Vec::with_capacity(tokenized_files.len());
        for (file, file_tokens) in tokenized_files {
            tokens.extend([vocabulary.separator_token; MAX_MATCH_TOKENS]);
            files.push(IndexedFile { tokens: tokens.len()..tokens.len() + file_tokens.len(), ..file });
            tokens.extend(file_tokens);
        }
        Self::from_tokens(files, tokens, CHUNK_TOKENS, vocabulary)
    }

    pub(super) fn from_tokens(
        files: Vec<IndexedFile>,
        tokens: Vec<Token>,
        chunk_tokens: usize,
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        let offsets = files.iter().flat_map(|file| file.tokens.clone().skip(1));
        let suffix_array = build_suffix_array(&tokens, offsets, vocabulary);
        let chunks = ChunkIndex::build(&tokens, &files, chunk_tokens, vocabulary)?;
        let trigrams =
            TrigramFilter::build(if tokens.len() < SMALL_SEGMENT_TOKENS { &[] } else { &tokens }, vocabulary);
        Ok(Self::new(files, tokens.into(), suffix_array.into(), chunks, trigrams))
    }

    pub(super) fn new(
        files: Vec<IndexedFile>,
        tokens: MappedVec<Token>,
        suffix_array: MappedVec<u32>,
        chunks: ChunkIndex,
        trigrams: TrigramFilter,
    ) -> Self {
        let files_by_path = files.iter().map(|file| file.path.clone().into()).zip(0..).collect();
        let mut files_by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (index, file) in files.iter().enumerate() {
            files_by_name.entry(file.path.file_name().unwrap_or_default().to_owned()).or_default().push(index);
        }
        let idle_count = Mutex::default();
        Self { files, files_by_path, files_by_name, tokens, suffix_array, chunks, trigrams, idle_count }
    }

    pub(super) fn get_tokens(&self, file: &IndexedFile) -> &[Token] {
        &self.tokens[file.tokens.clone()]
    }

    /// Hashes the tokens and the language of `file`. Files with equal hashes have the same passages and embeddings.
    pub(super) fn hash_content(&self, file: &IndexedFile) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(bytemuck::cast_slice(self.get_tokens(file)), file.language as u64)
    }

    /// Returns the index of the file that contains the token at `offset`.
    pub(super) fn find_file_at(&self, offset: usize) -> usize {
        self.files.partition_point(|file| file.tokens.end <= offset)
    }

    pub(super) fn find_file_by_path(&self, path: &Path) -> Option<usize> {
        self.files_by_path.get(path.as_os_str()).copied()
    }

    pub(super) fn find_files_by_name(&self, name: &OsStr) -> &[usize] {
        self.files_by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn release_memory(&self) {
        self.tokens.release_memory();
        self.suffix_array.release_memory();
        self.chunks.offsets.release_memory();
        self.chunks.hashes.release_memory();
    }
}
