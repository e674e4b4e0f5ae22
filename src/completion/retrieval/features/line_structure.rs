//! Features of the line's structure: duplicate lines, sort order, and the buffer's unmatched brackets.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::scaling::scale_count;
use super::weighted_names::WeightedNames;
use crate::syntax::tokens::{self, TokenKind};
use crate::syntax::{Language, lines};

/// The number of lines on each side that determine whether a list is sorted.
const SORT_ORDER_LINES: usize = 4;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct LineStructureFeatures {
    /// The proximity of the nearest line with the same prefix, and the scaled count of such lines.
    repeated: [f32; 2],
    /// Whether the line would sort before the previous line, and after the next line.
    out_of_order: [f32; 2],
    /// The unmatched closing and opening brackets of the buffer after the token, and the token's change to each count.
    unmatched_brackets: [f32; 4],
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct LinePrefixFeatures {
    /// The scaled count of the lines with the same first word, and the fraction of them that are duplicates.
    same_first_word: [f32; 2],
    sortedness: f32,
    has_unmatched_brackets: f32,
    in_string: f32,
    /// The line prefix ends with a definition keyword, or with the token after one.
    is_definition: f32,
    is_import: f32,
}

pub struct LineStructure {
    language: Language,
    lines: WeightedNames,
    /// The number of lines, and the number of duplicate lines among them.
    counts_by_first_word: FxHashMap<Box<str>, [usize; 2]>,
    /// The previous and the next line, unless they are blank.
    adjacent_lines: [Option<String>; 2],
    sortedness: f32,
    bracket_balance: BracketBalance,
}

/// The number of opening minus closing brackets, for each kind of bracket.
#[derive(Clone, Copy, Default, PartialEq)]
struct BracketBalance([i32; 3]);

/// A [`LineStructure`] applied to one line prefix.
pub struct LinePrefixAnalysis<'a> {
    structure: &'a LineStructure,
    text: &'a str,
    bracket_balance: BracketBalance,
    pub prefix_features: LinePrefixFeatures,
}

impl LineStructure {
    /// `above` and `below` are the text near the cursor. `buffer` is the whole text without the cursor's line.
    pub fn new(language: Language, [above, below]: [&str; 2], buffer: &str) -> Self {
        let lines_above: Vec<_> = lines::iter_lines_reversed(above).map(str::trim).collect();
        let lines_below: Vec<_> = lines::iter_lines(below).skip(1).map(str::trim).collect();
        let weighted = [&lines_above, &lines_below].into_iter().flat_map(|side| side.iter().copied().zip(0..));
        let weighted = weighted.filter(|(line, _)| !line.is_empty());
        let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
        weighted.clone().for_each(|(line, _)| *counts.entry(line).or_default() += 1);
        let mut counts_by_first_word: FxHashMap<Box<str>, [usize; 2]> = FxHashMap::default();
        for (line, count) in counts {
            let [total, duplicates] = counts_by_first_word.entry(get_first_word(line).into()).or_default();
            (*total, *duplicates) = (*total + count, *duplicates + if count > 1 { count } else { 0 });
        }
        let [before, after] = [&lines_above, &lines_below].map(|side| {
            side.iter().copied().take(SORT_ORDER_LINES).take_while(|line| !line.is_empty()).collect::<Vec<_>>()
        });
        let list: Vec<_> = before.iter().rev().chain(&after).collect();
        let order_scores = list.windows(2).map(|pair| if pair[0] < pair[1] { 1.0 } else { -2.0 });
        Self {
            language,
            lines: WeightedNames::new(weighted.map(|(line, distance)| (line, WeightedNames::rank_to_weight(distance)))),
            counts_by_first_word,
            adjacent_lines: [&before, &after].map(|side| side.first().map(ToString::to_string)),
            sortedness: (order_scores.sum::<f32>() / SORT_ORDER_LINES as f32).max(0.0),
            bracket_balance: BracketBalance::default()
                .add_characters(tokens::tokenize_code(language, buffer).filter_map(get_punctuation)),
        }
    }

    pub fn analyze_prefix<'a>(&'a self, text: &'a str) -> LinePrefixAnalysis<'a> {
        let (text, keywords) = (text.trim_start(), &self.language.spec().binding_keywords);
        let code: Vec<_> = tokens::tokenize_code(self.language, text).collect();
        let [line_count, duplicates] = self.counts_by_first_word.get(get_first_word(text)).copied().unwrap_or_default();
        let imports = |(from, import)| code.first().is_some_and(|first| [from, import].contains(&first.text));
        let prefix_features = LinePrefixFeatures {
            same_first_word: [scale_count(line_count), duplicates as f32 / line_count.max(1) as f32],
            sortedness: self.sortedness,
            has_unmatched_brackets: f32::from(self.bracket_balance != BracketBalance::default()),
            in_string: f32::from(code.last().is_some_and(|last| last.kind == TokenKind::UnterminatedString)),
            is_definition: f32::from(
                code.iter().rev().take(2).any(|token| keywords.definition_keywords.contains(&token.text)),
            ),
            is_import: f32::from(keywords.import_keywords.is_some_and(imports)),
        };
        LinePrefixAnalysis {
            structure: self,
            text,
            bracket_balance: self.bracket_balance.add_characters(code.into_iter().filter_map(get_punctuation)),
            prefix_features,
        }
    }
}

impl LinePrefixAnalysis<'_> {
    pub fn compute_features(&self, token_text: &str) -> LineStructureFeatures {
        let LineStructure { lines, adjacent_lines: [previous, next], .. } = self.structure;
        let (line, is_complete) = ([self.text, token_text].concat(), token_text.contains('\n'));
        let line = line.trim();
        let is_before = |other: &String| line < other.as_str() && (is_complete || !other.starts_with(line));
        // Inside a string, only brackets after the closing quote count.
        let is_quoted = |character: &char| !self.structure.language.spec().quotes.contains(character);
        let characters =
            token_text.chars().skip_while(|character| self.prefix_features.in_string > 0.0 && is_quoted(character));
        let ([closing, opening], [closing_before, opening_before]) =
            (self.bracket_balance.add_characters(characters).count_unmatched(), self.bracket_balance.count_unmatched());
        LineStructureFeatures {
            repeated: match is_complete {
                true => [lines.get_weight(line), 0.0],
                false => [lines.get_max_prefix_weight(line), scale_count(lines.find_by_prefix(line).len())],
            },
            out_of_order: [previous.iter().any(is_before), next.iter().any(|other| line > other.as_str())]
                .map(f32::from),
            unmatched_brackets: [closing, opening, closing - closing_before, opening - opening_before]
                .map(|count| count.signum() as f32 * (0.5 + 0.25 * count.abs().min(3) as f32)),
        }
    }
}

impl BracketBalance {
    fn add_characters(mut self, characters: impl Iterator<Item = char>) -> Self {
        for index in characters.filter_map(|character| "()[]{}".find(character)) {
            self.0[index / 2] += if index % 2 == 0 { 1 } else { -1 };
        }
        self
    }

    /// Returns the counts of unmatched closing and opening brackets.
    fn count_unmatched(self) -> [i32; 2] {
        [-1, 1].map(|side| self.0.iter().map(|balance| (side * balance).max(0)).sum())
    }
}

fn get_punctuation(token: tokens::Token) -> Option<char> {
    token.text.chars().next().filter(|_| token.kind == TokenKind::Punctuation)
}

fn get_first_word(line: &str) -> &str {
    lines::iter_words(line).next().unwrap_or_default()
}
