//! Builds the outline of a C++ file.

use std::mem;

use tree_sitter::Node;

use super::declarators::Declarator;
use super::lexer::LEXER;
use crate::syntax::outline::{
    INCLUDE, Item, ItemKind, MAX_DEPTH, Outline, ParsedSource, PassingMode, WILDCARD, format_as_one_line,
};
use crate::syntax::{lines, nodes};

pub fn build_outline(source: &dyn ParsedSource, focus: Option<usize>) -> Outline {
    Outline::build(source, |outline, root| {
        let source = source.source_text();
        OutlineBuilder { outline, source, focus, is_private: false, template_parameters: None, depth: 0 }
            .visit_children(root, 0);
    })
}

struct OutlineBuilder<'a> {
    outline: &'a mut Outline,
    source: &'a str,
    /// A function body is visited only if it contains this offset.
    focus: Option<usize>,
    /// Whether the current section of the class is private or protected.
    is_private: bool,
    /// The parameter list of the template whose declaration is visited next.
    template_parameters: Option<Node<'a>>,
    depth: usize,
}

impl<'a> OutlineBuilder<'a> {
    fn visit_children(&mut self, node: Node<'a>, scope: usize) {
        if self.depth > MAX_DEPTH {
            return self.outline.mark_incomplete(scope);
        }
        self.depth += 1;
        for child in nodes::get_children(node) {
            self.visit_node(child, scope);
        }
        self.depth -= 1;
    }

    fn visit_node(&mut self, node: Node<'a>, scope: usize) {
        match node.kind() {
            "preproc_include" => {
                let module = self.format_field(node, "path").trim_matches(['"', '<', '>']).to_owned();
                self.outline.mark_incomplete(scope);
                self.outline.add_item(0, node, Item::new(INCLUDE, ItemKind::Import { module, member: None }));
            }
            "namespace_definition" => self.add_namespace(node, scope),
            "template_declaration" => {
                self.template_parameters = node.child_by_field_name("parameters");
                self.visit_children(node, scope);
                self.template_parameters = None;
            }
            "access_specifier" => self.is_private = self.get_text(node) != "public",
            "class_specifier" | "struct_specifier" | "union_specifier" | "enum_specifier" => {
                self.add_class(node, "", scope);
            }
            "declaration" | "field_declaration" | "function_definition" | "type_definition" => {
                self.add_declaration(node, scope);
            }
            "enumerator" => {
                let name = self.get_name(node);
                let kind = ItemKind::Variable { annotation: String::new(), value: String::new(), context: scope };
                self.add_item(scope, node, name, kind, format!("{name},"));
            }
            "alias_declaration" => {
                let kind = ItemKind::Alias(self.format_field(node, "type"));
                if let Some(alias) = self.add_item(scope, node, self.get_name(node), kind, self.format_node(node)) {
                    self.add_template_parameters(alias);
                }
            }
            "using_declaration" | "namespace_alias_definition" => self.add_using_declaration(node, scope),
            "friend_declaration" | "expression_statement" | "template_parameter_list" => {}
            _ => self.visit_children(node, scope),
        }
    }

    fn add_namespace(&mut self, node: Node<'a>, scope: usize) {
        // The members of an inline or unnamed namespace belong to the enclosing one.
        let path = if self.get_text(node).starts_with("inline") { "" } else { self.get_name(node) };
        let mut names = path.split("::").map(str::trim).filter(|name| !name.is_empty()).take(MAX_DEPTH);
        let namespace = names
            .try_fold(scope, |outer, name| self.outline.add_item(outer, node, Item::new(name, ItemKind::Namespace)));
        if let (Some(namespace), Some(body)) = (namespace, node.child_by_field_name("body")) {
            self.visit_children(body, namespace);
        }
    }

    fn add_using_declaration(&mut self, node: Node<'a>, scope: usize) {
        let Some(target) = nodes::get_children(node).pop().map(|target| self.get_text(target)) else { return };
        let name = match node.child_by_field_name("name") {
            Some(name) => self.get_text(name),
            None if nodes::find_child_of_kind(node, "namespace").is_some() => WILDCARD,
            None => strip_qualifier(target),
        };
        self.add_item(scope, node, name, ItemKind::Alias(format_code(target)), self.format_node(node));
    }

    /// An unnamed class gets `typedef_name`, which may be empty.
    fn add_class(&mut self, node: Node<'a>, typedef_name: &str, scope: usize) {
        let Some(body) = node.child_by_field_name("body") else { return };
        let declared_name = strip_qualifier(self.get_name(node).split('<').next().unwrap_or_default());
        let name = if declared_name.is_empty() { typedef_name } else { declared_name };
        let signature = format_code(&self.source[node.start_byte()..body.start_byte()]) + " {";
        let is_unscoped_enum = node.kind() == "enum_specifier" && !signature.starts_with("enum class");
        if name.is_empty() || is_unscoped_enum {
            self.visit_children(body, scope);
        }
        if name.is_empty() {
            return;
        }
        let base_clause = nodes::find_child_of_kind(node, "base_class_clause").map_or_default(nodes::get_children);
        let bases = base_clause.into_iter().filter(|child| child.kind() != "access_specifier");
        let kind = ItemKind::Class { bases: bases.map(|base| self.format_node(base)).collect() };
        let Some(class) = self.add_item(scope, node, name, kind, signature) else { return };
        self.add_template_parameters(class);
        let was_private = mem::replace(&mut self.is_private, node.kind() == "class_specifier");
        self.visit_children(body, class);
        self.is_private = was_private;
        // A specialization shares its name with the template's other definitions, which may have other members.
        let is_specialization = self.get_name(node).contains('<');
        if node.has_error() || is_specialization {
            self.outline.mark_incomplete(class);
        }
    }

