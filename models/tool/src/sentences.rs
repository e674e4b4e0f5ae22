//! `lab sentences`: embeds texts with the frozen sentence encoder.

use std::path::PathBuf;

use anyhow::Result;
use retrograph::cli::CommandContext;
use retrograph::model::EmbeddingModels;
use retrograph::model::sentence_encoder::SENTENCE_EMBEDDING_SIZE;

use crate::json_lines::read_json_lines;
use crate::tensors::TensorFile;

#[derive(clap::Args)]
pub struct Arguments {
    /// A JSON Lines file of strings
    texts: PathBuf,
    /// Truncate each text to this many WordPiece tokens
    #[arg(long = "pieces", value_parser = clap::value_parser!(u16).range(2..=512))]
    max_tokens: u16,
    /// The safetensors file to write
    #[arg(long)]
    output: PathBuf,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<()> {
    let models = EmbeddingModels::load(&context.ensure_assets(&context.load_settings(None)?)?)?;
    let mut embeddings = Vec::new();
    for text in read_json_lines::<String>(&arguments.texts)? {
        embeddings.extend(models.sentence_encoder.embed_text(&text, arguments.max_tokens.into())?);
    }
    TensorFile::default().add_f32("keys", &embeddings, &[SENTENCE_EMBEDDING_SIZE])?.write(&arguments.output)
}
