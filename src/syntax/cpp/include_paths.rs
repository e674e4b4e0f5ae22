//! Finds the directories in which included headers are searched.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::compile_database::{CompileCommand, read_compile_databases};

const MAX_INCLUDE_DIRECTORIES: usize = 64;
const INCLUDE_FLAGS: [&str; 3] = ["-I", "-isystem", "-iquote"];
/// Common headers and directories of the C library. They are not resolved, because the model already knows them and
/// they would displace the project's definitions in the prompt.
#[rustfmt::skip]
const C_LIBRARY_HEADERS: [&str; 44] = [
    "alloca", "arpa", "asm", "assert", "bits", "ctype", "dirent", "dlfcn", "endian", "errno", "fcntl", "features",
    "fenv", "float", "getopt", "gnu", "inttypes", "limits", "linux", "locale", "malloc", "math", "memory", "netdb",
    "netinet", "poll", "pthread", "sched", "setjmp", "signal", "stdarg", "stdbool", "stddef", "stdint", "stdio",
    "stdlib", "string", "strings", "sys", "termios", "time", "unistd", "wchar", "wctype",
];

/// Returns the include directories of all entries in the project's `compile_commands.json`.
pub fn find_project_include_directories(root: &Path) -> Vec<PathBuf> {
    let commands = read_compile_databases(root).find_map(|(_, entries)| entries.ok());
    let mut include_directories = Vec::new();
    for CompileCommand { directory, command, arguments } in commands.unwrap_or_default() {
        let mut arguments = arguments.or_else(|| shlex::split(&command)).unwrap_or_default().into_iter();
        while let Some(argument) = arguments.next() {
            let flag_value = match INCLUDE_FLAGS.iter().find_map(|flag| argument.strip_prefix(flag)) {
                Some("") => arguments.next(),
                attached_value => attached_value.map(str::to_owned),
            };
            let Some(flag_value) = flag_value else { continue };
            let path = root.join(&directory).join(flag_value);
            if include_directories.len() < MAX_INCLUDE_DIRECTORIES && !include_directories.contains(&path) {
                include_directories.push(path);
            }
        }
    }
    include_directories
}

/// Returns the default search path for `header`. The compiler is not queried, since a project can name any program as
/// its compiler.
pub fn get_system_include_directories(header: &str) -> &'static [PathBuf] {
    static DIRECTORIES: LazyLock<Vec<PathBuf>> = LazyLock::new(find_system_include_directories);
    let first_component = header.split(['/', '.']).next().unwrap_or_default();
    if C_LIBRARY_HEADERS.contains(&first_component) { &[] } else { &DIRECTORIES }
}

fn find_system_include_directories() -> Vec<PathBuf> {
    let search_paths = ["CPATH", "CPLUS_INCLUDE_PATH"].map(|name| env::var_os(name).unwrap_or_default());
    let mut directories: Vec<PathBuf> = search_paths.iter().flat_map(env::split_paths).collect();
    directories.extend(env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("include")));
    // The filter below removes these on systems that lack them.
    let multiarch_directory = format!("/usr/include/{}-linux-gnu", env::consts::ARCH);
    directories.extend(["/usr/local/include", "/usr/include", &multiarch_directory].map(PathBuf::from));
    directories.retain(|directory| directory.is_absolute() && directory.is_dir());
    directories
}
