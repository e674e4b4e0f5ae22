//! Control flow of jumps and their targets: labels, exception handlers, `finally` blocks and function exits.

use std::mem;

use rustc_hash::FxHashMap;

use super::builder::{GraphBuilder, PendingEdges};
use crate::graph::types::{EdgeKind, NodeKind};
use crate::syntax::ir::{FunctionDefinition, Handler, IrNode, Jump, Try};

impl<'a> GraphBuilder<'a> {
    pub fn build_jump(&mut self, ir: &IrNode, jump: Jump<'a>, value: &IrNode<'a>) {
        let keyword = match jump {
            Jump::Break => "break",
            Jump::Continue => "continue",
            Jump::Return => "return",
            Jump::Throw => "throw",
            Jump::Goto(_) => "goto",
        };
        self.with_node(NodeKind::Operation, keyword, ir, |builder, cfg_node| {
            let operand = builder.visit(value);
            builder.read_operands(cfg_node, keyword, [operand]);
            if let (Jump::Return, Some(operand)) = (jump, operand) {
                builder.add_edge(operand, builder.exit_node, EdgeKind::Return);
            }
            builder.pending_edges.clear();
            builder.pending_jumps.push((jump, cfg_node));
        });
    }

    pub fn build_label(&mut self, ir: &IrNode, name: &'a str, body: &IrNode<'a>) {
        let cfg_node = self.add_node(NodeKind::Operation, "label", ir.range.start);
        self.advance_to(cfg_node);
        self.labels.push((name, cfg_node));
        self.visit(body);
    }

    pub fn build_try(&mut self, ir: &IrNode, statement: &Try<'a>) {
        let Try { body, handlers, else_body, finally_body } = statement;
        self.with_node(NodeKind::Operation, "try", ir, |builder, cfg_node| {
            let first_jump_index = builder.pending_jumps.len();
            let was_in_try = mem::replace(&mut builder.is_in_try, true);
            builder.advance_to(cfg_node);
            builder.record_possible_throw(cfg_node);
            builder.visit(body);
            let mut uncaught_edges = builder.take_jumps(first_jump_index, Jump::Throw);

            builder.is_in_try = was_in_try || finally_body.is_some();
            builder.visit(else_body);
            let mut exit_edges = mem::take(&mut builder.pending_edges);
            for handler in handlers {
                builder.pending_edges = uncaught_edges;
                uncaught_edges = builder.build_handler(handler);
                exit_edges.append(&mut builder.pending_edges);
            }
            builder.pending_jumps.extend(uncaught_edges.into_iter().map(|(from, _)| (Jump::Throw, from)));
            builder.pending_edges = exit_edges;

            builder.is_in_try = was_in_try;
            if let Some(finally_body) = finally_body {
                builder.build_finally(first_jump_index, finally_body);
            }
        });
    }

    /// Returns the edges that are taken if `handler` does not catch the exception.
    fn build_handler(&mut self, handler: &Handler<'a>) -> PendingEdges {
        self.with_node(NodeKind::Operation, "catch", &handler.body, |builder, cfg_node| {
            builder.advance_to(cfg_node);
            let uncaught_edges = handler.exception_type.as_ref().map_or_default(|test| builder.build_condition(test));
            builder.visit(&handler.body);
            uncaught_edges
        })
    }

    /// Routes the normal exit and `pending_jumps[first_jump_index..]` through one copy of `body`, then resumes each.
    fn build_finally(&mut self, first_jump_index: usize, body: &IrNode<'a>) {
        let has_normal_exit = !self.pending_edges.is_empty();
        let mut resumed_jumps = Vec::new();
        for (jump, from) in self.pending_jumps.split_off(first_jump_index) {
            self.pending_edges.push((from, EdgeKind::Jump));
            if !resumed_jumps.contains(&jump) {
                resumed_jumps.push(jump);
            }
        }
        self.with_node(NodeKind::Operation, "finally", body, |builder, cfg_node| {
            builder.advance_to(cfg_node);
            builder.visit(body);
        });
        for jump in resumed_jumps {
            self.pending_jumps.extend(self.pending_edges.iter().map(|&(from, _)| (jump, from)));
        }
        if !has_normal_exit {
            self.pending_edges.clear();
        }
    }

    /// Models a closure as either called once where it is defined, or never called.
    pub fn build_closure(&mut self, ir: &IrNode, function: &FunctionDefinition<'a>) -> usize {
        self.with_node(NodeKind::Operation, "function", ir, |builder, cfg_node| {
            let value = builder.apply_operator(cfg_node, "function", []);
            let exit_node = builder.add_node(NodeKind::Exit, "exit", ir.range.end);
            builder.pending_edges = vec![(cfg_node, EdgeKind::CallNext)];
            let outer_exit_node = mem::replace(&mut builder.exit_node, exit_node);
            let was_in_try = mem::take(&mut builder.is_in_try);
            let outer_switches = mem::take(&mut builder.switches);
            builder.build_function_body(function);
            (builder.exit_node, builder.is_in_try, builder.switches) = (outer_exit_node, was_in_try, outer_switches);
            builder.pending_edges = vec![(cfg_node, EdgeKind::Next), (exit_node, EdgeKind::ReturnNext)];
            value
        })
    }

    /// Builds the parameters and the body. Each jump without another target leads to [`Self::exit_node`].
    pub fn build_function_body(&mut self, function: &FunctionDefinition<'a>) {
        let (first_jump_index, first_label_index) = (self.pending_jumps.len(), self.labels.len());
        self.variables.push_function_scope(&function.locals);
        self.visit_sequence(&function.parameters);
        self.visit(&function.body);
        self.variables.pop_function_scope();
        let labels: FxHashMap<_, _> = self.labels.drain(first_label_index..).collect();
        for (jump, from) in self.pending_jumps.split_off(first_jump_index) {
            match jump {
                Jump::Goto(name) if let Some(&label) = labels.get(name) => self.add_edge(from, label, EdgeKind::Jump),
                _ => self.pending_edges.push((from, EdgeKind::Jump)),
            }
        }
        self.advance_to(self.exit_node);
    }
}
