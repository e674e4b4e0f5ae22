//! The state of one query: its recursion limits, its memoized results and the files that the document includes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::files::FileLoader;
use super::line_scope::LineScope;
use super::symbol::{Symbol, SymbolId};
use super::types::Type;
use crate::graph::Local;
use crate::syntax::Language;
use crate::syntax::outline::{INCLUDE, ItemKind, ResolutionSpec};
use crate::syntax::tokens::Token;

/// Limits on the number of lookups in one query, and on their recursion depth.
const MAX_STEPS: usize = 20_000;
const MAX_DEPTH: usize = 48;

/// Memoized results, shared by all queries for one line.
#[derive(Default)]
pub struct QueryResults {
    included_roots: Option<Vec<Symbol>>,
    types: FxHashMap<(SymbolId, LookupKind, String), Option<Type>>,
    /// Whether each name that the function reads but never assigns is declared in an outer scope.
    pub is_declared: FxHashMap<String, bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LookupKind {
    Name,
    Member,
    Module,
    NamespaceBlocks,
    DeclaredType,
}

/// The location of an expression, which determines what its names refer to.
#[derive(Clone, Copy)]
pub enum ExpressionContext<'a> {
    Cursor,
    /// Elsewhere in the enclosing function. Token offsets are relative to `base_offset`.
    Function {
        base_offset: usize,
    },
    /// In a declaration, where local variables are not visible.
    Declaration(&'a Symbol),
}

pub struct Query<'a> {
    pub line: &'a LineScope,
    pub language: Language,
    pub spec: &'static ResolutionSpec,
    pub files: FileLoader<'a>,
    pub results: &'a mut QueryResults,
    step_count: usize,
    depth: usize,
}

impl<'a> Query<'a> {
    pub fn new(line: &'a LineScope, files: FileLoader<'a>, results: &'a mut QueryResults) -> Self {
        let language = line.scope.file.language;
        Self { line, language, spec: &language.spec().resolution, files, results, step_count: 0, depth: 0 }
    }

    /// Runs `lookup` unless a limit is reached. Every recursive call chain must pass through this method.
    pub fn with_recursion_limit<T>(&mut self, lookup: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.step_count >= MAX_STEPS || self.depth >= MAX_DEPTH {
            return None;
        }
        self.step_count += 1;
        self.depth += 1;
        let result = lookup(self);
        self.depth -= 1;
        result
    }

    /// Memoizes `lookup`. A cyclic lookup of the same key returns `None`.
    pub fn get_or_compute(
        &mut self,
        scope: &Symbol,
        kind: LookupKind,
        name: &str,
        lookup: impl FnOnce(&mut Self) -> Option<Type>,
    ) -> Option<Type> {
        let key = (scope.id(), kind, name.to_owned());
        if let Some(cached) = self.results.types.get(&key) {
            return cached.clone();
        }
        self.with_recursion_limit(|this| {
            this.results.types.insert(key.clone(), None);
            let result = lookup(this);
            this.results.types.insert(key, result.clone());
            result
        })
    }

    pub fn find_local(&self, identifier: &Token, context: ExpressionContext) -> Option<&'a Local> {
        let locals = &self.line.locals;
        match context {
            ExpressionContext::Cursor => locals.visible.iter().find(|local| local.name == identifier.text),
            ExpressionContext::Function { base_offset } => locals.by_use_offset.get(&(base_offset + identifier.start)),
            ExpressionContext::Declaration(_) => None,
        }
    }

    /// The root symbols of the document and its transitive includes, in breadth-first order.
    pub fn collect_included_roots(&mut self) -> &[Symbol] {
        self.results.included_roots.get_or_insert_with(|| {
            let mut roots = vec![Symbol::from_file_root(&self.line.scope.file)];
            let mut visited_includes = FxHashSet::default();
            let mut next_index = 0;
            while let Some(root) = roots.get(next_index).cloned() {
                for include in root.children_named(INCLUDE) {
                    if let ItemKind::Import { module, .. } = &include.item().kind
                        && visited_includes.len() < MAX_STEPS
                        && visited_includes.insert((root.file.path.parent().map(ToOwned::to_owned), module.clone()))
                        && let Some(file) = self.files.resolve_module(&root.file, module)
                        && roots.iter().all(|other| other.file.path.as_os_str() != file.path.as_os_str())
                    {
                        roots.push(Symbol::from_file_root(&file));
                    }
                }
                next_index += 1;
            }
            roots
        })
    }
}
