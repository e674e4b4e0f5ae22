//! Samples lines and function bodies to remove from real code.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use fastrand::Rng;
use retrograph::eval::LineGroup;
use retrograph::graph::FunctionFinder;
use retrograph::syntax::{Document, lines};

use crate::support::Sandbox;

/// These are mostly the licence and the imports.
const SKIPPED_LEADING_LINES: usize = 20;
/// Files with fewer scored lines are not sampled.
const MIN_SCORED_LINES: usize = 20;
const BODY_LINES: RangeInclusive<usize> = 6..=16;

/// The original file is `text_above`, a line break, `masked_text` and `text_below`.
#[derive(Clone)]
pub struct MaskedSpan {
    pub path: String,
    pub text_above: String,
    pub masked_text: String,
    /// The number of bytes of `masked_text` that are typed before the request.
    pub typed_length: usize,
    pub text_below: String,
}

impl MaskedSpan {
    /// The file without `masked_text`.
    pub fn to_buffer_text(&self) -> String {
        [self.text_above.as_str(), &self.text_below].concat()
    }

    /// The text that is inserted at the end of `text_above` before the request.
    pub fn to_typed_text(&self) -> String {
        format!("\n{}", &self.masked_text[..self.typed_length])
    }

    pub fn reference(&self) -> &str {
        &self.masked_text[self.typed_length..]
    }
}

/// Creates a copy of the project from which `spans` are removed.
pub fn create_masked_project(documents: &[Document], spans: &[MaskedSpan]) -> Sandbox {
    let sandbox = Sandbox::new();
    for document in documents {
        sandbox.write_file(&document.path.to_string_lossy(), &document.text);
    }
    for span in spans {
        sandbox.write_file(&span.path, span.to_buffer_text());
    }
    sandbox
}

/// Samples one line of code from each of up to `count` files. Every second line has up to half of it typed.
pub fn sample_lines(documents: &[Document], count: usize, rng: &mut Rng) -> Vec<MaskedSpan> {
    let mut spans = sample_spans(documents, count, rng, find_scored_lines);
    for span in spans.iter_mut().skip(1).step_by(2) {
        let typed_length = span.typed_length + rng.usize(1..span.reference().len() / 2);
        span.typed_length = span.masked_text.floor_char_boundary(typed_length);
    }
    spans
}

/// Samples one function body from each of up to `count` files.
pub fn sample_bodies(documents: &[Document], count: usize, seed: u64) -> Vec<MaskedSpan> {
    sample_spans(documents, count, &mut Rng::with_seed(seed), find_bodies)
}

fn sample_spans(
    documents: &[Document],
    count: usize,
    rng: &mut Rng,
    find_candidates: fn(&Document) -> Vec<Range<usize>>,
) -> Vec<MaskedSpan> {
    let mut documents: Vec<_> = documents.iter().collect();
    rng.shuffle(&mut documents);
    let sample_span = |document: &Document| {
        let (text, range) = (&document.text, rng.choice(find_candidates(document))?);
        Some(MaskedSpan {
            path: document.path.to_string_lossy().into_owned(),
            text_above: text[..range.start - 1].to_owned(),
            masked_text: text[range.clone()].trim_end().to_owned(),
            typed_length: lines::get_indentation(&text[range.clone()]).len(),
            text_below: text[range.end..].to_owned(),
        })
    };
    documents.into_iter().filter_map(sample_span).take(count).collect()
}

fn find_scored_lines(document: &Document) -> Vec<Range<usize>> {
    let Some(first_line) = lines::find_nth_line(&document.text, SKIPPED_LEADING_LINES) else { return Vec::new() };
    let group = LineGroup::new(Arc::new(document.apply_edit(0..0, "")), first_line.start, usize::MAX);
    let scored_lines: Vec<_> = group.lines.iter().filter(|line| group.is_scored(line)).cloned().collect();
    if scored_lines.len() >= MIN_SCORED_LINES { scored_lines } else { Vec::new() }
}

fn find_bodies(document: &Document) -> Vec<Range<usize>> {
    // Parsing a copy avoids keeping the syntax trees of all documents in memory.
    let (text, copy) = (&document.text, document.apply_edit(0..0, ""));
    let finder = FunctionFinder::new(&copy);
    let bodies = finder.find_all().into_iter().filter_map(|function| {
        let start = document.get_line_range(function.find_first_statement()?).start;
        // Editors insert the closing brace together with the opening one, so it is not masked.
        let last_line = document.get_line_range(function.range.end);
        let end = if text[last_line.clone()].trim() == "}" { last_line.start - 1 } else { last_line.end };
        (start > function.range.start && start < end).then_some(start..end)
    });
    bodies.filter(|body| BODY_LINES.contains(&lines::iter_line_starts(&text[body.clone()]).count())).collect()
}
