//! The analysis of the document around one line, which does not depend on that line's text.

use std::ops::Range;
use std::sync::{Arc, Weak};

use tree_sitter::Node;

use super::symbol::{OutlinedFile, Symbol};
use crate::graph::Locals;
use crate::syntax::stub::StubbedStatement;
use crate::syntax::{Document, repair, tokens};

pub struct LineScope {
    /// The document's text with the current statement replaced by a stub. All offsets here and in `locals` refer to it.
    pub text: String,
    /// The stub's offset.
    pub offset: usize,
    /// The part of the current statement that is on earlier lines.
    pub statement_prefix: String,
    /// The innermost enclosing function, class or namespace.
    pub scope: Symbol,
    pub locals: Locals,
    /// The range of the function that declares `locals`. Empty outside functions.
    pub function_range: Range<usize>,
    /// Whether that function tests or changes the runtime type of a variable.
    pub narrows_types: bool,
    /// The number of lines that stubbing removed.
    pub removed_line_count: usize,
    original: Weak<Document>,
    text_above: String,
    text_below: String,
    indentation: String,
}

impl LineScope {
    pub fn new(original: &Arc<Document>, line_start: usize, indentation: &str) -> Option<Self> {
        let StubbedStatement { document, offset, statement_prefix } =
            StubbedStatement::new(original, line_start, indentation)?;
        let document = repair::blank_ignored_macros(&document).unwrap_or(document);
        let outline = document.build_outline(Some(offset));

        let function = find_enclosing_function(&document, offset);
        let locals = function.map_or_default(|function| Locals::analyze(&document, function, offset));
        let function_range = function.map_or(0..0, |function| function.byte_range());
        let narrowing_words = document.language.spec().resolution.narrowing_words;
        let narrows_types = tokens::tokenize_code(document.language, &document.text[function_range.clone()])
            .any(|token| narrowing_words.contains(&token.text));

        let scope_index = outline.find_scope_at(offset);
        let file = OutlinedFile { path: document.path.clone(), language: document.language, outline };
        Some(Self {
            removed_line_count: count_newlines(&original.text).saturating_sub(count_newlines(&document.text)),
            text: document.text,
            offset,
            statement_prefix,
            scope: Symbol { file: Arc::new(file), index: scope_index },
            locals,
            function_range,
            narrows_types,
            original: Arc::downgrade(original),
            text_above: original.text[..line_start].to_owned(),
            text_below: original.text[original.get_line_range(line_start).end..].to_owned(),
            indentation: indentation.to_owned(),
        })
    }

    /// Whether this analysis applies to the line at `line_start`. Edits within the line do not invalidate it.
    pub fn is_valid_for(&self, document: &Arc<Document>, line_start: usize, indentation: &str) -> bool {
        if line_start != self.text_above.len() || indentation != self.indentation {
            return false;
        }
        if self.original.as_ptr() == Arc::as_ptr(document) {
            return true;
        }
        (&document.path, document.language) == (&self.scope.file.path, self.scope.file.language)
            && document.text.starts_with(&self.text_above)
            && document.text[document.get_line_range(line_start).end..] == self.text_below
    }
}

/// The outermost function around `offset` that is inside the nearest class.
///
/// A closure thus shares the variables of its enclosing function, but a method of a local class does not.
fn find_enclosing_function(document: &Document, offset: usize) -> Option<Node<'_>> {
    let spec = document.language.spec();
    let innermost_first = document.find_nodes_before(offset + 1).into_iter().rev();
    innermost_first
        .filter(|&node| (spec.get_scope_name)(node, &document.text).is_some())
        .take_while(|scope| scope.kind() == spec.function_node_kind)
        .last()
}

fn count_newlines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}
