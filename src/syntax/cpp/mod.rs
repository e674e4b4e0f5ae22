//! C++ support.

pub mod compile_database;
mod declarators;
mod expressions;
mod include_paths;
mod lexer;
mod macros;
mod outline;
mod resolution;
mod statements;

use tree_sitter::Node;

use super::nodes;
use super::spec::{BindingKeywords, LanguageSpec};
use declarators::Declarator;

pub static SPEC: LanguageSpec = LanguageSpec {
    grammar: || tree_sitter_cpp::LANGUAGE.into(),
    extensions: &["cpp", "cc", "cxx", "c++", "h", "hpp", "hh", "hxx", "h++", "tpp", "ipp", "inl", "cppm", "ixx"],
    editor_ids: &["cpp"],
    find_declared_encoding: |_| None,
    line_comment: lexer::LEXER.line_comment,
    block_comment: Some(("/*", "*/")),
    docstring_quote: None,
    attribute_prefixes: &["template", "[["],
    notebook_magic_prefixes: &[],
    quotes: lexer::LEXER.quotes,
    has_postfix_annotations: false,
    has_pair_map_entries: true,
    function_node_kind: "function_definition",
    is_comment_or_docstring: |node| node.kind() == "comment",
    lexer: lexer::LEXER,
    binding_keywords: BindingKeywords {
        import_keywords: None,
        definition_keywords: &["class", "struct", "enum", "union", "namespace", "using", "typename"],
        assignment_keywords: &[],
        non_type_keywords: &["return", "else", "case", "new", "delete", "throw", "goto", "public", "const"],
        binding_patterns: &[("", " ="), ("", ";")],
    },
    get_scope_name,
    scope_separator: "::",
    keywords: &[
        "auto", "bool", "break", "case", "catch", "char", "class", "const", "constexpr", "continue", "default",
        "delete", "do", "double", "else", "false", "float", "for", "if", "inline", "int", "long", "new", "nullptr",
        "return", "size_t", "static", "std", "struct", "switch", "template", "this", "throw", "true", "try",
        "typename", "unsigned", "using", "void", "while",
    ],
    lower: statements::lower_node,
    resolution: resolution::RESOLUTION,
};

fn get_scope_name<'a>(node: Node<'a>, source: &'a str) -> Option<&'a str> {
    match node.kind() {
        "function_definition" => Some(Declarator::new(node.child_by_field_name("declarator")?).get_name_text(source)),
        "class_specifier" | "struct_specifier" | "union_specifier" | "namespace_definition" => {
            Some(nodes::get_field_text(node, "name", source))
        }
        _ => None,
    }
}
