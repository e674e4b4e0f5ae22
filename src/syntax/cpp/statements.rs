//! Lowers C++ statements and declarations to IR.

use tree_sitter::Node;

use super::declarators::Declarator;
use super::expressions;
use crate::syntax::ir::{
    Assignment, Case, ForEach, FunctionDefinition, Handler, IrKind, IrNode, Jump, Loop, LoweringContext, Try, WriteKind,
};
use crate::syntax::nodes;

pub fn lower_node<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    match node.kind() {
        "compound_statement" => IrKind::Block(context.lower_children(node)),
        "expression_statement"
        | "else_clause"
        | "condition_clause"
        | "init_statement"
        | "attributed_statement"
        | "parenthesized_expression"
        | "comma_expression"
        | "field_initializer_list"
        | "ERROR" => IrKind::Sequence(context.lower_children(node)),
        "function_definition" | "lambda_expression" => lower_function(context, node),
        "declaration" => lower_declaration(context, node),
        "field_initializer" => lower_member_initializer(context, node),
        "if_statement" => wrap_in_block(node, lower_if(context, node)),
        "while_statement" | "do_statement" | "for_statement" => lower_loop(context, node),
        "for_range_loop" => lower_range_for(context, node),
        "switch_statement" => {
            let (subject, body) = (context.lower_field(node, "condition"), context.lower_field(node, "body"));
            wrap_in_block(node, IrKind::Switch { subject, body, falls_through: true })
        }
        "case_statement" => lower_case(context, node),
        "try_statement" => lower_try(context, node),
        "return_statement" | "co_return_statement" => context.lower_jump(Jump::Return, node),
        "throw_statement" => context.lower_jump(Jump::Throw, node),
        "break_statement" => context.lower_jump(Jump::Break, node),
        "continue_statement" => context.lower_jump(Jump::Continue, node),
        "goto_statement" => {
            IrKind::Jump { jump: Jump::Goto(context.get_field_text(node, "label")), value: IrNode::empty() }
        }
        "labeled_statement" => IrKind::Label {
            name: context.get_field_text(node, "label"),
            body: IrNode::boxed(node, lower_children_except(context, node, &["label"])),
        },
        "preproc_if" | "preproc_ifdef" | "preproc_elif" | "preproc_elifdef" => lower_preprocessor_if(context, node),
        "preproc_else" => IrKind::Sequence(context.lower_children(node)),
        "preproc_call"
        | "preproc_def"
        | "preproc_function_def"
        | "preproc_include"
        | "attribute_declaration"
        | "using_declaration"
        | "alias_declaration"
        | "type_definition"
        | "namespace_alias_definition"
        | "static_assert_declaration"
        | "class_specifier"
        | "struct_specifier"
        | "union_specifier"
        | "enum_specifier" => IrKind::EMPTY,
        _ => expressions::lower_expression(context, node),
    }
}

/// Limits the scope of the variables that a condition declares to its statement.
fn wrap_in_block<'a>(node: Node<'a>, kind: IrKind<'a>) -> IrKind<'a> {
    IrKind::Block(vec![IrNode::new(node, kind)])
}

fn lower_children_except<'a>(context: &mut LoweringContext<'a>, node: Node<'a>, fields: &[&str]) -> IrKind<'a> {
    let excluded: Vec<_> = fields.iter().filter_map(|field| node.child_by_field_name(field)).collect();
    IrKind::Sequence(
        context.lower_nodes(nodes::get_children(node).into_iter().filter(|child| !excluded.contains(child))),
    )
}

fn lower_function<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let declarator = node.child_by_field_name("declarator").map_or_default(Declarator::new);
    let captures = node.child_by_field_name("captures").map_or_default(nodes::get_children);
    let mut parameters: Vec<_> = captures.into_iter().filter_map(|capture| lower_capture(context, capture)).collect();
    parameters.extend(declarator.get_parameters().into_iter().filter_map(|node| lower_parameter(context, node)));
    let body_kinds = ["field_initializer_list", "compound_statement", "try_statement"];
    let body =
        context.lower_nodes(nodes::get_children(node).into_iter().filter(|child| body_kinds.contains(&child.kind())));
    IrKind::Function(FunctionDefinition {
        parameters,
        locals: Vec::new(),
        body: IrNode::boxed(node, IrKind::Sequence(body)),
    })
}

