//! The tensors of one output file, which `models/data/examples.py` reads.

use std::path::Path;

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use half::f16;
use retrograph::completion::retrieval::{
    CandidateFeatures, Candidates, ExactMatchFeatures, MAX_CANDIDATES, PositionFeatures,
};
use retrograph::model::Token;
use retrograph::model::retrocode::{NEIGHBOUR_COUNT, NEIGHBOUR_TOKENS};
use retrograph::model::sentence_encoder::SENTENCE_EMBEDDING_SIZE;

use crate::tensors::{TensorFile, convert_to_f16};

pub struct LineMetadata {
    pub target_count: usize,
    /// Whether `retrograph eval` would score the line.
    pub is_scored: bool,
    pub has_code_below: bool,
    pub has_pending_intent: bool,
}

#[derive(Default)]
pub struct Shard {
    /// The fields of [`LineMetadata`], then the start and end row of the line's `intent_states`.
    lines: Vec<[u32; 6]>,
    intent_states: Vec<f16>,
    /// One row per chunk. The remaining fields have one row per target token.
    neighbour_tokens: Vec<Token>,
    hidden_states: Vec<f16>,
    candidate_tokens: Vec<Token>,
    candidate_features: Vec<f16>,
    /// The last column is the total of all tokens that are not candidates.
    log_probabilities: Vec<f32>,
    position_features: Vec<f16>,
    /// The candidate count and the target's index, which is [`MAX_CANDIDATES`] if the target is not a candidate.
    labels: Vec<[u32; 2]>,
}

impl Shard {
    pub fn add_line(&mut self, metadata: LineMetadata, hidden_states: &[f32], intent_states: &[f32]) {
        // Consecutive lines with the same intent share its rows.
        let intent_states: Vec<f16> = convert_to_f16(intent_states).collect();
        if !self.intent_states.ends_with(&intent_states) {
            self.intent_states.extend(&intent_states);
        }
        let intent_end = self.intent_states.len() / SENTENCE_EMBEDDING_SIZE;
        let intent_start = intent_end - intent_states.len() / SENTENCE_EMBEDDING_SIZE;
        self.lines.push([
            metadata.target_count as u32,
            metadata.is_scored.into(),
            metadata.has_code_below.into(),
            metadata.has_pending_intent.into(),
            intent_start as u32,
            intent_end as u32,
        ]);
        self.hidden_states.extend(convert_to_f16(hidden_states));
    }

    pub fn add_neighbours(&mut self, tokens: &[Token]) {
        self.neighbour_tokens.extend(tokens);
    }

    pub fn add_position(&mut self, candidates: &Candidates, target: Token) {
        let count = candidates.tokens.len();
        let target_index = candidates.tokens.iter().position(|&token| token == target).unwrap_or(MAX_CANDIDATES);
        self.labels.push([count as u32, target_index as u32]);
        self.candidate_tokens.extend(pad_candidates(&candidates.tokens));
        self.candidate_features.extend(convert_to_f16(bytemuck::cast_slice(&pad_candidates(&candidates.features))));
        self.log_probabilities.extend(pad_candidates(&candidates.log_probabilities[..count]));
        self.log_probabilities.push(candidates.log_probabilities[count]);
        self.position_features.extend(convert_to_f16(candidates.as_batch().position_features));
    }

    pub fn write(&self, path: &Path, hidden_size: usize, chunk_tokens: usize) -> Result<()> {
        TensorFile::default()
            .add_i32("lines", self.lines.as_flattened(), &[6])?
            .add_f16("intents", &self.intent_states, &[SENTENCE_EMBEDDING_SIZE])?
            .add_i32("neighbours", &self.neighbour_tokens, &[NEIGHBOUR_COUNT, NEIGHBOUR_TOKENS])?
            .add_f16("states", &self.hidden_states, &[hidden_size])?
            .add_i32("candidates", &self.candidate_tokens, &[MAX_CANDIDATES])?
            .add_f16("evidence", &self.candidate_features, &[MAX_CANDIDATES, count_features::<CandidateFeatures>()])?
            .add_f32("priors", &self.log_probabilities, &[MAX_CANDIDATES + 1])?
            .add_f16("situation", &self.position_features, &[count_features::<PositionFeatures>()])?
            .add_i32("answers", self.labels.as_flattened(), &[2])?
            .add_metadata("chunk", chunk_tokens)
            .add_metadata("exact_evidence", count_features::<ExactMatchFeatures>())
            .write(path)
    }
}

fn pad_candidates<T: Pod>(values: &[T]) -> Vec<T> {
    let mut padded = values.to_vec();
    padded.resize(MAX_CANDIDATES, Zeroable::zeroed());
    padded
}

fn count_features<T>() -> usize {
    size_of::<T>() / size_of::<f32>()
}
