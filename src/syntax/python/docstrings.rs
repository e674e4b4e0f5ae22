//! Recognizes Python's docstrings.

use tree_sitter::Node;

/// Any statement that consists of one string literal counts as a docstring.
pub fn is_comment_or_docstring(node: Node) -> bool {
    match node.kind() {
        "comment" => true,
        "expression_statement" => {
            node.child_count() == 1 && node.child(0).is_some_and(|child| child.kind() == "string")
        }
        _ => false,
    }
}
