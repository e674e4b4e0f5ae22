//! The origin of retrieved code, as reported to the user.

use std::path::PathBuf;

use serde::Serialize;

use crate::index::TokenPosition;
use crate::model::{Token, Vocabulary};
use crate::syntax::credentials::label_gaps;

#[derive(Clone, Debug, Serialize)]
pub struct SourceLocation {
    pub path: PathBuf,
    /// One-based.
    pub line: usize,
    /// The first line of the retrieved code.
    pub text: String,
    /// For a neighbour, the token index in the cursor's line at which it was fetched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetched_at: Option<usize>,
    /// The similarity, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
}

impl SourceLocation {
    pub(super) fn new(path: PathBuf, line: usize, code: &[Token], vocabulary: &Vocabulary) -> Self {
        let text = label_gaps(vocabulary.decode(code).trim_start().lines().next().unwrap_or_default());
        Self { path, line, text, fetched_at: None, score: None }
    }

    /// The line that contains `position`.
    pub(super) fn from_position(position: &TokenPosition, vocabulary: &Vocabulary) -> Self {
        let is_line_break = |&token: &Token| vocabulary.has_line_break(token);
        let line_start = position.tokens_before().iter().rposition(is_line_break).map_or(0, |index| index + 1);
        let code = position.tokens[line_start..].split_inclusive(is_line_break).next().unwrap_or_default();
        Self::new(position.file.path.clone(), position.get_line_number(vocabulary), code, vocabulary)
    }
}
