//! Finds the kinds of lines that are sampled separately, because each exercises one retrieval source.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::graph::{Function, FunctionFinder};
use crate::syntax::outline::ItemKind;
use crate::syntax::tokens::{self, Token, TokenKind};
use crate::syntax::{Document, comments, lines};

/// The score of a longer body depends more on its length than on its docstring.
pub const MAX_BODY_LINES: usize = 12;
const PLACEHOLDER_BODIES: [&str; 3] = ["pass", "...", "raise NotImplementedError"];

#[derive(Clone, Copy, PartialEq)]
pub enum SampleKind {
    /// The start of the line below a comment.
    AfterComment,
    /// The only use of a member that another file defines.
    SingleUseMember,
    /// The first statement of a function that has a docstring or a leading comment.
    DocumentedBody,
}

/// Returns the byte offsets of `kind` in each of `documents`.
pub fn find_offsets(documents: &[Arc<Document>], kind: SampleKind) -> Vec<Vec<usize>> {
    match kind {
        SampleKind::AfterComment => documents.iter().map(|document| find_lines_after_comments(document)).collect(),
        SampleKind::SingleUseMember => find_single_use_members(documents),
        SampleKind::DocumentedBody => documents.iter().map(|document| find_documented_bodies(document)).collect(),
    }
}

fn find_lines_after_comments(document: &Document) -> Vec<usize> {
    let (text, language) = (&document.text, document.language);
    let follows_comment = |&line_start: &usize| {
        let line = &text[document.get_line_range(line_start)];
        if line.trim().is_empty() || comments::starts_with_comment(language, line) {
            return false;
        }
        comments::find_comment_above(language, &text[..line_start])
            .is_some_and(|comment| comments::is_informative(&comments::extract_summary(&text[comment])))
    };
    lines::iter_line_starts(text).filter(follows_comment).collect()
}

fn find_documented_bodies(document: &Document) -> Vec<usize> {
    // Parsing a copy avoids keeping the syntax trees of all documents in memory.
    let document = document.apply_edit(0..0, "");
    let finder = FunctionFinder::new(&document);
    let functions = finder.find_all().into_iter();
    functions
        .filter(|function| comments::is_informative(&function.extract_documentation()))
        .filter_map(|function| find_short_body(&document, &function))
        .collect()
}

/// The start of the body, if it begins on its own line, is not a placeholder and has at most [`MAX_BODY_LINES`].
fn find_short_body(document: &Document, function: &Function) -> Option<usize> {
    let start = function.find_first_statement()?;
    if document.get_line_range(start).start <= function.range.start {
        return None;
    }
    let body = &document.text[start..function.range.end];
    let is_placeholder = PLACEHOLDER_BODIES.iter().any(|placeholder| body.starts_with(placeholder));
    (!is_placeholder && lines::iter_line_starts(body).count() <= MAX_BODY_LINES).then_some(start)
}

#[derive(Default)]
struct NameStatistics {
    /// Occurrences minus declarations.
    use_count: isize,
    /// Indices of the documents in which a class declares the name.
    declaring_documents: Vec<usize>,
}

fn find_single_use_members(documents: &[Arc<Document>]) -> Vec<Vec<usize>> {
    let statistics = collect_name_statistics(documents);
    let find_in_document = |(document_index, document): (usize, &Arc<Document>)| {
        let is_single_use_member = |word: &Token| {
            let NameStatistics { use_count, declaring_documents } = &statistics[word.text];
            let is_member = [".", "->"].iter().any(|operator| document.text[..word.start].ends_with(operator));
            let is_declared_elsewhere =
                !declaring_documents.is_empty() && !declaring_documents.contains(&document_index);
            is_member && *use_count == 1 && is_declared_elsewhere
        };
        iter_words(document).filter(is_single_use_member).map(|word| word.start).collect()
    };
    documents.iter().enumerate().map(find_in_document).collect()
}

fn collect_name_statistics(documents: &[Arc<Document>]) -> FxHashMap<String, NameStatistics> {
    let mut statistics: FxHashMap<String, NameStatistics> = FxHashMap::default();
    for (document_index, document) in documents.iter().enumerate() {
        let outline = (document.language.spec().resolution.build_outline)(&document.apply_edit(0..0, ""), None);
        for item in &outline.items {
            if !matches!(item.kind, ItemKind::Function { .. } | ItemKind::Variable { .. }) {
                continue;
            }
            let entry = statistics.entry(item.name.clone()).or_default();
            entry.use_count -= 1;
            if matches!(outline.items[item.parent].kind, ItemKind::Class { .. }) {
                entry.declaring_documents.push(document_index);
            }
        }
        for word in iter_words(document) {
            statistics.entry(word.text.to_owned()).or_default().use_count += 1;
        }
    }
    statistics
}

fn iter_words(document: &Document) -> impl Iterator<Item = Token<'_>> {
    tokens::tokenize_code(document.language, &document.text).filter(|token| token.kind == TokenKind::Word)
}
