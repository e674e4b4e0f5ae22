//! The command-line interface. `app` parses the arguments and calls the module of the selected command.

mod app;
mod complete;
mod context;
mod doctor;
mod evaluate;
mod graph;
mod index;
mod output;
mod paths;
mod progress;
mod search;
mod setup;

pub use app::run;
pub use complete::Location;
pub use context::{CommandContext, EmbeddingPolicy};
pub use output::{print_output, run_main};
pub use paths::{canonicalize_directory, canonicalize_path, read_source};
pub use progress::TerminalProgress;
