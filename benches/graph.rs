//! Measures the coverage and latency of graph construction: `cargo bench --bench graph -- DIRECTORY...`

use std::ops::RangeInclusive;
use std::path::PathBuf;

use cpu_time::ThreadTime;
use retrograph::graph::FunctionFinder;
use retrograph::syntax::{Document, Language, lines, tokens};

/// Edits are timed in functions with this many lines.
const TIMED_FUNCTION_LINES: RangeInclusive<usize> = 80..=120;

#[derive(Default)]
struct Statistics {
    /// Counted from tokens, so this includes functions that the parser misses.
    function_count: usize,
    graph_count: usize,
    complete_graph_count: usize,
    parse_times_ms: Vec<f64>,
    graph_times_ms: Vec<f64>,
}

fn main() {
    let directories = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let paths: Vec<PathBuf> =
        directories.flat_map(ignore::Walk::new).flatten().map(ignore::DirEntry::into_path).collect();
    for language in Language::ALL {
        let mut statistics = Statistics::default();
        let paths = paths.iter().filter(|path| Language::from_path(path) == Some(language));
        for document in paths.flat_map(|path| Document::read(path, language)) {
            statistics.add_document(&document);
        }
        if statistics.function_count > 0 {
            println!("{language:?}");
            statistics.print_report();
        }
    }
}

impl Statistics {
    fn add_document(&mut self, document: &Document) {
        let finder = FunctionFinder::new(document);
        let functions = finder.find_all();
        for offset in find_function_offsets(document) {
            self.function_count += 1;
            let Some(function) = functions.iter().rfind(|function| function.range.contains(&offset)) else { continue };
            self.graph_count += 1;
            self.complete_graph_count += usize::from(function.is_well_formed() && !function.build_graph().truncated);
        }
        for range in functions.iter().map(|function| &function.range) {
            if TIMED_FUNCTION_LINES.contains(&document.text[range.clone()].lines().count()) {
                self.time_edit(document, document.text.floor_char_boundary(range.start.midpoint(range.end)));
            }
        }
    }

    /// Inserts one character after the indentation of the line that contains `offset`.
    fn time_edit(&mut self, document: &Document, offset: usize) {
        let line = document.get_line_range(offset);
        let edit_offset = line.start + lines::get_indentation(&document.text[line]).len();
        let start_time = ThreadTime::now();
        let edited = document.apply_edit(edit_offset..edit_offset, "x");
        edited.tree();
        let parse_time = start_time.elapsed();
        if FunctionFinder::new(&edited).find_before(edit_offset + 1).map(|function| function.build_graph()).is_some() {
            self.graph_times_ms.push((start_time.elapsed() - parse_time).as_secs_f64() * 1e3);
            self.parse_times_ms.push(parse_time.as_secs_f64() * 1e3);
        }
    }

    fn print_report(self) {
        let to_percent = |count: usize| 100.0 * count as f64 / self.function_count as f64;
        println!(
            "  {} functions: {:.2}% have a graph, {:.2}% a complete graph",
            self.function_count,
            to_percent(self.graph_count),
            to_percent(self.complete_graph_count)
        );
        let totals = self.parse_times_ms.iter().zip(&self.graph_times_ms).map(|(parse, graph)| parse + graph).collect();
        for (name, mut times) in [("reparse", self.parse_times_ms), ("graph", self.graph_times_ms), ("total", totals)] {
            times.sort_by(f64::total_cmp);
            if let (Some(median), Some(p95)) = (times.get(times.len() / 2), times.get(times.len() * 95 / 100)) {
                println!("  {name}, {} edits: median {median:.2} ms, 95th percentile {p95:.2} ms", times.len());
            }
        }
    }
}

/// One offset inside each function: Python's `def`, or in C++ a `{` that follows `name(...)` outside any other body.
fn find_function_offsets(document: &Document) -> Vec<usize> {
    let tokens = tokens::tokenize_code(document.language, &document.text);
    if document.language == Language::Python {
        return tokens.filter(|token| token.text == "def").map(|token| token.start).collect();
    }
    let (mut offsets, mut depth, mut follows_parameters) = (Vec::new(), 0_usize, false);
    for token in tokens {
        if token.text == "{" && depth == 0 {
            if follows_parameters {
                depth = 1;
                offsets.push(token.start);
            }
        } else if token.get_closing_bracket().is_some() {
            depth += 1;
        } else if token.is_closing_bracket() {
            depth = depth.saturating_sub(1);
        }
        let is_qualifier = matches!(token.text, "const" | "noexcept" | "override" | "final" | "&");
        follows_parameters = token.text == ")" || follows_parameters && is_qualifier;
    }
    offsets
}
