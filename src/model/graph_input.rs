//! Converts a graph to the input tensors of the graph neural network.

use std::sync::Arc;

use anyhow::Result;
use half::f16;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::sentence_encoder::{SentenceEncoder, mean_pool};
use crate::graph::Graph;
use crate::syntax::comments;

/// A larger graph is truncated, to bound inference time and memory.
const MAX_NODES: usize = 768;
const MAX_WORDS_PER_TEXT: usize = 6;
const MAX_TOKENS_PER_WORD: usize = 8;
const WORD_CACHE_CAPACITY: usize = 8192;

#[derive(Default)]
pub struct GraphInput<'a> {
    /// The distinct texts of all nodes and edges.
    pub texts: Vec<&'a str>,
    /// Rows of `[text_index, node_kind]`.
    pub nodes: Vec<[i64; 2]>,
    /// Rows of `[source_node_index, target_node_index, text_index]`.
    pub edges: Vec<[i64; 3]>,
}

impl<'a> GraphInput<'a> {
    pub fn from_graph(graph: &'a Graph) -> Self {
        let mut texts = Vec::new();
        let mut text_indices = FxHashMap::default();
        let mut intern_text = |text: &'a str| {
            *text_indices.entry(text).or_insert_with(|| {
                texts.push(text);
                texts.len() as i64 - 1
            })
        };
        let nodes =
            graph.nodes.iter().take(MAX_NODES).map(|node| [intern_text(&node.text), node.kind as i64]).collect();
        let retained_edges = graph.edges.iter().filter(|edge| edge.from.max(edge.to) < MAX_NODES);
        let edges = retained_edges.map(|edge| [edge.from as i64, edge.to as i64, intern_text(&edge.text)]).collect();
        Self { texts, nodes, edges }
    }
}

/// Embeds the text of a node or an edge as the mean of its word embeddings. A project has far fewer distinct words than
/// identifiers, so most words are served from the cache.
pub struct GraphTextEncoder {
    sentence_encoder: Arc<SentenceEncoder>,
    word_cache: Mutex<FxHashMap<String, Box<[f16]>>>,
}

impl GraphTextEncoder {
    pub fn new(sentence_encoder: Arc<SentenceEncoder>) -> Self {
        Self { sentence_encoder, word_cache: Mutex::default() }
    }

    pub fn encode(&self, text: &str) -> Result<Vec<f32>> {
        let mut word_embeddings = Vec::new();
        for word in comments::split_identifier(text).into_iter().take(MAX_WORDS_PER_TEXT) {
            word_embeddings.extend(self.get_or_compute_embedding(word)?.iter().copied().map(f16::to_f32));
        }
        Ok(mean_pool(&word_embeddings))
    }

    fn get_or_compute_embedding(&self, word: String) -> Result<Box<[f16]>> {
        if let Some(embedding) = self.word_cache.lock().get(&word) {
            return Ok(embedding.clone());
        }
        let embedding = self.sentence_encoder.embed_text(&word, MAX_TOKENS_PER_WORD)?;
        let embedding: Box<[f16]> = embedding.into_iter().map(f16::from_f32).collect();
        let mut word_cache = self.word_cache.lock();
        if word_cache.len() == WORD_CACHE_CAPACITY {
            word_cache.clear();
        }
        word_cache.insert(word, embedding.clone());
        Ok(embedding)
    }
}
