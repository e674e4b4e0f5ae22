//! Control flow of loops.

use std::mem;

use super::assignments::StoredValue;
use super::builder::{GraphBuilder, PendingEdges};
use super::variables::WriteSource;
use crate::graph::types::NodeKind;
use crate::syntax::ir::{ForEach, IrNode, Jump, Loop, WriteKind};

impl<'a> GraphBuilder<'a> {
    pub fn build_loop(&mut self, ir: &IrNode, statement: &Loop<'a>) {
        let Loop { condition, is_do_while, body, update, else_body } = statement;
        self.with_node(NodeKind::Operation, "loop", ir, |builder, header| {
            builder.advance_to(header);
            let mut false_edges = PendingEdges::new();
            if !is_do_while && let Some(condition) = condition {
                false_edges = builder.build_condition(condition);
            }
            let break_edges = builder.build_loop_body(body);
            builder.visit(update);
            if *is_do_while && let Some(condition) = condition {
                false_edges = builder.build_condition(condition);
            }
            builder.finish_loop(header, false_edges, else_body, break_edges);
        });
    }

    pub fn build_for_each(&mut self, ir: &IrNode, statement: &ForEach<'a>) {
        self.with_node(NodeKind::Operation, "for", ir, |builder, header| {
            let iterable = builder.visit(&statement.iterable);
            builder.read_operands(header, "for", [iterable]);
            let false_edges = builder.split_control_flow(header, true);
            let break_edges = builder.with_scope(|builder| {
                builder.write_loop_variable(statement, iterable);
                builder.build_loop_body(&statement.body)
            });
            builder.finish_loop(header, false_edges, &statement.else_body, break_edges);
        });
    }

    fn write_loop_variable(&mut self, statement: &ForEach<'a>, iterable_operand: Option<usize>) {
        let ForEach { target, annotation, iterable, .. } = statement;
        let source =
            WriteSource { kind: WriteKind::Element, annotation: annotation.clone(), value: iterable.range.clone() };
        self.with_node(NodeKind::Operation, "in", target, |builder, cfg_node| {
            builder.read_target_operands(target);
            let inputs = builder.read_operands(cfg_node, "in", [iterable_operand]);
            builder.write_target(&StoredValue { cfg_node, inputs, source }, target);
        });
    }

    /// Returns the edges of the `break` statements in `body`.
    fn build_loop_body(&mut self, body: &IrNode<'a>) -> PendingEdges {
        let first_jump_index = self.pending_jumps.len();
        self.visit(body);
        let continue_edges = self.take_jumps(first_jump_index, Jump::Continue);
        self.pending_edges.extend(continue_edges);
        self.take_jumps(first_jump_index, Jump::Break)
    }

    fn finish_loop(
        &mut self,
        header: usize,
        false_edges: PendingEdges,
        else_body: &IrNode<'a>,
        break_edges: PendingEdges,
    ) {
        let back_edges = mem::replace(&mut self.pending_edges, false_edges);
        self.connect_edges(back_edges, header);
        self.visit(else_body);
        self.pending_edges.extend(break_edges);
    }
}
