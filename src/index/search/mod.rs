//! Queries against a snapshot. `searcher` decides what is visible, and each other file adds one kind of query.

mod chunks;
mod exact;
mod pruning;
mod searcher;
mod semantic;

pub use exact::SuffixMatch;
pub use searcher::{Searcher, TokenPosition};
pub use semantic::Hit;
