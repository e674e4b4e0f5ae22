//! A client for the Hugging Face Hub.
//!
//! Unlike the `hf-hub` crate, it resumes downloads, detects stalls and honours `HF_HUB_OFFLINE`.

mod download;
mod environment;
mod http;
mod repository;
mod retry;

pub use download::compute_sha256;
pub use environment::is_offline;
pub use repository::{Repository, describe_offline_mode};
