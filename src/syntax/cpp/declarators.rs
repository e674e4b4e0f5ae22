//! Extracts the name, the parameters and the initializer from nested C++ declarators.

use tree_sitter::Node;

use crate::syntax::nodes;

#[derive(Default)]
pub struct Declarator<'a> {
    /// An identifier, a qualified or operator name, or a structured binding.
    pub name: Option<Node<'a>>,
    /// The declarator that contains the parameters, if this declares a function.
    pub function: Option<Node<'a>>,
    pub initializer: Option<Node<'a>>,
    pub is_reference: bool,
}

impl<'a> Declarator<'a> {
    pub fn new(outermost: Node<'a>) -> Self {
        let mut declarator = Self::default();
        let mut next = Some(outermost);
        while let Some(node) = next {
            match node.kind() {
                "init_declarator" => declarator.initializer = node.child_by_field_name("value"),
                "function_declarator" | "abstract_function_declarator" => declarator.function = Some(node),
                "reference_declarator" => declarator.is_reference = true,
                kind if kind.ends_with("_declarator") && kind != "structured_binding_declarator" => {}
                _ => return Self { name: Some(node), ..declarator },
            }
            next = node.child_by_field_name("declarator");
            if next.is_none() && !node.kind().starts_with("abstract") {
                next = nodes::get_children(node).into_iter().next();
            }
        }
        declarator
    }

    pub fn get_name_text(&self, source: &'a str) -> &'a str {
        let text = self.name.map_or("", |name| nodes::get_text(name, source));
        // The name node of a conversion operator includes its parameter list.
        text.split_once('(').filter(|_| self.function.is_none()).map_or(text, |(name, _)| name)
    }

    pub fn get_parameters(&self) -> Vec<Node<'a>> {
        let list = self.function.and_then(|function| function.child_by_field_name("parameters"));
        list.map_or_default(nodes::get_children)
    }
}
