//! Installs the files that are not compiled into the binary: ONNX Runtime, the backbone and the sentence encoder.
//!
//! Each is downloaded and converted once, and its checksums are verified at every start.

mod asset_cache;
mod asset_source;
mod checkpoint;
mod checkpoint_source;
pub mod convert;
mod cuda;
mod hub;
mod install;
pub mod manifest;
mod prepack;
mod runtime_package;

pub use asset_cache::FetchPolicy;
pub use asset_source::AssetSource;

pub use crate::model::Assets;
