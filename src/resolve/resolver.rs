//! The resolver's entry points, and the caches that persist between queries.

use std::path::Path;
use std::sync::Arc;

use super::candidates::NameCandidates;
use super::definitions::Definition;
use super::files::{FileDependencies, FileLoader, OutlineCache, SourceProvider};
use super::line_scope::LineScope;
use super::query::{Query, QueryResults};
use crate::syntax::{Document, lines};

/// Decoding tries several indentations for one line, and each needs its own [`LineScope`].
const MAX_CACHED_LINES: usize = 4;

pub struct Resolver {
    outlines: OutlineCache,
    /// Ordered from least to most recently used.
    line_caches: Vec<LineCache>,
}

/// The state that all queries for one line share.
struct LineCache {
    line: LineScope,
    dependencies: FileDependencies,
    results: QueryResults,
}

impl LineCache {
    fn new(line: LineScope) -> Self {
        Self { line, dependencies: FileDependencies::default(), results: QueryResults::default() }
    }
}

impl Resolver {
    pub fn new(project_root: &Path) -> Self {
        Self { outlines: OutlineCache::new(project_root), line_caches: Vec::new() }
    }

    /// Call this when the [`SourceProvider`] may return a file that it refused earlier. Outlines stay cached.
    pub fn invalidate_queries(&mut self) {
        self.line_caches.clear();
    }

    /// Returns the definitions that are relevant at `cursor`, most relevant first.
    pub fn find_definitions(
        &mut self,
        sources: &dyn SourceProvider,
        document: &Arc<Document>,
        cursor: usize,
    ) -> Vec<Definition> {
        let cursor = document.text.floor_char_boundary(cursor);
        let line_start = document.get_line_range(cursor).start;
        let line_prefix = &document.text[line_start..cursor];
        self.run_query(sources, document, line_start, line_prefix, |query, statement| query.find_definitions(statement))
    }

    /// Returns the names that may follow `line_prefix`, which replaces the document's line at `line_start`.
    ///
    /// The first query for a line parses the document. Later ones reuse that work until the surrounding text or the
    /// indentation of `line_prefix` changes.
    pub fn find_name_candidates(
        &mut self,
        sources: &dyn SourceProvider,
        document: &Arc<Document>,
        line_start: usize,
        line_prefix: &str,
    ) -> NameCandidates {
        self.run_query(sources, document, line_start, line_prefix, |query, statement| {
            query.find_name_candidates(statement)
        })
    }

    fn run_query<T: Default>(
        &mut self,
        sources: &dyn SourceProvider,
        document: &Arc<Document>,
        line_start: usize,
        line_prefix: &str,
        run: impl FnOnce(&mut Query, &str) -> T,
    ) -> T {
        let Some(mut cache) = self.take_line_cache(document, line_start, line_prefix) else { return T::default() };
        if !cache.dependencies.is_current(sources) {
            cache = LineCache::new(cache.line);
        }
        let statement = [&cache.line.statement_prefix, line_prefix].concat();
        let files = FileLoader::new(&mut self.outlines, sources, &mut cache.dependencies);
        let result = run(&mut Query::new(&cache.line, files, &mut cache.results), &statement);
        if self.line_caches.len() == MAX_CACHED_LINES {
            self.line_caches.remove(0);
        }
        self.line_caches.push(cache);
        result
    }

    /// Removes the line's entry from `line_caches`, or creates a new one.
    fn take_line_cache(&mut self, document: &Arc<Document>, line_start: usize, line_prefix: &str) -> Option<LineCache> {
        let is_indentation_sensitive = document.language.spec().lexer.is_indentation_sensitive;
        let indentation = if is_indentation_sensitive { lines::get_indentation(line_prefix) } else { "" };
        match self.line_caches.iter().position(|cache| cache.line.is_valid_for(document, line_start, indentation)) {
            Some(index) => Some(self.line_caches.remove(index)),
            None => LineScope::new(document, line_start, indentation).map(LineCache::new),
        }
    }
}
