//! Finds comments and docstrings, and extracts their summaries.

use std::ops::Range;

use super::language::Language;
use super::lines;

const MAX_SUMMARY_BYTES: usize = 400;
/// A longer comment is usually a license header or general documentation.
const MAX_COMMENT_LINES: usize = 40;
const DOCSTRING_OPENING_QUOTES: [&str; 3] = ["\"\"\"", "'''", "r\"\"\""];
const BRIEF_TAGS: [&str; 2] = ["@brief", "\\brief"];
/// A line with one of these prefixes is a Doxygen tag, a Sphinx field or a doctest, and ends the summary.
const MARKUP_PREFIXES: [&str; 4] = ["@", "\\", ":", ">"];
/// A comment that starts with one of these words and a colon is a directive for a linter or a formatter.
const TOOL_DIRECTIVES: [&str; 4] = ["type", "noqa", "fmt", "pylint"];
/// The endings of a docstring, a block comment and a block header.
const BLOCK_INTRODUCTION_SUFFIXES: [&str; 5] = ["\"\"\"", "'''", "*/", ":", "{"];

/// Returns the first paragraph of a comment or a docstring as one line, without delimiters.
pub fn extract_summary(comment: &str) -> String {
    let has_text = |line: &str| line.contains(char::is_alphanumeric);
    let is_markup = |line: &str| MARKUP_PREFIXES.iter().any(|prefix| line.starts_with(prefix));
    let words: Vec<_> = lines::iter_lines(strip_docstring_quotes(comment.trim()))
        .map(strip_comment_delimiters)
        .skip_while(|line| !has_text(line))
        .take_while(|line| has_text(line) && !is_markup(line))
        .flat_map(str::split_whitespace)
        .collect();
    let mut summary = words.join(" ");
    summary.truncate(summary.floor_char_boundary(MAX_SUMMARY_BYTES));
    summary
}

fn strip_docstring_quotes(comment: &str) -> &str {
    let content = DOCSTRING_OPENING_QUOTES.iter().find_map(|quote| comment.strip_prefix(quote));
    content.map_or(comment, |content| content.trim_end_matches("\"\"\"").trim_end_matches("'''"))
}

fn strip_comment_delimiters(line: &str) -> &str {
    let line = line.trim().trim_end_matches("*/").trim_start_matches(['#', '/', '*', '!']).trim();
    BRIEF_TAGS.iter().find_map(|tag| line.strip_prefix(tag)).unwrap_or(line)
}

/// Returns the range of the comment-only lines at the end of `text_above`, which must end with a line break.
pub fn find_comment_above(language: Language, text_above: &str) -> Option<Range<usize>> {
    let spec = language.spec();
    let iter_last_lines = || lines::iter_lines_reversed(text_above).take(MAX_COMMENT_LINES).map(str::trim);
    let line_count = match spec.block_comment {
        Some((opening, closing)) if iter_last_lines().next()?.ends_with(closing) => {
            let (line_count, first_line) = (1..).zip(iter_last_lines()).find(|(_, line)| line.contains(opening))?;
            first_line.starts_with(opening).then_some(line_count)?
        }
        _ => iter_last_lines().take_while(|line| line.starts_with(spec.line_comment)).count(),
    };
    (line_count > 0).then(|| lines::find_start_of_last_lines(text_above, line_count)..text_above.len())
}

pub fn starts_with_comment(language: Language, line: &str) -> bool {
    let (spec, line) = (language.spec(), line.trim_start());
    line.starts_with(spec.line_comment) || spec.block_comment.is_some_and(|(opening, _)| line.starts_with(opening))
}

pub fn starts_with_docstring(language: Language, line: &str) -> bool {
    language.spec().docstring_quote.is_some_and(|quote| line.trim_start().starts_with(quote))
}

/// Whether the trimmed `line` is a comment, or ends a docstring or a block header, so that code follows on the next line.
pub fn introduces_block(language: Language, line: &str) -> bool {
    starts_with_comment(language, line) || BLOCK_INTRODUCTION_SUFFIXES.iter().any(|suffix| line.ends_with(suffix))
}

