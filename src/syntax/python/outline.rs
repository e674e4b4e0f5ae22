//! Builds the outline of a Python file.

use tree_sitter::Node;

use super::lexer::LEXER;
use super::targets;
use crate::syntax::nodes;
use crate::syntax::outline::{
    Item, ItemKind, MAX_DEPTH, Outline, ParsedSource, PassingMode, WILDCARD, format_as_one_line,
};

/// Base classes, metaclasses and decorators that add only dunder members.
const MEMBERLESS_NAMES: [&str; 9] =
    ["object", "ABC", "ABCMeta", "Generic", "Protocol", "dataclass", "final", "total_ordering", "runtime_checkable"];
/// A class that contains one of these strings may create members at run time.
const DYNAMIC_MEMBER_MARKERS: [&str; 7] =
    ["__getattr", "setattr", "__dict__", "__new__", "__init_subclass__", "vars(", "locals("];
/// A longer value is omitted from a variable's signature.
const MAX_SIGNATURE_VALUE_BYTES: usize = 48;
/// The number of most recent items per scope that are searched for the object of an attribute assignment.
const MAX_SEARCHED_SIBLINGS: usize = 256;

pub fn build_outline(source: &dyn ParsedSource, _focus: Option<usize>) -> Outline {
    Outline::build(source, |outline, root| {
        OutlineBuilder { outline, source: source.source_text() }.visit_statement(root, 0, 0);
    })
}

struct OutlineBuilder<'a> {
    outline: &'a mut Outline,
    source: &'a str,
}

impl<'a> OutlineBuilder<'a> {
    fn visit_statement(&mut self, node: Node, scope: usize, depth: usize) {
        if depth > MAX_DEPTH {
            return self.outline.mark_incomplete(scope);
        }
        let definition = node.child_by_field_name("definition").unwrap_or(node);
        let (body, body_scope) = match definition.kind() {
            "function_definition" => {
                (definition.child_by_field_name("body"), self.add_function(node, definition, scope))
            }
            "class_definition" => (definition.child_by_field_name("body"), self.add_class(node, definition, scope)),
            "import_statement" | "import_from_statement" => return self.add_imports(node, scope),
            "assignment" | "for_statement" => {
                self.add_variables(node, node.child_by_field_name("left"), scope);
                (Some(node), Some(scope))
            }
            "as_pattern" => return self.add_variables(node, node.child_by_field_name("alias"), scope),
            "module" | "block" | "with_item" | "ERROR" => (Some(node), Some(scope)),
            kind if kind.ends_with("_statement") || kind.ends_with("_clause") => (Some(node), Some(scope)),
            _ => return,
        };
        let (Some(body), Some(body_scope)) = (body, body_scope) else { return };
        for child in nodes::get_children(body) {
            self.visit_statement(child, body_scope, depth + 1);
        }
    }

    /// `statement` is the `definition` together with its decorators.
    fn add_class(&mut self, statement: Node, definition: Node, scope: usize) -> Option<usize> {
        let arguments = definition.child_by_field_name("superclasses").map_or_default(nodes::get_children);
        let (keyword_arguments, bases): (Vec<_>, Vec<_>) =
            arguments.into_iter().partition(|argument| argument.kind() == "keyword_argument");
        let may_add_members = |text: &str| !MEMBERLESS_NAMES.contains(&get_unqualified_name(text));
        let bases = bases.into_iter().map(|base| self.get_text(base));
        let bases = bases.filter(|base| may_add_members(base)).map(format_code).collect();
        let keyword_values =
            keyword_arguments.into_iter().map(|argument| nodes::get_field_text(argument, "value", self.source));
        let is_incomplete = definition.has_error()
            || keyword_values.chain(self.get_decorators(statement)).any(may_add_members)
            || DYNAMIC_MEMBER_MARKERS.iter().any(|marker| self.get_text(definition).contains(marker));
        let signature = self.format_header(definition);
        let item = Item { is_incomplete, signature, ..self.create_item(definition, ItemKind::Class { bases }) };
        self.outline.add_item(scope, definition, item)
    }

