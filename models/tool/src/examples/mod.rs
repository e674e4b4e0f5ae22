//! `examples`: exports training examples for the RETROcode layers.
//!
//! Each line is masked in the buffer, and its part of the file is excluded from the index, so that no example can
//! retrieve its own target.

mod augmentation;
mod builder;
mod shard;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use retrograph::cli::CommandContext;
use retrograph::eval::EvalHarness;
use retrograph::progress::ProgressTask;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::project::ProjectArguments;
use augmentation::Augmenter;
use builder::ExampleBuilder;
use shard::Shard;

const LINES_PER_GROUP: usize = 48;
/// A task has few lines, so many share a file. A sampled line group gets its own file.
const TASKS_PER_SHARD: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    project: ProjectArguments,
    /// The number of line groups to write
    #[arg(long = "runs")]
    group_count: usize,
    /// The output directory. Existing files are kept, so an interrupted export resumes
    #[arg(long = "output")]
    output_directory: PathBuf,
    /// The directory that caches the hidden states of this backbone
    #[arg(long = "states")]
    states_directory: PathBuf,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<()> {
    let Arguments { project, group_count, output_directory, states_directory } = arguments;
    let (project, mut models) = project.load(context)?;
    let mut groups = project.select_line_groups(LINES_PER_GROUP)?.take(*group_count);
    let groups_per_shard = if project.tasks.is_some() { TASKS_PER_SHARD } else { 1 };
    fs::create_dir_all(output_directory)?;
    fs::create_dir_all(states_directory)?;

    let hidden_size = models.backbone.embeddings.hidden_size;
    let mut builder = ExampleBuilder { harness: EvalHarness::new(&mut models)?, project: &project, states_directory };
    let progress = ProgressTask::begin(&context.progress, "Writing examples", *group_count as u64);
    for shard_index in 0.. {
        let shard_groups: Vec<_> = groups.by_ref().take(groups_per_shard).collect();
        if shard_groups.is_empty() {
            break;
        }
        let path = output_directory.join(format!("{shard_index:04}.safetensors"));
        if !path.exists() {
            let mut shard = Shard::default();
            for group in &shard_groups {
                let seed = xxh3_64_with_seed(group.document.text.as_bytes(), shard_index);
                builder.add_group(&mut shard, group, &mut Augmenter::new(seed, project.is_augmented()))?;
            }
            shard.write(&path, hidden_size, project.ablation.chunk_tokens)?;
        }
        progress.set_position((shard_index + 1) * groups_per_shard as u64);
    }
    Ok(())
}
