//! Control flow of `switch` and `match` statements.

use std::mem;

use super::assignments::StoredValue;
use super::builder::{GraphBuilder, SwitchState};
use super::variables::WriteSource;
use crate::graph::types::NodeKind;
use crate::syntax::ir::{Case, IrNode, Jump};

impl<'a> GraphBuilder<'a> {
    pub fn build_switch(&mut self, ir: &IrNode, subject: &IrNode<'a>, body: &IrNode<'a>, falls_through: bool) {
        self.with_node(NodeKind::Syntax, "switch", ir, |builder, _| {
            let subject = builder.visit(subject);
            let first_jump_index = builder.pending_jumps.len();
            let unmatched_edges = mem::take(&mut builder.pending_edges);
            builder.switches.push(SwitchState { subject, falls_through, unmatched_edges, ..SwitchState::default() });
            builder.visit(body);
            let switch = builder.switches.pop().unwrap_or_default();
            match switch.default_case {
                Some(default_case) => builder.connect_edges(switch.unmatched_edges, default_case),
                None => builder.pending_edges.extend(switch.unmatched_edges),
            }
            let exit_edges =
                if falls_through { builder.take_jumps(first_jump_index, Jump::Break) } else { switch.exit_edges };
            builder.pending_edges.extend(exit_edges);
        });
    }

    pub fn build_case(&mut self, ir: &IrNode, case: &Case<'a>) {
        self.with_node(NodeKind::Operation, "case", ir, |builder, cfg_node| {
            match builder.switches.pop() {
                Some(mut switch) => {
                    builder.build_case_header(cfg_node, case, &mut switch);
                    builder.switches.push(switch);
                }
                // Invalid code can have a case outside any switch.
                None => builder.build_case_header(cfg_node, case, &mut SwitchState::default()),
            }
            builder.visit(&case.body);
            if let Some(switch) = builder.switches.last_mut().filter(|switch| !switch.falls_through) {
                switch.exit_edges.append(&mut builder.pending_edges);
            }
        });
    }

    fn build_case_header(&mut self, cfg_node: usize, case: &Case<'a>, switch: &mut SwitchState) {
        if case.patterns.is_empty() && switch.falls_through {
            switch.default_case = Some(cfg_node);
            return self.advance_to(cfg_node);
        }
        let fall_through_edges = mem::replace(&mut self.pending_edges, mem::take(&mut switch.unmatched_edges));
        let mut operands = vec![switch.subject];
        operands.extend(case.patterns.iter().map(|pattern| self.visit(pattern)));
        self.read_operands(cfg_node, "case", operands);
        if !case.patterns.is_empty() {
            switch.unmatched_edges = self.split_control_flow(cfg_node, true);
        }
        for capture in &case.captures {
            self.with_node(NodeKind::Operation, "=", capture, |builder, cfg_node| {
                let inputs = builder.read_operands(cfg_node, "=", [switch.subject]);
                builder.write_target(&StoredValue { cfg_node, inputs, source: WriteSource::DERIVED }, capture);
            });
        }
        if let Some(guard) = &case.guard {
            switch.unmatched_edges.extend(self.build_condition(guard));
        }
        self.pending_edges.extend(fall_through_edges);
    }
}
