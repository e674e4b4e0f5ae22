//! The inferred type of an expression.

use std::sync::Arc;

use super::symbol::{OutlinedFile, Symbol};
use crate::syntax::outline::GenericKind;

#[derive(Clone)]
pub enum Type {
    /// If `is_exact`, the value has no members other than those of `class` and its bases.
    Instance { class: Symbol, is_exact: bool },
    /// A type name, or another callable that is known only by its result type.
    Constructor(Box<Type>),
    /// The overloads of one function.
    Function(Vec<Symbol>),
    /// A standard container or smart pointer, and its element type.
    Container(GenericKind, Box<Type>),
    /// The blocks that declare one namespace, from all files.
    Namespace(Vec<Symbol>),
    /// `file` is `None` for an unresolved module, or for a package without an `__init__.py`.
    Module { importer: Arc<OutlinedFile>, name: String, file: Option<Arc<OutlinedFile>> },
}

pub struct ClassHierarchy {
    /// A class and its bases, in breadth-first order.
    pub classes: Vec<Symbol>,
    /// Whether `classes` declare all members of the class.
    pub is_complete: bool,
}

impl Type {
    /// The type of the expression that names `class`.
    pub fn from_class(class: Symbol, is_exact: bool) -> Self {
        Self::Constructor(Box::new(Self::Instance { class, is_exact }))
    }

    /// Marks the type as inexact unless `can_be_exact`.
    pub fn restrict_exactness(self, can_be_exact: bool) -> Self {
        match self {
            Self::Instance { class, is_exact } => Self::Instance { class, is_exact: is_exact && can_be_exact },
            Self::Constructor(result) => Self::Constructor(Box::new(result.restrict_exactness(can_be_exact))),
            Self::Container(kind, element) => Self::Container(kind, Box::new(element.restrict_exactness(can_be_exact))),
            other => other,
        }
    }

    pub fn into_inexact(self) -> Self {
        self.restrict_exactness(false)
    }

    /// The result type, if this is a constructor.
    pub fn into_instance(self) -> Option<Self> {
        if let Self::Constructor(result) = self { Some(*result) } else { None }
    }

    /// The class or the overloads that remain after unwrapping constructors and containers.
    pub fn into_symbols(self) -> Vec<Symbol> {
        match self {
            Self::Instance { class, .. } => vec![class],
            Self::Constructor(inner) | Self::Container(_, inner) => inner.into_symbols(),
            Self::Function(overloads) => overloads,
            Self::Namespace(_) | Self::Module { .. } => Vec::new(),
        }
    }
}
