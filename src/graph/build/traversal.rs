//! Lowers a function to IR, and dispatches each IR node to the rule that builds its subgraph.

use super::builder::GraphBuilder;
use super::reaching_definitions::compute_reaching_writes;
use super::variables::Variables;
use crate::graph::types::{EdgeKind, Graph, NodeKind};
use crate::syntax::Document;
use crate::syntax::ir::{IrKind, IrNode, LoweringContext};

pub fn build_graph(document: &Document, function: tree_sitter::Node) -> Graph {
    let (graph, _) = analyze_function(document, function, None);
    graph
}

/// If `probe_offset` is the offset of a statement, also records a use of every variable that is in scope there.
pub fn analyze_function<'a>(
    document: &'a Document,
    function: tree_sitter::Node<'a>,
    probe_offset: Option<usize>,
) -> (Graph, Variables<'a>) {
    let spec = document.language.spec();
    let mut lowering = LoweringContext::new(spec.lower, &document.text);
    let ir = lowering.lower_node(function);

    let name = (spec.get_scope_name)(function, &document.text).unwrap_or_default();
    let mut builder = GraphBuilder::new(&document.text, name, &ir, visit_node);
    builder.graph.truncated = lowering.is_truncated;
    builder.probe_offset = probe_offset;
    if let IrKind::Function(definition) = &ir.kind {
        builder.build_function_body(definition);
    }

    let mut variables = std::mem::take(&mut builder.variables);
    compute_reaching_writes(&builder.graph, &mut variables);
    for usage in &variables.uses {
        let Some(use_node) = usage.node else { continue };
        for &write_index in &usage.reaching_writes {
            builder.add_edge(variables.writes[write_index].node, use_node, EdgeKind::Reach);
        }
    }
    (builder.graph, variables)
}

fn visit_node<'a>(builder: &mut GraphBuilder<'a>, ir: &IrNode<'a>) -> Option<usize> {
    if builder.probe_offset.take_if(|offset| *offset == ir.range.start).is_some() {
        builder.variables.record_use_of_all(&builder.get_predecessors());
    }
    match &ir.kind {
        IrKind::Constant => Some(builder.add_node(NodeKind::Constant, builder.get_source_text(ir), ir.range.start)),
        IrKind::Name(name) | IrKind::NonLocal(name) | IrKind::Declare { name, .. } => builder.build_name(ir, name),
        IrKind::Member { object, name } => Some(builder.build_member(ir, object, name)),
        IrKind::Operation { operator, operands } => Some(builder.build_operation(ir, operator, operands)),
        IrKind::Unpack(elements) => Some(builder.build_operation(ir, "tuple", elements)),
        IrKind::Call { callee, arguments } => Some(builder.build_call(ir, callee, arguments)),
        IrKind::KeywordArgument { value, .. } => builder.visit(value),
        IrKind::Assign(assignment) => builder.build_assignment(ir, assignment),
        IrKind::Update { operator, target, value } => builder.build_update(ir, operator, target, value),
        IrKind::Sequence(sequence) => builder.visit_sequence(sequence),
        IrKind::Block(sequence) => builder.with_scope(|builder| builder.visit_sequence(sequence)),
        IrKind::ShortCircuit { operator, is_and, left, right } => {
            Some(builder.build_short_circuit(ir, operator, *is_and, left, right))
        }
        IrKind::If { arms, else_body, is_expression: true } => Some(builder.build_if_expression(ir, arms, else_body)),
        IrKind::Function(definition) => Some(builder.build_closure(ir, definition)),
        _ => {
            visit_statement(builder, ir);
            None
        }
    }
}

/// Builds a construct that has no value.
fn visit_statement<'a>(builder: &mut GraphBuilder<'a>, ir: &IrNode<'a>) {
    match &ir.kind {
        IrKind::If { arms, else_body, .. } => builder.build_if_statement(ir, arms, else_body),
        IrKind::Loop(statement) => builder.build_loop(ir, statement),
        IrKind::ForEach(statement) => builder.build_for_each(ir, statement),
        IrKind::Switch { subject, body, falls_through } => builder.build_switch(ir, subject, body, *falls_through),
        IrKind::Case(case) => builder.build_case(ir, case),
        IrKind::Try(statement) => builder.build_try(ir, statement),
        IrKind::Jump { jump, value } => builder.build_jump(ir, *jump, value),
        IrKind::Label { name, body } => builder.build_label(ir, name, body),
        _ => unreachable!("`visit_node` handles expressions"),
    }
}
