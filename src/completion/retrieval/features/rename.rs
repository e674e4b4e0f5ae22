//! RETROcode's substitution: renames the identifiers in a neighbour's line (the source) to those used at the cursor
//! (the target).

use std::ops::Range;

use super::weighted_names::WeightedNames;
use crate::completion::retrieval::semantic::SemanticContext;
use crate::model::{Token, Vocabulary};
use crate::syntax::tokens::{self, TokenKind};
use crate::syntax::{Language, comments, lines};

/// The number of tokens before a position that its identifiers are collected from.
const CONTEXT_TOKENS: usize = 96;
const MAX_LEXEMES: usize = 48;

/// The code before a source or target position, and the names that its intent quotes.
pub struct RenameContext {
    lexemes: Vec<Lexeme>,
    quoted: Vec<String>,
    /// The words of the last comment line in that code.
    comment_words: Vec<String>,
}

struct Lexeme {
    text: String,
    role: LexemeRole,
    start: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum LexemeRole {
    /// A keyword, a built-in name or punctuation.
    Fixed,
    Variable,
    /// Also a name that is quoted in a comment.
    Member,
    Callee,
    Literal,
}

/// Pairs of source and target names.
#[derive(Default)]
struct RenameMap<'a>(Vec<(&'a str, &'a str)>);

impl RenameContext {
    /// `before` are the tokens before the cursor.
    pub fn from_cursor(
        before: &[Token],
        context: &SemanticContext,
        language: Language,
        vocabulary: &Vocabulary,
    ) -> Self {
        let sentence = context.intent.as_ref().map_or("", |intent| &intent.sentence);
        let quoted: Vec<Box<str>> =
            comments::find_quoted_spans(sentence).into_iter().map(|span| sentence[span].into()).collect();
        Self::new(before, &quoted, language, vocabulary)
    }

    pub fn new(before: &[Token], quoted: &[Box<str>], language: Language, vocabulary: &Vocabulary) -> Self {
        let recent_tokens = &before[before.len().saturating_sub(CONTEXT_TOKENS)..];
        Self::from_text(&vocabulary.decode(recent_tokens), recent_tokens.len() < before.len(), quoted, language)
    }

    /// With `is_truncated`, the first line of `text` is incomplete and is skipped.
    fn from_text(text: &str, is_truncated: bool, quoted: &[Box<str>], language: Language) -> Self {
        let (mut lexemes, mut comment_words) = (Vec::new(), Vec::new());
        // Each line is lexed separately, because the text may start inside a string.
        for line in lines::iter_lines(text).skip(usize::from(is_truncated)) {
            if comments::starts_with_comment(language, line) || comments::starts_with_docstring(language, line) {
                comment_words = lines::iter_words(line).map(str::to_owned).collect();
            } else {
                lexemes.extend(lex_line(line, language));
            }
        }
        lexemes.drain(..lexemes.len().saturating_sub(MAX_LEXEMES));
        Self { lexemes, quoted: quoted.iter().map(ToString::to_string).collect(), comment_words }
    }

    fn contains(&self, text: &str) -> bool {
        self.lexemes.iter().any(|lexeme| lexeme.text == text)
    }

    fn variables(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.lexemes.iter().filter(|lexeme| lexeme.role == LexemeRole::Variable).map(|lexeme| lexeme.text.as_str())
    }

