//! The result of a name query.

use rustc_hash::FxHashSet;

use super::symbol::Symbol;
use crate::syntax::lines;
use crate::syntax::outline::{Item, ItemKind};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NameCandidates {
    /// The length in bytes of the partial name at the end of the line.
    pub prefix_len: usize,
    pub kind: NamePosition,
    /// The distinct names that start with the partial name, sorted by role.
    pub names: Vec<NameCandidate>,
    /// Whether the receiver's class is fully known, so that `names` has every matching member.
    pub is_exhaustive: bool,
    pub argument_count: ArgumentCount,
}

/// At the start of an argument, how the preceding arguments compare with the callee's signatures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ArgumentCount {
    /// The call may end or continue, or its signature is unknown.
    #[default]
    Unconstrained,
    /// Every signature requires another argument.
    TooFew,
    /// No signature accepts another argument.
    Complete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NamePosition {
    Member,
    /// The start of an argument to a known function. Candidates are its parameters, then the variables in scope.
    Argument,
    #[default]
    Variable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameCandidate {
    pub text: String,
    pub is_callable: bool,
    pub role: NameRole,
}

/// Why a name is a candidate, in descending order of priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameRole {
    /// The callee's first parameter that has no argument yet.
    NextParameter,
    Parameter,
    /// Read below the cursor, but never assigned.
    Undefined,
    /// Assigned, but not read yet.
    Unused,
    Local,
    Member,
    Inherited,
    /// Declared or imported at file scope, or in an enclosing namespace.
    Global,
    /// A private member, accessed from outside its class or module.
    Private,
    /// A member that every object has.
    Universal,
}

/// Collects the names that start with `prefix`.
pub struct NameCollector<'a> {
    pub prefix: &'a str,
    candidates: Vec<NameCandidate>,
}

impl<'a> NameCollector<'a> {
    pub fn new(prefix: &'a str) -> Self {
        Self { prefix, candidates: Vec::new() }
    }

    pub fn add(&mut self, text: &str, is_callable: bool, role: NameRole) {
        if text.starts_with(self.prefix) && text.chars().all(lines::is_word_char) {
            self.candidates.push(NameCandidate { text: text.to_owned(), is_callable, role });
        }
    }

    pub fn add_children(&mut self, scope: &Symbol, role: NameRole, has_private_access: bool) {
        for &child in &scope.item().children {
            let Item { name, kind, is_private, .. } = &scope.file.outline.items[child];
            if matches!(kind, ItemKind::Opaque) {
                continue;
            }
            let is_callable = matches!(kind, ItemKind::Function { is_property: false, .. } | ItemKind::Class { .. });
            self.add(name, is_callable, if *is_private && !has_private_access { NameRole::Private } else { role });
        }
    }

    /// Sorts by role, and keeps the first occurrence of each name.
    pub fn finish(mut self) -> Vec<NameCandidate> {
        self.candidates.sort_by_key(|name| name.role);
        let mut seen = FxHashSet::default();
        let is_first: Vec<_> = self.candidates.iter().map(|name| seen.insert(name.text.as_str())).collect();
        self.candidates.into_iter().zip(is_first).filter_map(|(name, is_first)| is_first.then_some(name)).collect()
    }
}
