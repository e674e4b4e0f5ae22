//! The hyperparameters of a Llama or Qwen2 decoder. Field names are those of Hugging Face's `config.json`.

use std::f64::consts::TAU;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::assets::CONFIG_FILE;

const SUPPORTED_MODEL_TYPES: [&str; 2] = ["llama", "qwen2"];
const DEFAULT_ROPE_THETA: f64 = 10_000.0;

#[derive(Deserialize)]
pub struct ModelConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub rms_norm_eps: f32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rope_theta: Option<f64>,
    rope_scaling: Option<RopeConfig>,
    /// Replaces `rope_theta` and `rope_scaling` in newer checkpoints.
    rope_parameters: Option<RopeConfig>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct RopeConfig {
    rope_type: Option<String>,
    /// The name of `rope_type` in older checkpoints. Some checkpoints have both.
    r#type: Option<String>,
    rope_theta: Option<f64>,
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

impl ModelConfig {
    pub fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(CONFIG_FILE);
        Self::parse_file(&path).with_context(|| format!("cannot use {}", path.display()))
    }

    fn parse_file(path: &Path) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
        let model_type = json["model_type"].as_str().unwrap_or_default();
        ensure!(
            SUPPORTED_MODEL_TYPES.contains(&model_type),
            "unsupported model_type `{model_type}`: expected llama or qwen2"
        );
        ensure!(
            json["quantization_config"].is_null(),
            "quantized checkpoints are not supported: set `backbone` to the unquantized model"
        );
        let config = Self::deserialize(json)?;
        ensure!(
            config.num_attention_heads > 0 && config.hidden_size > 0,
            "num_attention_heads and hidden_size must be positive"
        );
        Ok(config)
    }

    pub fn num_key_value_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_dim(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    /// Returns the inverse frequencies of the rotary position embedding, in radians per position: `[head_dim / 2]`.
    pub fn compute_rope_inv_freq(&self) -> Result<Vec<f64>> {
        let rope = self.rope_parameters.clone().or(self.rope_scaling.clone()).unwrap_or_default();
        let theta = rope.rope_theta.or(self.rope_theta).unwrap_or(DEFAULT_ROPE_THETA);
        let pair_count = self.head_dim() / 2;
        (0..pair_count).map(|index| rope.scale_inv_freq(theta.powf(-(index as f64) / pair_count as f64))).collect()
    }
}

impl RopeConfig {
    /// Interpolates between `inv_freq` and `inv_freq / factor`, as `rope_type` specifies.
    fn scale_inv_freq(&self, inv_freq: f64) -> Result<f64> {
        let unscaled_weight = match self.rope_type.as_deref().or(self.r#type.as_deref()) {
            // Dynamic scaling applies only beyond the training context length, which prompts do not reach.
            None | Some("default" | "dynamic") => return Ok(inv_freq),
            Some("linear") => 0.0,
            Some("llama3") => {
                let period_count = self.original_max_position_embeddings * inv_freq / TAU;
                ((period_count - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor)).clamp(0.0, 1.0)
            }
            Some(rope_type) => {
                bail!("unsupported rope_type `{rope_type}`: expected default, dynamic, linear or llama3")
            }
        };
        Ok(inv_freq * (unscaled_weight + (1.0 - unscaled_weight) / self.factor))
    }
}

/// The names of the decoder graph's input and output for one buffer of the KV cache.
pub struct KvBufferNames {
    pub past: String,
    pub present: String,
}

/// Returns the names for the key buffer and the value buffer of a layer, in that order.
pub fn get_kv_buffer_names(layer_index: usize) -> [KvBufferNames; 2] {
    ["keys", "values"].map(|kind| KvBufferNames {
        past: format!("past_{kind}_{layer_index}"),
        present: format!("present_{kind}_{layer_index}"),
    })
}
