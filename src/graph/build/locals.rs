//! Data-flow facts about a function's variables at one statement, for name resolution.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::traversal::analyze_function;
use super::variables::{Use, VariableId, Variables, Write, WriteExtent, WriteSource};
use crate::graph::types::{EdgeKind, Graph};
use crate::syntax::Document;
use crate::syntax::ir::WriteKind;

#[derive(Default)]
pub struct Locals {
    /// The variables in scope at the statement, most recently written first.
    pub visible: Vec<Local>,
    /// The variable of each use of a local in the function.
    pub by_use_offset: FxHashMap<usize, Local>,
    /// The names whose first use follows the statement and is reached by no write, with that use's offset.
    pub undefined: Vec<(String, usize)>,
}

pub struct Local {
    pub name: String,
    /// The first write that has a type annotation.
    pub declaration: Option<WriteSource>,
    /// The full writes that reach the use, latest first.
    pub reaching_writes: Vec<WriteSource>,
    /// Whether the latest reaching write is not read before the statement.
    pub is_unread: bool,
    /// Whether the function assigns to a member of the variable.
    pub has_assigned_members: bool,
}

impl Locals {
    /// Analyzes `function` at the statement that starts at `statement_offset`.
    pub fn analyze(document: &Document, function: tree_sitter::Node, statement_offset: usize) -> Self {
        let (graph, variables) = analyze_function(document, function, Some(statement_offset));
        let write_index = WriteIndex::new(&graph, &variables, statement_offset);

        let mut probe_uses: Vec<_> = variables.uses.iter().filter(|usage| usage.node.is_none()).collect();
        probe_uses.sort_by_key(|usage| Reverse((usage.reaching_writes.first(), usage.variable)));
        let visible = probe_uses.into_iter().map(|usage| write_index.create_local(usage)).collect();

        let mut locals = Self { visible, ..Self::default() };
        let mut seen_names = FxHashSet::default();
        for usage in &variables.uses {
            let Some(offset) = usage.node.map(|node| graph.nodes[node].offset) else { continue };
            if usage.is_local {
                locals.by_use_offset.insert(offset, write_index.create_local(usage));
            }
            let is_first_use = !usage.name.is_empty() && seen_names.insert(usage.name);
            if is_first_use && offset > statement_offset && usage.reaching_writes.is_empty() {
                locals.undefined.push((usage.name.to_owned(), offset));
            }
        }
        locals
    }
}

/// Lookup tables over a function's writes.
struct WriteIndex<'a> {
    writes: &'a [Write],
    /// The nodes of the writes that are read before the statement.
    read_nodes: FxHashSet<usize>,
    /// The variables that have an assigned member.
    member_owners: FxHashSet<VariableId>,
    /// The first annotated write by variable and name. A reference has its own name and type, but no variable.
    declarations: FxHashMap<(VariableId, &'a str), &'a Write>,
}

impl<'a> WriteIndex<'a> {
    fn new(graph: &'a Graph, variables: &'a Variables, statement_offset: usize) -> Self {
        let (nodes, writes) = (&graph.nodes, &variables.writes);
        let earlier_reads =
            graph.edges.iter().filter(|edge| edge.kind == EdgeKind::Reach && nodes[edge.to].offset < statement_offset);
        let annotated_writes = writes.iter().rev().filter(|write| write.source.annotation.is_some());
        Self {
            writes,
            read_nodes: earlier_reads.map(|edge| edge.from).collect(),
            member_owners: writes.iter().filter_map(|write| variables.declarations[write.variable].owner).collect(),
            declarations: annotated_writes.map(|write| ((write.variable, &*nodes[write.node].text), write)).collect(),
        }
    }

    fn create_local(&self, usage: &Use) -> Local {
        let reaching_writes = (usage.reaching_writes.iter().map(|&index| &self.writes[index]))
            .filter(|write| write.extent == WriteExtent::Full && write.source.kind != WriteKind::Deleted);
        Local {
            name: usage.name.to_owned(),
            declaration: self.declarations.get(&(usage.variable, usage.name)).map(|write| write.source.clone()),
            is_unread: reaching_writes.clone().next().is_some_and(|latest| !self.read_nodes.contains(&latest.node)),
            reaching_writes: reaching_writes.map(|write| write.source.clone()).collect(),
            has_assigned_members: self.member_owners.contains(&usage.variable),
        }
    }
}
