//! An immutable version of a source text. An edit creates a new version, so workers can read a snapshot without locks.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{fs, io};

use tree_sitter::{InputEdit, Node, ParseOptions, ParseState, Parser, Point, Tree};

use super::credentials::{find_credentials, redact_range};
use super::deletions::DeletedLines;
use super::language::Language;
use super::outline::{Outline, ParsedSource};
use super::{lines, tokens};

/// A larger text is generated code, and its syntax tree would take hundreds of megabytes.
const MAX_PARSED_BYTES: usize = 2 << 20;
/// A line with more tokens is data or minified code. Parsing a megabyte of it allocates 100 to 300 MB.
const MAX_LINE_TOKENS: usize = 64 << 10;
const PARSE_TIMEOUT: Duration = Duration::from_secs(1);
/// [`Document::find_nodes_before`] ignores nodes that are nested more deeply.
const MAX_NODE_DEPTH: usize = 500;

pub struct Document {
    /// The file's path, or the editor's name for an unsaved buffer.
    pub path: PathBuf,
    pub language: Language,
    pub text: String,
    /// Whether distant statements were elided, so that a class may have more members than `text` shows.
    pub is_elided: bool,
    pub deleted_lines: DeletedLines,
    /// An earlier version's tree with the later edits applied, for incremental parsing.
    old_tree: Option<Tree>,
    tree: OnceLock<Option<Tree>>,
    credentials: OnceLock<Vec<Range<usize>>>,
}

impl Document {
    pub fn new(path: PathBuf, language: Language, text: String) -> Self {
        Self {
            path,
            language,
            text,
            is_elided: false,
            deleted_lines: DeletedLines::default(),
            old_tree: None,
            tree: OnceLock::new(),
            credentials: OnceLock::new(),
        }
    }

    /// Decodes by the byte-order mark, or else the declared encoding, or else as UTF-8. Invalid bytes are replaced. An
    /// unsupported encoding is an error of kind [`io::ErrorKind::InvalidData`].
    pub fn read(path: &Path, language: Language) -> io::Result<Self> {
        let bytes = fs::read(path)?;
        let declared = (language.spec().find_declared_encoding)(&bytes).filter(|_| !bytes.is_ascii());
        let encoding = declared.unwrap_or(Ok(encoding_rs::UTF_8)).map_err(|name| {
            io::Error::new(io::ErrorKind::InvalidData, format!("the declared source encoding `{name}` is unsupported"))
        })?;
        Ok(Self::new(path.to_owned(), language, encoding.decode(&bytes).0.into_owned()))
    }

    /// Like [`Self::apply_edit`], but also updates [`Self::deleted_lines`].
    #[must_use]
    pub fn apply_user_edit(&self, range: Range<usize>, replacement: &str) -> Self {
        let deleted_lines = self.deleted_lines.record_edit(&self.text, range.clone(), replacement);
        Self { deleted_lines, ..self.apply_edit(range, replacement) }
    }

    #[must_use]
    pub fn apply_edit(&self, range: Range<usize>, replacement: &str) -> Self {
        let text = [&self.text[..range.start], replacement, &self.text[range.end..]].concat();
        let mut old_tree = self.tree.get().unwrap_or(&self.old_tree).clone();
        if let Some(tree) = &mut old_tree {
            let new_end_byte = range.start + replacement.len();
            tree.edit(&InputEdit {
                start_byte: range.start,
                old_end_byte: range.end,
                new_end_byte,
                start_position: to_point(&self.text, range.start),
                old_end_position: to_point(&self.text, range.end),
                new_end_position: to_point(&text, new_end_byte),
            });
        }
        Self { old_tree, is_elided: self.is_elided, ..Self::new(self.path.clone(), self.language, text) }
    }

    /// Replaces the sorted `ranges` of whole lines with blank lines, which preserves line numbers.
    #[must_use]
    pub fn elide_ranges(&self, ranges: &[Range<usize>]) -> Self {
        let replacements = ranges.iter().map(|range| {
            let elided = &self.text[range.clone()];
            let line_break = if elided.ends_with("\r\n") { "\r\n" } else { &elided[elided.len() - 1..] };
            (range.clone(), line_break.repeat(lines::get_line_number(elided, elided.len())))
        });
        let text = lines::replace_ranges(&self.text, replacements);
        Self { is_elided: true, ..Self::new(self.path.clone(), self.language, text) }
    }

    /// The syntax tree, parsed on first use. `None` if the text exceeds a size limit or parsing times out.
    pub fn tree(&self) -> Option<&Tree> {
        self.tree.get_or_init(|| self.parse()).as_ref()
    }

    /// Lists the declarations. Function bodies may be skipped, except for the one that contains the offset `focus`.
    pub fn build_outline(&self, focus: Option<usize>) -> Outline {
        (self.language.spec().resolution.build_outline)(self, focus)
    }

    /// Returns the byte ranges of the credentials, which are detected on first use.
    pub fn get_credentials(&self) -> &[Range<usize>] {
        self.credentials.get_or_init(|| find_credentials(self.language, &self.text))
    }

    /// Returns the text in `range` with its credentials redacted. Detection runs on the whole document, since `range`
    /// may start inside a literal or a statement.
    pub fn redact(&self, range: Range<usize>) -> String {
        redact_range(&self.text, range, self.get_credentials())
    }

