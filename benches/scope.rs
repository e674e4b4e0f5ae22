//! Measures the resolver on the member accesses of real projects: `cargo bench --bench scope -- [--list] PROJECT...`
//!
//! `--list` prints each access whose member is missing from a candidate list that claims to be exhaustive.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cpu_time::ThreadTime;
use parking_lot::Mutex;
use retrograph::resolve::{Resolver, SourceProvider};
use retrograph::syntax::tokens::{self, TokenKind};
use retrograph::syntax::{Document, Language, lines};
use rustc_hash::FxHashMap;

const ACCESSES_PER_PROJECT: usize = 400;

struct Project {
    paths: Vec<PathBuf>,
    paths_by_name: FxHashMap<OsString, Vec<PathBuf>>,
    documents: Mutex<FxHashMap<PathBuf, Option<Arc<Document>>>>,
}

#[derive(Default)]
struct Statistics {
    access_count: usize,
    resolved_count: usize,
    correct_count: usize,
    exhaustive_count: usize,
    false_exhaustive_count: usize,
    uncached_times_ms: Vec<f64>,
    cached_times_ms: Vec<f64>,
    definition_times_ms: Vec<f64>,
}

fn main() {
    let (options, roots): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    let lists_errors = options.iter().any(|option| option == "--list");
    let mut statistics = Statistics::default();
    for root in roots {
        let root = std::path::absolute(root).expect("PROJECT must be a valid path");
        let (project, mut resolver) = (Project::new(&root), Resolver::new(&root));
        let documents: Vec<_> = project.paths.iter().filter_map(|path| project.open_document(path)).collect();
        let accesses: Vec<_> = documents
            .iter()
            .flat_map(|document| find_member_offsets(document).map(move |offset| (document, offset)))
            .collect();
        for (document, offset) in fastrand::Rng::with_seed(1).choose_multiple(accesses, ACCESSES_PER_PROJECT) {
            let is_false_exhaustive = statistics.measure_access(&mut resolver, &project, document, offset);
            if is_false_exhaustive && lists_errors {
                print_access(document, offset);
            }
        }
    }
    statistics.print_report();
}

/// The offsets of the names that directly follow `.`, `->` or `::`, excluding imports.
fn find_member_offsets(document: &Document) -> impl Iterator<Item = usize> {
    let mut previous = "";
    tokens::tokenize_code(document.language, &document.text).filter_map(move |token| {
        let is_member = matches!(std::mem::replace(&mut previous, token.text), "." | "->" | "::");
        let is_adjacent = document.text[..token.start].ends_with(['.', '>', ':']);
        let is_import = || {
            let line = document.text[document.get_line_range(token.start)].trim_start();
            line.starts_with("from ") || line.starts_with("import ")
        };
        (is_member && is_adjacent && token.kind == TokenKind::Word && !is_import()).then_some(token.start)
    })
}

fn print_access(document: &Document, offset: usize) {
    let (line, line_number) = (document.get_line_range(offset), lines::get_line_number(&document.text, offset) + 1);
    let (prefix, suffix) = (&document.text[line.start..offset], &document.text[offset..line.end]);
    println!("{}:{line_number}: {prefix}$0{suffix}", document.path.display());
}

impl Statistics {
    /// Returns whether the candidates claim to be exhaustive but lack the member at `offset`.
    fn measure_access(
        &mut self,
        resolver: &mut Resolver,
        project: &Project,
        document: &Arc<Document>,
        offset: usize,
    ) -> bool {
        let line_start = document.get_line_range(offset).start;
        let line_prefix = &document.text[line_start..offset];
        let member = document.text[offset..].split(|character| !lines::is_word_char(character)).next();
        // The server has already parsed the buffer when it queries the resolver, so parsing is not timed.
        document.tree();
        let mut find_candidates = || resolver.find_name_candidates(project, document, line_start, line_prefix);
        record_time(&mut self.uncached_times_ms, &mut find_candidates);
        let candidates = record_time(&mut self.cached_times_ms, find_candidates);
        record_time(&mut self.definition_times_ms, || resolver.find_definitions(project, document, offset));

        let is_correct = candidates.names.iter().any(|name| Some(name.text.as_str()) == member);
        let is_false_exhaustive = candidates.is_exhaustive && !is_correct;
        self.access_count += 1;
        self.resolved_count += usize::from(!candidates.names.is_empty());
        self.correct_count += usize::from(is_correct);
        self.exhaustive_count += usize::from(candidates.is_exhaustive);
        self.false_exhaustive_count += usize::from(is_false_exhaustive);
        is_false_exhaustive
    }

    fn print_report(self) {
        for (name, count, total) in [
            ("with candidates", self.resolved_count, self.access_count),
            ("correct member among them", self.correct_count, self.resolved_count),
            ("exhaustive", self.exhaustive_count, self.access_count),
            ("falsely exhaustive", self.false_exhaustive_count, self.exhaustive_count),
        ] {
            println!("{name}: {count} of {total} ({:.2}%)", 100.0 * count as f64 / total as f64);
        }
        for (name, mut times) in [
            ("first query on a line", self.uncached_times_ms),
            ("cached query", self.cached_times_ms),
            ("definitions", self.definition_times_ms),
        ] {
            times.sort_by(f64::total_cmp);
            let [median, p95, maximum] = [50, 95, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
            println!("{name}: median {median:.3} ms, 95th percentile {p95:.3} ms, maximum {maximum:.0} ms");
        }
    }
}

fn record_time<T>(times_ms: &mut Vec<f64>, operation: impl FnOnce() -> T) -> T {
    let start_time = ThreadTime::now();
    let result = operation();
    times_ms.push(start_time.elapsed().as_secs_f64() * 1e3);
    result
}

impl Project {
    fn new(root: &Path) -> Self {
        let entries = ignore::Walk::new(root).flatten().map(ignore::DirEntry::into_path);
        let mut paths: Vec<_> = entries.filter(|path| Language::from_path(path).is_some()).collect();
        paths.sort();
        let mut paths_by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for path in &paths {
            paths_by_name.entry(path.file_name().unwrap_or_default().to_owned()).or_default().push(path.clone());
        }
        Self { paths, paths_by_name, documents: Mutex::default() }
    }
}

impl SourceProvider for Project {
    fn find_paths_with_suffix(&self, suffix: &Path) -> Vec<PathBuf> {
        let paths = suffix.file_name().and_then(|name| self.paths_by_name.get(name)).into_iter().flatten();
        paths.filter(|path| path.ends_with(suffix)).cloned().collect()
    }

    fn open_document(&self, path: &Path) -> Option<Arc<Document>> {
        let read_document = || Document::read(path, Language::from_path(path)?).ok().map(Arc::new);
        self.documents.lock().entry(path.to_owned()).or_insert_with(read_document).clone()
    }
}
