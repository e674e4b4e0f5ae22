//! The installed files from which the models are loaded. The `setup` module creates them.

use std::path::PathBuf;

use super::runtime::Device;
use super::trained_weights::TrainedWeights;

pub const CONFIG_FILE: &str = "config.json";
pub const TOKENIZER_FILE: &str = "tokenizer.json";
pub const DECODER_FILE: &str = "decoder.onnx";
pub const LM_HEAD_FILE: &str = "output.onnx";
pub const TOKEN_EMBEDDINGS_FILE: &str = "embeddings.bf16";
pub const SENTENCE_ENCODER_FILE: &str = "model.onnx";

pub struct Assets {
    /// The path of ONNX Runtime's shared library.
    pub runtime_library: PathBuf,
    /// Contains the backbone after its conversion for `device`.
    pub backbone_directory: PathBuf,
    pub sentence_encoder_directory: PathBuf,
    pub trained_weights: TrainedWeights,
    pub device: Device,
    /// Why CUDA is unavailable, if `device = "auto"` fell back to the CPU.
    pub(crate) cpu_fallback_reason: Option<String>,
}

impl Assets {
    /// Returns the name of the device, followed by the reason for a fallback to the CPU.
    pub fn describe_device(&self) -> String {
        match &self.cpu_fallback_reason {
            Some(reason) => format!("{}, since {reason}", self.device),
            None => self.device.to_string(),
        }
    }
}
