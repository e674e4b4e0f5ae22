//! Finds the functions and the commented code of an indexed file.
//!
//! The text is decoded from the segment's tokens, so it matches the indexed version and its credentials are redacted.

use std::iter;
use std::ops::Range;

use super::file::IndexedFile;
use super::passages::Passage;
use super::segment::Segment;
use crate::graph::FunctionFinder;
use crate::model::{Token, Vocabulary};
use crate::syntax::{Document, Language, comments, lines};

/// The code below a comment ends at a blank line, at another comment, or after this many lines.
const MAX_COMMENTED_LINES: usize = 8;

/// A passage, with offsets relative to its file, and the texts to embed for it.
pub(super) struct PendingPassage {
    pub(super) passage: Passage,
    pub(super) sentence: String,
    /// The function's language and code. `None` for a comment.
    pub(super) function: Option<(Language, String)>,
}

pub(super) fn find_passages(segment: &Segment, file: &IndexedFile, vocabulary: &Vocabulary) -> Vec<PendingPassage> {
    let tokens = segment.get_tokens(file);
    let document = Document::new(file.path.clone(), file.language, vocabulary.decode(tokens));
    let line_breaks = LineBreaks::new(&document.text, tokens, vocabulary);
    let mut passages = Vec::new();
    for function in FunctionFinder::new(&document).find_all().iter().filter(|function| !function.name.is_empty()) {
        let Some(code_start) = function.find_first_statement() else { continue };
        let sentence = function.format_intent();
        if let Some(passage) = line_breaks.create_passage(&function.name, &sentence, function.range.clone(), code_start)
        {
            let function = Some((file.language, function.extract_code()));
            passages.push(PendingPassage { passage, sentence, function });
        }
    }
    for (comment, code) in find_commented_code(&document) {
        let sentence = comments::extract_summary(&document.text[comment.clone()]);
        if comments::is_informative(&sentence)
            && let Some(passage) = line_breaks.create_passage("", &sentence, comment.start..code.end, code.start)
        {
            passages.push(PendingPassage { passage, sentence, function: None });
        }
    }
    passages
}

/// Returns the byte ranges of each comment that is directly followed by code, and of that code.
fn find_commented_code(document: &Document) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let (text, language) = (&document.text, document.language);
    lines::iter_line_starts(text).filter_map(move |start| {
        let is_code = |line: &&str| !line.trim().is_empty() && !comments::starts_with_comment(language, line);
        lines::iter_lines(&text[start..]).next().filter(is_code)?;
        let comment = comments::find_comment_above(language, &text[..start])?;
        let code_lines = lines::iter_lines(&text[start..]).take(MAX_COMMENTED_LINES).take_while(is_code);
        let code_length: usize = code_lines.map(|line| line.len() + 1).sum();
        Some((comment, start..start + code_length - 1))
    })
}

/// The byte offset of each line break, with the offset of the token that contains it.
struct LineBreaks(Vec<(usize, u32)>);

impl LineBreaks {
    fn new(text: &str, tokens: &[Token], vocabulary: &Vocabulary) -> Self {
        let token_offsets =
            (0..).zip(tokens).flat_map(|(offset, &token)| iter::repeat_n(offset, vocabulary.count_newlines(&[token])));
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).zip(token_offsets).collect())
    }

    /// Converts the byte offsets `range` and `code_start` to token offsets of whole lines.
    fn create_passage(&self, name: &str, sentence: &str, range: Range<usize>, code_start: usize) -> Option<Passage> {
        Some(Passage {
            name: name.into(),
            tokens: self.find_previous(range.start)?..self.find_next(range.end)? + 1,
            code_start: self.find_previous(code_start)? + 1,
            quoted_names: comments::find_quoted_spans(sentence).into_iter().map(|span| sentence[span].into()).collect(),
        })
    }

    /// Returns the token offset of the last line break before `byte_offset`.
    fn find_previous(&self, byte_offset: usize) -> Option<u32> {
        Some(self.0[self.count_before(byte_offset).checked_sub(1)?].1)
    }

    /// Returns the token offset of the first line break at or after `byte_offset`.
    fn find_next(&self, byte_offset: usize) -> Option<u32> {
        Some(self.0.get(self.count_before(byte_offset))?.1)
    }

    fn count_before(&self, byte_offset: usize) -> usize {
        self.0.partition_point(|&(offset, _)| offset < byte_offset)
    }
}