    /// Returns the names that the intent quotes or, if there are none, the variables that the comment mentions.
    fn get_intent_subjects(&self) -> Vec<&str> {
        let mentioned_variables = self
            .comment_words
            .iter()
            .filter(|word| self.quoted.is_empty() && self.variables().any(|name| name == *word));
        self.quoted.iter().chain(mentioned_variables).map(String::as_str).collect()
    }
}

/// Renames the identifiers of `line` from `source` to `target`, or returns `None` if nothing changes. `line` may
/// contain several lines. `known_names` are the identifiers above the cursor. With `has_similar_intent`, source
/// variables without a counterpart are mapped to any unused target variable.
pub fn rename_identifiers(
    line: &str,
    source: &RenameContext,
    target: &RenameContext,
    known_names: &WeightedNames,
    has_similar_intent: bool,
    language: Language,
) -> Option<String> {
    let lexemes = lex_line(line, language);
    let is_source_only = |name: &str| known_names.get_weight(name) == 0.0 && source.contains(name);
    let source_only_variables = || {
        lexemes
            .iter()
            .filter(|lexeme| lexeme.role == LexemeRole::Variable && is_source_only(&lexeme.text))
            .map(|lexeme| lexeme.text.as_str())
    };
    let target_only_variables = || target.variables().rev().filter(|name| !source.contains(name));
    let mut renames = RenameMap::default();
    if has_similar_intent {
        let (source_subjects, target_subjects) = (source.get_intent_subjects(), target.get_intent_subjects());
        let [from, to] = [(&source_subjects, &target_subjects), (&target_subjects, &source_subjects)]
            .map(|(names, other)| names.iter().copied().filter(|name| !other.contains(name)).collect::<Vec<_>>());
        // Quoted names are paired in order. Unquoted words may be reordered, so they are first paired by plurality.
        for match_plurality in [source.quoted.is_empty(), false] {
            let pairs = from.iter().flat_map(|a| to.iter().map(move |b| (a, b)));
            pairs
                .filter(|(a, b)| !match_plurality || a.ends_with('s') == b.ends_with('s'))
                .for_each(|(a, b)| renames.insert(a, b));
        }
    }
    for name in source_only_variables() {
        let words = comments::split_identifier(name);
        target_only_variables()
            .filter(|other| comments::split_identifier(other).iter().any(|word| words.contains(word)))
            .for_each(|other| renames.insert(name, other));
    }
    align_identifiers(source, target).into_iter().for_each(|(a, b)| renames.insert(a, b));
    for name in source_only_variables().filter(|_| has_similar_intent) {
        target_only_variables().for_each(|other| renames.insert(name, other));
    }

    let find_replacement = |lexeme: &Lexeme| {
        let string_contents = lexeme
            .text
            .get(1..lexeme.text.len() - 1)
            .filter(|_| lexeme.role == LexemeRole::Literal && lexeme.text.starts_with(['"', '\'']));
        let whole_lexeme = renames.get(&lexeme.text).map(|name| (lexeme.start..lexeme.start + lexeme.text.len(), name));
        whole_lexeme
            .or_else(|| Some((lexeme.start + 1..lexeme.start + lexeme.text.len() - 1, renames.get(string_contents?)?)))
    };
    let replacements: Vec<_> =
        lexemes.iter().filter(|lexeme| lexeme.role != LexemeRole::Fixed).filter_map(find_replacement).collect();
    (!replacements.is_empty()).then(|| lines::replace_ranges(line, replacements))
}

impl<'a> RenameMap<'a> {
    /// Ignores the pair if either name is already mapped, which keeps the map one-to-one.
    fn insert(&mut self, source: &'a str, target: &'a str) {
        if self.0.iter().all(|&(from, to)| from != source && to != target) {
            self.0.push((source, target));
        }
    }

    fn get(&self, source: &str) -> Option<&'a str> {
        self.0.iter().find(|&&(from, to)| from == source && to != source).map(|&(_, to)| to)
    }
}

/// Returns the pairs of names at corresponding positions in a sequence alignment of both contexts, last first.
fn align_identifiers<'a>(source: &'a RenameContext, target: &'a RenameContext) -> Vec<(&'a str, &'a str)> {
    let (a, b) = (&source.lexemes, &target.lexemes);
    let score_pair = |row: usize, column: usize| match (&a[row], &b[column]) {
        (left, right) if left.role != right.role => 0,
        (left, right) if left.text == right.text => 3,
        (left, _) => u16::from(left.role != LexemeRole::Fixed),
    };
    let mut scores = vec![vec![0; b.len() + 1]; a.len() + 1];
    for (row, column) in (0..a.len()).flat_map(|row| (0..b.len()).map(move |column| (row, column))) {
        scores[row + 1][column + 1] =
            (scores[row][column] + score_pair(row, column)).max(scores[row][column + 1]).max(scores[row + 1][column]);
    }
    let is_same_text = |row: Option<usize>, column: Option<usize>| {
        row.and_then(|row| a.get(row))
            .zip(column.and_then(|column| b.get(column)))
            .is_some_and(|(left, right)| left.text == right.text)
    };
    let (mut row, mut column, mut pairs) = (a.len(), b.len(), Vec::new());
    while row > 0 && column > 0 {
        let pair_score = score_pair(row - 1, column - 1);
        if pair_score > 0 && scores[row][column] == scores[row - 1][column - 1] + pair_score {
            (row, column) = (row - 1, column - 1);
            let (left, right) = (a[row].text.as_str(), b[column].text.as_str());
            let adjacent_matches = [
                is_same_text(row.checked_sub(1), column.checked_sub(1)),
                is_same_text(Some(row + 1), Some(column + 1)),
            ];
            let are_unshared_variables =
                a[row].role == LexemeRole::Variable && !target.contains(left) && !source.contains(right);
            if a[row].role != LexemeRole::Fixed
                && (left == right
                    || adjacent_matches == [true; 2]
                    || (are_unshared_variables && adjacent_matches.contains(&true)))
            {
                pairs.push((left, right));
            }
        } else if scores[row][column] == scores[row - 1][column] {
            row -= 1;
        } else {
            column -= 1;
        }
    }
    pairs
}

