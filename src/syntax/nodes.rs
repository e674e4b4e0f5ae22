//! Helpers for tree-sitter nodes.

use tree_sitter::Node;

/// Returns the named children, without comments.
pub fn get_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.is_error() || !child.is_extra()).collect()
}

/// Returns the named children in `field`, without comments.
pub fn get_field_children<'a>(node: Node<'a>, field: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(field, &mut node.walk()).filter(|child| child.is_named() && !child.is_extra()).collect()
}

pub fn find_child_of_kind<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    node.children(&mut node.walk()).find(|child| child.kind() == kind)
}

pub fn get_text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// Returns the text of `field`, or an empty string if the field is absent.
pub fn get_field_text<'a>(node: Node, field: &str, source: &'a str) -> &'a str {
    node.child_by_field_name(field).map_or("", |child| get_text(child, source))
}

/// Visits `root` and its descendants without recursion. `visit` returns whether to descend into the node.
pub fn walk_preorder<'a>(root: Node<'a>, mut visit: impl FnMut(Node<'a>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}
