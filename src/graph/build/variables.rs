//! Resolves names to variables, and records each variable's writes and uses.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::syntax::ir::{IrKind, IrNode, WriteKind};

/// An index into [`Variables::declarations`].
pub type VariableId = usize;

#[derive(Default)]
pub struct Variables<'a> {
    pub declarations: Vec<Declaration>,
    pub writes: Vec<Write>,
    pub uses: Vec<Use<'a>>,
    /// The enclosing scopes, outermost first.
    scopes: Vec<FxHashMap<&'a str, VariableId>>,
    /// Members of variables, and names from outside the function, by owner and name.
    non_locals: FxHashMap<(Option<VariableId>, &'a str), VariableId>,
    /// The number of enclosing functions.
    function_depth: usize,
}

pub struct Declaration {
    /// The variable that this one is a member of.
    pub owner: Option<VariableId>,
    function_depth: usize,
}

pub struct Write {
    pub variable: VariableId,
    /// The operand node of the written variable.
    pub node: usize,
    pub cfg_node: usize,
    pub extent: WriteExtent,
    pub source: WriteSource,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WriteExtent {
    /// Replaces the value, and so kills the earlier writes.
    Full,
    /// Keeps the earlier writes, as in `a[i] = x`.
    Partial,
}

/// The source code from which the type of a written value can be inferred.
#[derive(Clone)]
pub struct WriteSource {
    pub kind: WriteKind,
    pub annotation: Option<Range<usize>>,
    pub value: Range<usize>,
}

pub struct Use<'a> {
    pub variable: VariableId,
    /// Empty unless the use is a plain name.
    pub name: &'a str,
    pub is_local: bool,
    /// The operand node. `None` for a use that [`Variables::record_use_of_all`] recorded.
    pub node: Option<usize>,
    /// The CFG nodes that may run directly before the use.
    pub predecessors: Vec<usize>,
    /// For a variable that a closure captures, the index of the first later write. All later writes reach the use,
    /// since the closure may run after any of them.
    pub first_later_write: Option<usize>,
    /// Indices into [`Variables::writes`], in descending order.
    pub reaching_writes: Vec<usize>,
}

impl WriteSource {
    /// The source of a value whose type cannot be inferred.
    pub const DERIVED: Self = Self { kind: WriteKind::Derived, annotation: None, value: 0..0 };
}

impl<'a> Variables<'a> {
    pub fn push_scope(&mut self) {
        self.scopes.push(FxHashMap::default());
    }

    pub fn pop_scope(&mut self) {
        self.scopes.pop();
    }

    pub fn push_function_scope(&mut self, locals: &[&'a str]) {
        self.function_depth += 1;
        self.push_scope();
        for name in locals {
            self.declare(name);
        }
    }

    pub fn pop_function_scope(&mut self) {
        self.pop_scope();
        self.function_depth -= 1;
    }

    /// Declares a new variable in the innermost scope.
    pub fn declare(&mut self, name: &'a str) -> VariableId {
        let variable = self.declarations.len();
        self.declarations.push(Declaration { owner: None, function_depth: self.function_depth });
        self.bind_name(name, variable);
        variable
    }

    /// Makes `name` refer to `variable` in the innermost scope.
    pub fn bind_name(&mut self, name: &'a str, variable: VariableId) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name, variable);
        }
    }

    /// Returns the variable that `ir` denotes, if it is a name or a chain of member accesses on a name.
    pub fn resolve(&mut self, ir: &IrNode<'a>) -> Option<VariableId> {
        match &ir.kind {
            IrKind::Name(name) => {
                let local = self.scopes.iter().rev().find_map(|scope| scope.get(name).copied());
                Some(local.unwrap_or_else(|| self.resolve_non_local(None, name)))
            }
            IrKind::NonLocal(name) => Some(self.resolve_non_local(None, name)),
            IrKind::Member { object, name } => {
                let owner = self.resolve(object)?;
                Some(self.resolve_non_local(Some(owner), name))
            }
            _ => None,
        }
    }

    fn resolve_non_local(&mut self, owner: Option<VariableId>, name: &'a str) -> VariableId {
        *self.non_locals.entry((owner, name)).or_insert_with(|| {
            // A name from outside is treated as a variable of the outermost function.
            let function_depth = owner.map_or(1, |owner| self.declarations[owner].function_depth);
            self.declarations.push(Declaration { owner, function_depth });
            self.declarations.len() - 1
        })
    }

    /// Records the operand `node` as a use, if `ir` denotes a variable.
    pub fn record_use(&mut self, ir: &IrNode<'a>, node: usize, predecessors: Vec<usize>) {
        if let Some(variable) = self.resolve(ir) {
            let name = if let IrKind::Name(name) = ir.kind { name } else { "" };
            self.push_use(variable, name, Some(node), predecessors);
        }
    }

    /// Records a use of every variable in scope, so that the writes that reach this point are computed for each.
    pub fn record_use_of_all(&mut self, predecessors: &[usize]) {
        let visible: FxHashMap<_, _> =
            self.scopes.iter().flatten().map(|(&name, &variable)| (name, variable)).collect();
        for (name, variable) in visible {
            self.push_use(variable, name, None, predecessors.to_vec());
        }
    }

    fn push_use(&mut self, variable: VariableId, name: &'a str, node: Option<usize>, predecessors: Vec<usize>) {
        let is_captured = self.declarations[variable].function_depth < self.function_depth;
        self.uses.push(Use {
            variable,
            name,
            is_local: self.scopes.iter().any(|scope| scope.contains_key(name)),
            node,
            predecessors,
            first_later_write: is_captured.then_some(self.writes.len()),
            reaching_writes: Vec::new(),
        });
    }
}