    /// `statement` is the `definition` together with its decorators.
    fn add_function(&mut self, statement: Node, definition: Node, scope: usize) -> Option<usize> {
        let decorators: Vec<_> = self.get_decorators(statement).into_iter().map(get_unqualified_name).collect();
        let is_property =
            decorators.iter().any(|name| name.ends_with("property") || matches!(*name, "setter" | "deleter"));
        let decorator_line = decorators
            .iter()
            .find(|name| matches!(**name, "property" | "classmethod" | "staticmethod"))
            .map_or_default(|name| format!("@{name}\n"));
        let signature = format!("{decorator_line}{} ...", self.format_header(definition));
        let return_type = self.format_field(definition, "return_type");
        let kind = ItemKind::Function { return_type, owner: String::new(), is_property };
        let function =
            self.outline.add_item(scope, definition, Item { signature, ..self.create_item(definition, kind) })?;

        let is_method =
            matches!(self.outline.items[scope].kind, ItemKind::Class { .. }) && !decorators.contains(&"staticmethod");
        let receiver_type = if decorators.contains(&"classmethod") { "type[Self]" } else { "Self" };
        self.add_parameters(
            definition.child_by_field_name("parameters")?,
            function,
            is_method.then_some(receiver_type),
        );
        Some(function)
    }

    /// If `receiver_type` is given, the first parameter is the receiver.
    fn add_parameters(&mut self, parameter_list: Node, function: usize, receiver_type: Option<&str>) {
        let parameters = nodes::get_children(parameter_list);
        let slash_index = parameters.iter().position(|parameter| parameter.kind() == "positional_separator");
        let mut is_after_star = false;
        for (index, &parameter) in parameters.iter().enumerate() {
            is_after_star |= self.get_text(parameter).starts_with('*');
            let Some(name) = targets::find_parameter_name(parameter).map(|name| self.get_text(name)) else { continue };
            let (passing, annotation) = match receiver_type {
                _ if name.starts_with('*') => (PassingMode::Variadic, String::new()),
                Some(receiver_type) if index == 0 => (PassingMode::Receiver, receiver_type.to_owned()),
                _ if is_after_star => (PassingMode::KeywordOnly, self.format_field(parameter, "type")),
                _ if Some(index) < slash_index => (PassingMode::PositionalOnly, self.format_field(parameter, "type")),
                _ => (PassingMode::PositionalOrKeyword, self.format_field(parameter, "type")),
            };
            let is_required = passing != PassingMode::Variadic && parameter.child_by_field_name("value").is_none();
            let kind = ItemKind::Parameter { annotation, passing, is_required };
            self.outline.add_item(function, parameter, Item::new(name.trim_start_matches('*'), kind));
        }
    }

    /// Adds module variables, class variables and the fields that a method assigns. Local variables are left to
    /// data-flow analysis.
    fn add_variables(&mut self, statement: Node, targets: Option<Node>, scope: usize) {
        let Some(targets) = targets else { return };
        nodes::walk_preorder(targets, |target| {
            let (name, owner) = match target.kind() {
                "identifier" if matches!(self.outline.items[scope].kind, ItemKind::Function { .. }) => return false,
                "identifier" => (self.get_text(target), Some(scope)),
                "attribute" => {
                    (nodes::get_field_text(target, "attribute", self.source), self.find_attribute_owner(target, scope))
                }
                kind => return kind != "subscript",
            };
            let Some(owner) = owner else { return false };
            let (annotation, value) = if target == targets && statement.kind() == "assignment" {
                (self.format_field(statement, "type"), self.format_field(statement, "right"))
            } else {
                (String::new(), String::new())
            };
            let signature = format_variable_signature(name, &annotation, &value);
            let item = Item::new(name, ItemKind::Variable { annotation, value, context: scope });
            self.outline.add_item(owner, statement, Item { signature, is_private: is_private_name(name), ..item });
            false
        });
    }

