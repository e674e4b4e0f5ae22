//! The user's settings.
//!
//! All sources use the same keys. Later sources override earlier ones, key by key: the defaults, the user's
//! `config.toml`, the project's `.retrograph.toml`, and the editor. The exception is the project's `exclude`, which the
//! index reads like an ignore file and applies in addition to the others.

mod keys;
mod load;
mod patterns;
mod values;

pub use load::{PROJECT_FILE, read_exclude};
pub use patterns::{compile_patterns, format_exclusion_problem, read_text};
pub use values::{DEFAULT_BACKBONE, DeviceChoice, MenuMode, Settings};
