//! Classifies directories: project roots, the home directory, and external code (dependencies and build output).

use std::path::{Path, PathBuf};

use crate::settings::PROJECT_FILE;

/// A directory that contains one of these entries is external.
const EXTERNAL_MARKERS: [&str; 3] = ["pyvenv.cfg", "conda-meta", "CMakeCache.txt"];
const EXTERNAL_DIRECTORY_NAMES: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];
/// Groups of entries that mark a project root, in descending order of precedence.
const ROOT_MARKERS: [&[&str]; 2] =
    [&[PROJECT_FILE, ".git"], &["pyproject.toml", "setup.py", "compile_commands.json", "CMakeLists.txt"]];

/// Returns the root of the project that contains `file`, or the file's directory if no ancestor has a root marker.
pub fn find_project_root(file: &Path) -> &Path {
    file.parent().map_or(file, find_marked_ancestor)
}

/// Returns the root of the project that contains `directory`. External code counts as a separate project.
pub(super) fn find_enclosing_project(directory: &Path) -> &Path {
    let root = find_marked_ancestor(directory);
    if is_external_directory(directory) || is_in_external_directory(directory, root) { directory } else { root }
}

fn find_marked_ancestor(directory: &Path) -> &Path {
    let find_ancestor = |markers: &&[&str]| {
        let mut ancestors = directory.ancestors().filter(|ancestor| !contains_home_directory(ancestor));
        ancestors.find(|ancestor| contains_any(ancestor, markers))
    };
    ROOT_MARKERS.iter().find_map(find_ancestor).unwrap_or(directory)
}

/// Removes duplicates from `roots`, and directories that are indexed as a part of another root.
pub fn filter_outermost_roots(roots: &[PathBuf]) -> impl Iterator<Item = &PathBuf> {
    roots.iter().enumerate().filter_map(|(index, root)| {
        let is_duplicate = roots[..index].contains(root);
        let is_nested = root.is_dir() && roots.iter().any(|other| other != root && root.starts_with(other));
        (!is_duplicate && !is_nested).then_some(root)
    })
}

/// Whether a directory between `root` and `path` is external.
pub(super) fn is_in_external_directory(path: &Path, root: &Path) -> bool {
    path.ancestors().take_while(|&ancestor| ancestor != root).skip(1).any(is_external_directory)
}

pub(super) fn is_external_directory(directory: &Path) -> bool {
    EXTERNAL_DIRECTORY_NAMES.iter().any(|name| directory.ends_with(name)) || contains_any(directory, &EXTERNAL_MARKERS)
}

/// Whether `directory` is the home directory, one of its ancestors, or a file system root. These are never indexed,
/// because they are not projects and may contain private files.
pub fn contains_home_directory(directory: &Path) -> bool {
    directory.parent().is_none()
        || dirs::home_dir().and_then(|home| home.canonicalize().ok()).is_some_and(|home| home.starts_with(directory))
}

fn contains_any(directory: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| directory.join(name).exists())
}
