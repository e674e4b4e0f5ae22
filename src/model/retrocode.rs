//! Inference of the RETROcode layers, which `models/architectures/retrocode.py` defines.
//!
//! The layers are stateless: each call scores one position, so a rejected draft needs no rollback.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use ort::session::Session;
use ort::value::{Tensor, TensorRef};

use super::embeddings::TokenEmbeddings;
use super::feature_schema::{FeatureSchema, METADATA_KEY};
use super::runtime::Runtime;
use super::sentence_encoder::SENTENCE_EMBEDDING_SIZE;
use super::trained_weights::{LayerFiles, WeightSource};
use super::vocabulary::Token;

/// The number of neighbours that each chunk attends to.
pub const NEIGHBOUR_COUNT: usize = 4;
/// The length of the paper's `N`.
pub const NEIGHBOUR_PREFIX_TOKENS: usize = 6;
/// The length of the paper's `F`. It exceeds the chunk length, because similar lines of code do not align exactly.
pub const NEIGHBOUR_CONTINUATION_TOKENS: usize = 10;
pub const NEIGHBOUR_TOKENS: usize = NEIGHBOUR_PREFIX_TOKENS + NEIGHBOUR_CONTINUATION_TOKENS;
/// The self-attention's window over the hidden states of the line.
pub const MAX_LINE_STATES: usize = 40;

pub struct Retrocode {
    neighbour_encoder: Session,
    decoder: Session,
    embeddings: Arc<TokenEmbeddings>,
    suffix_gate: LazySuffixGate,
}

/// The evaluation baseline. It is loaded on first use, so the server never reads it.
struct LazySuffixGate {
    runtime: Runtime,
    source: WeightSource,
    session: Option<Session>,
}

/// The output of the neighbour encoder for one chunk.
pub struct EncodedNeighbours {
    pub tokens: Vec<Token>,
    states: Vec<f32>,
}

pub struct CrossAttentionInputs<'a> {
    pub neighbours: &'a EncodedNeighbours,
    pub use_neighbours: bool,
    /// The sentence encoder's hidden states, one row per token of the intent.
    pub intent_states: Option<&'a [f32]>,
}

/// The candidate tokens at one position. [`FeatureSchema`] names the columns of the features.
pub struct CandidateBatch<'a> {
    pub tokens: &'a [Token],
    /// One row per token.
    pub candidate_features: &'a [f32],
    /// The backbone's log-probability of each token, followed by that of all other tokens combined.
    pub log_probabilities: &'a [f32],
    pub position_features: &'a [f32],
}

impl Retrocode {
    /// Fails if the layers were trained on other features than this build computes.
    pub(super) fn load(runtime: &Runtime, files: &LayerFiles, embeddings: Arc<TokenEmbeddings>) -> Result<Self> {
        let decoder = create_session(runtime, &files.decoder, "decoder")?;
        verify_feature_schema(&decoder, &files.source)?;
        Ok(Self {
            neighbour_encoder: create_session(runtime, &files.neighbour_encoder, "neighbour encoder")?,
            decoder,
            embeddings,
            suffix_gate: LazySuffixGate { runtime: runtime.clone(), source: files.source.clone(), session: None },
        })
    }

    /// `tokens` has [`NEIGHBOUR_COUNT`] rows of [`NEIGHBOUR_TOKENS`].
    pub fn encode_neighbours(&mut self, tokens: Vec<Token>) -> Result<EncodedNeighbours> {
        let shape = [NEIGHBOUR_COUNT, NEIGHBOUR_TOKENS, self.embeddings.hidden_size];
        let embeddings = Tensor::from_array((shape, self.embeddings.read_rows(&tokens)?))?;
        let outputs = self.neighbour_encoder.run(ort::inputs![embeddings])?;
        Ok(EncodedNeighbours { states: outputs[0].try_extract_tensor::<f32>()?.1.to_vec(), tokens })
    }

