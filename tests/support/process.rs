//! Finds and runs the programs that tests use.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const BINARY: &str = env!("CARGO_BIN_EXE_retrograph");

/// Asserts that `command` succeeds, and returns its stdout.
#[track_caller]
pub fn run_successfully(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts that `command` exits with status 1, an empty stdout and one line on stderr, and returns that line.
#[track_caller]
pub fn run_expecting_error(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), stderr.lines().count(), output.stdout.len()), (Some(1), 1, 0), "{stderr}");
    stderr
}

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn find_tool(name: &str) -> PathBuf {
    let path = get_repository_root().join("target/tools/bin").join(name);
    assert!(path.exists(), "{name} is missing: run scripts/tools");
    path
}

pub fn find_editor_tool(name: &str) -> PathBuf {
    let path = get_repository_root().join("target/editor-tools").join(name);
    assert!(path.exists(), "{name} is missing: run scripts/editor-tools");
    path
}