/// Lowers a lambda capture that declares a variable. Returns `None` for a plain capture by reference.
fn lower_capture<'a>(context: &mut LoweringContext<'a>, capture: Node<'a>) -> Option<IrNode<'a>> {
    let is_by_reference = |name: Node| context.source[..name.start_byte()].trim_end().ends_with('&');
    let (name, value) = match capture.kind() {
        "identifier" if !is_by_reference(capture) => (capture, Some(capture)),
        "lambda_capture_initializer" => (capture.child_by_field_name("left")?, capture.child_by_field_name("right")),
        _ => return None,
    };
    let target =
        IrNode::new(name, IrKind::Declare { name: context.get_text(name), is_reference: is_by_reference(name) });
    Some(IrNode::new(capture, IrKind::new_assignment(WriteKind::Value, target, context.lower_optional(value))))
}

fn lower_parameter<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> Option<IrNode<'a>> {
    let declarator = Declarator { is_reference: false, ..Declarator::new(node.child_by_field_name("declarator")?) };
    declarator.name?;
    let annotation = node.child_by_field_name("type").map(|annotation| annotation.byte_range());
    let (target, value) = (lower_target(context, &declarator), context.lower_field(node, "default_value"));
    Some(IrNode::new(node, IrKind::Assign(Assignment { kind: WriteKind::Parameter, target, annotation, value })))
}

fn lower_declaration<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let annotation = node.child_by_field_name("type").map(|annotation| annotation.byte_range());
    let lower_declarator = |declarator_node: Node<'a>| {
        let declarator = Declarator::new(declarator_node);
        let value = match declarator.initializer.or(node.child_by_field_name("value")) {
            // Inside a function, `T x(a, b);` declares a variable, but the grammar parses it as a function declaration.
            None if declarator.function.is_some() => {
                let lower_name = |node: Node<'a>| IrNode::new(node, IrKind::Name(context.get_text(node)));
                let names = declarator.get_parameters().into_iter().filter_map(|node| node.child_by_field_name("type"));
                let operands = names.filter(|node| node.kind() == "type_identifier").map(lower_name).collect();
                IrNode::boxed(declarator_node, IrKind::Operation { operator: "construct", operands })
            }
            value => lower_initializer(context, value),
        };
        let (target, annotation) = (lower_target(context, &declarator), annotation.clone());
        IrNode::new(declarator_node, IrKind::Assign(Assignment { kind: WriteKind::Value, target, annotation, value }))
    };
    IrKind::Sequence(nodes::get_field_children(node, "declarator").into_iter().map(lower_declarator).collect())
}

/// Lowers an initializer. `(value)` is equivalent to `value`.
fn lower_initializer<'a>(context: &mut LoweringContext<'a>, value: Option<Node<'a>>) -> Box<IrNode<'a>> {
    let single_argument_list = value.filter(|list| list.kind() == "argument_list" && list.named_child_count() == 1);
    context.lower_optional(single_argument_list.and_then(|list| list.named_child(0)).or(value))
}

fn lower_target<'a>(context: &LoweringContext<'a>, declarator: &Declarator<'a>) -> Box<IrNode<'a>> {
    let declare =
        |name, is_reference| IrNode::new(name, IrKind::Declare { name: context.get_text(name), is_reference });
    match declarator.name {
        Some(names) if names.kind() == "structured_binding_declarator" => IrNode::boxed(
            names,
            IrKind::Unpack(nodes::get_children(names).into_iter().map(|name| declare(name, false)).collect()),
        ),
        Some(name) => Box::new(declare(name, declarator.is_reference)),
        None => IrNode::empty(),
    }
}

