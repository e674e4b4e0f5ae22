//! Reads the files that contain exclusion patterns, and retains the last valid patterns of each.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ignore::gitignore::Gitignore;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::settings::{self, PROJECT_FILE};
use crate::syntax::lines;

/// The rule files that can appear in any directory.
pub(super) const RULE_FILE_NAMES: [(RuleKind, &str); 4] = [
    (RuleKind::ProjectSettings, PROJECT_FILE),
    (RuleKind::RetrographIgnore, ".retrographignore"),
    (RuleKind::Ignore, ".ignore"),
    (RuleKind::GitIgnore, ".gitignore"),
];

/// In ascending order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RuleKind {
    GitGlobal,
    GitExclude,
    GitIgnore,
    Ignore,
    RetrographIgnore,
    ProjectSettings,
}

#[derive(Clone)]
pub(super) struct RuleFile {
    pub(super) kind: RuleKind,
    /// The last valid patterns. `None` if the file has never been valid.
    pub(super) matcher: Option<Arc<Gitignore>>,
    /// The error message, if the file is currently invalid.
    pub(super) problem: Option<String>,
}

type CompiledPatterns = (Vec<String>, Arc<Gitignore>);

#[derive(Default)]
pub(super) struct RuleFileCache {
    /// Keyed by the file's path and the directory that its patterns are relative to.
    last_valid: Mutex<FxHashMap<(PathBuf, PathBuf), CompiledPatterns>>,
}

impl RuleFileCache {
    /// Reads the file at `path`, whose patterns are relative to `base`. Returns `None` if there is no such file.
    pub(super) fn load(&self, kind: RuleKind, path: &Path, base: &Path) -> Option<RuleFile> {
        let key = (path.to_owned(), base.to_owned());
        let Some(patterns) = read_patterns(kind, path).transpose() else {
            self.last_valid.lock().remove(&key);
            return None;
        };
        let mut last_valid = self.last_valid.lock();
        let result = patterns.and_then(|patterns| {
            if last_valid.get(&key).is_none_or(|(previous, _)| *previous != patterns) {
                let matcher = Arc::new(settings::compile_patterns(base, &patterns)?);
                last_valid.insert(key.clone(), (patterns, matcher));
            }
            Ok(())
        });
        Some(RuleFile {
            kind,
            matcher: last_valid.get(&key).map(|(_, matcher)| Arc::clone(matcher)),
            problem: result.err().map(|error| settings::format_exclusion_problem(&path.display(), &error)),
        })
    }
}

fn read_patterns(kind: RuleKind, path: &Path) -> Result<Option<Vec<String>>> {
    if kind == RuleKind::ProjectSettings {
        return settings::read_exclude(path);
    }
    // `.ignore/` is a common scratch directory, and `/dev/null` is how git's global file is disabled.
    if path.is_dir() || path == "/dev/null" {
        return Ok(None);
    }
    Ok(settings::read_text(path)?.map(|text| lines::iter_lines(&text).map(str::to_owned).collect()))
}

/// The path of `info/exclude` for the repository, submodule or linked worktree at `directory`.
pub(super) fn find_git_exclude_file(directory: &Path) -> PathBuf {
    let read_text = |path: &Path| settings::read_text(path).ok().flatten();
    let mut git_directory = directory.join(".git");
    if let Some(target) = read_text(&git_directory).as_ref().and_then(|text| text.strip_prefix("gitdir:")) {
        git_directory = directory.join(target.trim());
    }
    if let Some(common_directory) = read_text(&git_directory.join("commondir")) {
        git_directory.push(common_directory.trim());
    }
    git_directory.join("info/exclude")
}
