//! Validates path arguments.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::syntax::{Document, Language};

pub fn canonicalize_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot open {}", path.display()))
}

pub fn canonicalize_directory(path: &Path) -> Result<PathBuf> {
    let directory = canonicalize_path(path)?;
    ensure!(directory.is_dir(), "{} is not a directory", path.display());
    Ok(directory)
}

pub fn read_source(path: &Path) -> Result<Document> {
    let name = path.display();
    let Some(language) = Language::from_path(path) else {
        let extensions = Language::ALL.map(|language| language.spec().extensions).concat().join(", .");
        bail!("{name} is neither Python nor C++: the supported extensions are .{extensions}");
    };
    ensure!(path.is_file(), "{name} is not a regular file");
    Document::read(path, language).with_context(|| format!("cannot read {name}"))
}
