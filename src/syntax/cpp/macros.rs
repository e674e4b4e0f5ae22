//! Finds common macro uses that the parser would misread.

use std::ops::Range;

use super::lexer::LEXER;
use crate::syntax::lines;
use crate::syntax::token::TokenKind;

const EXPORT_MACRO_SUFFIXES: [&str; 3] = ["_API", "_EXPORT", "DllExport"];
const TEST_MACRO_PREFIXES: [&str; 2] = ["TEST_CASE(", "SCENARIO("];

/// Returns the sorted ranges to replace with spaces before parsing, at most one per line.
pub fn find_ignored_macros(text: &str) -> Vec<Range<usize>> {
    let find_in_line = |line_start: usize| {
        let line = &text[lines::get_line_range(text, line_start)];
        let range =
            find_export_macro(line).or_else(|| find_test_arguments(line)).or_else(|| find_linkage_macro(line))?;
        Some(line_start + range.start..line_start + range.end)
    };
    lines::iter_line_starts(text).filter_map(find_in_line).collect()
}

/// Finds the macro in `class API Name {` and in `LIB_API Type f();`.
fn find_export_macro(line: &str) -> Option<Range<usize>> {
    let mut tokens = LEXER.tokenize_code(line);
    let first = tokens.next()?;
    let is_class = matches!(first.text, "class" | "struct");
    let candidate = if is_class { tokens.next()? } else { first };
    let has_export_suffix = EXPORT_MACRO_SUFFIXES.iter().any(|suffix| candidate.text.ends_with(suffix));
    if !is_class && !has_export_suffix {
        return None;
    }
    let name = tokens.next()?;
    let is_macro = has_export_suffix || tokens.next().is_some_and(|next| matches!(next.text, "{" | ":" | "final"));
    let are_identifiers = candidate.kind == TokenKind::Word && name.kind == TokenKind::Word && name.text != "final";
    (is_macro && are_identifiers).then(|| candidate.start..candidate.end())
}

/// Finds the arguments of Catch2's and doctest's `TEST_CASE("title") {`, which parses as a function without them.
fn find_test_arguments(line: &str) -> Option<Range<usize>> {
    let prefix = TEST_MACRO_PREFIXES.into_iter().find(|prefix| line.starts_with(prefix))?;
    Some(prefix.len()..LEXER.tokenize_code(line).find(|token| token.text == ")")?.start)
}

/// Finds macros such as `__BEGIN_DECLS` and `G_END_DECLS`, which would parse as the type of the next declaration.
fn find_linkage_macro(line: &str) -> Option<Range<usize>> {
    let word = line.trim_end();
    (word.ends_with("_DECLS") && word.chars().all(lines::is_word_char)).then_some(0..word.len())
}
