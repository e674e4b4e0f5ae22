//! Converts a Llama or Qwen2 checkpoint to two ONNX graphs, a token embedding matrix and a tokenizer.
//!
//! The decoder graph takes embeddings instead of token IDs, so that a prompt can contain a soft token. The language
//! model head is a separate graph, so that prefill does not compute logits.

mod llama;
mod onnx_builder;
mod onnx_proto;
mod quantize;
mod tokenizer;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use half::bf16;

use llama::{LlamaExporter, VOCABULARY_CHUNK_ROWS};
use onnx_builder::GraphBuilder;
pub(super) use onnx_builder::get_weights_file_name;
use tokenizer::convert_tokenizer;

use super::checkpoint::Checkpoint;
use crate::model::assets::{CONFIG_FILE, DECODER_FILE, LM_HEAD_FILE, TOKEN_EMBEDDINGS_FILE, TOKENIZER_FILE};
use crate::model::config::ModelConfig;
use crate::model::{Adapter, Device};
use crate::progress::{Progress, ProgressTask};

/// Merges `adapter` into the weights, and stores them as int8 for the CPU or as f16 for CUDA.
pub fn convert_checkpoint(
    checkpoint_directory: &Path,
    output_directory: &Path,
    adapter: Option<&Adapter>,
    device: Device,
    progress: &dyn Progress,
) -> Result<()> {
    let config = &ModelConfig::read(checkpoint_directory)?;
    let checkpoint = &Checkpoint::open(checkpoint_directory)?;
    // `fs::copy` would preserve a read-only mode.
    fs::write(output_directory.join(CONFIG_FILE), fs::read(checkpoint_directory.join(CONFIG_FILE))?)?;
    convert_tokenizer(&checkpoint_directory.join(TOKENIZER_FILE), &output_directory.join(TOKENIZER_FILE))?;

    let task = ProgressTask::begin(progress, "Converting the model", config.num_hidden_layers as u64);
    let create_exporter = |file_name| {
        let graph = GraphBuilder::create(&output_directory.join(file_name))?;
        anyhow::Ok(LlamaExporter { graph, checkpoint, config, adapter, device })
    };
    create_exporter(DECODER_FILE)?.export_decoder(&task)?;
    create_exporter(LM_HEAD_FILE)?.export_lm_head()?;
    export_token_embeddings(checkpoint, config, &output_directory.join(TOKEN_EMBEDDINGS_FILE))
}

/// Writes `[vocab_size, hidden_size]` as raw bf16 values.
fn export_token_embeddings(checkpoint: &Checkpoint, config: &ModelConfig, output_path: &Path) -> Result<()> {
    let mut file = File::create(output_path)?;
    for rows in
        checkpoint.read_tensor_chunks("model.embed_tokens.weight", VOCABULARY_CHUNK_ROWS * config.hidden_size)?
    {
        let rows: Vec<bf16> = rows?.into_iter().map(bf16::from_f32).collect();
        file.write_all(bytemuck::cast_slice(&rows))?;
    }
    Ok(())
}
