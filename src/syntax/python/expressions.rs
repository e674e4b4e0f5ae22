//! Lowers Python expressions to IR.

use tree_sitter::Node;

use super::targets;
use crate::syntax::ir::{Assignment, ForEach, IrKind, IrNode, LoweringContext, WriteKind};
use crate::syntax::nodes;

pub fn lower_expression<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    match node.kind() {
        "identifier" => IrKind::Name(context.get_text(node)),
        "attribute" => IrKind::Member {
            object: context.lower_field(node, "object"),
            name: context.get_field_text(node, "attribute"),
        },
        "call" => {
            let callee = context.lower_field(node, "function");
            let arguments = match node.child_by_field_name("arguments") {
                Some(list) if list.kind() == "argument_list" => context.lower_children(list),
                generator => context.lower_nodes(generator),
            };
            IrKind::Call { callee, arguments }
        }
        "keyword_argument" => IrKind::KeywordArgument {
            name: context.get_field_text(node, "name"),
            value: context.lower_field(node, "value"),
        },
        "assignment" => IrKind::Assign(Assignment {
            kind: WriteKind::Value,
            target: Box::new(targets::lower_assignment_target(context, node.child_by_field_name("left"))),
            annotation: node.child_by_field_name("type").map(|annotation| annotation.byte_range()),
            value: context.lower_field(node, "right"),
        }),
        "augmented_assignment" => IrKind::Update {
            operator: context.get_field_text(node, "operator"),
            target: Box::new(targets::lower_assignment_target(context, node.child_by_field_name("left"))),
            value: context.lower_field(node, "right"),
        },
        "named_expression" => {
            let target = targets::lower_assignment_target(context, node.child_by_field_name("name"));
            IrKind::new_assignment(WriteKind::Value, target, context.lower_field(node, "value"))
        }
        "binary_operator" | "boolean_operator" => context.lower_binary(node),
        "unary_operator" => context.lower_operation(context.get_field_text(node, "operator"), node),
        "comparison_operator" => {
            context.lower_operation(node.child_by_field_name("operators").map_or("", |first| first.kind()), node)
        }
        "not_operator" => context.lower_operation("not", node),
        "subscript" => context.lower_operation("[]", node),
        "list_splat" => context.lower_operation("*", node),
        "dictionary_splat" => context.lower_operation("**", node),
        "expression_list" => context.lower_operation("tuple", node),
        "conditional_expression" => match <[_; 3]>::try_from(context.lower_children(node)) {
            Ok([consequence, condition, else_body]) => {
                IrKind::If { arms: vec![(condition, consequence)], else_body: Box::new(else_body), is_expression: true }
            }
            Err(children) => IrKind::Sequence(children),
        },
        "list_comprehension" | "set_comprehension" | "dictionary_comprehension" | "generator_expression" => {
            let clauses: Vec<_> =
                nodes::get_children(node).into_iter().filter(|child| child.kind().ends_with("_clause")).collect();
            let loops = IrNode::new(node, lower_comprehension(context, node, &clauses));
            IrKind::Operation { operator: node.kind(), operands: vec![loops] }
        }
        "string" | "concatenated_string" => lower_string(context, node),
        "type_alias_statement" => IrKind::EMPTY,
        _ if node.named_child_count() == 0 => IrKind::Constant,
        kind => context.lower_operation(kind, node),
    }
}

/// Lowers `clauses` to nested loops and conditions, with the element expression of the comprehension `node` innermost.
fn lower_comprehension<'a>(context: &mut LoweringContext<'a>, node: Node<'a>, clauses: &[Node<'a>]) -> IrKind<'a> {
    let Some((&clause, inner_clauses)) = clauses.split_first() else {
        return IrKind::Operation { operator: "yield", operands: vec![*context.lower_field(node, "body")] };
    };
    let body = context.lower_with(inner_clauses.first().copied().unwrap_or(node), |context, _| {
        lower_comprehension(context, node, inner_clauses)
    });
    if clause.kind() == "if_clause" {
        return IrKind::If {
            arms: vec![(context.lower_node(clause), body)],
            else_body: IrNode::empty(),
            is_expression: false,
        };
    }
    let target = Box::new(targets::lower_declaration_target(context, clause.child_by_field_name("left")));
    IrKind::ForEach(ForEach {
        target,
        annotation: None,
        iterable: context.lower_field(clause, "right"),
        body: Box::new(body),
        else_body: IrNode::empty(),
    })
}

/// Lowers a string to a constant, or an f-string to an operation on its interpolated expressions.
fn lower_string<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let mut values = Vec::new();
    nodes::walk_preorder(node, |child| {
        values.extend(child.child_by_field_name("expression"));
        matches!(child.kind(), "concatenated_string" | "interpolation" | "format_specifier")
            || child.kind() == "string" && values.last() != Some(&child)
    });
    if values.is_empty() {
        IrKind::Constant
    } else {
        IrKind::Operation { operator: "format", operands: context.lower_nodes(values) }
    }
}
