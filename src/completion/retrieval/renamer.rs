//! Renames the identifiers of retrieved tokens to those used at the cursor.

use super::features::{RenameContext, rename_identifiers};
use super::line_context::LineContext;
use super::passage::RetrievedPassage;
use super::snippet::Snippet;
use crate::model::{Token, Vocabulary};
use crate::syntax::Language;

#[derive(Clone, Copy)]
pub struct Renamer<'a> {
    line_context: &'a LineContext,
    vocabulary: &'a Vocabulary,
}

/// The identifiers that are in use before one position in the buffer.
pub struct RenameTarget<'a> {
    renamer: Renamer<'a>,
    context: RenameContext,
    language: Language,
}

impl<'a> Renamer<'a> {
    pub fn new(line_context: &'a LineContext, vocabulary: &'a Vocabulary) -> Self {
        Self { line_context, vocabulary }
    }

    /// Converts an intent match to a snippet with the identifiers of `preceding_tokens`.
    pub fn rename_passage(self, passage: &RetrievedPassage, preceding_tokens: &[Token]) -> Snippet {
        let snippet = Snippet::from_passage(passage, self.vocabulary);
        let target = self.create_target(preceding_tokens, passage.file.language);
        match target.rename(&snippet.tokens, &passage.tokens[..passage.code_start], Some(&passage.quoted_names)) {
            Some(tokens) => Snippet { tokens, ..snippet },
            None => snippet,
        }
    }

    pub(super) fn create_target(self, preceding_tokens: &[Token], language: Language) -> RenameTarget<'a> {
        let context =
            RenameContext::from_cursor(preceding_tokens, &self.line_context.semantic, language, self.vocabulary);
        RenameTarget { renamer: self, context, language }
    }
}

impl RenameTarget<'_> {
    /// Renames `code`, which follows `preceding_tokens` in its own file. For an intent match, `quoted_names` are the
    /// names that its comment quotes. Returns `None` if nothing changes.
    pub fn rename(
        &self,
        code: &[Token],
        preceding_tokens: &[Token],
        quoted_names: Option<&[Box<str>]>,
    ) -> Option<Vec<Token>> {
        let Renamer { line_context, vocabulary } = self.renamer;
        let source = RenameContext::new(preceding_tokens, quoted_names.unwrap_or_default(), self.language, vocabulary);
        let (text, known_names) = (vocabulary.decode(code), &line_context.local.names_above);
        let renamed =
            rename_identifiers(&text, &source, &self.context, known_names, quoted_names.is_some(), self.language)?;
        Some(vocabulary.encode(&renamed))
    }
}
