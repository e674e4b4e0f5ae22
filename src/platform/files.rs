//! File permissions and metadata that only Unix provides.

use std::fs::{DirBuilder, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

/// Creates `path` and its missing parents, with mode 0700 on Unix.
pub fn create_owner_only_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Returns the status change time (ctime) in nanoseconds, or 0 outside Unix.
pub fn get_change_time(metadata: &Metadata) -> i64 {
    cfg_select! {
        unix => { metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec()) }
        _ => { 0 }
    }
}

/// Returns the inode number, or 0 outside Unix.
pub fn get_inode(metadata: &Metadata) -> u64 {
    cfg_select! {
        unix => { metadata.ino() }
        _ => { 0 }
    }
}
