//! Retrieval from the buffer, the project index and name resolution.
//!
//! It runs at three granularities:
//!
//! - For each prompt, `snippet_search` finds code that resembles the lines above the cursor.
//! - For each line, [`LineContext`] indexes the nearby text, and finds similar comments and functions.
//! - For each token, [`Retriever`] collects exact matches and neighbours, and computes the pointer's `features`.

mod alignment;
mod candidates;
mod draft;
mod exact_matches;
mod features;
mod intent;
mod line_context;
mod local_buffer;
mod neighbour;
mod neighbour_cache;
mod neighbour_search;
mod passage;
pub(super) mod redaction;
mod renamer;
mod retriever;
mod scope;
mod semantic;
mod snippet;
mod snippet_search;
mod sources;

pub use features::{
    CandidateFeatures, Candidates, ExactMatchFeatures, MAX_CANDIDATES, NextTokenDistribution, PositionFeatures,
};
pub use intent::IntentOrigin;
pub use line_context::LineContext;
pub use local_buffer::LocalBufferIndex;
pub(super) use passage::RetrievedPassage;
pub(super) use renamer::Renamer;
pub use retriever::Retriever;
pub(super) use scope::ScopeCache;
pub(super) use snippet::HEADER_TOKENS;
pub use snippet::Snippet;
pub(super) use snippet_search::find_similar_snippets;
pub(super) use sources::RetrievalSources;
