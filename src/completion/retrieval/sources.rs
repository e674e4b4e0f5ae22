//! The inputs of retrieval for one line.

use super::intent::Intent;
use super::line_context::LineContext;
use super::passage::RetrievedPassage;
use super::renamer::Renamer;
use super::scope::CursorScope;
use crate::completion::position::CursorPosition;
use crate::index::Searcher;
use crate::model::Vocabulary;

/// Any source may be absent or empty, because the cursor has none or because an evaluation disables it.
pub struct RetrievalSources<'a> {
    pub position: &'a CursorPosition,
    pub vocabulary: &'a Vocabulary,
    pub line_context: &'a LineContext,
    /// Searches the text around the cursor, and the user's recent edits.
    pub buffer: Searcher<'a>,
    /// Searches the project, except for the lines that `buffer` covers.
    pub project: Searcher<'a>,
    /// Resolves the names in scope.
    pub scope: Option<CursorScope<'a>>,
    /// Resolves the definitions whose members are ranked after a `.` or `->`.
    pub member_scope: Option<CursorScope<'a>>,
    /// Resolves the parameter counts of calls.
    pub arity_scope: Option<CursorScope<'a>>,
    /// The intent that the cross-attention and the features read.
    pub intent: Option<&'a Intent>,
    /// The intent whose best match may supply a whole line.
    pub fallback_intent: Option<&'a Intent>,
    pub intent_matches: &'a [RetrievedPassage],
    pub similar_functions: &'a [RetrievedPassage],
    pub renamer: Option<Renamer<'a>>,
    /// Whether the searchers are queried for similar chunks. The pointer also gets this as a feature.
    pub searches_chunks: bool,
    /// The number of tokens after which neighbours are fetched again.
    pub chunk_tokens: usize,
}
