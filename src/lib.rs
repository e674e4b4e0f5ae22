//! A language server that completes Python and C++ from the user's own project.
//!
//! Each module imports only from later ones in this list: `cli`, `lsp`, `eval`, `completion`, `index`, `setup`,
//! `model`, `resolve`, `graph`, `syntax`, `settings`, `cache`, `progress`, `escape`, `platform`.

pub mod cache;
pub mod cli;
pub mod completion;
pub mod escape;
pub mod eval;
pub mod graph;
pub mod index;
pub mod lsp;
pub mod model;
pub mod platform;
pub mod progress;
pub mod resolve;
pub mod settings;
pub mod setup;
pub mod syntax;
