//! Utilities shared by the integration tests and the benchmarks.

pub mod cache;
pub mod client;
pub mod hub;
mod process;
pub mod reference;
mod sandbox;
pub mod usage;

pub use client::TestClient;
pub use process::*;
pub use sandbox::*;
