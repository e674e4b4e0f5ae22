//! `retrograph index`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use super::context::{CommandContext, EmbeddingPolicy, UpdatedProjects};
use super::paths::canonicalize_directory;
use crate::escape::escape_line;
use crate::index::{Project, Snapshot};

#[derive(clap::Args)]
pub struct Arguments {
    /// The project directory
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<String> {
    let root = canonicalize_directory(&arguments.directory)?;
    let settings = context.load_settings(Some(&root))?;
    let mut embedder = context.load_embedder(&settings)?;
    let start_time = Instant::now();
    let UpdatedProjects { mut projects, updated_file_count } =
        context.update_projects(&root, &settings, &mut embedder, EmbeddingPolicy::ComputeAll)?;
    let elapsed_seconds = start_time.elapsed().as_secs_f32();
    if let Some(error) = projects.iter_mut().find_map(Project::take_write_error) {
        return Err(error.context("cannot store the index"));
    }

    let snapshot = Snapshot::from_projects(&projects);
    let indexed_files: Vec<_> = snapshot.files().filter(|file| file.skip_reason.is_none()).collect();
    let token_count: usize = indexed_files.iter().map(|file| file.tokens.len()).sum();
    let mut lines = format_skipped_files(&projects, &root);
    lines.push(format!(
        "indexed: {}, {token_count} tokens; updated: {}, in {elapsed_seconds:.1} s",
        format_file_count(indexed_files.len()),
        format_file_count(updated_file_count),
    ));
    Ok(lines.join("\n"))
}

fn format_skipped_files(projects: &[Project], root: &Path) -> Vec<String> {
    let mut skipped: Vec<_> = projects.iter().flat_map(Project::list_skipped).collect();
    skipped.sort_by_key(|&(path, _)| path);
    skipped
        .iter()
        .map(|(path, reason)| format!("skipped {}: {reason}", path.strip_prefix(root).unwrap_or(path).display()))
        .map(|line| escape_line(&line))
        .collect()
}

fn format_file_count(count: usize) -> String {
    if count == 1 { "1 file".to_owned() } else { format!("{count} files") }
}
