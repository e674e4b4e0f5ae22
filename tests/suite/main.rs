//! End-to-end tests with the real models. `scripts/test` installs their dependencies.

mod acceptance;
mod backbone;
mod backbones;
mod commands;
mod compatibility;
mod credentials;
mod decoding;
mod diagnostics;
mod downloads;
mod exclusions;
mod helix;
mod hub;
mod index;
mod intents;
mod layers;
mod malformed;
mod neovim;
mod projects;
mod protocol;
mod purging;
mod server;
#[path = "../support/mod.rs"]
mod support;

use support::{get_repository_root, load_models, run_expecting_error, run_successfully};
