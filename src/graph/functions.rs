//! Finds the functions in a document, including partially typed ones.

use std::ops::Range;
use std::path::PathBuf;

use tree_sitter::Node;

use super::build;
use super::types::Graph;
use crate::syntax::repair::RepairedDocument;
use crate::syntax::{Document, Language, LanguageSpec, comments, lines, nodes};

/// [`FunctionFinder::find_all`] keeps this many innermost components of a qualified name.
const MAX_NAME_COMPONENTS: usize = 16;

pub struct FunctionFinder<'a> {
    original: &'a Document,
    repaired: Option<RepairedDocument>,
}

pub struct Function<'a> {
    /// The name, qualified by the enclosing namespaces, classes and functions.
    pub name: String,
    /// The function's range in the original document.
    pub range: Range<usize>,
    node: Node<'a>,
    finder: &'a FunctionFinder<'a>,
}

impl<'a> FunctionFinder<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { original: document, repaired: RepairedDocument::new(document) }
    }

    /// Returns every function that has a body, including nested functions, in source order.
    pub fn find_all(&self) -> Vec<Function<'_>> {
        let document = self.parsed_document();
        let Some(tree) = document.tree() else { return Vec::new() };
        let mut functions = Vec::new();
        let mut scopes: Vec<Node> = Vec::new();
        nodes::walk_preorder(tree.root_node(), |node| {
            if (self.spec().get_scope_name)(node, &document.text).is_some() {
                while scopes.pop_if(|scope| scope.end_byte() <= node.start_byte()).is_some() {}
                scopes.push(node);
                functions.extend(self.create_function(&scopes[scopes.len().saturating_sub(MAX_NAME_COMPONENTS)..]));
            }
            true
        });
        functions
    }

    /// Returns the innermost function that contains the last non-whitespace character before `offset`.
    pub fn find_before(&self, offset: usize) -> Option<Function<'_>> {
        let offset = self.original.text.get(..offset)?.trim_end().len();
        let offset = self.repaired.as_ref().map_or(offset, |repaired| repaired.to_repaired_offset(offset));
        let path = self.parsed_document().find_nodes_before(offset);
        (1..=path.len()).rev().find_map(|length| self.create_function(&path[..length]))
    }

    /// `path` lists nested nodes, outermost first. Returns `None` unless the last one is a function with a body.
    fn create_function<'b>(&'b self, path: &[Node<'b>]) -> Option<Function<'b>> {
        let (spec, text) = (self.spec(), &self.parsed_document().text);
        let node = *path.last().filter(|node| node.kind() == spec.function_node_kind)?;
        // Excludes `= default;` and `= delete;`, but not a function-try-block, which has no `body` field either.
        if node.child_by_field_name("body").is_none() && nodes::get_text(node, text).ends_with(';') {
            return None;
        }
        let scope_names = path.iter().filter_map(|&scope| (spec.get_scope_name)(scope, text));
        let name = scope_names.filter(|name| !name.is_empty()).collect::<Vec<_>>().join(spec.scope_separator);
        let range = self.to_original_offset(node.start_byte())..self.to_original_offset(node.end_byte());
        Some(Function { name, range, node, finder: self })
    }

    /// The document that the syntax nodes refer to.
    fn parsed_document(&self) -> &Document {
        self.repaired.as_ref().map_or(self.original, |repaired| &repaired.document)
    }

    fn spec(&self) -> &'static LanguageSpec {
        self.original.language.spec()
    }

    fn to_original_offset(&self, offset: usize) -> usize {
        self.repaired.as_ref().map_or(offset, |repaired| repaired.to_original_offset(offset))
    }
}

impl Graph {
    /// Builds the graph of the first function in `code`, which may be incomplete.
    pub fn from_snippet(language: Language, code: &str) -> Option<Self> {
        let document = Document::new(PathBuf::new(), language, code.to_owned());
        FunctionFinder::new(&document).find_all().first().map(Function::build_graph)
    }
}

impl Function<'_> {
    pub fn build_graph(&self) -> Graph {
        let mut graph = build::build_graph(self.finder.parsed_document(), self.node);
        graph.name.clone_from(&self.name);
        for node in &mut graph.nodes {
            node.offset = self.finder.to_original_offset(node.offset);
        }
        graph
    }

    /// Returns the function's text, preceded by the indentation of its first line.
    pub fn extract_code(&self) -> String {
        let document = self.finder.original;
        let indentation = lines::get_indentation(&document.text[document.get_line_range(self.range.start)]);
        [indentation, &document.text[self.range.clone()]].concat()
    }

    pub fn unqualified_name(&self) -> &str {
        self.name.rsplit(self.finder.spec().scope_separator).next().unwrap_or_default()
    }

    /// Returns the first paragraph of the docstring, or else of the comment above the function. It may be empty.
    pub fn extract_documentation(&self) -> String {
        if let Some(docstring) = self.find_docstring() {
            return comments::extract_summary(nodes::get_text(docstring, &self.finder.parsed_document().text));
        }
        let document = self.finder.original;
        let text_above = &document.text[..document.get_line_range(self.range.start).start];
        let attribute_prefixes = self.finder.spec().attribute_prefixes;
        let attribute_count = lines::iter_lines_reversed(text_above)
            .take_while(|line| attribute_prefixes.iter().any(|prefix| line.trim_start().starts_with(prefix)))
            .count();
        let text_above = &text_above[..lines::find_start_of_last_lines(text_above, attribute_count)];
        comments::find_comment_above(document.language, text_above)
            .map_or_default(|comment| comments::extract_summary(&text_above[comment]))
    }

    /// Describes the function's purpose by the subwords of its name and its documentation.
    pub fn format_intent(&self) -> String {
        let subwords = comments::split_identifier(self.unqualified_name()).join(" ");
        format!("{subwords}: {}", self.extract_documentation()).trim_end_matches(": ").to_owned()
    }

    /// Returns the offset of the first statement that is not the docstring.
    pub fn find_first_statement(&self) -> Option<usize> {
        let statement = self.get_statements().into_iter().nth(usize::from(self.find_docstring().is_some()))?;
        Some(self.finder.to_original_offset(statement.start_byte()))
    }

    /// Whether `name` is the qualified name or its last components.
    pub fn matches_name(&self, name: &str) -> bool {
        let separator = self.finder.spec().scope_separator;
        self.name.strip_suffix(name).is_some_and(|qualifier| qualifier.is_empty() || qualifier.ends_with(separator))
    }

    /// Whether the function has no syntax errors after repair. Otherwise its graph covers only the parts that parsed.
    pub fn is_well_formed(&self) -> bool {
        !self.node.has_error()
    }

    fn find_docstring(&self) -> Option<Node<'_>> {
        self.get_statements().first().copied().filter(|&first| (self.finder.spec().is_comment_or_docstring)(first))
    }

    fn get_statements(&self) -> Vec<Node<'_>> {
        self.node.child_by_field_name("body").map_or_default(nodes::get_children)
    }
}