fn lex_line(line: &str, language: Language) -> Vec<Lexeme> {
    let spec = language.spec();
    let to_lexeme = |token: tokens::Token| {
        let role = match token.kind {
            TokenKind::Number | TokenKind::String => LexemeRole::Literal,
            TokenKind::Word if spec.keywords.contains(&token.text) => LexemeRole::Fixed,
            TokenKind::Word if [".", "->", "::"].iter().any(|operator| line[..token.start].ends_with(operator)) => {
                LexemeRole::Member
            }
            TokenKind::Word if spec.resolution.builtins.contains(&token.text) => LexemeRole::Fixed,
            TokenKind::Word if line[token.end()..].starts_with(['(', '<']) || line[token.end()..].starts_with("::") => {
                LexemeRole::Callee
            }
            TokenKind::Word => LexemeRole::Variable,
            _ => LexemeRole::Fixed,
        };
        Lexeme { text: token.text.to_owned(), role, start: token.start }
    };
    let split_token = |token: tokens::Token| match token.kind {
        TokenKind::Comment => {
            let quoted = |span: Range<usize>| Lexeme {
                start: token.start + span.start,
                text: token.text[span].to_owned(),
                role: LexemeRole::Member,
            };
            comments::find_quoted_spans(token.text).into_iter().map(quoted).collect()
        }
        _ => vec![to_lexeme(token)],
    };
    tokens::tokenize(language, line).flat_map(split_token).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Language::{Cpp, Python};

    /// `source` is the retrieved code, whose last line is renamed. `target` is the code above the cursor.
    fn rename_last_line(language: Language, source: &str, target: &str, has_similar_intent: bool) -> Option<String> {
        let create_context = |text: &str| {
            let comment = text.lines().rfind(|line| comments::starts_with_comment(language, line)).unwrap_or_default();
            let quoted: Vec<Box<str>> =
                comments::find_quoted_spans(comment).into_iter().map(|span| comment[span].into()).collect();
            RenameContext::from_text(text, false, &quoted, language)
        };
        let (source, line) = source.rsplit_once('\n').unwrap();
        let known_names = WeightedNames::from_ranked(lines::iter_words(target));
        let (source, target) = (create_context(source), create_context(target));
        rename_identifiers(line, &source, &target, &known_names, has_similar_intent, language)
    }

    #[track_caller]
    fn check(language: Language, source: &str, target: &str, expected: Option<&str>) {
        assert_eq!(rename_last_line(language, source, target, false).as_deref(), expected);
    }

    #[track_caller]
    fn check_with_similar_intent(source: &str, target: &str, expected: &str) {
        assert_eq!(rename_last_line(Python, source, target, true).as_deref(), Some(expected));
    }

    #[test]
    fn variables_at_corresponding_positions_are_renamed() {
        check(Python, "for row in rows:\nprint(row, rows)", "for item in items:", Some("print(item, items)"));
        check(Cpp, "for (auto& job : jobs) {\nrun(job);", "for (auto& task : tasks) {", Some("run(task);"));
    }

    #[test]
    fn variables_that_share_a_subword_are_renamed() {
        check(Python, "input_path = f()\nopen(input_path)", "g(output_path, mode)", Some("open(output_path)"));
    }

    #[test]
    fn shared_names_keywords_and_builtins_are_kept() {
        check(Python, "for row in rows:\nreturn len(rows)", "for item in rows:", None);
    }

    #[test]
    fn unrelated_variable_is_renamed_only_with_a_similar_intent() {
        let (source, target) = ("data = load()\nsave(data)", "assert table");
        check(Python, source, target, None);
        check_with_similar_intent(source, target, "save(table)");
    }

    #[test]
    fn quoted_names_are_paired_in_order_and_renamed_inside_strings() {
        check_with_similar_intent(
            "# upload `path` to 'logs'\nupload(path, bucket='logs')",
            "# upload `report` to 'archive'",
            "upload(report, bucket='archive')",
        );
    }

    #[test]
    fn unquoted_names_are_paired_by_plurality() {
        check_with_similar_intent(
            "def f(jobs, age):\n# drop jobs above age\ncull(jobs, age)",
            "def g(limit, tasks):\n# above limit, drop tasks",
            "cull(tasks, limit)",
        );
    }
}