    /// Returns the class that `object.name = ...` adds a member to. `object` must be a receiver or an earlier class.
    fn find_attribute_owner(&self, attribute: Node, mut scope: usize) -> Option<usize> {
        let (items, object) = (&self.outline.items, nodes::get_field_text(attribute, "object", self.source));
        loop {
            let mut siblings = items[scope].children.iter().rev().take(MAX_SEARCHED_SIBLINGS);
            let declaration = siblings.find(|&&index| items[index].name == object);
            match declaration.map(|&index| (index, &items[index].kind)) {
                Some((_, ItemKind::Parameter { passing: PassingMode::Receiver, .. })) => {
                    return Some(items[scope].parent);
                }
                Some((class, ItemKind::Class { .. })) => return Some(class),
                None if scope != 0 => scope = items[scope].parent,
                _ => return None,
            }
        }
    }

    fn add_imports(&mut self, statement: Node, scope: usize) {
        let from_module = statement.child_by_field_name("module_name").map(|module| self.get_text(module));
        if let (Some(module), Some(_)) = (from_module, nodes::find_child_of_kind(statement, "wildcard_import")) {
            let kind = ItemKind::Import { module: module.to_owned(), member: None };
            self.outline.add_item(scope, statement, Item::new(WILDCARD, kind));
        }
        for imported in nodes::get_field_children(statement, "name") {
            let path = self.get_text(imported.child_by_field_name("name").unwrap_or(imported));
            let first_component = path.split('.').next().unwrap_or(path);
            let alias = imported.child_by_field_name("alias").map(|alias| self.get_text(alias));
            let module = from_module.unwrap_or(if alias.is_some() { path } else { first_component }).to_owned();
            let kind = ItemKind::Import { module, member: from_module.map(|_| path.to_owned()) };
            self.outline.add_item(scope, statement, Item::new(alias.unwrap_or(first_component), kind));
        }
    }

    fn create_item(&self, definition: Node, kind: ItemKind) -> Item {
        let name = nodes::get_field_text(definition, "name", self.source);
        Item { is_private: is_private_name(name), ..Item::new(name, kind) }
    }

    fn format_header(&self, definition: Node) -> String {
        let end = nodes::find_child_of_kind(definition, ":").unwrap_or(definition).end_byte();
        format_code(&self.source[definition.start_byte()..end]).replace(",)", ")")
    }

    fn format_field(&self, node: Node, field: &str) -> String {
        format_code(nodes::get_field_text(node, field, self.source))
    }

    fn get_decorators(&self, statement: Node) -> Vec<&'a str> {
        let decorators = nodes::get_children(statement).into_iter().filter(|child| child.kind() == "decorator");
        decorators.filter_map(|decorator| Some(self.get_text(decorator.named_child(0)?))).collect()
    }

    fn get_text(&self, node: Node) -> &'a str {
        nodes::get_text(node, self.source)
    }
}

fn format_code(code: &str) -> String {
    format_as_one_line(&LEXER, code)
}

fn format_variable_signature(name: &str, annotation: &str, value: &str) -> String {
    if !annotation.is_empty() {
        format!("{name}: {annotation}")
    } else if (1..=MAX_SIGNATURE_VALUE_BYTES).contains(&value.len()) {
        format!("{name} = {value}")
    } else {
        format!("{name} = ...")
    }
}

/// Returns `c` for `a.b.c(d)` and for `a.b.c[d]`.
fn get_unqualified_name(expression: &str) -> &str {
    expression.split(['(', '[']).next().and_then(|path| path.rsplit('.').next()).unwrap_or(expression)
}

fn is_private_name(name: &str) -> bool {
    name.starts_with('_') && name != "__init__"
}
