//! CodeGRAG's `<GraphEmb>` soft prompt: a linear projection from a graph embedding to one input embedding.

use anyhow::{Context, Result};

use super::math::dot_product;
use super::trained_weights::Adapter;
use super::vocabulary::Token;

/// Set in the ID of a soft token, which puts it outside every vocabulary.
const SOFT_TOKEN_FLAG: Token = 1 << 31;

#[derive(Clone)]
pub struct SoftToken {
    /// The placeholder in the prompt. It is a hash of `graph_embedding`, so a different graph invalidates the KV cache
    /// like any other changed token.
    pub token: Token,
    /// `[hidden_size]`
    pub embedding: Vec<f32>,
    pub graph_embedding: Vec<f32>,
}

pub struct SoftPrompt {
    /// `[hidden_size, GRAPH_EMBEDDING_SIZE]`
    weight: Vec<f32>,
    /// `[hidden_size]`
    bias: Vec<f32>,
}

impl SoftPrompt {
    pub(super) fn from_adapter(adapter: &Adapter) -> Result<Self> {
        let read_tensor =
            |name| adapter.read_tensor(name)?.with_context(|| format!("the adapter has no tensor `{name}`"));
        Ok(Self { weight: read_tensor("soft.weight")?, bias: read_tensor("soft.bias")? })
    }

    /// A projection without weights, for exporting the prompts on which an adapter is trained.
    pub fn untrained() -> Self {
        Self { weight: Vec::new(), bias: Vec::new() }
    }

    pub fn create_token(&self, graph_embedding: &[f32]) -> SoftToken {
        let rows = self.weight.chunks(graph_embedding.len()).zip(&self.bias);
        let embedding = rows.map(|(row, bias)| bias + dot_product(row, graph_embedding)).collect();
        let token = SOFT_TOKEN_FLAG | xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(graph_embedding)) as Token;
        SoftToken { token, embedding, graph_embedding: graph_embedding.to_vec() }
    }
}
