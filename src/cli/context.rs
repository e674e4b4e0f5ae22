//! Loads the settings, models and indexes that commands need.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::progress::TerminalProgress;
use crate::cache;
use crate::index::file::SkipReason;
use crate::index::{EmbeddingProgress, PassageEmbedder, Project, Snapshot, filter_outermost_roots};
use crate::model::{EmbeddingModels, Models, Vocabulary};
use crate::settings::Settings;
use crate::setup::Assets;

/// Embedding takes a few seconds within these limits. Tokens bound the parsing time, and passages the inference time.
const MAX_FAST_TOKEN_COUNT: usize = 128 << 10;
const MAX_FAST_PASSAGE_COUNT: usize = 1000;

pub struct CommandContext {
    /// The `KEY=VALUE` arguments of `--set`.
    pub setting_overrides: Vec<String>,
    pub progress: TerminalProgress,
}

/// Whether a command computes the embeddings that the stored index lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum EmbeddingPolicy {
    StoredOnly,
    ComputeIfFast,
    ComputeAll,
}

pub struct UpdatedProjects {
    pub projects: Vec<Project>,
    /// The number of files that were new or had changed.
    pub updated_file_count: usize,
}

impl CommandContext {
    pub fn load_settings(&self, project_root: Option<&Path>) -> Result<Settings> {
        Settings::for_command(project_root, &self.setting_overrides)
    }

    pub fn ensure_assets(&self, settings: &Settings) -> Result<Assets> {
        Assets::ensure_installed(settings, &self.progress)
    }

    pub fn load_models(&self, settings: &Settings) -> Result<Models> {
        Models::load(&self.ensure_assets(settings)?, settings)
    }

    /// Loads only the models that indexing needs, which excludes the backbone.
    pub fn load_embedder(&self, settings: &Settings) -> Result<PassageEmbedder> {
        let assets = self.ensure_assets(settings)?;
        Ok(PassageEmbedder::new(Arc::new(EmbeddingModels::load(&assets)?), Arc::new(Vocabulary::load(&assets)?)))
    }

    pub fn build_snapshot(
        &self,
        root: &Path,
        settings: &Settings,
        embedder: &mut PassageEmbedder,
        policy: EmbeddingPolicy,
    ) -> Result<Snapshot> {
        Ok(Snapshot::from_projects(&self.update_projects(root, settings, embedder, policy)?.projects))
    }

    /// Updates the indexes of `root`, which must be canonical, and of the additional roots in `settings`.
    pub fn update_projects(
        &self,
        root: &Path,
        settings: &Settings,
        embedder: &mut PassageEmbedder,
        policy: EmbeddingPolicy,
    ) -> Result<UpdatedProjects> {
        let cache_directory = cache::get_root_directory()?;
        let mut result = UpdatedProjects { projects: Vec::new(), updated_file_count: 0 };
        for root in list_index_roots(root, settings) {
            let mut project = Project::open(&root, &settings.exclude, &cache_directory, &embedder.vocabulary)?;
            // Fails before the update, so that a typo in an ignore file does not discard the stored index.
            if project.list_skipped().contains(&(&root, SkipReason::InvalidExclusions)) {
                project.check_exclusions()?;
            }
            for problem in project.get_problems() {
                log::warn!("{problem}");
            }
            project.load_embeddings(embedder);
            result.updated_file_count += project.update(&embedder.vocabulary, &self.progress, |_| ())?;
            project.purge(&embedder.vocabulary)?;
            if let Some(reason) = project.get_root_skip_reason() {
                bail!("`pairs`: {}: {reason}", root.display());
            }
            self.embed_passages(&mut project, settings, embedder, policy)?;
            result.projects.push(project);
        }
        Ok(result)
    }

    fn embed_passages(
        &self,
        project: &mut Project,
        settings: &Settings,
        embedder: &mut PassageEmbedder,
        policy: EmbeddingPolicy,
    ) -> Result<()> {
        if policy == EmbeddingPolicy::StoredOnly {
            return Ok(());
        }
        let pending_count = project.count_pending_passages(embedder, MAX_FAST_TOKEN_COUNT);
        let is_fast = pending_count.is_some_and(|count| count <= MAX_FAST_PASSAGE_COUNT);
        if !is_fast {
            if policy == EmbeddingPolicy::ComputeIfFast {
                return Ok(());
            }
            embedder.set_thread_count(settings.threads)?;
        }
        while project.embed_passages(embedder, &self.progress, || false)? == EmbeddingProgress::SegmentFinished {}
        Ok(())
    }
}

/// Returns `project_root` and the additional roots in `settings`, without those that are inside another.
pub fn list_index_roots(project_root: &Path, settings: &Settings) -> Vec<PathBuf> {
    let roots: Vec<_> = [project_root.to_owned()].into_iter().chain(settings.additional_roots()).collect();
    filter_outermost_roots(&roots).cloned().collect()
}
