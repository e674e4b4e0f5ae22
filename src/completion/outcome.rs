//! The result of a completion request.

use std::fmt;

use super::position::MAX_LINE_BYTES;
use super::source_location::SourceLocation;

/// One to three suggestions, best first, or the reason why there are none.
pub type CompletionOutcome = Result<Vec<Suggestion>, NoSuggestionReason>;

/// Text to insert at the cursor.
#[derive(Clone, Debug)]
pub struct Suggestion {
    /// Continuation lines use the file's line endings and indentation style.
    pub text: String,
    /// The probability that all of `text` is correct.
    pub confidence: f32,
    /// The retrieved line that `text` was derived from, if any.
    pub source: Option<SourceLocation>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoSuggestionReason {
    LineTooLong,
    CommentOrDocstring,
    LineComplete,
    RejectedByPostprocessing,
    LowConfidence,
    RejectedOrDuplicate,
    RecentlyDeleted,
    Superseded,
}

impl fmt::Display for NoSuggestionReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::LineTooLong => return write!(formatter, "The line is longer than {MAX_LINE_BYTES} bytes."),
            Self::CommentOrDocstring => "Comments and docstrings are completed only on a manual trigger.",
            Self::LineComplete => "The line looks finished.",
            Self::RejectedByPostprocessing => {
                "The best suggestion conflicts with the text after the cursor, or would cause a syntax error."
            }
            Self::LowConfidence => {
                "No suggestion of four or more characters reaches `confidence`. Trigger manually to get the best one."
            }
            Self::RejectedOrDuplicate => "The best suggestion is one that you typed over, or duplicates the next line.",
            Self::RecentlyDeleted => "The best suggestion is text that you just deleted. Trigger manually to get it.",
            Self::Superseded => "A newer request superseded this one.",
        })
    }
}
