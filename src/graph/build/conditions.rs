//! Control flow of conditions, `if` statements and short-circuit operators.

use std::mem;

use super::builder::{GraphBuilder, PendingEdges};
use crate::graph::types::NodeKind;
use crate::syntax::ir::{IrKind, IrNode};

impl<'a> GraphBuilder<'a> {
    /// Continues on the paths where `condition` is true, and returns the edges on which it is false.
    pub fn build_condition(&mut self, condition: &IrNode<'a>) -> PendingEdges {
        self.branch_on_condition(condition, true)
    }

    pub fn build_if_statement(&mut self, ir: &IrNode, arms: &[(IrNode<'a>, IrNode<'a>)], else_body: &IrNode<'a>) {
        self.with_node(NodeKind::Syntax, "if", ir, |builder, _| builder.build_arms(arms, else_body));
    }

    pub fn build_if_expression(
        &mut self,
        ir: &IrNode,
        arms: &[(IrNode<'a>, IrNode<'a>)],
        else_body: &IrNode<'a>,
    ) -> usize {
        self.with_node(NodeKind::Operation, "?:", ir, |builder, cfg_node| {
            let values = builder.build_arms(arms, else_body);
            builder.apply_operator(cfg_node, "?:", values)
        })
    }

    /// Builds a short-circuit operator whose value is used, as opposed to one in a condition.
    pub fn build_short_circuit(
        &mut self,
        ir: &IrNode,
        operator: &str,
        is_and: bool,
        left: &IrNode<'a>,
        right: &IrNode<'a>,
    ) -> usize {
        self.with_node(NodeKind::Operation, operator, ir, |builder, cfg_node| {
            let left_operand = builder.visit(left);
            let short_circuit_edges = builder.branch_on_operand(left_operand, left, is_and);
            let right_operand = builder.visit(right);
            builder.pending_edges.extend(short_circuit_edges);
            builder.apply_operator(cfg_node, operator, [left_operand, right_operand])
        })
    }

    /// Returns the value of each arm and of `else_body`.
    fn build_arms(&mut self, arms: &[(IrNode<'a>, IrNode<'a>)], else_body: &IrNode<'a>) -> Vec<Option<usize>> {
        let (mut exit_edges, mut values) = (PendingEdges::new(), Vec::new());
        for (condition, consequence) in arms {
            let false_edges = self.build_condition(condition);
            values.push(self.visit(consequence));
            exit_edges.extend(mem::replace(&mut self.pending_edges, false_edges));
        }
        values.push(self.visit(else_body));
        self.pending_edges.extend(exit_edges);
        values
    }

    /// Continues on the paths where `condition` equals `outcome`, and returns the edges for the opposite outcome.
    fn branch_on_condition(&mut self, condition: &IrNode<'a>, outcome: bool) -> PendingEdges {
        match &condition.kind {
            IrKind::ShortCircuit { operator, is_and, left, right } => {
                self.with_node(NodeKind::Syntax, operator, condition, |builder, _| {
                    let mut opposite_edges = builder.branch_on_condition(left, *is_and);
                    opposite_edges.extend(builder.branch_on_condition(right, *is_and));
                    if outcome != *is_and {
                        mem::swap(&mut builder.pending_edges, &mut opposite_edges);
                    }
                    opposite_edges
                })
            }
            IrKind::Sequence(sequence) if let Some((last, preceding)) = sequence.split_last() => {
                self.visit_sequence(preceding);
                self.branch_on_condition(last, outcome)
            }
            _ => {
                let operand = self.visit(condition);
                self.branch_on_operand(operand, condition, outcome)
            }
        }
    }

    /// Branches at the CFG node that has just computed `operand`, or else at a new `test` node that reads it.
    fn branch_on_operand(&mut self, operand: Option<usize>, condition: &IrNode, outcome: bool) -> PendingEdges {
        let is_temporary = operand.is_some_and(|operand| self.graph.nodes[operand].kind == NodeKind::Temp);
        let cfg_node = match self.pending_edges[..] {
            [(predecessor, _)] if is_temporary => predecessor,
            _ => {
                // An absent condition has offset 0.
                let offset = condition.range.start.max(self.graph.nodes[self.parent].offset);
                let test_node = self.add_node(NodeKind::Operation, "test", offset);
                self.read_operands(test_node, "test", [operand]);
                test_node
            }
        };
        self.split_control_flow(cfg_node, outcome)
    }
}
