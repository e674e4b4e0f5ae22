//! Restricts a snapshot to the files and lines that one request may retrieve.

use std::ops::Range;
use std::path::Path;

use crate::index::file::IndexedFile;
use crate::index::segment_reader::SegmentReader;
use crate::index::snapshot::Snapshot;
use crate::model::{Token, Vocabulary};
use crate::syntax::Language;

pub struct Searcher<'a> {
    pub(super) readers: Vec<&'a SegmentReader>,
    pub(super) vocabulary: &'a Vocabulary,
    language: Option<Language>,
    /// A file, and the range of its tokens that no result may include.
    excluded: Option<(&'a IndexedFile, Range<usize>)>,
}

impl<'a> Searcher<'a> {
    pub fn new(snapshot: &'a Snapshot, language: Language, vocabulary: &'a Vocabulary) -> Self {
        Self { language: Some(language), ..Self::for_all_languages(snapshot, vocabulary) }
    }

    pub fn for_all_languages(snapshot: &'a Snapshot, vocabulary: &'a Vocabulary) -> Self {
        Self { readers: snapshot.readers.iter().collect(), vocabulary, language: None, excluded: None }
    }

    /// Excludes the file at `path`, except for its first `lines_above` and last `lines_below` lines. Counting from both
    /// ends keeps the range correct when the buffer has gained or lost lines in between since it was indexed.
    #[must_use]
    pub fn excluding_lines(self, path: &Path, lines_above: usize, lines_below: usize) -> Self {
        let excluded = self.readers.iter().find_map(|reader| {
            let file = reader.find_live_file(path)?;
            let tokens = reader.segment.get_tokens(file);
            let start = count_tokens_in_lines(tokens.iter(), lines_above, self.vocabulary);
            let end = tokens.len() - count_tokens_in_lines(tokens.iter().rev(), lines_below, self.vocabulary);
            Some((file, start..end))
        });
        Self { excluded, ..self }
    }

    pub(super) fn has_excluded_lines_in(&self, reader: &SegmentReader) -> bool {
        self.excluded.as_ref().is_some_and(|(file, _)| reader.find_live_file(&file.path).is_some())
    }

    /// Returns the range of the file's tokens that is on the same side of the excluded lines as `position`.
    pub fn get_visible_range(&self, position: &TokenPosition) -> Range<usize> {
        match self.excluded.as_ref().filter(|(file, _)| std::ptr::eq(*file, position.file)) {
            Some((_, excluded)) if position.token_index < excluded.start => 0..excluded.start,
            Some((_, excluded)) => excluded.end..position.tokens.len(),
            None => 0..position.tokens.len(),
        }
    }

    /// Converts a token `offset` in the segment. Returns `None` if it is dead, excluded, or in another language.
    pub(super) fn resolve_position(&self, reader: &'a SegmentReader, offset: u32) -> Option<TokenPosition<'a>> {
        let file = reader.get_live_file(reader.segment.find_file_at(offset as usize))?;
        let token_index = offset as usize - file.tokens.start;
        let position = TokenPosition { file, tokens: reader.segment.get_tokens(file), token_index };
        let matches_language = self.language.is_none_or(|language| language == file.language);
        (matches_language && self.get_visible_range(&position).contains(&token_index)).then_some(position)
    }
}

/// The position in `file` directly before `tokens[token_index]`.
#[derive(Clone, Copy)]
pub struct TokenPosition<'a> {
    pub file: &'a IndexedFile,
    /// All tokens of `file`.
    pub tokens: &'a [Token],
    pub token_index: usize,
}

impl<'a> TokenPosition<'a> {
    pub fn tokens_before(&self) -> &'a [Token] {
        &self.tokens[..self.token_index]
    }

    pub fn tokens_after(&self) -> &'a [Token] {
        &self.tokens[self.token_index..]
    }

    /// Returns the one-based line number.
    pub fn get_line_number(&self, vocabulary: &Vocabulary) -> usize {
        self.file.line_offset + vocabulary.count_newlines(self.tokens_before())
    }
}

/// Returns the length of the longest prefix of `tokens` that has at most `line_count` line breaks.
fn count_tokens_in_lines<'a>(
    tokens: impl Iterator<Item = &'a Token>,
    line_count: usize,
    vocabulary: &Vocabulary,
) -> usize {
    let mut newline_count = 0;
    let is_within_limit = |&&token: &&Token| {
        newline_count += vocabulary.count_newlines(&[token]);
        newline_count <= line_count
    };
    tokens.take_while(is_within_limit).count()
}
