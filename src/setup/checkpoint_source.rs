//! Locates and fetches the checkpoint that the `backbone` setting selects.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::asset_source::AssetSource;
use super::checkpoint::{SHARD_INDEX_FILE, list_shard_files};
use super::hub::Repository;
use super::manifest;
use crate::model::assets::{CONFIG_FILE, TOKENIZER_FILE};
use crate::model::config::ModelConfig;
use crate::progress::Progress;
use crate::settings::Settings;

pub enum CheckpointSource<'a> {
    Default,
    /// The name of a Hugging Face repository.
    Hub(&'a str),
    Directory(&'a Path),
}

impl<'a> CheckpointSource<'a> {
    pub fn from_settings(settings: &'a Settings) -> Self {
        match settings.backbone.as_deref() {
            None => Self::Default,
            Some(path) if Path::new(path).is_absolute() => Self::Directory(Path::new(path)),
            Some(name) => Self::Hub(name),
        }
    }

    /// Returns a string that changes when the checkpoint does. A hub checkpoint is identified by its name only, so
    /// later commits to its repository are not downloaded.
    pub fn compute_cache_key(&self) -> Result<String> {
        match self {
            Self::Default => Ok(manifest::BACKBONE.revision.to_owned()),
            Self::Hub(name) => Ok((*name).to_owned()),
            Self::Directory(directory) => [CONFIG_FILE, TOKENIZER_FILE]
                .map(String::from)
                .into_iter()
                .chain(list_shard_files(directory)?)
                .map(|file_name| format_file_stamp(&directory.join(file_name)))
                .collect(),
        }
    }

    /// Returns the directory that contains the checkpoint: `download_directory`, unless the checkpoint is local.
    pub fn fetch(&self, source: AssetSource, download_directory: &Path, progress: &dyn Progress) -> Result<PathBuf> {
        match (self, source) {
            (Self::Directory(directory), _) => return Ok(directory.to_path_buf()),
            (Self::Default, _) => source.fetch(&manifest::BACKBONE, download_directory, progress)?,
            (Self::Hub(name), AssetSource::Network) => download_checkpoint(name, download_directory, progress)?,
            (Self::Hub(name), AssetSource::Directory(_)) => {
                bail!("`--from` cannot install {name}: set `backbone` to the directory that contains its checkpoint")
            }
        }
        Ok(download_directory.to_owned())
    }
}

fn format_file_stamp(path: &Path) -> Result<String> {
    let metadata = fs::metadata(path).with_context(|| format!("`backbone` requires {}", path.display()))?;
    Ok(format!("{path:?} {} {:?}", metadata.len(), metadata.modified()?))
}

fn download_checkpoint(repository_name: &str, directory: &Path, progress: &dyn Progress) -> Result<()> {
    let repository = Repository::resolve_default_branch(repository_name)?;
    repository.fetch_required(CONFIG_FILE, directory, progress)?;
    // Reject an unsupported model before downloading its weights.
    ModelConfig::read(directory)?;
    repository.fetch_required(TOKENIZER_FILE, directory, progress)?;
    repository.fetch_optional(SHARD_INDEX_FILE, directory, progress)?;
    list_shard_files(directory)?
        .iter()
        .try_for_each(|file_name| repository.fetch_required(file_name, directory, progress))
}
