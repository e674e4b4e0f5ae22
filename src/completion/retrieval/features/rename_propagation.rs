//! Propagates renames within a line: where the generated prefix uses a different identifier than the neighbour's line,
//! later occurrences in the neighbour's line are renamed to match.

use std::ops::Range;

use crate::syntax::lines;

/// A shorter subword is replaced only where it is a whole identifier.
const MIN_SUBWORD_BYTES: usize = 3;

/// Returns `source` with the renames implied by the line prefix `target` applied, or `None` if no renamed identifier
/// occurs again.
pub fn propagate_renames(target: &str, source: &str) -> Option<String> {
    let (mut target_runs, mut is_aligned) = (split_word_runs(target.trim_start()).peekable(), true);
    let indentation = lines::get_indentation(source);
    let (mut text, mut has_propagated) = (indentation.to_owned(), false);
    let mut renames: Vec<[String; 2]> = Vec::new();
    for run in split_word_runs(&source[indentation.len()..]) {
        let is_name = |run: &str| run.starts_with(lines::is_word_char);
        // The last run of `target` may be incomplete.
        match target_runs.next().filter(|_| is_aligned && target_runs.peek().is_some()) {
            Some(target_run) if target_run == run => text += run,
            Some(target_run) if is_name(target_run) && is_name(run) => {
                let subwords = strip_common_subwords(run, target_run).map(str::to_owned);
                let cases: [fn(&str) -> String; 3] = [str::to_owned, str::to_lowercase, str::to_uppercase];
                renames.extend(cases.map(|case| subwords.each_ref().map(|subword| case(subword))));
                text += target_run;
            }
            _ => {
                let is_applicable =
                    |[from, _]: &&[String; 2]| run == from || (from.len() >= MIN_SUBWORD_BYTES && run.contains(from));
                let rename = renames.iter().find(is_applicable);
                text += &rename.map_or_else(|| run.to_owned(), |[from, to]| run.replacen(from, to, 1));
                (is_aligned, has_propagated) = (false, has_propagated || rename.is_some());
            }
        }
    }
    has_propagated.then_some(text)
}

/// Splits `line` into alternating runs of word and non-word characters.
fn split_word_runs(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let is_name = lines::is_word_char(rest.chars().next()?);
        let run;
        (run, rest) =
            rest.split_at(rest.find(|character| lines::is_word_char(character) != is_name).unwrap_or(rest.len()));
        Some(run)
    })
}

/// Removes the leading and trailing subwords that `a` and `b` share, unless that would leave one of them empty.
fn strip_common_subwords<'a>(a: &'a str, b: &'a str) -> [&'a str; 2] {
    let Range { start, end } = lines::find_minimal_edit(a, b).0;
    let is_subword_boundary = |name: &str, offset: usize| {
        let (before, after) = name.split_at(offset);
        let is_case_change = before.ends_with(char::is_lowercase) && after.starts_with(char::is_uppercase);
        before.is_empty() || after.is_empty() || before.ends_with('_') || after.starts_with('_') || is_case_change
    };
    let find_shared_length = |max_length: usize, to_offset: fn(&str, usize) -> usize| {
        let is_boundary = |name: &str, length| {
            name.is_char_boundary(to_offset(name, length)) && is_subword_boundary(name, to_offset(name, length))
        };
        (0..=max_length).rfind(|&length| is_boundary(a, length) && is_boundary(b, length)).unwrap_or(0)
    };
    let (prefix_length, suffix_length) = (
        find_shared_length(start, |_, length| length),
        find_shared_length(a.len() - end, |name, length| name.len() - length),
    );
    Some([a, b].map(|name| &name[prefix_length..name.len() - suffix_length]))
        .filter(|subwords| !subwords.contains(&""))
        .unwrap_or([a, b])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renames_propagate_across_letter_case_and_into_longer_identifiers() {
        for (target, source, expected) in [
            (" self._width = ", " self._height = height", Some(" self._width = width")),
            ("setÄrger(", "setColour(kind.colour, COLOUR_MAX);", Some("setÄrger(kind.ärger, ÄRGER_MAX);")),
            ("y = p", "x = max(x, box)", Some("y = max(y, box)")),
            ("self.wid", "self.height = height", None),
            ("self.width = ", "self.height = 0", None),
        ] {
            assert_eq!(propagate_renames(target, source).as_deref(), expected, "{target}");
        }
    }
}
