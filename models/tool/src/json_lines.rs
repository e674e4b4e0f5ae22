//! Reads JSON Lines files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

/// Fails if the file has no values.
pub fn read_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let values: Result<Vec<T>, _> = serde_json::Deserializer::from_slice(&bytes).into_iter().collect();
    let values = values.with_context(|| format!("cannot parse {}", path.display()))?;
    ensure!(!values.is_empty(), "{} is empty", path.display());
    Ok(values)
}
