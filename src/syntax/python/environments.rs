//! Finds a project's virtual environments and conda environments, without running any of their programs.

use std::path::{Path, PathBuf};
use std::{env, fs};

const MAX_DIRECTORY_ENTRIES: usize = 10_000;
/// A directory that contains one of these entries is an environment.
const ENVIRONMENT_MARKERS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
const CONDA_ENVIRONMENT_FILES: [&str; 2] = ["environment.yml", "environment.yaml"];
const MAX_CONFIG_FILE_BYTES: u64 = 1 << 20;

/// Returns the `site-packages` directories of the environments under `root`, of the conda environment that the project
/// names, and of the active environment, in that order.
pub fn find_site_packages(root: &Path) -> Vec<PathBuf> {
    let is_environment = |directory: &PathBuf| ENVIRONMENT_MARKERS.iter().any(|marker| directory.join(marker).exists());
    let local = [root, &root.join(".pixi/envs")].map(list_directory).into_iter().flatten().filter(is_environment);
    let named = dirs::home_dir().and_then(|home| find_named_conda_environment(root, &home));
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    local
        .chain(named)
        .chain(active)
        .flat_map(|prefix| list_directory(&prefix.join("lib")).into_iter().chain([prefix.join("Lib")]))
        .map(|library_directory| library_directory.join("site-packages"))
        .filter(|directory| directory.is_dir())
        .collect()
}

/// Looks up the `name` from the project's `environment.yml` in conda's list of environments.
fn find_named_conda_environment(root: &Path, home: &Path) -> Option<PathBuf> {
    let config = CONDA_ENVIRONMENT_FILES.iter().find_map(|file_name| read_config_file(&root.join(file_name)))?;
    let name = config.lines().find_map(|line| line.strip_prefix("name:"))?.split_whitespace().next()?;
    let name = name.trim_matches(['"', '\'']);
    let prefixes = read_config_file(&home.join(".conda/environments.txt"))?;
    prefixes.lines().map(PathBuf::from).find(|prefix| prefix.file_name().is_some_and(|base_name| base_name == name))
}

fn read_config_file(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_CONFIG_FILE_BYTES)?;
    fs::read_to_string(path).ok()
}

fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(MAX_DIRECTORY_ENTRIES);
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conda_environment_is_found_by_name_in_environment_yml() {
        let directory = tempfile::tempdir().unwrap();
        let (root, home) = (directory.path(), &directory.path().join("home"));
        fs::create_dir_all(home.join(".conda")).unwrap();
        fs::write(home.join(".conda/environments.txt"), "/conda\n/conda/envs/lab2\n/conda/envs/lab\n").unwrap();
        assert_eq!(find_named_conda_environment(root, home), None);
        fs::write(root.join("environment.yml"), "channels: []\r\nname: 'lab'  # comment\r\n").unwrap();
        assert_eq!(find_named_conda_environment(root, home), Some("/conda/envs/lab".into()));
    }
}
