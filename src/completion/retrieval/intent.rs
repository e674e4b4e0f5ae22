//! The intent: the sentence that describes the code at the cursor.

use super::passage::RetrievedPassage;
use crate::completion::position::CursorPosition;
use crate::graph::Function;
use crate::syntax::{comments, lines};

/// A comment applies to this many lines of code below it, unless a blank line comes first.
const MAX_LINES_BELOW_COMMENT: usize = 6;

pub struct Intent {
    pub sentence: String,
    pub origin: IntentOrigin,
    /// The number of code lines between the intent and the cursor.
    pub code_line_count: usize,
    /// The sentence encoder's output, one row for each token.
    pub hidden_states: Vec<f32>,
    /// The code below similar sentences in the hybrid database, most similar first.
    pub matches: Vec<RetrievedPassage>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IntentOrigin {
    Comment,
    Documentation,
    FunctionName,
}

/// An intent before it is redacted and encoded.
pub struct IntentText {
    pub sentence: String,
    pub origin: IntentOrigin,
    pub code_line_count: usize,
    /// The byte offset of the comment or the function.
    pub start: usize,
}

impl IntentText {
    /// The comment above `position`, or else the documentation or the name of the enclosing `function`.
    pub fn find(position: &CursorPosition, function: Option<&Function>) -> Option<Self> {
        // A comment above the function's header is its documentation.
        let is_in_function = |comment: &Self| function.is_none_or(|function| comment.start > function.range.start);
        Self::find_comment(position).filter(is_in_function).or_else(|| Some(Self::from_function(function?, position)))
    }

    fn find_comment(position: &CursorPosition) -> Option<Self> {
        let (above, language) = (position.text_above(), position.document.language);
        let paragraph = lines::iter_lines_reversed(above)
            .take(MAX_LINES_BELOW_COMMENT + 1)
            .take_while(|line| !line.trim().is_empty());
        (0..paragraph.count()).find_map(|code_line_count| {
            let code_start = lines::find_start_of_last_lines(above, code_line_count);
            let comment = comments::find_comment_above(language, &above[..code_start])?;
            let (start, sentence) = (comment.start, comments::extract_summary(&above[comment]));
            let origin = IntentOrigin::Comment;
            comments::is_informative(&sentence).then_some(Self { sentence, origin, code_line_count, start })
        })
    }

    fn from_function(function: &Function, position: &CursorPosition) -> Self {
        let body_above =
            function.find_first_statement().and_then(|start| position.text_above().get(start..)).unwrap_or_default();
        let is_documented = !function.extract_documentation().is_empty();
        Self {
            sentence: function.format_intent(),
            origin: if is_documented { IntentOrigin::Documentation } else { IntentOrigin::FunctionName },
            code_line_count: lines::iter_lines(body_above).filter(|line| !line.trim().is_empty()).count(),
            start: function.range.start,
        }
    }
}