/// Replaces quoted names and strings with numbered placeholders, so that summaries that differ only in those are equal.
pub fn anonymize_quoted_spans(summary: &str) -> String {
    let replacements = find_quoted_spans(summary).into_iter().enumerate().map(|(index, span)| {
        let prefix = if summary[..span.start].ends_with('`') { "var" } else { "str" };
        (span, format!("{prefix}{index}"))
    });
    lines::replace_ranges(summary, replacements)
}

/// Whether `summary` has at least two words and is not a directive such as `noqa: E501`.
pub fn is_informative(summary: &str) -> bool {
    let is_directive = summary.split_once(':').is_some_and(|(prefix, _)| TOOL_DIRECTIVES.contains(&prefix));
    !is_directive && summary.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count() >= 2
}

/// Splits `name` into lower-case subwords and punctuation: `self.maxSize2` gives `self`, `.`, `max`, `size`, `2`.
pub fn split_identifier(name: &str) -> Vec<String> {
    let is_separator = |character: char| character == '_' || character.is_whitespace();
    let classify = |character: char| (character.is_alphabetic(), character.is_numeric(), is_separator(character));
    let characters: Vec<char> = name.chars().collect();
    characters
        .chunk_by(|&left, &right| classify(left) == classify(right) && !(left.is_lowercase() && right.is_uppercase()))
        .filter(|subword| !is_separator(subword[0]))
        .map(|subword| String::from_iter(subword).to_lowercase())
        .collect()
}

/// Returns the ranges of the text between backticks or quotes, excluding the delimiters.
pub fn find_quoted_spans(summary: &str) -> Vec<Range<usize>> {
    let (mut spans, mut offset) = (Vec::new(), 0);
    while let Some(quote_offset) = summary[offset..].find(['`', '\'', '"']).map(|index| offset + index) {
        offset = quote_offset + 1;
        let is_apostrophe = summary[..quote_offset].ends_with(char::is_alphanumeric);
        if !is_apostrophe
            && let Some(length) = summary[offset..].find(&summary[quote_offset..offset]).filter(|&length| length > 0)
        {
            spans.push(offset..offset + length);
            offset += length + 1;
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summary_is_first_paragraph_without_delimiters() {
        for comment in [
            "  # Adds `a`\n  # to the total.\n",
            "\"\"\"\n    Adds `a` to\n    the total.\n\n    More.\n    \"\"\"",
            "/**\n * @brief Adds `a` to the total.\n * @param a one\n */",
            "// -----\r\n/// Adds `a` to the total.\r\n",
        ] {
            assert_eq!(extract_summary(comment), "Adds `a` to the total.");
        }
    }

    #[test]
    fn comment_above_excludes_lines_with_code() {
        let find_comment =
            |language, text: &str| find_comment_above(language, text).map(|range| text[range].to_owned());
        assert_eq!(find_comment(Language::Python, "x = 1\n  # a\n  # b\n").unwrap(), "  # a\n  # b\n");
        assert_eq!(find_comment(Language::Python, "# a\nx = 1  # b\n"), None);
        assert_eq!(find_comment(Language::Cpp, "int x;\n/* a\n b */\n").unwrap(), "/* a\n b */\n");
        assert_eq!(find_comment(Language::Cpp, "/* a */\nint x; /* b */\n"), None);
        assert_eq!(find_comment(Language::Cpp, "#include <a>\n"), None);
    }

    #[test]
    fn identifiers_split_into_subwords() {
        assert_eq!(split_identifier("self._maxSize2 += 1"), ["self", ".", "max", "size", "2", "+=", "1"]);
    }

    #[test]
    fn apostrophes_do_not_start_quoted_spans() {
        let summary = "don't split ``row`` at ', ' or \"é\"";
        let quoted: Vec<_> = find_quoted_spans(summary).into_iter().map(|span| &summary[span]).collect();
        assert_eq!(quoted, ["row", ", ", "é"]);
    }
}
