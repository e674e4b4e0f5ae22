//! The state of graph construction, and the operations that add nodes and edges.

use std::mem;

use super::variables::Variables;
use crate::graph::types::{Edge, EdgeKind, Graph, Node, NodeKind};
use crate::syntax::ir::{IrNode, Jump};

const ENTRY_NODE: usize = 0;
const EXIT_NODE: usize = 1;
const MAX_LABEL_CHARS: usize = 64;

/// Control-flow edges whose target is not built yet, as pairs of the source node and the edge kind.
pub type PendingEdges = Vec<(usize, EdgeKind)>;

/// Operand nodes, each with the label of its data-flow edge to the result.
pub type Inputs = Vec<(usize, String)>;

/// Builds the subgraph of any IR node. See [`GraphBuilder::visit`].
pub type VisitFn<'a> = fn(&mut GraphBuilder<'a>, &IrNode<'a>) -> Option<usize>;

pub struct GraphBuilder<'a> {
    pub source: &'a str,
    pub graph: Graph,
    /// The parent of new nodes in the syntax tree.
    pub parent: usize,
    pub pending_edges: PendingEdges,
    /// Jumps whose target is not built yet, each with its source node.
    pub pending_jumps: Vec<(Jump<'a>, usize)>,
    pub labels: Vec<(&'a str, usize)>,
    /// The enclosing switch statements, innermost last.
    pub switches: Vec<SwitchState>,
    /// Inside a `try`, each call and write has an edge to the exception handlers.
    pub is_in_try: bool,
    /// The exit node of the innermost function.
    pub exit_node: usize,
    pub variables: Variables<'a>,
    /// The offset of a statement at which to record a use of every variable in scope. Cleared once it is visited.
    pub probe_offset: Option<usize>,
    visit_fn: VisitFn<'a>,
}

#[derive(Default)]
pub struct SwitchState {
    pub subject: Option<usize>,
    pub falls_through: bool,
    /// The edges that are taken if no earlier case matches.
    pub unmatched_edges: PendingEdges,
    /// The edges from the ends of cases that do not fall through.
    pub exit_edges: PendingEdges,
    pub default_case: Option<usize>,
}

impl<'a> GraphBuilder<'a> {
    /// Starts a graph with the entry and exit nodes of `function`.
    pub fn new(source: &'a str, name: &str, function: &IrNode, visit_fn: VisitFn<'a>) -> Self {
        let mut builder = Self {
            source,
            graph: Graph { name: String::new(), nodes: Vec::new(), edges: Vec::new(), truncated: false },
            parent: ENTRY_NODE,
            pending_edges: vec![(ENTRY_NODE, EdgeKind::Next)],
            pending_jumps: Vec::new(),
            labels: Vec::new(),
            switches: Vec::new(),
            is_in_try: false,
            exit_node: EXIT_NODE,
            variables: Variables::default(),
            probe_offset: None,
            visit_fn,
        };
        builder.add_detached_node(NodeKind::Entry, name, function.range.start);
        builder.add_node(NodeKind::Exit, "exit", function.range.end);
        builder
    }

    /// Builds the subgraph of `ir`. Returns the operand node for its value, if it has one.
    pub fn visit(&mut self, ir: &IrNode<'a>) -> Option<usize> {
        (self.visit_fn)(self, ir)
    }

    /// Visits `sequence` in order, and returns the value of its last element.
    pub fn visit_sequence(&mut self, sequence: &[IrNode<'a>]) -> Option<usize> {
        let mut value = None;
        for ir in sequence {
            value = self.visit(ir);
        }
        value
    }

    pub fn get_source_text(&self, ir: &IrNode) -> &'a str {
        self.source.get(ir.range.clone()).unwrap_or_default()
    }

    /// Adds a child of [`Self::parent`].
    pub fn add_node(&mut self, kind: NodeKind, label: &str, offset: usize) -> usize {
        let node = self.add_detached_node(kind, label, offset);
        self.add_edge(self.parent, node, EdgeKind::Child);
        node
    }

    /// Adds a node for the result of `cfg_node`.
    pub fn add_temporary(&mut self, cfg_node: usize) -> usize {
        self.add_detached_node(NodeKind::Temp, "temp", self.graph.nodes[cfg_node].offset)
    }

    fn add_detached_node(&mut self, kind: NodeKind, label: &str, offset: usize) -> usize {
        let characters = label.chars().take(MAX_LABEL_CHARS);
        let text = characters.map(|character| if character.is_control() { ' ' } else { character }).collect();
        self.graph.nodes.push(Node { kind, text, offset });
        self.graph.nodes.len() - 1
    }

    /// Adds a node for `ir`, and calls `build_children` with that node as [`Self::parent`].
    pub fn with_node<T>(
        &mut self,
        kind: NodeKind,
        label: &str,
        ir: &IrNode,
        build_children: impl FnOnce(&mut Self, usize) -> T,
    ) -> T {
        let node = self.add_node(kind, label, ir.range.start);
        let outer_parent = mem::replace(&mut self.parent, node);
        let result = build_children(self, node);
        self.parent = outer_parent;
        result
    }

    pub fn with_scope<T>(&mut self, build_contents: impl FnOnce(&mut Self) -> T) -> T {
        self.variables.push_scope();
        let result = build_contents(self);
        self.variables.pop_scope();
        result
    }

    pub fn add_edge(&mut self, from: usize, to: usize, kind: EdgeKind) {
        self.add_labeled_edge(from, to, kind, <&str>::from(kind).to_owned());
    }

    pub fn add_labeled_edge(&mut self, from: usize, to: usize, kind: EdgeKind, label: String) {
        self.graph.edges.push(Edge { from, to, kind, text: label });
    }

    /// Connects the pending edges to `cfg_node`, and continues the control flow from there.
    pub fn advance_to(&mut self, cfg_node: usize) {
        let is_call = self.graph.nodes[cfg_node].kind == NodeKind::Call;
        let outgoing_kind = if is_call { EdgeKind::ReturnNext } else { EdgeKind::Next };
        let incoming_edges = mem::replace(&mut self.pending_edges, vec![(cfg_node, outgoing_kind)]);
        self.connect_edges(incoming_edges, cfg_node);
    }

    pub fn connect_edges(&mut self, mut edges: PendingEdges, cfg_node: usize) {
        let is_call = self.graph.nodes[cfg_node].kind == NodeKind::Call;
        edges.sort_unstable_by_key(|&(from, kind)| (from, kind as u8));
        edges.dedup();
        for (from, kind) in edges {
            self.add_edge(from, cfg_node, if is_call && kind == EdgeKind::Next { EdgeKind::CallNext } else { kind });
        }
    }

    /// Continues on the edge from `cfg_node` that is taken for `outcome`, and returns the opposite edge.
    pub fn split_control_flow(&mut self, cfg_node: usize, outcome: bool) -> PendingEdges {
        let create_edge = |outcome| vec![(cfg_node, if outcome { EdgeKind::TrueNext } else { EdgeKind::FalseNext })];
        self.pending_edges = create_edge(outcome);
        create_edge(!outcome)
    }

    pub fn record_possible_throw(&mut self, cfg_node: usize) {
        if self.is_in_try {
            self.pending_jumps.push((Jump::Throw, cfg_node));
        }
    }

    /// Removes the jumps of `kind` from `pending_jumps[first_index..]`, and returns their edges.
    pub fn take_jumps(&mut self, first_index: usize, kind: Jump) -> PendingEdges {
        let jumps = self.pending_jumps.extract_if(first_index.., |(jump, _)| *jump == kind);
        jumps.map(|(_, cfg_node)| (cfg_node, EdgeKind::Jump)).collect()
    }

    /// Advances to `cfg_node` and adds its read edges. Each input is labeled with `operator` and its position.
    pub fn read_operands(
        &mut self,
        cfg_node: usize,
        operator: &str,
        operands: impl IntoIterator<Item = Option<usize>>,
    ) -> Inputs {
        self.advance_to(cfg_node);
        let mut inputs = Inputs::new();
        for (position, operand) in operands.into_iter().enumerate() {
            let Some(operand) = operand else { continue };
            self.add_edge(operand, cfg_node, EdgeKind::Read);
            inputs.push((operand, format!("{operator}{position}")));
        }
        inputs
    }

    /// Adds the write edge from `cfg_node` to `result`, and the data-flow edges from `inputs` to `result`.
    pub fn write_result(&mut self, cfg_node: usize, inputs: &[(usize, String)], result: usize) {
        self.add_edge(cfg_node, result, EdgeKind::Write);
        for (input, label) in inputs {
            self.add_labeled_edge(*input, result, EdgeKind::Operator, label.clone());
        }
    }

    /// Makes `cfg_node` read `operands` and write a new temporary, which is returned.
    pub fn apply_operator(
        &mut self,
        cfg_node: usize,
        operator: &str,
        operands: impl IntoIterator<Item = Option<usize>>,
    ) -> usize {
        let inputs = self.read_operands(cfg_node, operator, operands);
        let result = self.add_temporary(cfg_node);
        self.write_result(cfg_node, &inputs, result);
        result
    }

    /// Returns the CFG nodes that may run directly before the next one.
    pub fn get_predecessors(&self) -> Vec<usize> {
        self.pending_edges.iter().map(|&(cfg_node, _)| cfg_node).collect()
    }
}
