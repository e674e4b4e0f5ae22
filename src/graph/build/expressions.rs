//! Data flow of names, operations, member accesses and calls. Each method returns the operand node for the value.

use super::builder::GraphBuilder;
use crate::graph::types::{EdgeKind, NodeKind};
use crate::syntax::ir::{IrKind, IrNode};

impl<'a> GraphBuilder<'a> {
    /// Returns `None` for the empty name of a node that the parser inserted.
    pub fn build_name(&mut self, ir: &IrNode<'a>, name: &str) -> Option<usize> {
        let node = self.add_node(NodeKind::Variable, name, ir.range.start);
        self.variables.record_use(ir, node, self.get_predecessors());
        (!name.is_empty()).then_some(node)
    }

    pub fn build_operation(&mut self, ir: &IrNode, operator: &str, operands: &[IrNode<'a>]) -> usize {
        self.with_node(NodeKind::Operation, operator, ir, |builder, cfg_node| {
            let operands: Vec<_> = operands.iter().map(|operand| builder.visit(operand)).collect();
            builder.apply_operator(cfg_node, operator, operands)
        })
    }

    /// A member of a variable, such as `self.x`, is tracked as a variable too.
    pub fn build_member(&mut self, ir: &IrNode<'a>, object: &IrNode<'a>, name: &str) -> usize {
        self.with_node(NodeKind::Operation, &format!(".{name}"), ir, |builder, cfg_node| {
            let object = builder.visit(object);
            if builder.variables.resolve(ir).is_none() {
                return builder.apply_operator(cfg_node, ".", [object]);
            }
            let inputs = builder.read_operands(cfg_node, ".", [object]);
            let member = builder.add_node(NodeKind::Variable, builder.get_source_text(ir), ir.range.start);
            builder.variables.record_use(ir, member, builder.get_predecessors());
            builder.write_result(cfg_node, &inputs, member);
            member
        })
    }

    pub fn build_call(&mut self, ir: &IrNode, callee: &IrNode<'a>, arguments: &[IrNode<'a>]) -> usize {
        let name = match callee.kind {
            IrKind::Name(name) | IrKind::NonLocal(name) | IrKind::Member { name, .. } => name,
            _ => "call",
        };
        self.with_node(NodeKind::Call, name, ir, |builder, cfg_node| {
            let mut inputs =
                Vec::from_iter(builder.visit(callee).map(|node| (node, EdgeKind::Call, "call".to_owned())));
            for (position, argument) in arguments.iter().enumerate() {
                let label = match argument.kind {
                    IrKind::KeywordArgument { name, .. } => format!("{name}="),
                    _ => format!("arg{position}"),
                };
                inputs.extend(builder.visit(argument).map(|node| (node, EdgeKind::Argument, label)));
            }
            builder.advance_to(cfg_node);
            builder.record_possible_throw(cfg_node);
            let result = builder.add_temporary(cfg_node);
            builder.add_edge(cfg_node, result, EdgeKind::Write);
            for (input, kind, label) in inputs {
                builder.add_edge(input, cfg_node, EdgeKind::Read);
                builder.add_labeled_edge(input, result, kind, label);
            }
            result
        })
    }
}
