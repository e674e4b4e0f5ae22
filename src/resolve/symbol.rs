//! References to the declarations in a file's outline.

use std::path::PathBuf;
use std::sync::Arc;

use crate::syntax::Language;
use crate::syntax::outline::{Item, ItemKind, Outline};

pub struct OutlinedFile {
    pub path: PathBuf,
    pub language: Language,
    pub outline: Outline,
}

/// One item of an outline. Index 0 is the file itself.
#[derive(Clone)]
pub struct Symbol {
    pub file: Arc<OutlinedFile>,
    pub index: usize,
}

/// Identifies a [`Symbol`] for as long as its file is alive.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SymbolId {
    file_address: usize,
    index: usize,
}

impl Symbol {
    pub fn from_file_root(file: &Arc<OutlinedFile>) -> Self {
        Self { file: file.clone(), index: 0 }
    }

    pub fn item(&self) -> &Item {
        &self.file.outline.items[self.index]
    }

    pub fn id(&self) -> SymbolId {
        SymbolId { file_address: Arc::as_ptr(&self.file).addr(), index: self.index }
    }

    /// The item at `index` in the same file.
    pub fn with_index(&self, index: usize) -> Self {
        Self { file: self.file.clone(), index }
    }

    pub fn parent(&self) -> Self {
        self.with_index(self.item().parent)
    }

    /// This symbol and its enclosing scopes, innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |scope| (!scope.is_file_root()).then(|| scope.parent()))
    }

    pub fn children_named(&self, name: &str) -> impl Iterator<Item = Self> {
        self.file.outline.find_children_by_name(self.index, name).map(|index| self.with_index(index))
    }

    /// In source order.
    pub fn children(&self) -> Vec<Self> {
        let mut indices = self.item().children.clone();
        indices.sort_unstable();
        indices.into_iter().map(|index| self.with_index(index)).collect()
    }

    pub fn is_file_root(&self) -> bool {
        self.index == 0
    }

    pub fn is_class(&self) -> bool {
        matches!(self.item().kind, ItemKind::Class { .. })
    }

    pub fn is_function(&self) -> bool {
        matches!(self.item().kind, ItemKind::Function { .. })
    }
}
