//! The declarations of a file, without its syntax tree or function bodies. Types and values are stored as source text.

use std::ops::Range;
use std::path::{Path, PathBuf};

use tree_sitter::Node;

use super::lexer::LexerSpec;

/// The name of items that import all names of another scope: `import *` and `using namespace`.
pub const WILDCARD: &str = "*";
/// The name of items that stand for an `#include` directive.
pub const INCLUDE: &str = "#";
/// Declarations that are nested more deeply are omitted.
pub const MAX_DEPTH: usize = 60;
const MAX_ITEMS: usize = 50_000;
const MAX_SIGNATURE_BYTES: usize = 400;

/// The input from which an outline is built.
pub trait ParsedSource {
    fn source_text(&self) -> &str;
    /// `None` if the text could not be parsed.
    fn root_node(&self) -> Option<Node<'_>>;
}

pub struct Outline {
    /// The items in source order. Item 0 is the file itself.
    pub items: Vec<Item>,
}

#[derive(Default)]
pub struct Item {
    pub name: String,
    pub kind: ItemKind,
    /// The declaration, formatted as one line.
    pub signature: String,
    pub range: Range<usize>,
    pub line: usize,
    /// An index into [`Outline::items`].
    pub parent: usize,
    /// Indices into [`Outline::items`], sorted by name.
    pub children: Vec<usize>,
    /// Whether the item is private to its class or file, by access specifier or by naming convention.
    pub is_private: bool,
    /// Whether the item may have members that `children` does not list.
    pub is_incomplete: bool,
}

#[derive(Default)]
pub enum ItemKind {
    /// A file or a namespace.
    #[default]
    Namespace,
    Class {
        bases: Vec<String>,
    },
    Function {
        return_type: String,
        /// The qualifier of a method that is defined outside its class.
        owner: String,
        is_property: bool,
    },
    Parameter {
        annotation: String,
        passing: PassingMode,
        is_required: bool,
    },
    Variable {
        annotation: String,
        value: String,
        /// The index of the scope in which the names in `annotation` and `value` are resolved.
        context: usize,
    },
    Alias(String),
    /// An import of a module or of one of its members.
    Import {
        module: String,
        member: Option<String>,
    },
    /// A name of unknown type that shadows outer names, such as a template parameter.
    Opaque,
}

/// How a call passes the argument for a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PassingMode {
    /// The object that a method is called on.
    Receiver,
    PositionalOnly,
    PositionalOrKeyword,
    KeywordOnly,
    /// `*args` or `**kwargs`.
    Variadic,
}

/// How a generic type or function of the standard library relates to its type arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GenericKind {
    /// Equivalent to the first type argument: `Optional[T]`, `static_cast<T>`.
    Identity,
    /// The class object rather than an instance: `type[T]`.
    Class,
    Pointer,
    Sequence,
    /// Contains values of the second type argument.
    Map,
}

/// The return type of a standard container's method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContainerMethodResult {
    Element,
    /// Another container or an iterator with the same element type.
    Container(GenericKind),
}

/// Methods of a standard container that give access to its elements.
pub struct ContainerMethods {
    /// `None` matches every container.
    pub receiver: Option<GenericKind>,
    pub names: &'static [&'static str],
    pub result: ContainerMethodResult,
}

/// A language's rules for name resolution and type inference. A name is empty if the language has no such construct.
pub struct ResolutionSpec {
    /// Lists the declarations. Function bodies may be skipped, except for the one that contains the given offset.
    pub build_outline: fn(&dyn ParsedSource, Option<usize>) -> Outline,
    /// Returns the sorted ranges of the macros that break the parser and do not affect name resolution.
    pub find_ignored_macros: fn(&str) -> Vec<Range<usize>>,
    /// Returns an import's candidate paths by priority. A path that starts with `.` is relative to the importing file.
    pub get_module_paths: fn(&str) -> Vec<PathBuf>,
    /// The file that marks a directory as a package. Absolute imports are not resolved against such a directory.
    pub package_marker: Option<&'static str>,
    /// Returns the directories that contain the dependencies of the project at the given root.
    pub find_dependency_directories: fn(&Path) -> Vec<PathBuf>,
    /// Returns the system-wide directories that are searched last for the given module.
    pub get_system_directories: fn(&str) -> &'static [PathBuf],
    /// Whether a variable's declared type determines its members, and `<` may start type arguments.
    pub is_statically_typed: bool,
    /// Whether a method can refer to the members of its class without a qualifier.
    pub has_implicit_member_access: bool,
    pub self_type_name: &'static str,
    pub this_keyword: &'static str,
    pub super_name: &'static str,
    /// The conventional names of a method's receiver parameter.
    pub receiver_names: &'static [&'static str],
    /// `None` if a constructor has the name of its class.
    pub constructor_name: Option<&'static str>,
    /// The method that implements `a[i]`.
    pub index_method: &'static str,
    /// The method that implements `*a`.
    pub dereference_method: &'static str,
    /// The method that implements `a->b`.
    pub arrow_method: &'static str,
    /// The methods that a `with` statement calls on entry.
    pub enter_methods: &'static [&'static str],
    pub generics: &'static [(GenericKind, &'static [&'static str])],
    pub container_methods: &'static [ContainerMethods],
    /// An annotation that contains this word is ignored, and the type is inferred from the value.
    pub inferred_type_marker: &'static str,
    /// Qualifiers and namespaces that can be skipped at the start of a type or an expression.
    pub transparent_words: &'static [&'static str],
    /// Words that indicate that a variable may have members that its inferred type lacks.
    pub narrowing_words: &'static [&'static str],
    /// Words that are valid after the member access operator on any object.
    pub universal_members: &'static [&'static str],
    /// Common names that need no declaration.
    pub builtins: &'static [&'static str],
    /// The prefixes of string literals that interpolate expressions in braces.
    pub format_prefixes: &'static [&'static str],
    /// The last line of a class definition.
    pub class_terminator: Option<&'static str>,
}

