//! The models that embed functions and comments for search: the sentence encoder and CodeGRAG's graph neural network
//! (GNN). The GNN's weights are compiled into the binary.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ort::session::Session;
use ort::value::{Tensor, TensorRef};
use parking_lot::Mutex;

use super::assets::Assets;
use super::graph_input::{GraphInput, GraphTextEncoder};
use super::runtime::Runtime;
use super::sentence_encoder::{SENTENCE_EMBEDDING_SIZE, SentenceEncoder};
use crate::graph::Graph;

pub const GRAPH_EMBEDDING_SIZE: usize = 256;
const GRAPH_ENCODER_ONNX: &[u8] = include_bytes!("../../models/trained/expert.onnx");
const INTENT_PROJECTION_ONNX: &[u8] = include_bytes!("../../models/trained/expert_intent.onnx");

/// Shared by the completion worker and the indexer.
pub struct EmbeddingModels {
    pub sentence_encoder: Arc<SentenceEncoder>,
    pub graph_text_encoder: GraphTextEncoder,
    graph_encoder: Mutex<Session>,
    intent_projection: Mutex<Session>,
    /// A hash of the GNN's weights. Stored embeddings are valid only for the same value.
    pub fingerprint: u64,
    runtime: Runtime,
    sentence_encoder_directory: PathBuf,
}

impl EmbeddingModels {
    pub fn load(assets: &Assets) -> Result<Self> {
        Self::new(Runtime::start(&assets.runtime_library, assets.device)?, &assets.sentence_encoder_directory)
    }

    /// Loads a second instance with separate sessions, which can run in parallel with this one.
    pub fn try_clone(&self) -> Result<Self> {
        Self::new(self.runtime.clone(), &self.sentence_encoder_directory)
    }

    fn new(runtime: Runtime, sentence_encoder_directory: &Path) -> Result<Self> {
        let sentence_encoder = Arc::new(SentenceEncoder::load(&runtime, sentence_encoder_directory)?);
        let load_session =
            |model| anyhow::Ok(Mutex::new(runtime.small_model_session_builder()?.commit_from_memory(model)?));
        Ok(Self {
            graph_text_encoder: GraphTextEncoder::new(Arc::clone(&sentence_encoder)),
            sentence_encoder,
            graph_encoder: load_session(GRAPH_ENCODER_ONNX)?,
            intent_projection: load_session(INTENT_PROJECTION_ONNX)?,
            fingerprint: xxhash_rust::xxh3::xxh3_64(GRAPH_ENCODER_ONNX),
            runtime,
            sentence_encoder_directory: sentence_encoder_directory.into(),
        })
    }

    /// Returns the GraphEmb of `graph`, a unit vector: `[GRAPH_EMBEDDING_SIZE]`.
    pub fn embed_graph(&self, graph: &Graph) -> Result<Vec<f32>> {
        let GraphInput { texts, nodes, edges } = GraphInput::from_graph(graph);
        let text_embeddings =
            texts.iter().map(|text| self.graph_text_encoder.encode(text)).collect::<Result<Vec<_>>>()?.concat();
        let inputs = ort::inputs![
            "texts" => Tensor::from_array(([texts.len(), SENTENCE_EMBEDDING_SIZE], text_embeddings))?,
            "nodes" => TensorRef::from_array_view(([nodes.len(), 2], nodes.as_flattened()))?,
            "edges" => TensorRef::from_array_view(([edges.len(), 3], edges.as_flattened()))?,
        ];
        Ok(self.graph_encoder.lock().run(inputs)?[0].try_extract_tensor::<f32>()?.1.to_vec())
    }

    /// Predicts the GraphEmb of the code that a sentence describes.
    pub fn predict_graph_embedding(&self, sentence_embedding: &[f32]) -> Result<Vec<f32>> {
        let inputs = ort::inputs![TensorRef::from_array_view(([1, SENTENCE_EMBEDDING_SIZE], sentence_embedding))?];
        Ok(self.intent_projection.lock().run(inputs)?[0].try_extract_tensor::<f32>()?.1.to_vec())
    }
}