    /// Returns the probability of each candidate at the position after the last row of `line_states`.
    pub fn score_candidates(
        &mut self,
        line_states: &[f32],
        inputs: &CrossAttentionInputs,
        candidates: &CandidateBatch,
    ) -> Result<Vec<f32>> {
        let CrossAttentionInputs { neighbours, use_neighbours, intent_states } = *inputs;
        let (use_intent, intent_states) =
            (intent_states.is_some(), intent_states.unwrap_or(&[0.0; SENTENCE_EMBEDDING_SIZE]));
        let (hidden_size, candidate_count) = (self.embeddings.hidden_size, candidates.tokens.len());
        let line_states = &line_states[line_states.len().saturating_sub(MAX_LINE_STATES * hidden_size)..];
        let candidate_embeddings = self.embeddings.read_rows(candidates.tokens)?;
        let neighbour_matches: Vec<f32> = candidates
            .tokens
            .iter()
            .flat_map(|candidate| neighbours.tokens.iter().map(move |token| f32::from(candidate == token)))
            .collect();
        let outputs = self.decoder.run(ort::inputs![
            "hidden_states" => view_as_matrix(line_states, line_states.len() / hidden_size)?,
            "neighbour_states" => view_as_matrix(&neighbours.states, neighbours.tokens.len())?,
            "use_neighbours" => Tensor::from_array(([1], vec![f32::from(use_neighbours)]))?,
            "intent_states" => view_as_matrix(intent_states, intent_states.len() / SENTENCE_EMBEDDING_SIZE)?,
            "use_intent" => Tensor::from_array(([1], vec![f32::from(use_intent)]))?,
            "candidate_embeddings" => view_as_matrix(&candidate_embeddings, candidate_count)?,
            "neighbour_matches" => view_as_matrix(&neighbour_matches, candidate_count)?,
            "candidate_features" => view_as_matrix(candidates.candidate_features, candidate_count)?,
            "log_probabilities" => view_as_matrix(candidates.log_probabilities, 1)?,
            "position_features" => view_as_matrix(candidates.position_features, 1)?,
        ])?;
        Ok(outputs[0].try_extract_tensor::<f32>()?.1[..candidate_count].to_vec())
    }

    /// Scores the candidates with the evaluation baseline, which uses only the features of exact suffix matches.
    pub fn score_with_suffix_gate(&mut self, candidates: &CandidateBatch) -> Result<Vec<f32>> {
        let candidate_count = candidates.tokens.len();
        let outputs = self.suffix_gate.get_or_load()?.run(ort::inputs![
            "candidate_features" => view_as_matrix(candidates.candidate_features, candidate_count)?,
            "log_probabilities" => view_as_matrix(candidates.log_probabilities, 1)?,
        ])?;
        Ok(outputs[0].try_extract_tensor::<f32>()?.1[..candidate_count].to_vec())
    }
}

impl LazySuffixGate {
    fn get_or_load(&mut self) -> Result<&mut Session> {
        match &mut self.session {
            Some(session) => Ok(session),
            unloaded => {
                let session = create_session(&self.runtime, &self.source.read_suffix_gate()?, "suffix gate")?;
                verify_feature_schema(&session, &self.source)?;
                Ok(unloaded.insert(session))
            }
        }
    }
}

fn create_session(runtime: &Runtime, model: &[u8], name: &str) -> Result<Session> {
    let mut builder = runtime.small_model_session_builder()?;
    builder.commit_from_memory(model).with_context(|| format!("cannot load the {name} of the RETROcode layers"))
}

fn verify_feature_schema(session: &Session, source: &WeightSource) -> Result<()> {
    let metadata = session.metadata()?.custom(METADATA_KEY);
    FeatureSchema::built_in().verify_metadata(metadata.as_deref()).map_err(|difference| {
        anyhow!(source.format_retraining_error(&format!("were trained on a different feature schema ({difference})")))
    })
}

fn view_as_matrix(values: &[f32], row_count: usize) -> ort::Result<TensorRef<'_, f32>> {
    TensorRef::from_array_view(([row_count, values.len() / row_count], values))
}
