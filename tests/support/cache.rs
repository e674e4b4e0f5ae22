//! Reads the contents of the cache directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use retrograph::model::Vocabulary;

use super::sandbox::ASSETS;

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::load(&ASSETS).unwrap());

/// Symlinks, such as those to the models, are not followed.
pub fn list_files(directory: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(directory).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// Returns the content of every file in `cache`, with tokens decoded. Files removed meanwhile are skipped.
pub fn read_cached_text(cache: &Path) -> String {
    let read_text = |file: &PathBuf| {
        let bytes = fs::read(file).unwrap_or_default();
        if file.ends_with("tokens") {
            VOCABULARY.decode(&bytemuck::pod_collect_to_vec(&bytes))
        } else {
            String::from_utf8_lossy(&bytes).into_owned()
        }
    };
    list_files(cache).iter().map(read_text).collect()
}
