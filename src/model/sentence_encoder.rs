//! The frozen sentence encoder, all-MiniLM-L6-v2.

use std::path::Path;

use anyhow::{Result, anyhow};
use ort::session::Session;
use ort::value::Tensor;
use parking_lot::Mutex;
use tokenizers::{EncodeOptions, Override, Tokenizer};

use super::assets::{SENTENCE_ENCODER_FILE, TOKENIZER_FILE};
use super::runtime::Runtime;

pub const SENTENCE_EMBEDDING_SIZE: usize = 384;
/// Comments and docstrings are truncated to this many WordPiece tokens.
pub const MAX_SENTENCE_TOKENS: usize = 48;

/// Shared by the completion worker and the indexer. The session is locked for one text at a time.
pub struct SentenceEncoder {
    session: Mutex<Session>,
    tokenizer: Tokenizer,
    encode_options: EncodeOptions,
}

impl SentenceEncoder {
    pub fn load(runtime: &Runtime, directory: &Path) -> Result<Self> {
        let path = directory.join(TOKENIZER_FILE);
        let tokenizer = tokenizers::from_file(&path).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        let mut encode_options = EncodeOptions::default();
        (encode_options.padding, encode_options.truncation) = (Override::Off, Override::Off);
        encode_options.encode_special_tokens = true;
        let session = runtime.small_model_session_builder()?.commit_from_file(directory.join(SENTENCE_ENCODER_FILE))?;
        Ok(Self { session: Mutex::new(session), tokenizer, encode_options })
    }

    /// Returns `[token_count, SENTENCE_EMBEDDING_SIZE]`, where `token_count` is at most `max_tokens`.
    ///
    /// Texts are not batched: the model quantizes activations with one scale per batch, so a result would depend on the
    /// other texts in the batch.
    pub fn compute_hidden_states(&self, text: &str, max_tokens: usize) -> Result<Vec<f32>> {
        let encodings = self.tokenizer.encode(text, &self.encode_options).wait().map_err(|error| anyhow!("{error}"))?;
        let mut input_ids: Vec<i64> = encodings[0].ids().iter().map(|&id| id.into()).collect();
        // Truncation keeps the final `[SEP]` token.
        let separator_index = input_ids.len() - 1;
        input_ids.drain((max_tokens - 1).min(separator_index)..separator_index);
        let shape = [1, input_ids.len()];
        let inputs = ort::inputs![
            "attention_mask" => Tensor::from_array((shape, vec![1_i64; input_ids.len()]))?,
            "token_type_ids" => Tensor::from_array((shape, vec![0_i64; input_ids.len()]))?,
            "input_ids" => Tensor::from_array((shape, input_ids))?,
        ];
        Ok(self.session.lock().run(inputs)?[0].try_extract_tensor::<f32>()?.1.to_vec())
    }

    /// Returns a unit vector: `[SENTENCE_EMBEDDING_SIZE]`.
    pub fn embed_text(&self, text: &str, max_tokens: usize) -> Result<Vec<f32>> {
        Ok(mean_pool(&self.compute_hidden_states(text, max_tokens)?))
    }
}

/// Returns the L2-normalized mean of `rows`, whose shape is `[row_count, SENTENCE_EMBEDDING_SIZE]`.
pub fn mean_pool(rows: &[f32]) -> Vec<f32> {
    let mut sum = vec![0.0; SENTENCE_EMBEDDING_SIZE];
    for row in rows.chunks(SENTENCE_EMBEDDING_SIZE) {
        sum.iter_mut().zip(row).for_each(|(total, value)| *total += value);
    }
    let norm = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::EPSILON);
    sum.into_iter().map(|value| value / norm).collect()
}
