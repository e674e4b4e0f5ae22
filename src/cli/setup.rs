//! `retrograph setup`.

use std::path::PathBuf;

use anyhow::Result;

use super::context::CommandContext;
use super::paths::canonicalize_directory;
use crate::escape::escape_line;
use crate::model::Models;
use crate::setup::{AssetSource, Assets, FetchPolicy};

#[derive(clap::Args)]
pub struct Arguments {
    /// Download the original files to DIR without installing them, for use on an offline machine
    #[arg(long = "save", value_name = "DIR", conflicts_with = "source_directory")]
    output_directory: Option<PathBuf>,
    /// Install from a directory that --save created, without network access
    #[arg(long = "from", value_name = "DIR")]
    source_directory: Option<PathBuf>,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<String> {
    let settings = context.load_settings(None)?;
    if let Some(output_directory) = &arguments.output_directory {
        Assets::download_originals(&settings, output_directory, &context.progress)?;
        return Ok(output_directory.display().to_string());
    }
    let source_directory = arguments.source_directory.as_deref().map(canonicalize_directory).transpose()?;
    let source = source_directory.as_deref().map_or(AssetSource::Network, AssetSource::Directory);
    let assets = Assets::resolve(&settings, FetchPolicy::Setup(source), &context.progress)?;
    // Verifies the installation.
    Models::load(&assets, &settings)?;
    eprintln!("device: {}", escape_line(&assets.describe_device()));
    Ok(assets.backbone_directory.display().to_string())
}