impl ResolutionSpec {
    pub fn get_container_method_result(&self, container: GenericKind, name: &str) -> Option<ContainerMethodResult> {
        self.container_methods
            .iter()
            .find(|methods| methods.receiver.is_none_or(|kind| kind == container) && methods.names.contains(&name))
            .map(|methods| methods.result)
    }

    pub fn is_inferred_type(&self, annotation: &str) -> bool {
        annotation.contains(self.inferred_type_marker)
    }
}

impl Outline {
    /// Yields the indices of the children of item `scope` that are called `name`, in source order.
    pub fn find_children_by_name(&self, scope: usize, name: &str) -> impl Iterator<Item = usize> {
        let children = &self.items[scope].children;
        let first = children.partition_point(|&child| self.items[child].name.as_str() < name);
        children[first..].iter().copied().take_while(move |&child| self.items[child].name == name)
    }

    /// Returns the index of the innermost function, class or namespace that contains `offset`.
    pub fn find_scope_at(&self, offset: usize) -> usize {
        let is_scope =
            |item: &Item| matches!(item.kind, ItemKind::Namespace | ItemKind::Class { .. } | ItemKind::Function { .. });
        self.items.iter().rposition(|item| is_scope(item) && item.range.contains(&offset)).unwrap_or(0)
    }

    /// Calls `add_items` with the root node of `source`, then sorts each item's children.
    pub(super) fn build<'a>(source: &'a dyn ParsedSource, add_items: impl FnOnce(&mut Self, Node<'a>)) -> Self {
        let mut outline = Self { items: vec![Item::default()] };
        if let Some(root) = source.root_node() {
            add_items(&mut outline, root);
        }
        for index in 0..outline.items.len() {
            let mut children = std::mem::take(&mut outline.items[index].children);
            children.sort_by_key(|&child| &outline.items[child].name);
            outline.items[index].children = children;
        }
        outline
    }

    /// Returns the new item's index. If `item` has no name or the outline is full, marks `parent` as incomplete instead.
    pub(super) fn add_item(&mut self, parent: usize, node: Node, item: Item) -> Option<usize> {
        let index = self.items.len();
        if item.name.is_empty() || index >= MAX_ITEMS {
            self.mark_incomplete(parent);
            return None;
        }
        self.items[parent].children.push(index);
        self.items.push(Item { parent, range: node.byte_range(), line: node.start_position().row, ..item });
        Some(index)
    }

    pub(super) fn mark_incomplete(&mut self, index: usize) {
        self.items[index].is_incomplete = true;
    }
}

impl Item {
    pub(super) fn new(name: &str, kind: ItemKind) -> Self {
        Self { name: name.to_owned(), kind, ..Self::default() }
    }
}

/// Removes the comments and line breaks from `code`, and truncates it to [`MAX_SIGNATURE_BYTES`].
pub(super) fn format_as_one_line(lexer: &LexerSpec, code: &str) -> String {
    let (mut line, mut previous_end) = (String::new(), 0);
    for token in lexer.tokenize_code(code) {
        if line.len() + token.text.len() > MAX_SIGNATURE_BYTES {
            return line + " ...";
        }
        let follows_whitespace = token.start > previous_end && !line.is_empty();
        if follows_whitespace && !line.ends_with(['(', '[']) && !token.is_closing_bracket() {
            line.push(' ');
        }
        line.extend(token.text.chars().map(|character| if character.is_control() { ' ' } else { character }));
        previous_end = token.end();
    }
    line
}
