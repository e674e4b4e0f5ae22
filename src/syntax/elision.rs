//! Finds the statements and list elements that can be removed from a large text without changing how the rest parses.

use std::mem;
use std::ops::Range;

use super::document::Document;
use super::tokens::{self, Token, TokenKind};

/// A line that starts with one of these tokens continues the preceding statement.
const CONTINUATION_TOKENS: [&str; 9] = ["else", "elif", "except", "finally", "catch", "while", "{", "}", ";"];
/// In an indentation-sensitive language, levels inside brackets start here, so that they exceed every indentation.
const FIRST_BRACKET_LEVEL: usize = usize::MAX / 2;

/// A removable unit. Within one bracket, each kind has a higher nesting level than the previous one, so that an elided
/// range never starts at one kind and ends at another.
enum UnitKind {
    Statement,
    ListElement,
    /// One of several adjacent string literals.
    StringFragment,
}

const UNIT_KIND_COUNT: usize = 3;

/// A line that starts a unit.
struct UnitStart {
    offset: usize,
    level: usize,
    /// The minimum nesting level since the previous unit. All deeper blocks have ended.
    min_level: usize,
}

/// Returns sorted ranges of whole lines within `regions`. Each range consists of consecutive units of one block.
pub fn find_elidable_ranges(document: &Document, regions: &[Range<usize>]) -> Vec<Range<usize>> {
    let unit_starts = find_unit_starts(document);
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for region in regions {
        // For each open block, its first unit in the region.
        let mut first_units: Vec<&UnitStart> = Vec::new();
        for unit in unit_starts.iter().filter(|unit| region.contains(&unit.offset)) {
            while first_units.pop_if(|first| first.level > unit.min_level).is_some() {}
            match first_units.last() {
                Some(first) if first.level == unit.level => {
                    while ranges.pop_if(|nested| nested.start >= first.offset).is_some() {}
                    ranges.push(first.offset..unit.offset);
                }
                _ => first_units.push(unit),
            }
        }
    }
    ranges
}

fn find_unit_starts(document: &Document) -> Vec<UnitStart> {
    let uses_indentation = document.language.spec().lexer.is_indentation_sensitive;
    let base_level = if uses_indentation { FIRST_BRACKET_LEVEL } else { 0 };
    let compute_level = |depth: usize, kind: UnitKind| base_level + UNIT_KIND_COUNT * depth + kind as usize;
    let (mut unit_starts, mut closing_brackets) = (Vec::new(), Vec::new());
    let (mut previous_kind, mut previous_text) = (TokenKind::Punctuation, ";");
    let (mut min_level, mut is_decorator) = (usize::MAX, false);
    for token in tokens::tokenize_code(document.language, &document.text) {
        let Token { kind, text, start, indentation } = token;
        if let Some(indentation) = indentation {
            let depth = closing_brackets.len();
            let is_continuation = CONTINUATION_TOKENS.contains(&text);
            let is_in_block = !uses_indentation && closing_brackets.last().is_none_or(|bracket| *bracket == "}");
            let level = if uses_indentation && depth == 0 {
                min_level = min_level.min(indentation);
                let follows_decorator = mem::replace(&mut is_decorator, text == "@");
                (!follows_decorator && !is_continuation).then_some(indentation)
            } else if is_in_block && !is_continuation && matches!(previous_text, ";" | "{" | "}") {
                Some(compute_level(depth, UnitKind::Statement))
            } else if depth > 0 && previous_text == "," {
                Some(compute_level(depth, UnitKind::ListElement))
            } else if previous_kind == TokenKind::String && kind == TokenKind::String {
                Some(compute_level(depth, UnitKind::StringFragment))
            } else {
                None
            };
            if let Some(level) = level {
                unit_starts.push(UnitStart { offset: start - indentation, level, min_level: min_level.min(level) });
                min_level = usize::MAX;
            }
        }
        closing_brackets.extend(token.get_closing_bracket());
        if token.is_closing_bracket() {
            closing_brackets.pop();
            min_level = min_level.min(compute_level(closing_brackets.len(), UnitKind::ListElement));
        }
        (previous_kind, previous_text) = (kind, text);
    }
    unit_starts
}
