//! Reads the source files of real projects.

use std::path::{Path, PathBuf};

use retrograph::index::file::find_skip_reason;
use retrograph::syntax::{Document, Language, lines};

use crate::support::Sandbox;

const FILES_PER_DIRECTORY: usize = 50;

/// The indexable files under `directory`, with relative paths and LF line endings.
pub fn iter_documents(directory: &Path) -> impl Iterator<Item = Document> {
    let entries = walkdir::WalkDir::new(directory).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).filter_map(move |entry| {
        let Document { language, text, .. } = Document::read(entry.path(), Language::from_path(entry.path())?).ok()?;
        let relative_path = entry.path().strip_prefix(directory).ok()?.to_owned();
        let document = Document::new(relative_path, language, text.replace("\r\n", "\n"));
        find_skip_reason(&document).is_none().then_some(document)
    })
}

pub fn count_lines(document: &Document) -> usize {
    lines::get_line_number(&document.text, document.text.len())
}

/// Copies files from `directories` until `line_count` reaches `target_line_count`, and returns the final count.
pub fn add_filler_files(
    sandbox: &Sandbox,
    directories: &[PathBuf],
    mut line_count: usize,
    target_line_count: usize,
) -> usize {
    for (index, document) in directories.iter().flat_map(|directory| iter_documents(directory)).enumerate() {
        if line_count >= target_line_count {
            break;
        }
        // The original directory names are dropped, since the indexer may exclude them.
        let file_name = document.path.file_name().unwrap().to_string_lossy();
        sandbox.write_file(&format!("bulk/{:04}/{index}-{file_name}", index / FILES_PER_DIRECTORY), &document.text);
        line_count += count_lines(&document);
    }
    line_count
}
