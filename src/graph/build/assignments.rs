//! Data flow of assignments. A method that writes a single variable returns that variable's operand node.

use std::slice;

use super::builder::{GraphBuilder, Inputs};
use super::variables::{VariableId, Write, WriteExtent, WriteSource};
use crate::graph::types::{EdgeKind, NodeKind};
use crate::syntax::ir::{Assignment, IrKind, IrNode, WriteKind};

/// A value that `cfg_node` computes from `inputs` and writes to a target.
pub struct StoredValue {
    pub cfg_node: usize,
    pub inputs: Inputs,
    pub source: WriteSource,
}

impl StoredValue {
    /// Returns the same value without its source, for when the variable's type differs from the value's.
    fn to_derived(&self) -> Self {
        Self { cfg_node: self.cfg_node, inputs: self.inputs.clone(), source: WriteSource::DERIVED }
    }
}

impl<'a> GraphBuilder<'a> {
    pub fn build_assignment(&mut self, ir: &IrNode, assignment: &Assignment<'a>) -> Option<usize> {
        let Assignment { kind, target, annotation, value } = assignment;
        let operator = match kind {
            WriteKind::Parameter => "parameter",
            WriteKind::ContextManager => "with",
            WriteKind::Import => "import",
            WriteKind::Deleted => "del",
            WriteKind::Value | WriteKind::Element | WriteKind::Derived => "=",
        };
        self.with_node(NodeKind::Operation, operator, ir, |builder, cfg_node| {
            let operand = builder.visit(value);
            let referent = builder.variables.resolve(value);
            builder.read_target_operands(target);
            let inputs = builder.read_operands(cfg_node, operator, [operand]);
            let source = WriteSource { kind: *kind, annotation: annotation.clone(), value: value.range.clone() };
            let stored = StoredValue { cfg_node, inputs, source };
            if let (IrKind::Declare { name, is_reference: true }, Some(referent)) = (&target.kind, referent) {
                builder.variables.bind_name(name, referent);
                return Some(builder.write_variable(&stored, target, referent, WriteExtent::Partial));
            }
            builder.write_target(&stored, target)
        })
    }

    pub fn build_update(
        &mut self,
        ir: &IrNode,
        operator: &str,
        target: &IrNode<'a>,
        value: &IrNode<'a>,
    ) -> Option<usize> {
        self.with_node(NodeKind::Operation, operator, ir, |builder, cfg_node| {
            let operands = [builder.visit(target), builder.visit(value)];
            let inputs = builder.read_operands(cfg_node, operator, operands);
            builder.write_existing_target(&StoredValue { cfg_node, inputs, source: WriteSource::DERIVED }, target)
        })
    }

    /// Makes the current parent node read the subexpressions of `target`, such as `a` and `i` in `a[i]`.
    pub fn read_target_operands(&mut self, target: &IrNode<'a>) {
        let cfg_node = self.parent;
        let subexpressions = match &target.kind {
            IrKind::Unpack(targets) => return targets.iter().for_each(|target| self.read_target_operands(target)),
            IrKind::Name(_) | IrKind::NonLocal(_) | IrKind::Declare { .. } => return,
            IrKind::Member { object, .. } => slice::from_ref(&**object),
            IrKind::Operation { operands, .. } => operands,
            _ => slice::from_ref(target),
        };
        for subexpression in subexpressions {
            if let Some(operand) = self.visit(subexpression) {
                self.add_edge(operand, cfg_node, EdgeKind::Read);
            }
        }
    }

    pub fn write_target(&mut self, value: &StoredValue, target: &IrNode<'a>) -> Option<usize> {
        match &target.kind {
            IrKind::Unpack(targets) => {
                let element = value.to_derived();
                for target in targets {
                    self.write_target(&element, target);
                }
                None
            }
            IrKind::Declare { name, .. } => {
                let variable = self.variables.declare(name);
                Some(self.write_variable(value, target, variable, WriteExtent::Full))
            }
            _ => self.write_existing_target(value, target),
        }
    }

    /// Writes the variable that `target` denotes. A target such as `a[i]` is a partial write of `a`.
    fn write_existing_target(&mut self, value: &StoredValue, mut target: &IrNode<'a>) -> Option<usize> {
        if let Some(variable) = self.variables.resolve(target) {
            return Some(self.write_variable(value, target, variable, WriteExtent::Full));
        }
        loop {
            target = match &target.kind {
                IrKind::Member { object, .. } => object,
                IrKind::Operation { operands, .. } | IrKind::Sequence(operands) => operands.first()?,
                _ => return None,
            };
            if let Some(variable) = self.variables.resolve(target) {
                return Some(self.write_variable(&value.to_derived(), target, variable, WriteExtent::Partial));
            }
        }
    }

    fn write_variable(
        &mut self,
        value: &StoredValue,
        target: &IrNode,
        variable: VariableId,
        extent: WriteExtent,
    ) -> usize {
        let StoredValue { cfg_node, ref inputs, ref source } = *value;
        let label = match target.kind {
            IrKind::Name(name) | IrKind::NonLocal(name) | IrKind::Declare { name, .. } => name,
            _ => self.get_source_text(target),
        };
        let node = self.add_node(NodeKind::Variable, label, target.range.start);
        self.write_result(cfg_node, inputs, node);
        self.variables.writes.push(Write { variable, node, cfg_node, extent, source: source.clone() });
        self.record_possible_throw(cfg_node);
        node
    }
}
