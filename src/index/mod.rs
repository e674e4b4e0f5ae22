//! The searchable index of a project's code.
//!
//! Files are grouped into immutable [`Segment`]s. A changed file is added to a new segment and its old copy is marked
//! dead, so an update costs one file, and a [`Snapshot`] can be searched while the next one is built.
//!
//! - [`Project`] lists the files of one root and keeps its segments current, in memory and in the cache.
//! - [`PassageEmbedder`] adds the embeddings of functions and comments afterwards, because they are slow to compute.
//! - [`Indexer`] runs both on a background thread, and overlays the editor's unsaved buffers.
//! - [`Searcher`] answers the queries of one request against a snapshot.

pub mod chunks;
mod embedder;
mod exclusions;
pub mod file;
mod indexer;
mod mapped_vec;
pub mod normalize;
mod pairs;
mod passage_finder;
mod passages;
mod project;
mod roots;
mod rule_files;
mod search;
mod secret_files;
mod segment;
mod segment_reader;
mod segment_set;
mod snapshot;
mod store;
mod suffix_array;
mod trigrams;
mod vectors;
mod walk;

pub use embedder::{EmbeddingProgress, PassageEmbedder};
pub use file::IndexedFile;
pub use indexer::{Indexer, IndexerBuilder};
pub use project::Project;
pub use roots::{contains_home_directory, filter_outermost_roots, find_project_root};
pub use search::{Hit, Searcher, SuffixMatch, TokenPosition};
pub use segment::Segment;
pub use snapshot::Snapshot;
pub use suffix_array::MAX_MATCH_TOKENS;
