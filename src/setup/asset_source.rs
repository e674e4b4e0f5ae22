//! The source of the unconverted files: the network, or a directory written by `retrograph setup --save`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::hub::{Repository, compute_sha256};
use super::manifest::{ModelManifest, PinnedFile};
use crate::progress::Progress;

const MAX_SEARCH_DEPTH: usize = 6;

#[derive(Clone, Copy)]
pub enum AssetSource<'a> {
    Network,
    Directory(&'a Path),
}

impl AssetSource<'_> {
    /// Writes the files of `manifest` into `output_directory`, and verifies their checksums.
    pub fn fetch(self, manifest: &ModelManifest, output_directory: &Path, progress: &dyn Progress) -> Result<()> {
        for file in manifest.files {
            match self {
                Self::Network => Repository::from_manifest(manifest).fetch_pinned(file, output_directory, progress)?,
                Self::Directory(directory) => {
                    let path = find_pinned_file(directory, file).with_context(|| {
                        format!(
                            "{} has no intact {} of {}: create it with `retrograph setup --save DIR`",
                            directory.display(),
                            file.name,
                            manifest.repository
                        )
                    })?;
                    fs::copy(path, output_directory.join(file.file_name()))?;
                }
            }
        }
        Ok(())
    }
}

/// Matches by content, so that any directory layout works and files with the same name are not confused.
fn find_pinned_file(directory: &Path, file: &PinnedFile) -> Option<PathBuf> {
    walk_files(directory).find(|path| {
        fs::metadata(path).is_ok_and(|metadata| metadata.len() == file.size)
            && File::open(path).and_then(compute_sha256).is_ok_and(|sha256| sha256 == file.sha256)
    })
}

pub fn walk_files(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let walker = WalkDir::new(directory).follow_links(true).max_depth(MAX_SEARCH_DEPTH).sort_by_file_name();
    walker.into_iter().flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}
