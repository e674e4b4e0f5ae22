//! The options that select a project, its tasks and an ablation.

use std::path::PathBuf;

use anyhow::Result;
use retrograph::cli::{CommandContext, EmbeddingPolicy, canonicalize_directory};
use retrograph::completion::{AblationConfig, TokenBudget, TokenScorer};
use retrograph::eval::{LineGroups, sample_training_groups};
use retrograph::index::{PassageEmbedder, Snapshot};
use retrograph::model::Models;

use crate::json_lines::read_json_lines;
use crate::tasks::Task;

#[derive(clap::Args)]
pub struct ProjectArguments {
    /// The project directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Use these tasks instead of the project's lines: JSON Lines with the keys path, before, wanted and after
    #[arg(long)]
    tasks: Option<PathBuf>,
    /// The components to disable
    #[arg(long = "without", value_delimiter = ',')]
    disabled: Vec<Component>,
    /// The chunk size in tokens
    #[arg(
        long = "chunk",
        default_value_t = AblationConfig::FULL.chunk_tokens as u8,
        value_parser = clap::value_parser!(u8).range(1..=32),
    )]
    chunk_tokens: u8,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Component {
    Project,
    Hybrid,
    Fallback,
    Substitution,
    Layers,
}

pub struct Project {
    pub index: Snapshot,
    pub tasks: Option<Vec<Task>>,
    pub ablation: AblationConfig,
    pub budget: TokenBudget,
}

impl ProjectArguments {
    pub fn load(&self, context: &CommandContext) -> Result<(Project, Models)> {
        let root = canonicalize_directory(&self.directory)?;
        let settings = context.load_settings(Some(&root))?;
        let ablation = self.to_ablation();
        let models = context.load_models(&settings)?;
        let mut embedder = PassageEmbedder::from_models(&models);
        embedder.anonymizes_comments = ablation.substitution;
        let index = context
            .build_snapshot(&root, &settings, &mut embedder, EmbeddingPolicy::ComputeAll)?
            .with_chunk_size(ablation.chunk_tokens, &models.vocabulary)?;
        let tasks = self.tasks.as_deref().map(read_json_lines).transpose()?;
        let budget = TokenBudget::from_settings(&settings, models.device());
        Ok((Project { index, tasks, ablation, budget }, models))
    }

    fn to_ablation(&self) -> AblationConfig {
        let is_enabled = |component| !self.disabled.contains(&component);
        AblationConfig {
            scorer: if is_enabled(Component::Layers) { TokenScorer::Retrocode } else { TokenScorer::Backbone },
            project: is_enabled(Component::Project),
            hybrid: is_enabled(Component::Hybrid),
            fallback: is_enabled(Component::Fallback),
            substitution: is_enabled(Component::Substitution),
            chunk_tokens: self.chunk_tokens.into(),
            ..AblationConfig::FULL
        }
    }
}

impl Project {
    /// One group per task or, without tasks, groups of `line_count` lines that are sampled from the project.
    pub fn select_line_groups(&self, line_count: usize) -> Result<LineGroups> {
        let Some(tasks) = &self.tasks else { return Ok(sample_training_groups(&self.index, line_count)) };
        let groups: Vec<_> = tasks.iter().map(Task::to_line_group).collect::<Result<_>>()?;
        Ok(Box::new(groups.into_iter()))
    }

    /// Random augmentation applies to sampled lines, but not to benchmark tasks.
    pub fn is_augmented(&self) -> bool {
        self.tasks.is_none()
    }
}
