//! Retrieved code in the form in which the prompt includes it.

use std::path::{Path, PathBuf};

use super::passage::RetrievedPassage;
use crate::completion::source_location::SourceLocation;
use crate::index::file::TokenizedFile;
use crate::index::{TokenPosition, normalize};
use crate::model::{Token, Vocabulary};
use crate::resolve::Definition;
use crate::syntax::Language;

/// The typical token count of the comment that names a snippet's file.
pub const HEADER_TOKENS: usize = 12;

/// Whole lines of one file.
#[derive(Clone, PartialEq)]
pub struct Snippet {
    pub path: PathBuf,
    /// The one-based number of the first line.
    pub line: usize,
    /// Starts with a line break.
    pub tokens: Vec<Token>,
}

impl Snippet {
    pub fn from_text(path: &Path, line: usize, language: Language, text: &str, vocabulary: &Vocabulary) -> Self {
        let text = normalize::normalize_snippet(language, text);
        Self { path: path.to_owned(), line, tokens: vocabulary.encode(text.trim_end()) }
    }

    /// The lines between the first and the last line break from `start` to token index `end`.
    pub(super) fn from_lines(start: TokenPosition, end: usize, vocabulary: &Vocabulary) -> Self {
        let text = vocabulary.decode(&start.tokens[start.token_index..end]);
        let whole_lines = text.find('\n').zip(text.rfind('\n')).map_or("", |(first, last)| &text[first..last]);
        let line = TokenPosition { token_index: start.token_index + 1, ..start }.get_line_number(vocabulary);
        Self { path: start.file.path.clone(), line, tokens: vocabulary.encode(whole_lines.trim_end()) }
    }

    pub(in crate::completion) fn from_edit((file, tokens): &TokenizedFile, vocabulary: &Vocabulary) -> Self {
        Self::from_lines(TokenPosition { file, tokens, token_index: 0 }, tokens.len(), vocabulary)
    }

    pub(in crate::completion) fn from_passage(passage: &RetrievedPassage, vocabulary: &Vocabulary) -> Self {
        Self::from_lines(passage.get_position(passage.start), passage.tokens.len(), vocabulary)
    }

    pub(in crate::completion) fn from_definition(
        definition: &Definition,
        language: Language,
        vocabulary: &Vocabulary,
    ) -> Self {
        Self::from_text(&definition.path, definition.line + 1, language, &definition.outline, vocabulary)
    }

    /// The snippet's share of the token budget, including its header.
    pub(in crate::completion) fn token_cost(&self) -> usize {
        HEADER_TOKENS + self.tokens.len()
    }

    pub(in crate::completion) fn to_source_location(&self, vocabulary: &Vocabulary) -> SourceLocation {
        SourceLocation::new(self.path.clone(), self.line, &self.tokens, vocabulary)
    }
}
