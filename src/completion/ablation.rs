//! Switches with which evaluation and training disable components. The server enables all of them.
//!
//! Only [`ContextProvider`](super::ContextProvider) reads them. A disabled component reaches the later stages as an
//! empty or absent input.

use crate::index::chunks::CHUNK_TOKENS;

#[derive(Clone, Copy, PartialEq)]
pub struct AblationConfig {
    pub scorer: TokenScorer,
    /// Name resolution: definitions in the prompt, and everything under `names`.
    pub graph: bool,
    /// Features of the names in scope, including `member_lists` and `arity`.
    pub names: bool,
    /// Features that rank the members after a `.` or `->`.
    pub member_lists: bool,
    /// The penalty for a wrong argument count.
    pub arity: bool,
    /// Functions with a similar graph, as the soft prompt and as neighbours.
    pub expert: bool,
    /// The FAISS search for similar chunks.
    pub neighbours: bool,
    /// Exact matches and prompt snippets from the project index.
    pub project: bool,
    /// The intent's hidden states and the names in it.
    pub intent: bool,
    /// The hybrid database: code below similar comments.
    pub hybrid: bool,
    /// Copying a line from the hybrid database when decoding finds no more probable one.
    pub fallback: bool,
    /// Renaming the identifiers of retrieved code to those used at the cursor.
    pub substitution: bool,
    pub cross_attention: bool,
    /// Speculative decoding.
    pub drafts: bool,
    /// RETROcode's chunk size `m`. The index and the trained layers must use the same value.
    pub chunk_tokens: usize,
}

/// The model that assigns probabilities to the next-token candidates.
#[derive(Clone, Copy, PartialEq)]
pub enum TokenScorer {
    /// Falls back to [`Self::Backbone`] if the backbone has no trained layers.
    Retrocode,
    /// The evaluation baseline, which sees only exact suffix matches.
    SuffixGate,
    Backbone,
}

impl AblationConfig {
    pub const FULL: Self = Self {
        scorer: TokenScorer::Retrocode,
        graph: true,
        names: true,
        member_lists: true,
        arity: true,
        expert: true,
        neighbours: true,
        project: true,
        intent: true,
        hybrid: true,
        fallback: true,
        substitution: true,
        cross_attention: true,
        drafts: true,
        chunk_tokens: CHUNK_TOKENS,
    };
}