/// Flattens an `else if` chain, so that its length does not count towards the depth limit.
fn lower_if<'a>(context: &mut LoweringContext<'a>, mut node: Node<'a>) -> IrKind<'a> {
    let mut arms = Vec::new();
    loop {
        arms.push((*context.lower_field(node, "condition"), *context.lower_field(node, "consequence")));
        match node.child_by_field_name("alternative").and_then(|clause| nodes::get_children(clause).pop()) {
            Some(next) if next.kind() == "if_statement" => node = next,
            last => return IrKind::If { arms, else_body: context.lower_optional(last), is_expression: false },
        }
    }
}

fn lower_loop<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let initializer = *context.lower_field(node, "initializer");
    let is_infinite = matches!(context.get_field_text(node, "condition"), "" | "(true)" | "(1)");
    let loop_kind = IrKind::Loop(Loop {
        condition: (!is_infinite).then(|| context.lower_field(node, "condition")),
        is_do_while: node.kind() == "do_statement",
        body: context.lower_field(node, "body"),
        update: context.lower_field(node, "update"),
        else_body: IrNode::empty(),
    });
    IrKind::Block(vec![initializer, IrNode::new(node, loop_kind)])
}

fn lower_member_initializer<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let [name, .., arguments] = nodes::get_children(node)[..] else { return IrKind::Constant };
    let target = IrNode::new(name, IrKind::NonLocal(context.get_text(name)));
    IrKind::new_assignment(WriteKind::Value, target, lower_initializer(context, Some(arguments)))
}

fn lower_range_for<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let initializer = *context.lower_field(node, "initializer");
    let for_each = IrKind::ForEach(ForEach {
        target: lower_target(context, &node.child_by_field_name("declarator").map_or_default(Declarator::new)),
        annotation: node.child_by_field_name("type").map(|annotation| annotation.byte_range()),
        iterable: context.lower_field(node, "right"),
        body: context.lower_field(node, "body"),
        else_body: IrNode::empty(),
    });
    IrKind::Block(vec![initializer, IrNode::new(node, for_each)])
}

fn lower_case<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let value = node.child_by_field_name("value");
    let body = IrNode::boxed(node, lower_children_except(context, node, &["value"]));
    IrKind::Case(Case { patterns: context.lower_nodes(value), captures: Vec::new(), guard: None, body })
}

/// Lowers conditional compilation to a branch on an unknown condition.
fn lower_preprocessor_if<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let condition = node.child_by_field_name("condition").or(node.child_by_field_name("name")).unwrap_or(node);
    let body = IrNode::new(node, lower_children_except(context, node, &["condition", "name", "alternative"]));
    let arms = vec![(IrNode::new(condition, IrKind::Constant), body)];
    IrKind::If { arms, else_body: context.lower_field(node, "alternative"), is_expression: false }
}

fn lower_try<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> IrKind<'a> {
    let (clauses, body): (Vec<_>, Vec<_>) =
        nodes::get_children(node).into_iter().partition(|child| child.kind() == "catch_clause");
    let body = IrNode::boxed(node, IrKind::Sequence(context.lower_nodes(body)));
    let lower_handler = |clause: Node<'a>| {
        let parameter = clause.child_by_field_name("parameters").and_then(|list| nodes::get_children(list).pop());
        let mut body: Vec<_> =
            parameter.and_then(|parameter| lower_parameter(context, parameter)).into_iter().collect();
        body.push(*context.lower_field(clause, "body"));
        let exception_type = parameter
            .and_then(|parameter| parameter.child_by_field_name("type"))
            .map(|name| IrNode::new(name, IrKind::Constant));
        Handler { exception_type, body: IrNode::new(clause, IrKind::Block(body)) }
    };
    IrKind::Try(Try {
        body,
        handlers: clauses.into_iter().map(lower_handler).collect(),
        else_body: IrNode::empty(),
        finally_body: None,
    })
}
