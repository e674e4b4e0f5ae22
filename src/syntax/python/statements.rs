//! Lowers Python statements to IR.

use std::mem;

use tree_sitter::Node;

use super::docstrings::is_comment_or_docstring;
use super::{expressions, targets};
use crate::syntax::ir::{
    Assignment, ForEach, FunctionDefinition, Handler, IrKind, IrNode, Jump, Loop, LoweringContext, Try, WriteKind,
};
use crate::syntax::nodes;

pub fn lower_node<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    match node.kind() {
        "expression_statement" if is_comment_or_docstring(node) => IrKind::EMPTY,
        "block" | "decorated_definition" => IrKind::Sequence(
            nodes::get_children(node).into_iter().map(|child| lower_statement(context, child)).collect(),
        ),
        "expression_statement"
        | "else_clause"
        | "finally_clause"
        | "if_clause"
        | "with_clause"
        | "decorator"
        | "parenthesized_expression"
        | "pass_statement"
        | "ERROR" => IrKind::Sequence(context.lower_children(node)),
        "function_definition" | "lambda" => lower_function(context, node),
        "if_statement" => lower_if(context, node),
        "while_statement" => lower_while(context, node),
        "for_statement" => IrKind::ForEach(ForEach {
            target: Box::new(targets::lower_assignment_target(context, node.child_by_field_name("left"))),
            annotation: None,
            iterable: context.lower_field(node, "right"),
            body: context.lower_field(node, "body"),
            else_body: context.lower_field(node, "alternative"),
        }),
        "try_statement" => lower_try(context, node),
        "with_statement" => lower_with(context, node),
        "with_item" => lower_with_item(context, node),
        "match_statement" => lower_match(context, node),
        "case_clause" => targets::lower_case(context, node),
        "return_statement" => context.lower_jump(Jump::Return, node),
        "raise_statement" => context.lower_jump(Jump::Throw, node),
        "break_statement" => context.lower_jump(Jump::Break, node),
        "continue_statement" => context.lower_jump(Jump::Continue, node),
        "assert_statement" => lower_assert(context, node),
        "global_statement" | "nonlocal_statement" => {
            let source = context.source;
            context
                .nonlocal_names
                .extend(nodes::get_children(node).into_iter().map(|name| nodes::get_text(name, source)));
            IrKind::EMPTY
        }
        "delete_statement" => {
            let target = targets::lower_assignment_target(context, node.named_child(0));
            IrKind::new_assignment(WriteKind::Deleted, target, IrNode::empty())
        }
        "import_statement" | "import_from_statement" => lower_imports(context, node),
        _ => expressions::lower_expression(context, node),
    }
}

/// Lowers a statement of a block. A nested function or class definition also assigns its name.
fn lower_statement<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrNode<'a> {
    let value = match node.kind() {
        "function_definition" => Box::new(context.lower_node(node)),
        "class_definition" => IrNode::boxed(node, IrKind::Operation { operator: "class", operands: Vec::new() }),
        _ => return context.lower_node(node),
    };
    let target = targets::lower_assignment_target(context, node.child_by_field_name("name"));
    IrNode::new(node, IrKind::new_assignment(WriteKind::Derived, target, value))
}

fn lower_function<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let outer_assigned_names = mem::take(&mut context.assigned_names);
    let outer_nonlocal_names = mem::take(&mut context.nonlocal_names);
    let parameters = node.child_by_field_name("parameters").map_or_default(nodes::get_children);
    let parameters =
        parameters.into_iter().filter_map(|parameter| targets::lower_parameter(context, parameter)).collect();
    let mut body = context.lower_field(node, "body");
    if node.kind() == "lambda" {
        body = IrNode::boxed(node, IrKind::Jump { jump: Jump::Return, value: body });
    }
    let mut locals = mem::replace(&mut context.assigned_names, outer_assigned_names);
    let mut nonlocal_names = mem::replace(&mut context.nonlocal_names, outer_nonlocal_names);
    nonlocal_names.sort_unstable();
    locals.retain(|name| nonlocal_names.binary_search(name).is_err());
    IrKind::Function(FunctionDefinition { parameters, locals, body })
}

