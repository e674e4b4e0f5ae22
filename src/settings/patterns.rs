//! Decoding, pattern syntax and error messages that are common to settings files and ignore files.

use std::fmt::Display;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and replaces invalid bytes. Returns `None` for a missing file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    if path
        .symlink_metadata()
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
    {
        return Ok(None);
    }
    let metadata = path.metadata()?;
    // Reading a pipe or a device could block forever.
    ensure!(metadata.is_file() && metadata.len() <= MAX_FILE_BYTES, "must be a regular file of at most 1 MiB");
    let text = encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned();
    ensure!(!text.contains('\0'), "contains a NUL byte: save it as UTF-8");
    Ok(Some(text))
}

/// Compiles `.gitignore` lines that are relative to `base`.
pub fn compile_patterns(base: &Path, patterns: &[String]) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(base);
    for (line_number, pattern) in (1..).zip(patterns) {
        let is_decoded = pattern.starts_with('#') || !pattern.contains(char::REPLACEMENT_CHARACTER);
        ensure!(is_decoded, "line {line_number} is not valid UTF-8");
        // The library's message quotes the line, and the file may be a symlink to a private file.
        ensure!(builder.add_line(None, pattern).is_ok(), "line {line_number} is not a valid glob pattern");
    }
    Ok(builder.build()?)
}

pub fn format_exclusion_problem(origin: &dyn Display, error: &anyhow::Error) -> String {
    format!("{origin}: {error:#}; until this is fixed, only code that its last valid version allowed is indexed")
}
