//! The `models` directory of the user's cache. Each asset is a subdirectory that is written atomically, with checksums.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::asset_source::AssetSource;
use super::hub;
use crate::cache;
use crate::progress::{Progress, ProgressTask};

/// What to do if an asset is missing or corrupt.
#[derive(Clone, Copy)]
pub enum FetchPolicy<'a> {
    /// Return an error.
    Never,
    /// Download it. The CUDA libraries are first downloaded only if `device` is `"cuda"`.
    OnDemand,
    /// Install it from the given source, including the CUDA libraries if `device` is `"auto"` and a GPU is available.
    Setup(AssetSource<'a>),
}

pub struct AssetCache<'a> {
    pub directory: PathBuf,
    pub policy: FetchPolicy<'a>,
    pub progress: &'a dyn Progress,
}

impl<'a> AssetCache<'a> {
    pub fn open(policy: FetchPolicy<'a>, progress: &'a dyn Progress) -> Result<Self> {
        Ok(Self { directory: cache::get_root_directory()?.join("models"), policy, progress })
    }

    /// Returns the directory of the asset `name`. If it is missing or corrupt, calls
    /// `install(source, download_directory, staging_directory)`, which writes the asset into `staging_directory`.
    ///
    /// `download_directory` is kept after a failure, so that the next attempt can resume.
    pub fn get_or_install(
        &self,
        name: &str,
        install: impl FnOnce(AssetSource, &Path, &Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let directory = self.directory.join(name);
        if cache::verify_checksums(&directory) {
            return Ok(directory);
        }
        let source = match self.policy {
            FetchPolicy::Never => {
                let hint =
                    if hub::is_offline() { format!(". {}", hub::describe_offline_mode()) } else { String::new() };
                bail!("{} is missing or corrupt: run `retrograph setup`{hint}", directory.display())
            }
            FetchPolicy::OnDemand => AssetSource::Network,
            FetchPolicy::Setup(source) => source,
        };
        let _lock = self.acquire_lock()?;
        // Another process may have installed the asset while this one waited for the lock.
        if cache::verify_checksums(&directory) {
            return Ok(directory);
        }
        if directory.exists() {
            log::info!("{} is corrupt and will be reinstalled", directory.display());
        }
        cache::remove_stale_staging(&self.directory);
        let download_directory = directory.with_added_extension("download");
        cache::create_private_directory(&download_directory)?;
        cache::write_atomically(&directory, |staging_directory| {
            install(source, &download_directory, staging_directory)
        })?;
        fs::remove_dir_all(download_directory)?;
        Ok(directory)
    }

    pub fn remove_outdated(&self, is_outdated: impl Fn(&str) -> bool) {
        cache::remove_matching(&self.directory, is_outdated);
    }

    /// Serializes installation between processes. The operating system releases the lock of a killed process.
    fn acquire_lock(&self) -> Result<File> {
        cache::create_private_directory(&self.directory)?;
        let file = File::create(self.directory.join("lock"))
            .with_context(|| format!("cannot write to {}", self.directory.display()))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let _task =
                ProgressTask::begin(self.progress, "Waiting for another retrograph process to finish downloading", 0);
            file.lock()?;
        }
        Ok(file)
    }
}