fn lower_if<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let mut arms = Vec::new();
    let mut else_body = IrNode::empty();
    for arm in [node].into_iter().chain(nodes::get_field_children(node, "alternative")) {
        match arm.kind() {
            "else_clause" => else_body = context.lower_field(arm, "body"),
            _ => arms.push((*context.lower_field(arm, "condition"), *context.lower_field(arm, "consequence"))),
        }
    }
    IrKind::If { arms, else_body, is_expression: false }
}

fn lower_while<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let is_infinite = matches!(context.get_field_text(node, "condition"), "True" | "1");
    let condition = (!is_infinite).then(|| context.lower_field(node, "condition"));
    let (body, else_body) = (context.lower_field(node, "body"), context.lower_field(node, "alternative"));
    IrKind::Loop(Loop { condition, is_do_while: false, body, update: IrNode::empty(), else_body })
}

fn lower_with<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let mut children = context.lower_children(node);
    children.push(IrNode::new(node, IrKind::Operation { operator: "__exit__", operands: Vec::new() }));
    IrKind::Block(children)
}

fn lower_match<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let subject =
        IrNode::boxed(node, IrKind::Sequence(context.lower_nodes(nodes::get_field_children(node, "subject"))));
    IrKind::Switch { subject, body: context.lower_field(node, "body"), falls_through: false }
}

/// Lowers `assert condition, message` to a conditional throw.
fn lower_assert<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let mut children = context.lower_children(node).into_iter();
    let Some(condition) = children.next() else { return IrKind::Constant };
    let value = IrNode::boxed(node, IrKind::Sequence(children.collect()));
    let else_body = IrNode::boxed(node, IrKind::Jump { jump: Jump::Throw, value });
    IrKind::If { arms: vec![(condition, *IrNode::empty())], else_body, is_expression: false }
}

fn lower_imports<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let lower_import = |name: Node<'a>| {
        let target =
            targets::lower_assignment_target(context, name.child_by_field_name("alias").or(name.named_child(0)));
        IrNode::new(name, IrKind::new_assignment(WriteKind::Import, target, IrNode::empty()))
    };
    IrKind::Sequence(nodes::get_field_children(node, "name").into_iter().map(lower_import).collect())
}

fn lower_try<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let body = context.lower_field(node, "body");
    let clauses = nodes::get_children(node).into_iter().filter(|clause| clause.kind() == "except_clause");
    let handlers = clauses.map(|clause| lower_handler(context, clause)).collect();
    let else_body = context.lower_optional(nodes::find_child_of_kind(node, "else_clause"));
    let finally_body =
        nodes::find_child_of_kind(node, "finally_clause").map(|clause| Box::new(context.lower_node(clause)));
    IrKind::Try(Try { body, handlers, else_body, finally_body })
}

fn lower_handler<'a>(context: &mut LoweringContext<'a>, clause: Node<'a>) -> Handler<'a> {
    let (exception_type, alias) = split_alias(clause.child_by_field_name("value"));
    let mut body = Vec::new();
    if let Some(alias) = alias.or(clause.child_by_field_name("alias")) {
        let target = Box::new(targets::lower_assignment_target(context, Some(alias)));
        let annotation = exception_type.map(|node| node.byte_range());
        body.push(IrNode::new(
            alias,
            IrKind::Assign(Assignment { kind: WriteKind::Parameter, target, annotation, value: IrNode::empty() }),
        ));
    }
    body.push(*context.lower_optional(nodes::find_child_of_kind(clause, "block")));
    let exception_type = exception_type.map(|node| context.lower_node(node));
    Handler { exception_type, body: IrNode::new(clause, IrKind::Sequence(body)) }
}

fn lower_with_item<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let (manager, alias) = split_alias(node.child_by_field_name("value"));
    let manager = context.lower_optional(manager);
    match alias {
        Some(_) => {
            IrKind::new_assignment(WriteKind::ContextManager, targets::lower_assignment_target(context, alias), manager)
        }
        None => IrKind::Operation { operator: "with", operands: vec![*manager] },
    }
}

/// Returns the value and the alias of `value as alias`.
fn split_alias(node: Option<Node>) -> (Option<Node>, Option<Node>) {
    match node {
        Some(node) if node.kind() == "as_pattern" => {
            (node.named_child(0), node.child_by_field_name("alias").map(|alias| alias.named_child(0).unwrap_or(alias)))
        }
        _ => (node, None),
    }
}
