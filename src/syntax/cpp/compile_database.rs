//! Finds and parses a project's `compile_commands.json`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;

const DATABASE_DIRECTORIES: [&str; 5] = ["", "build", "out", "cmake-build-debug", "cmake-build-release"];
const MAX_DATABASE_BYTES: u64 = 32 << 20;

#[derive(Deserialize)]
pub struct CompileCommand {
    pub directory: PathBuf,
    #[serde(default)]
    pub command: String,
    pub arguments: Option<Vec<String>>,
}

/// Yields each database under `root` in order of preference, with its entries or the reason why it is unusable.
pub fn read_compile_databases(root: &Path) -> impl Iterator<Item = (PathBuf, Result<Vec<CompileCommand>>)> {
    let paths = DATABASE_DIRECTORIES.iter().map(|directory| root.join(directory).join("compile_commands.json"));
    paths.filter(|path| path.symlink_metadata().is_ok()).map(|path| (path.clone(), read_entries(&path)))
}

fn read_entries(path: &Path) -> Result<Vec<CompileCommand>> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= MAX_DATABASE_BYTES, "it is larger than {} MiB", MAX_DATABASE_BYTES >> 20);
    // The parser's message can quote a command line, which may define a credential.
    serde_json::from_slice(&fs::read(path)?)
        .map_err(|error| anyhow!("invalid content at line {}, column {}", error.line(), error.column()))
}
