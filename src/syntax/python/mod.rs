//! Python support.

mod docstrings;
mod encoding;
mod environments;
mod expressions;
mod lexer;
mod outline;
mod resolution;
mod statements;
mod targets;

use tree_sitter::Node;

use super::nodes;
use super::spec::{BindingKeywords, LanguageSpec};

pub static SPEC: LanguageSpec = LanguageSpec {
    grammar: || tree_sitter_python::LANGUAGE.into(),
    extensions: &["py", "pyi", "pyw"],
    editor_ids: &["python"],
    find_declared_encoding: encoding::find_declared_encoding,
    line_comment: lexer::LEXER.line_comment,
    block_comment: None,
    docstring_quote: Some("\"\"\""),
    attribute_prefixes: &["@"],
    notebook_magic_prefixes: &['%', '!'],
    quotes: lexer::LEXER.quotes,
    has_postfix_annotations: true,
    has_pair_map_entries: false,
    function_node_kind: "function_definition",
    is_comment_or_docstring: docstrings::is_comment_or_docstring,
    lexer: lexer::LEXER,
    binding_keywords: BindingKeywords {
        import_keywords: Some(("from", "import")),
        definition_keywords: &["def", "class"],
        assignment_keywords: &["as", "for", "lambda"],
        non_type_keywords: &[],
        binding_patterns: &[("", " ="), (" import", ""), (" def", "(")],
    },
    get_scope_name,
    scope_separator: ".",
    keywords: &[
        "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "cls", "continue", "def",
        "del", "elif", "else", "except", "finally", "for", "from", "if", "import", "in", "is", "lambda", "not", "or",
        "pass", "raise", "return", "self", "try", "while", "with", "yield",
    ],
    lower: statements::lower_node,
    resolution: resolution::RESOLUTION,
};

fn get_scope_name<'a>(node: Node<'a>, source: &'a str) -> Option<&'a str> {
    let is_scope = matches!(node.kind(), "function_definition" | "class_definition");
    is_scope.then(|| nodes::get_field_text(node, "name", source))
}
