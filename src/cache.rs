//! The user's cache directory. Each entry is a directory that is written atomically and lists the checksums of its
//! files, so an entry that is incomplete or corrupt is detected and built again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};
use tempfile::TempDir;
use xxhash_rust::xxh3::Xxh3;

use crate::platform::files::create_owner_only_directory;

const CHECKSUMS_FILE: &str = "checksums.json";
/// Must stay the same across versions, so that staging directories abandoned by an older version are removed.
const STAGING_PREFIX: &str = ".draft-";

/// Returns `RETROGRAPH_CACHE` if it is set, and otherwise `retrograph` in the system's cache directory.
pub fn get_root_directory() -> Result<PathBuf> {
    let configured = env::var_os("RETROGRAPH_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let root = configured.or_else(|| Some(dirs::cache_dir()?.join("retrograph")));
    Ok(std::path::absolute(root.context("cannot determine the cache directory: set RETROGRAPH_CACHE")?)?)
}

/// Creates `path` and its parents with access for the user only, because an index contains the user's code.
pub fn create_private_directory(path: &Path) -> Result<()> {
    create_owner_only_directory(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Calls `write` with a staging directory, adds the checksums, and renames the directory to `target`. If `target`
/// already exists with valid checksums, it is kept.
pub fn write_atomically(target: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let parent = target.parent().with_context(|| format!("{} has no parent directory", target.display()))?;
    let staging_directory = create_staging_directory(parent)?;
    write(staging_directory.path())?;
    write_checksums(staging_directory.path())?;
    if verify_checksums(target) {
        return Ok(());
    }
    remove_directory(target);
    match fs::rename(staging_directory.path(), target) {
        // The rename also fails if another process has just written the same entry.
        Err(error) if !verify_checksums(target) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Whether `directory` has a checksum list, and every listed file matches it.
pub fn verify_checksums(directory: &Path) -> bool {
    let Ok(json) = fs::read(directory.join(CHECKSUMS_FILE)) else { return false };
    let Ok(checksums) = serde_json::from_slice::<BTreeMap<String, u64>>(&json) else { return false };
    checksums.iter().all(|(name, &expected)| compute_checksum(&directory.join(name)).ok() == Some(expected))
}

/// Lists the directories in `parent`, except for staging directories.
pub fn list_directories(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    list_all_directories(parent).filter(|directory| !is_staging_directory(directory))
}

/// Removes the staging directories in `parent`. The caller must hold a lock that excludes other writers.
pub fn remove_stale_staging(parent: &Path) {
    remove_matching(parent, |name| name.starts_with(STAGING_PREFIX));
}

/// Removes the directories in `parent` whose names satisfy `predicate`.
pub fn remove_matching(parent: &Path, predicate: impl Fn(&str) -> bool) {
    for directory in list_all_directories(parent) {
        if directory.file_name().is_some_and(|name| predicate(&name.to_string_lossy())) {
            remove_directory(&directory);
        }
    }
}

/// Removes `directory` recursively. A failure is only logged, because the next cleanup retries it.
pub fn remove_directory(directory: &Path) {
    if let Err(error) = fs::remove_dir_all(directory) {
        log::debug!("cannot remove {}: {error}", directory.display());
    }
}

fn create_staging_directory(parent: &Path) -> Result<TempDir> {
    create_private_directory(parent)?;
    let directory = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(parent);
    directory.with_context(|| format!("cannot write to {}", parent.display()))
}

fn list_all_directories(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| path.is_dir())
}

fn is_staging_directory(directory: &Path) -> bool {
    directory.file_name().is_some_and(|name| name.to_string_lossy().starts_with(STAGING_PREFIX))
}

fn write_checksums(directory: &Path) -> Result<()> {
    let mut checksums = BTreeMap::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        checksums.insert(entry.file_name().to_string_lossy().into_owned(), compute_checksum(&entry.path())?);
    }
    Ok(fs::write(directory.join(CHECKSUMS_FILE), serde_json::to_vec(&checksums)?)?)
}

fn compute_checksum(path: &Path) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    io::copy(&mut io::BufReader::with_capacity(1 << 18, File::open(path)?), &mut hasher)?;
    Ok(hasher.digest())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_write_leaves_no_entry_and_corrupt_entry_is_replaced() {
        let parent = tempfile::tempdir().unwrap();
        let target = parent.path().join("entry");
        let write = |directory: &Path| Ok(fs::write(directory.join("data"), "good")?);
        assert!(
            write_atomically(&target, |directory| write(directory).and(Err(anyhow::anyhow!("disk full")))).is_err()
        );
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);

        write_atomically(&target, write).unwrap();
        assert!(verify_checksums(&target));
        fs::write(target.join("data"), "gooD").unwrap();
        assert!(!verify_checksums(&target));
        write_atomically(&target, write).unwrap();
        assert!(verify_checksums(&target));
    }
}