    fn add_declaration(&mut self, node: Node<'a>, scope: usize) {
        let declarator_nodes = nodes::get_field_children(node, "declarator");
        let is_typedef = node.kind() == "type_definition";
        let class_definition =
            node.child_by_field_name("type").filter(|specifier| specifier.child_by_field_name("body").is_some());
        let mut type_name = self.format_field(node, "type");
        if let Some(class) = class_definition {
            let typedef_declarator = declarator_nodes.first().filter(|_| is_typedef);
            let typedef_name =
                typedef_declarator.map_or("", |&first| Declarator::new(first).get_name_text(self.source));
            self.add_class(class, typedef_name, scope);
            type_name = self.format_field(class, "name");
        }
        for declarator_node in declarator_nodes {
            let declarator = Declarator::new(declarator_node);
            let name = declarator.get_name_text(self.source);
            if is_typedef {
                let signature = format!("typedef {type_name} {name};");
                self.add_item(scope, node, name, ItemKind::Alias(type_name.clone()), signature);
            } else if matches!(self.outline.items[scope].kind, ItemKind::Function { .. }) {
                // Local variables are left to data-flow analysis.
            } else if declarator.function.is_some() || declarator_node.kind() == "operator_cast" {
                self.add_function(node, declarator_node, type_name.clone(), scope);
            } else if node.kind() == "function_definition" {
                // A body without a parameter list belongs to a macro, which may declare anything.
                self.outline.mark_incomplete(scope);
            } else {
                let start = if class_definition.is_some() { declarator_node } else { node }.start_byte();
                let without_initializer = declarator.initializer.and(declarator_node.child_by_field_name("declarator"));
                let end = without_initializer.unwrap_or(declarator_node).end_byte();
                let value = declarator.initializer.map_or_default(|initializer| self.format_node(initializer));
                let kind = ItemKind::Variable { annotation: type_name.clone(), value, context: scope };
                self.add_item(scope, node, name, kind, format_code(&self.source[start..end]) + ";");
            }
        }
    }

    fn add_function(&mut self, node: Node<'a>, declarator_node: Node<'a>, leading_type: String, scope: usize) {
        let declarator = Declarator::new(declarator_node);
        let qualified_name = declarator.get_name_text(self.source);
        let (owner, name) = qualified_name.rsplit_once("::").unwrap_or(("", qualified_name));
        let body = node.child_by_field_name("body");
        // Anything else without a return type is a macro, which may declare anything.
        let is_special_member =
            name.trim_start_matches('~') == self.outline.items[scope].name || name.starts_with("operator");
        if leading_type.is_empty() && !is_special_member {
            self.outline.mark_incomplete(scope);
            if body.is_none() {
                return;
            }
        }

        let trailing_type = declarator
            .function
            .and_then(|function| nodes::find_child_of_kind(function, "trailing_return_type")?.named_child(0));
        let return_type = trailing_type.map_or(leading_type, |trailing_type| self.format_node(trailing_type));
        let kind = ItemKind::Function { return_type, owner: format_code(owner), is_property: false };
        let signature = format_code(&self.source[node.start_byte()..declarator_node.end_byte()]) + ";";
        // A definition outside its class keeps the qualified name, so that an unqualified lookup does not find it.
        let Some(function) = self.add_item(scope, node, qualified_name, kind, signature) else { return };
        self.add_template_parameters(function);
        for parameter in declarator.get_parameters() {
            self.add_parameter(parameter, function);
        }
        if let (Some(body), Some(focus)) = (body, self.focus)
            && body.byte_range().contains(&focus)
        {
            self.visit_children(body, function);
        }
    }

    fn add_parameter(&mut self, parameter: Node<'a>, function: usize) {
        let declarator = parameter.child_by_field_name("declarator").map_or_default(Declarator::new);
        let name = declarator.get_name_text(self.source);
        let is_required = parameter.kind() == "parameter_declaration" && self.get_text(parameter) != "void";
        let annotation = self.format_field(parameter, "type");
        let kind = ItemKind::Parameter { annotation, passing: PassingMode::PositionalOnly, is_required };
        self.outline.add_item(function, parameter, Item::new(if name.is_empty() { "?" } else { name }, kind));
    }

    fn add_template_parameters(&mut self, scope: usize) {
        for parameter in self.template_parameters.take().map_or_default(nodes::get_children) {
            let without_default = self.get_text(parameter).split('=').next().unwrap_or_default();
            let name = lines::get_last_word(without_default.trim_end());
            self.outline.add_item(scope, parameter, Item::new(name, ItemKind::Opaque));
        }
    }

    fn add_item(&mut self, scope: usize, node: Node, name: &str, kind: ItemKind, signature: String) -> Option<usize> {
        self.outline.add_item(scope, node, Item { signature, is_private: self.is_private, ..Item::new(name, kind) })
    }

    fn get_text(&self, node: Node) -> &'a str {
        nodes::get_text(node, self.source)
    }

    fn get_name(&self, node: Node) -> &'a str {
        nodes::get_field_text(node, "name", self.source)
    }

    fn format_node(&self, node: Node) -> String {
        format_code(self.get_text(node))
    }

    fn format_field(&self, node: Node, field: &str) -> String {
        format_code(nodes::get_field_text(node, field, self.source))
    }
}

fn format_code(code: &str) -> String {
    format_as_one_line(&LEXER, code)
}

fn strip_qualifier(name: &str) -> &str {
    name.rsplit_once("::").map_or(name, |(_, unqualified)| unqualified)
}
