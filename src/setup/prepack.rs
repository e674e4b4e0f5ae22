//! Saves weights in the layout that the CPU kernels of ONNX Runtime use.
//!
//! Sessions memory-map prepacked weights, so all server processes share one copy. On a different CPU, the runtime packs
//! them again in memory.

use std::fs;
use std::path::Path;

use anyhow::Result;
use ort::session::builder::GraphOptimizationLevel;

use super::convert::get_weights_file_name;
use crate::model::{Runtime, convert_builder_error};

/// Replaces each model of `file_names` in `directory` with its prepacked version.
pub fn prepack_models(
    runtime: &Runtime,
    directory: &Path,
    file_names: &[&str],
    level: GraphOptimizationLevel,
) -> Result<()> {
    let output_directory = tempfile::tempdir_in(directory)?;
    for file_name in file_names {
        save_prepacked_model(runtime, &directory.join(file_name), &output_directory.path().join(file_name), level)?;
    }
    for entry in fs::read_dir(&output_directory)? {
        let entry = entry?;
        fs::rename(entry.path(), directory.join(entry.file_name()))?;
    }
    Ok(())
}

fn save_prepacked_model(
    runtime: &Runtime,
    input_path: &Path,
    output_path: &Path,
    level: GraphOptimizationLevel,
) -> Result<()> {
    let weights_file_name = get_weights_file_name(output_path);
    let config_entries = [
        ("session.optimized_model_external_initializers_file_name", weights_file_name.as_str()),
        ("session.save_external_prepacked_constant_initializers", "1"),
    ];
    let mut builder = runtime.small_model_session_builder()?;
    builder = builder.with_optimization_level(level).map_err(convert_builder_error)?;
    builder = builder.with_optimized_model_path(output_path).map_err(convert_builder_error)?;
    for (key, value) in config_entries {
        builder = builder.with_config_entry(key, value).map_err(convert_builder_error)?;
    }
    // The files are written as a side effect of creating the session.
    builder.commit_from_file(input_path)?;
    Ok(())
}
