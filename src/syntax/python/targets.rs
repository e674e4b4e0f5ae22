//! Lowers Python's assignment targets, parameters and `match` patterns to IR.

use tree_sitter::Node;

use crate::syntax::ir::{Assignment, Case, IrKind, IrNode, LoweringContext, WriteKind};
use crate::syntax::nodes;

/// Lowers a target whose names are local to the whole function.
pub fn lower_assignment_target<'a>(context: &mut LoweringContext<'a>, node: Option<Node<'a>>) -> IrNode<'a> {
    lower_target(context, node, |context, name| {
        context.assigned_names.push(name);
        IrKind::Name(name)
    })
}

/// Lowers a target that declares new variables: a parameter, or the loop variable of a comprehension.
pub fn lower_declaration_target<'a>(context: &mut LoweringContext<'a>, node: Option<Node<'a>>) -> IrNode<'a> {
    lower_target(context, node, |_, name| IrKind::Declare { name, is_reference: false })
}

fn lower_target<'a>(
    context: &mut LoweringContext<'a>,
    node: Option<Node<'a>>,
    lower_name: fn(&mut LoweringContext<'a>, &'a str) -> IrKind<'a>,
) -> IrNode<'a> {
    let Some(node) = node else { return *IrNode::empty() };
    match node.kind() {
        "identifier" | "as_pattern_target" => IrNode::new(node, lower_name(context, context.get_text(node))),
        "attribute" | "subscript" => context.lower_node(node),
        _ => context.lower_with(node, |context, node| {
            IrKind::Unpack(
                nodes::get_children(node)
                    .into_iter()
                    .map(|node| lower_target(context, Some(node), lower_name))
                    .collect(),
            )
        }),
    }
}

pub fn lower_parameter<'a>(context: &mut LoweringContext<'a>, node: Node<'a>) -> Option<IrNode<'a>> {
    let mut name = find_parameter_name(node)?;
    let mut annotation = node.child_by_field_name("type").map(|annotation| annotation.byte_range());
    if name.kind().ends_with("splat_pattern") {
        // The annotation of `*args` is the type of its elements, not of the variable.
        (name, annotation) = (name.named_child(0)?, None);
    }
    let target = Box::new(lower_declaration_target(context, Some(name)));
    let value = context.lower_field(node, "value");
    Some(IrNode::new(node, IrKind::Assign(Assignment { kind: WriteKind::Parameter, target, annotation, value })))
}

/// Returns the parameter's name, including a leading `*` or `**`.
pub fn find_parameter_name(node: Node) -> Option<Node> {
    match node.kind() {
        "identifier" | "list_splat_pattern" | "dictionary_splat_pattern" => Some(node),
        _ => node.named_child(0),
    }
}

pub fn lower_case<'a>(context: &mut LoweringContext<'a>, clause: Node<'a>) -> IrKind<'a> {
    let patterns: Vec<_> =
        nodes::get_children(clause).into_iter().filter(|node| node.kind() == "case_pattern").collect();
    let mut captures = Vec::new();
    for &pattern in &patterns {
        nodes::walk_preorder(pattern, |node| {
            captures.extend(find_capture(node));
            true
        });
    }
    let always_matches = match patterns[..] {
        [pattern] => {
            context.get_text(pattern) == "_"
                || captures.first().is_some_and(|name| name.byte_range() == pattern.byte_range())
        }
        _ => false,
    };
    let patterns = if always_matches { Vec::new() } else { patterns };
    IrKind::Case(Case {
        patterns: patterns.into_iter().map(|pattern| IrNode::new(pattern, IrKind::Constant)).collect(),
        captures: captures.into_iter().map(|name| lower_assignment_target(context, Some(name))).collect(),
        guard: clause.child_by_field_name("guard").map(|guard| Box::new(context.lower_node(guard))),
        body: context.lower_field(clause, "consequence"),
    })
}

/// Returns the name that the pattern `node` binds directly. Dotted names and class names are not captures.
fn find_capture(node: Node) -> Option<Node> {
    let last = match node.kind() {
        "case_pattern" | "keyword_pattern" | "as_pattern" | "splat_pattern" => nodes::get_children(node).pop()?,
        _ => return None,
    };
    match last.kind() {
        "identifier" if node.kind() != "keyword_pattern" => Some(last),
        "dotted_name" if last.named_child_count() == 1 => last.named_child(0),
        _ => None,
    }
}