    /// Returns the nodes that contain the character before `offset`, outermost first.
    pub fn find_nodes_before(&self, offset: usize) -> Vec<Node<'_>> {
        let (Some(tree), Some(previous_offset)) = (self.tree(), offset.checked_sub(1)) else { return Vec::new() };
        let mut cursor = tree.walk();
        let mut nodes = Vec::new();
        while nodes.len() < MAX_NODE_DEPTH
            && cursor.goto_first_child_for_byte(previous_offset).is_some()
            && cursor.node().byte_range().contains(&previous_offset)
        {
            nodes.push(cursor.node());
        }
        nodes
    }

    /// Returns the innermost function that contains the character before `offset`.
    pub fn find_function_before(&self, offset: usize) -> Option<Node<'_>> {
        self.find_nodes_before(offset).into_iter().rfind(|node| node.kind() == self.language.spec().function_node_kind)
    }

    /// Whether the character before `offset` is part of a comment or a docstring.
    pub fn is_in_comment_or_docstring(&self, offset: usize) -> bool {
        self.find_nodes_before(offset).into_iter().any(self.language.spec().is_comment_or_docstring)
    }

    /// Returns the ranges of the tree's `ERROR` and `MISSING` nodes.
    pub fn find_syntax_errors(&self) -> Vec<Range<usize>> {
        let mut stack: Vec<Node> = self.tree().map(Tree::root_node).into_iter().collect();
        let mut errors = Vec::new();
        while let Some(node) = stack.pop() {
            if node.is_error() || node.is_missing() {
                errors.push(node.byte_range());
            }
            stack.extend(node.children(&mut node.walk()).filter(Node::has_error));
        }
        errors
    }

    /// Returns the range of the line that contains `offset`, without its line break.
    pub fn get_line_range(&self, offset: usize) -> Range<usize> {
        lines::get_line_range(&self.text, offset)
    }

    fn parse(&self) -> Option<Tree> {
        if self.text.len() > MAX_PARSED_BYTES
            || lines::iter_lines(&self.text).any(|line| self.exceeds_token_limit(line))
        {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&(self.language.spec().grammar)()).expect("the grammar matches the tree-sitter version");
        let deadline = Instant::now() + PARSE_TIMEOUT;
        let mut check_deadline =
            |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let bytes = replace_lone_carriage_returns(&self.text);
        parser.parse_with_options(
            &mut |offset, _| bytes.get(offset..).unwrap_or_default(),
            self.old_tree.as_ref(),
            Some(ParseOptions::new().progress_callback(&mut check_deadline)),
        )
    }

    fn exceeds_token_limit(&self, line: &str) -> bool {
        // The grammars create a node for each escape sequence and interpolation in a string.
        let count_tokens = || tokens::tokenize_code(self.language, line).count() + line.matches(['\\', '{']).count();
        line.len() > MAX_LINE_TOKENS && count_tokens() > MAX_LINE_TOKENS
    }
}

impl ParsedSource for Document {
    fn source_text(&self) -> &str {
        &self.text
    }

    fn root_node(&self) -> Option<Node<'_>> {
        self.tree().map(Tree::root_node)
    }
}

/// Editors treat a lone `\r` as a line break, but the grammars do not.
fn replace_lone_carriage_returns(text: &str) -> Cow<'_, [u8]> {
    let mut bytes = Cow::Borrowed(text.as_bytes());
    for offset in memchr::memchr_iter(b'\r', text.as_bytes()).filter(|&offset| !text[offset..].starts_with("\r\n")) {
        bytes.to_mut()[offset] = b'\n';
    }
    bytes
}

/// Converts `offset` to a row and a byte column.
fn to_point(text: &str, offset: usize) -> Point {
    Point::new(lines::get_line_number(text, offset), offset - lines::get_line_range(text, offset).start)
}

#[cfg(test)]
impl Document {
    /// Returns the document for `source` without its `$0` cursor marker, and the marker's offset.
    pub fn from_fixture(language: Language, source: &str) -> (Self, usize) {
        let cursor = source.find("$0").expect("the fixture contains a `$0` cursor marker");
        (Self::new(PathBuf::from("fixture"), language, source.replace("$0", "")), cursor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn incremental_parse_equals_full_parse() {
        let (mut document, mut cursor) =
            Document::from_fixture(Language::Python, "def f(é):\n    x = 1$0\n    return x\n");
        for keystroke in "\n    if é:\n        x += g(é, 'ü')".chars().map(String::from) {
            document.tree();
            document = document.apply_edit(cursor..cursor, &keystroke);
            cursor += keystroke.len();
        }
        assert!(document.old_tree.is_some());
        let expected = Document::new(PathBuf::new(), Language::Python, document.text.clone());
        assert_eq!(document.tree().unwrap().root_node().to_sexp(), expected.tree().unwrap().root_node().to_sexp());
    }

    #[test]
    fn comments_and_docstrings_are_distinguished_from_other_strings() {
        let check = |language, source, expected| {
            let (document, cursor) = Document::from_fixture(language, source);
            assert_eq!(document.is_in_comment_or_docstring(cursor), expected, "{source}");
        };
        check(Language::Python, "x = 1  # why $0\n", true);
        check(Language::Python, "def f():\n    \"\"\"Adds $0\"\"\"\n", true);
        check(Language::Python, "x = \"# not $0\"\n", false);
        check(Language::Python, "# done\n$0", false);
        check(Language::Python, "# done\rx = $0", false);
        check(Language::Cpp, "/* a\n b$0 */ int x;", true);
        check(Language::Cpp, "auto url = \"a://b$0\";", false);
    }
}
