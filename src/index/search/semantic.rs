//! Retrieves functions and commented code by their embeddings.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::searcher::{Searcher, TokenPosition};
use crate::index::passages::{Passage, PassageIndex};
use crate::index::segment_reader::SegmentReader;
use crate::model::sentence_encoder::MAX_SENTENCE_TOKENS;
use crate::model::{EmbeddingModels, dot_product};

/// The weight of graph similarity in the score of a text search. Sentence similarity has the rest.
const GRAPH_WEIGHT: f32 = 0.25;
/// A text search retrieves at least this many candidates by each kind of embedding before it reranks them.
const MIN_CANDIDATES: usize = 50;

pub struct Hit<'a> {
    pub passage: &'a Passage,
    /// The start of the function's body, or of the code below the comment.
    pub position: TokenPosition<'a>,
    /// The passage's range in the file's tokens, truncated at the excluded lines.
    pub tokens: Range<usize>,
    /// The cosine similarity to the query.
    pub similarity: f32,
    passage_index: &'a PassageIndex,
    row: usize,
}

impl Hit<'_> {
    /// Returns `None` for a comment.
    pub fn get_graph_embedding(&self) -> Option<Vec<f32>> {
        self.passage.is_function().then(|| self.passage_index.graph_embeddings.get_vector(self.row))
    }

    pub fn get_sentence_embedding(&self) -> Vec<f32> {
        self.passage_index.sentence_embeddings.get_vector(self.row)
    }
}

impl<'a> Searcher<'a> {
    /// Returns the functions with the most similar GraphEmb, best first. Omits those that overlap the excluded lines.
    pub fn find_similar_functions(&self, graph_embedding: &[f32], limit: usize) -> Result<Vec<Hit<'a>>> {
        let is_complete = |hit: &Hit| hit.tokens.len() == hit.passage.tokens.len();
        self.find_nearest_passages(|index| index.graph_embeddings.search(graph_embedding, limit), is_complete, limit)
    }

    /// Returns the passages with the most similar comment or docstring, best first.
    pub fn find_by_sentence(&self, sentence_embedding: &[f32], limit: usize) -> Result<Vec<Hit<'a>>> {
        self.find_nearest_passages(|index| index.sentence_embeddings.search(sentence_embedding, limit), |_| true, limit)
    }

    /// Returns the passages that match a natural-language `query`, best first. Both embeddings are used, so
    /// undocumented functions are found too.
    pub fn search(&self, query: &str, models: &EmbeddingModels, limit: usize) -> Result<Vec<Hit<'a>>> {
        let sentence_query = models.sentence_encoder.embed_text(query, MAX_SENTENCE_TOKENS)?;
        let graph_query = models.predict_graph_embedding(&sentence_query)?;
        let candidate_count = limit.max(MIN_CANDIDATES);
        let mut hits = self.find_by_sentence(&sentence_query, candidate_count)?;
        hits.extend(self.find_similar_functions(&graph_query, candidate_count)?);
        let mut seen = FxHashSet::default();
        hits.retain(|hit| seen.insert(std::ptr::from_ref(hit.passage)));
        for hit in &mut hits {
            hit.similarity = compute_combined_similarity(hit, &sentence_query, &graph_query);
        }
        hits.sort_by(|a, b| b.similarity.total_cmp(&a.similarity));
        remove_function_comments(&mut hits);
        hits.truncate(limit);
        Ok(hits)
    }

    /// `search` returns the row and the similarity of each candidate in one segment.
    fn find_nearest_passages(
        &self,
        search: impl Fn(&PassageIndex) -> Result<Vec<(usize, f32)>>,
        accept: impl Fn(&Hit) -> bool,
        limit: usize,
    ) -> Result<Vec<Hit<'a>>> {
        let mut hits = Vec::new();
        for reader in &self.readers {
            let Some(passage_index) = &reader.passages else { continue };
            for (row, similarity) in search(passage_index)? {
                hits.extend(self.resolve_hit(reader, passage_index, row, similarity).filter(&accept));
            }
        }
        hits.sort_by(|a, b| b.similarity.total_cmp(&a.similarity));
        hits.truncate(limit);
        Ok(hits)
    }

    fn resolve_hit(
        &self,
        reader: &'a SegmentReader,
        passage_index: &'a PassageIndex,
        row: usize,
        similarity: f32,
    ) -> Option<Hit<'a>> {
        let passage = &passage_index.passages[row];
        let position = self.resolve_position(reader, passage.code_start)?;
        let file_start = position.file.tokens.start;
        let (start, end) = (passage.tokens.start as usize - file_start, passage.tokens.end as usize - file_start);
        let visible = self.get_visible_range(&position);
        // A passage that starts in the excluded lines is the comment or function that is being completed.
        if start < visible.start {
            return None;
        }
        Some(Hit { passage, position, tokens: start..end.min(visible.end), similarity, passage_index, row })
    }
}

fn compute_combined_similarity(hit: &Hit, sentence_query: &[f32], graph_query: &[f32]) -> f32 {
    let sentence_similarity = dot_product(&hit.get_sentence_embedding(), sentence_query);
    let graph_similarity = match hit.get_graph_embedding() {
        Some(embedding) => dot_product(&embedding, graph_query),
        // A comment has no graph. For functions, graph similarity is typically half of sentence similarity.
        None => sentence_similarity / 2.0,
    };
    (1.0 - GRAPH_WEIGHT) * sentence_similarity + GRAPH_WEIGHT * graph_similarity
}

/// Removes the comments that directly precede a function in `hits`, since they duplicate that result.
fn remove_function_comments(hits: &mut Vec<Hit>) {
    let functions = hits.iter().filter(|hit| hit.passage.is_function());
    let function_starts: Vec<_> = functions.map(|hit| (hit.position.file.digest, hit.tokens.start + 1)).collect();
    hits.retain(|hit| {
        hit.passage.is_function() || !function_starts.contains(&(hit.position.file.digest, hit.position.token_index))
    });
}
