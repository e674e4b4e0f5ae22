//! The embeddings of one segment: the GraphEmb of each function, and the hybrid database, which maps the sentence
//! embedding of a comment or docstring to the code that it describes.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::file::IndexedFile;
use super::mapped_vec::MappedVec;
use super::vectors::QuantizedVectorIndex;
use crate::model::embedding_models::GRAPH_EMBEDDING_SIZE;
use crate::model::sentence_encoder::SENTENCE_EMBEDDING_SIZE;

const PASSAGES_FILE: &str = "passages.json";
const GRAPH_EMBEDDINGS_FILE: &str = "graph_embeddings";
const SENTENCE_EMBEDDINGS_FILE: &str = "sentence_embeddings";

/// A function, or a comment with the code below it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Passage {
    /// The function's name. Empty for a comment.
    pub name: Box<str>,
    /// Token offsets of whole lines, including the line breaks before and after them.
    pub(super) tokens: Range<u32>,
    /// The token offset of the function's body, or of the code below the comment.
    pub(super) code_start: u32,
    /// The identifiers and strings that the comment or docstring quotes.
    pub quoted_names: Box<[Box<str>]>,
}

impl Passage {
    pub(super) fn is_function(&self) -> bool {
        !self.name.is_empty()
    }

    fn shift(&self, delta: isize) -> Self {
        let shift = |offset: u32| (offset as isize + delta) as u32;
        let tokens = shift(self.tokens.start)..shift(self.tokens.end);
        Self { tokens, code_start: shift(self.code_start), ..self.clone() }
    }
}

/// A passage with offsets relative to its file, so that it can move between segments.
#[derive(Clone)]
pub(super) struct EmbeddedPassage {
    pub(super) passage: Passage,
    /// Empty for a comment.
    pub(super) graph_embedding: Vec<i8>,
    pub(super) sentence_embedding: Vec<i8>,
}

/// Row `i` of each embedding index belongs to `passages[i]`.
pub(super) struct PassageIndex {
    /// With offsets relative to the segment. Functions come first, because only they have a graph embedding.
    pub(super) passages: Vec<Passage>,
    pub(super) graph_embeddings: QuantizedVectorIndex,
    pub(super) sentence_embeddings: QuantizedVectorIndex,
}

impl PassageIndex {
    /// Combines the passages of a segment's `files`.
    pub(super) fn assemble<'a>(files: impl Iterator<Item = (&'a IndexedFile, &'a [EmbeddedPassage])>) -> Result<Self> {
        let mut entries = Vec::new();
        for (file, passages) in files {
            entries.extend(passages.iter().map(|entry| (entry.passage.shift(file.tokens.start as isize), entry)));
        }
        // Row order breaks ties in a search, so it must not depend on thread scheduling.
        entries.sort_by_key(|(passage, entry)| (entry.graph_embedding.is_empty(), passage.code_start));
        let (mut passages, mut graph_codes, mut sentence_codes) = (Vec::new(), Vec::new(), Vec::new());
        for (passage, entry) in entries {
            passages.push(passage);
            graph_codes.extend(&entry.graph_embedding);
            sentence_codes.extend(&entry.sentence_embedding);
        }
        Self::new(passages, graph_codes.into(), sentence_codes.into())
    }

    fn new(passages: Vec<Passage>, graph_codes: MappedVec<i8>, sentence_codes: MappedVec<i8>) -> Result<Self> {
        Ok(Self {
            passages,
            graph_embeddings: QuantizedVectorIndex::build(graph_codes, GRAPH_EMBEDDING_SIZE)?,
            sentence_embeddings: QuantizedVectorIndex::build(sentence_codes, SENTENCE_EMBEDDING_SIZE)?,
        })
    }

    /// The inverse of [`Self::assemble`], for one file.
    pub(super) fn extract(&self, file: &IndexedFile) -> Vec<EmbeddedPassage> {
        let function_count = self.graph_embeddings.row_count();
        let function_rows = self.find_rows(0..function_count, file);
        let comment_rows = self.find_rows(function_count..self.passages.len(), file);
        let extract_row = |row: usize| EmbeddedPassage {
            passage: self.passages[row].shift(-(file.tokens.start as isize)),
            graph_embedding: if row < function_count { self.graph_embeddings.get_code(row).to_vec() } else { vec![] },
            sentence_embedding: self.sentence_embeddings.get_code(row).to_vec(),
        };
        function_rows.chain(comment_rows).map(extract_row).collect()
    }

    /// Narrows `rows`, which are sorted by `code_start`, to the passages of `file`.
    fn find_rows(&self, rows: Range<usize>, file: &IndexedFile) -> Range<usize> {
        let passages = &self.passages[rows.clone()];
        let find_row = |offset| rows.start + passages.partition_point(|passage| (passage.code_start as usize) < offset);
        find_row(file.tokens.start)..find_row(file.tokens.end + 1)
    }

    pub(super) fn write(&self, directory: &Path) -> Result<()> {
        fs::write(directory.join(PASSAGES_FILE), serde_json::to_vec(&self.passages)?)?;
        self.graph_embeddings.codes.write(&directory.join(GRAPH_EMBEDDINGS_FILE))?;
        self.sentence_embeddings.codes.write(&directory.join(SENTENCE_EMBEDDINGS_FILE))
    }

    pub(super) fn read(directory: &Path) -> Result<Self> {
        Self::new(
            serde_json::from_slice(&fs::read(directory.join(PASSAGES_FILE))?)?,
            MappedVec::map(&directory.join(GRAPH_EMBEDDINGS_FILE))?,
            MappedVec::map(&directory.join(SENTENCE_EMBEDDINGS_FILE))?,
        )
    }

    pub(super) fn release_memory(&self) {
        self.graph_embeddings.codes.release_memory();
        self.sentence_embeddings.codes.release_memory();
    }
}
