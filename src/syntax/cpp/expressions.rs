//! Lowers C++ expressions to IR.

use tree_sitter::Node;

use crate::syntax::ir::{IrKind, IrNode, LoweringContext, WriteKind};
use crate::syntax::nodes;

pub fn lower_expression<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    match node.kind() {
        "identifier" | "this" => IrKind::Name(context.get_text(node)),
        "qualified_identifier" | "template_function" => IrKind::NonLocal(context.get_text(node)),
        "field_expression" => match (context.get_field_text(node, "argument"), context.get_field_text(node, "field")) {
            ("this", name) => IrKind::NonLocal(name),
            (_, name) => IrKind::Member { object: context.lower_field(node, "argument"), name },
        },
        "call_expression" => IrKind::Call {
            callee: context.lower_field(node, "function"),
            arguments: lower_list_field(context, node, "arguments"),
        },
        "new_expression" => {
            let operands =
                [lower_list_field(context, node, "declarator"), lower_list_field(context, node, "arguments")]
                    .into_iter()
                    .flatten();
            IrKind::Operation { operator: "new", operands: operands.collect() }
        }
        "compound_literal_expression" => IrKind::Call {
            callee: context.lower_field(node, "type"),
            arguments: lower_list_field(context, node, "value"),
        },
        "assignment_expression" => {
            match (
                context.lower_field(node, "left"),
                context.get_field_text(node, "operator"),
                context.lower_field(node, "right"),
            ) {
                (target, "=", value) => IrKind::new_assignment(WriteKind::Value, *target, value),
                (target, operator, value) => IrKind::Update { operator, target, value },
            }
        }
        "update_expression" => IrKind::Update {
            operator: context.get_field_text(node, "operator"),
            target: context.lower_field(node, "argument"),
            value: IrNode::empty(),
        },
        "binary_expression" => context.lower_binary(node),
        "unary_expression" | "pointer_expression" | "co_await_expression" => {
            context.lower_operation(context.get_field_text(node, "operator"), node)
        }
        "subscript_expression" => {
            let object = *context.lower_field(node, "argument");
            IrKind::Operation {
                operator: "[]",
                operands: [object].into_iter().chain(lower_list_field(context, node, "indices")).collect(),
            }
        }
        "conditional_expression" => IrKind::If {
            arms: vec![(*context.lower_field(node, "condition"), *context.lower_field(node, "consequence"))],
            else_body: context.lower_field(node, "alternative"),
            is_expression: true,
        },
        "cast_expression" => {
            IrKind::Operation { operator: "cast", operands: vec![*context.lower_field(node, "value")] }
        }
        "initializer_pair" => IrKind::Sequence(vec![*context.lower_field(node, "value")]),
        "initializer_list" | "argument_list" => context.lower_operation("construct", node),
        "delete_expression" => context.lower_operation("delete", node),
        "co_yield_statement" => context.lower_operation("yield", node),
        "fold_expression" | "parameter_pack_expansion" => context.lower_operation("...", node),
        _ => IrKind::Constant,
    }
}

/// Lowers the elements of the list in `field`.
fn lower_list_field<'a>(context: &mut LoweringContext<'a>, node: Node<'a>, field: &str) -> Vec<IrNode<'a>> {
    context.lower_nodes(node.child_by_field_name(field).map_or_default(nodes::get_children))
}
