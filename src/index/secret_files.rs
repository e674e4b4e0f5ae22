//! Recognizes files that contain secrets by their paths.

use std::path::Path;

const FILE_STEM_SUFFIXES: [&str; 4] = ["secret", "secrets", "credentials", "passwords"];
/// Directories named `credentials` or `passwords` usually contain the code that handles them.
const DIRECTORY_SUFFIXES: [&str; 2] = ["secret", "secrets"];

pub(super) fn has_secret_file_name(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    stem == "local_settings" || FILE_STEM_SUFFIXES.iter().any(|suffix| stem.ends_with(suffix))
}

/// Directories at or above `project_root` are ignored.
pub(super) fn is_secret_file(path: &Path, project_root: &Path) -> bool {
    let directories = path.strip_prefix(project_root).ok().and_then(Path::parent).into_iter().flatten();
    let mut names = directories.map(|name| name.to_string_lossy().to_ascii_lowercase());
    has_secret_file_name(path) || names.any(|name| DIRECTORY_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_components_below_the_project_root_are_matched() {
        let root = Path::new("/srv/secrets/app");
        for path in ["secrets/prod/db.py", "Secrets/db.py", "a/.secrets/db.py", "WifiSecrets.h", "local_settings.py"] {
            assert!(is_secret_file(&root.join(path), root), "{path}");
        }
        for path in ["db.py", "secretary/db.py", "secret_sharing.py", "credentials/provider.py"] {
            assert!(!is_secret_file(&root.join(path), root), "{path}");
        }
    }
}
