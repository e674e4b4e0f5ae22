//! The table that describes a language.

use encoding_rs::Encoding;
use tree_sitter::Node;

use super::ir::LowerFn;
use super::lexer::LexerSpec;
use super::outline::ResolutionSpec;

/// The encoding that a source file declares, or the declared name if that encoding is unsupported.
pub type DeclaredEncoding = Result<&'static Encoding, String>;

/// The properties and callbacks that differ between languages.
pub struct LanguageSpec {
    pub grammar: fn() -> tree_sitter::Language,
    /// File extensions, in lower case.
    pub extensions: &'static [&'static str],
    /// LSP language identifiers.
    pub editor_ids: &'static [&'static str],
    pub find_declared_encoding: fn(&[u8]) -> Option<DeclaredEncoding>,
    pub line_comment: &'static str,
    /// The opening and closing delimiters of a block comment.
    pub block_comment: Option<(&'static str, &'static str)>,
    pub docstring_quote: Option<&'static str>,
    /// Prefixes of the lines that may separate a function from its comment, such as decorators.
    pub attribute_prefixes: &'static [&'static str],
    /// Prefixes of notebook lines that are commands to the kernel, such as IPython's `%time`.
    pub notebook_magic_prefixes: &'static [char],
    /// String delimiters.
    pub quotes: &'static [char],
    /// Whether a type annotation follows the name, as in `name: Type`.
    pub has_postfix_annotations: bool,
    /// Whether a map literal is a list of two-element lists, as in `{{key, value}}`.
    pub has_pair_map_entries: bool,
    /// The grammar's node kind for a function definition.
    pub function_node_kind: &'static str,
    pub is_comment_or_docstring: fn(Node) -> bool,
    pub lexer: LexerSpec,
    pub binding_keywords: BindingKeywords,
    /// Returns the name of the function, class or namespace that a node of the given source text defines.
    pub get_scope_name: for<'a> fn(Node<'a>, &'a str) -> Option<&'a str>,
    /// Joins the components of a qualified name.
    pub scope_separator: &'static str,
    /// Common keywords and other words that are never treated as user-defined names.
    pub keywords: &'static [&'static str],
    pub lower: LowerFn,
    pub resolution: ResolutionSpec,
}

/// The keywords that bind names.
pub struct BindingKeywords {
    /// The keywords that precede the module and the imported names, as in `from module import name`.
    pub import_keywords: Option<(&'static str, &'static str)>,
    /// Keywords that precede the name of a new function or type.
    pub definition_keywords: &'static [&'static str],
    /// Keywords that precede the name of a new variable.
    pub assignment_keywords: &'static [&'static str],
    /// Keywords that may precede a name without being its type.
    pub non_type_keywords: &'static [&'static str],
    /// The text before and after a name in a line that binds it.
    pub binding_patterns: &'static [(&'static str, &'static str)],
}
