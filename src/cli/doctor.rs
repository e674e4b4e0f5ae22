//! `retrograph doctor`. It does not download anything or modify an index.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use walkdir::WalkDir;

use super::context::{CommandContext, list_index_roots};
use super::output::print_output;
use super::paths::canonicalize_directory;
use crate::cache;
use crate::escape::escape_line;
use crate::index::{PassageEmbedder, Project};
use crate::model::Models;
use crate::settings::{DEFAULT_BACKBONE, Settings};
use crate::setup::{Assets, FetchPolicy};
use crate::syntax::read_compile_databases;

/// About the size of a small project's index.
const PROBE_BYTES: usize = 8 << 20;
/// The depth of a project's index below the cache directory: indexes, tokenizer, project.
const INDEX_DIRECTORY_DEPTH: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project directory
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
}

/// Prints each result immediately, since some checks take seconds.
#[derive(Default)]
struct DoctorReport {
    problem_count: usize,
}

impl DoctorReport {
    fn print_info(&self, label: &str, text: &str) {
        // A broken pipe is handled when the summary is printed.
        _ = print_output(&format!("{label:12}{}", escape_line(text)));
    }

    fn print_problem(&mut self, label: &str, text: &str) {
        self.problem_count += 1;
        self.print_info(label, &format!("PROBLEM: {text}"));
    }

    fn print_result(&mut self, label: &str, result: Result<String>) {
        match result {
            Ok(text) => self.print_info(label, &text),
            Err(error) => self.print_problem(label, &format!("{error:#}")),
        }
    }
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<String> {
    let root = canonicalize_directory(&arguments.directory)?;
    let mut report = DoctorReport::default();
    report.print_info("retrograph", env!("CARGO_PKG_VERSION"));
    let (settings, problems) = Settings::with_assignments(Some(&root), &context.setting_overrides);
    for problem in &problems {
        report.print_problem("settings", problem);
    }
    report.print_result("cache", check_cache().map(|directory| directory.display().to_string()));
    check_compile_databases(&root, &mut report);
    match check_models(context, &settings) {
        Ok((assets, models)) => {
            print_model_info(&report, &settings, &assets, &models);
            for root in list_index_roots(&root, &settings) {
                report.print_result("index", check_index(&root, &settings, &models));
            }
        }
        Err(error) => report.print_problem("models", &format!("{error:#}")),
    }
    match report.problem_count {
        0 => Ok("\nNo problem was found.".to_owned()),
        1 => bail!("1 problem was found"),
        count => bail!("{count} problems were found"),
    }
}

/// Returns the cache directory, if an index can be written there.
fn check_cache() -> Result<PathBuf> {
    let root = cache::get_root_directory()?;
    let format_failure = |directory: &Path| {
        let directory = directory.display();
        format!("cannot write to {directory}; free disk space, fix its permissions, or set RETROGRAPH_CACHE")
    };
    cache::create_private_directory(&root)
        .and_then(|()| write_probe(&root, PROBE_BYTES))
        .with_context(|| format_failure(&root))?;
    // Installed models are only read, so their directory may be read-only.
    let entries = WalkDir::new(&root).min_depth(1).max_depth(INDEX_DIRECTORY_DEPTH).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| entry.file_type().is_dir() && entry.file_name() != "models").flatten() {
        // A running server may have deleted the directory after it was listed.
        if let Err(error) = write_probe(entry.path(), 0)
            && entry.path().exists()
        {
            return Err(error.context(format_failure(entry.path())));
        }
    }
    Ok(root)
}

/// Detects a full disk, on which an empty file can still be created. The bytes are random to prevent compression.
fn write_probe(directory: &Path, byte_count: usize) -> Result<()> {
    let mut bytes = vec![0; byte_count];
    fastrand::Rng::new().fill(&mut bytes);
    let mut file = tempfile::tempfile_in(directory)?;
    file.write_all(&bytes)?;
    Ok(file.sync_data()?)
}

/// Stops at the first valid database, as name resolution does.
fn check_compile_databases(root: &Path, report: &mut DoctorReport) {
    for (path, entries) in read_compile_databases(root) {
        let path = path.display();
        match entries {
            Ok(entries) => return report.print_info("includes", &format!("{path}: {} entries", entries.len())),
            Err(error) => {
                report.print_problem("includes", &format!("{path} is not used: {error:#}; regenerate or delete it"));
            }
        }
    }
}

/// Includes a forward pass, because a model that loads can still fail to run.
fn check_models(context: &CommandContext, settings: &Settings) -> Result<(Assets, Models)> {
    let assets = Assets::resolve(settings, FetchPolicy::Never, &context.progress)?;
    let mut models = Models::load(&assets, settings)?;
    let tokens = models.vocabulary.encode("import os");
    let mut cache = models.backbone.create_cache()?;
    models.backbone.prefill(&mut cache, &tokens, None)?;
    let logits = models.backbone.compute_logits(cache.hidden_states(0..tokens.len()))?;
    ensure!(
        logits.concat().iter().all(|logit| logit.is_finite()),
        "the backbone returned non-finite logits; set `device` to \"cpu\""
    );
    Ok((assets, models))
}

fn print_model_info(report: &DoctorReport, settings: &Settings, assets: &Assets, models: &Models) {
    report.print_info("device", &format!("{}; {} threads", assets.describe_device(), settings.threads));
    report.print_info("runtime", &assets.runtime_library.display().to_string());
    let name = settings.backbone.as_deref().unwrap_or(DEFAULT_BACKBONE);
    let fim_note = if models.vocabulary.fim_tokens.is_some() { ", with fill-in-the-middle" } else { "" };
    report.print_info("backbone", &format!("{name}{fim_note}, in {}", assets.backbone_directory.display()));
    let trained_weights = match (models.soft_prompt.is_some(), models.retrocode.is_some()) {
        (true, true) => "adapter and RETROcode layers",
        (false, true) => "RETROcode layers",
        (true, false) => "adapter; for RETROcode layers, see `scripts/train --help`",
        (false, false) => "none; for RETROcode layers, see `scripts/train --help`",
    };
    report.print_info("trained", trained_weights);
    report.print_info("embeddings", &format!("all-MiniLM-L6-v2, in {}", assets.sentence_encoder_directory.display()));
}

fn check_index(root: &Path, settings: &Settings, models: &Models) -> Result<String> {
    let mut project = Project::open(root, &settings.exclude, &cache::get_root_directory()?, &models.vocabulary)
        .map_err(|error| anyhow!("{error:#}; run this command in a project directory"))?;
    project.check_exclusions()?;
    let (listed_count, current_count) = project.count_files();
    let skipped_count = project.list_skipped().len();
    let has_all_embeddings = project.load_embeddings(&PassageEmbedder::from_models(models)) == 0;
    let summary = if listed_count == 0 {
        "no Python or C++ files; if there are some, check .gitignore and `exclude`".to_owned()
    } else if current_count < listed_count || !has_all_embeddings {
        format!(
            "{current_count} of {listed_count} files are current; the server or `retrograph index` updates the index"
        )
    } else if skipped_count > 0 {
        format!("{listed_count} files, current; {skipped_count} are skipped, and `retrograph index` lists the reasons")
    } else {
        format!("{listed_count} files, current")
    };
    Ok(format!("{}: {summary}", root.display()))
}
