//! Classifies each identifier occurrence as a binding or a use. It works on tokens, since a line may be missing.

use super::language::Language;
use super::lines;
pub use super::spec::BindingKeywords;
use super::spec::LanguageSpec;
use super::tokens::{self, MEMBER_ACCESS_OPERATORS, Token, TokenKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OccurrenceKind {
    Imported,
    /// Defines a function or a type.
    Defined,
    /// Binds a variable, a field or a parameter.
    Assigned,
    /// Uses a name that must be in scope.
    Read,
    /// A member of another object, a keyword argument or a word in a string.
    Other,
}

/// The part of a statement that a token is in.
#[derive(Clone, Copy, PartialEq)]
enum StatementPart {
    ImportedModule,
    ImportedNames,
    DefinitionHeader,
    Other,
}

/// Returns the name, the offset and the kind of each occurrence. The words in a string have the string's offset.
pub fn classify_occurrences(language: Language, text: &str) -> Vec<(&str, usize, OccurrenceKind)> {
    let spec = language.spec();
    let tokens: Vec<_> = tokens::tokenize_code(language, text).collect();
    let (mut occurrences, mut part, mut depth) = (Vec::new(), StatementPart::Other, 0_usize);
    for (index, token) in tokens.iter().enumerate() {
        if let Some(new_part) = classify_keyword(&spec.binding_keywords, token) {
            // The missing line may have closed a bracket, so these keywords reset the depth.
            (part, depth) = (new_part, 0);
        } else if token.indentation.is_some() && depth == 0 {
            part = StatementPart::Other;
        }
        depth = token.get_depth_after(depth);
        match token.kind {
            TokenKind::Word if !spec.keywords.contains(&token.text) => {
                occurrences.push((token.text, token.start, classify_occurrence(spec, &tokens, index, part, depth)));
            }
            TokenKind::String if !token.text.starts_with("\"\"\"") => {
                occurrences
                    .extend(lines::iter_words(token.text).map(|word| (word, token.start, OccurrenceKind::Other)));
            }
            _ => {}
        }
    }
    occurrences
}

/// Returns the statement part that `token` starts, if it is an import or definition keyword.
fn classify_keyword(keywords: &BindingKeywords, token: &Token) -> Option<StatementPart> {
    match keywords.import_keywords {
        Some((from, _)) if token.text == from && token.indentation.is_some() => Some(StatementPart::ImportedModule),
        Some((_, import)) if token.text == import => Some(StatementPart::ImportedNames),
        _ => keywords.definition_keywords.contains(&token.text).then_some(StatementPart::DefinitionHeader),
    }
}

/// Classifies the identifier `tokens[index]`, which is nested in `depth` brackets.
fn classify_occurrence(
    spec: &LanguageSpec,
    tokens: &[Token],
    index: usize,
    part: StatementPart,
    depth: usize,
) -> OccurrenceKind {
    let LanguageSpec { binding_keywords, resolution, .. } = spec;
    let get_text = |distance| {
        index
            .checked_add_signed(distance)
            .and_then(|other_index| tokens.get(other_index))
            .map_or("", |token| token.text)
    };
    let (previous, next) = (get_text(-1), get_text(1));
    let follows_receiver =
        index >= 2 && (resolution.receiver_names.contains(&get_text(-2)) || get_text(-2) == resolution.this_keyword);
    if MEMBER_ACCESS_OPERATORS.contains(&previous) && !follows_receiver {
        return OccurrenceKind::Other;
    }
    match part {
        StatementPart::ImportedNames if next != "as" => return OccurrenceKind::Imported,
        StatementPart::ImportedModule | StatementPart::ImportedNames => return OccurrenceKind::Other,
        StatementPart::DefinitionHeader | StatementPart::Other => {}
    }

    let is_binding = if resolution.is_statically_typed {
        follows_type(binding_keywords, &tokens[..=index]) && "=;,):{([".contains(next)
    } else if part == StatementPart::DefinitionHeader && depth == 1 {
        matches!(previous, "(" | "," | "*")
    } else {
        let target_start = if follows_receiver && previous == "." { index - 2 } else { index };
        match next {
            "=" => depth == 0 && !matches!(previous, ":" | "|"),
            ":" | "," => depth == 0 && tokens[target_start].indentation.is_some(),
            "in" => previous == ",",
            _ => next == ":=",
        }
    };
    let is_keyword_argument = next == "=" && matches!(previous, "(" | ",") && !resolution.is_statically_typed;
    if binding_keywords.definition_keywords.contains(&previous) || (is_binding && next == "(") {
        OccurrenceKind::Defined
    } else if binding_keywords.assignment_keywords.contains(&previous) || is_binding {
        OccurrenceKind::Assigned
    } else if is_keyword_argument {
        OccurrenceKind::Other
    } else {
        OccurrenceKind::Read
    }
}

/// Whether a type precedes the last of `tokens`.
fn follows_type(keywords: &BindingKeywords, tokens: &[Token]) -> bool {
    match tokens {
        [.., word, _] if word.kind == TokenKind::Word => !keywords.non_type_keywords.contains(&word.text),
        [.., base_type, suffix, name] if matches!(suffix.text, "&" | "*" | ">") => {
            // A binary operator has whitespace on both sides, whereas the end of a type has it on exactly one.
            let has_one_space = (base_type.end() == suffix.start) != (suffix.end() == name.start);
            (base_type.kind == TokenKind::Word || base_type.text == ">") && has_one_space
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::OccurrenceKind::{Assigned, Defined, Imported, Read};
    use super::*;

    fn check(language: Language, source: &str, expected: &[(OccurrenceKind, &str)]) {
        let occurrences = classify_occurrences(language, source);
        for (expected_kind, expected_names) in expected {
            let names: Vec<_> =
                occurrences.iter().filter(|(.., kind)| kind == expected_kind).map(|(name, ..)| *name).collect();
            assert_eq!(names.join(" "), *expected_names, "{expected_kind:?}");
        }
    }

    #[test]
    fn python_occurrences_are_classified_after_an_unclosed_bracket() {
        let source = "from a.b import (\n    C,\n    d as e,\n)\nx = open(\ndef f(self, p: T = v):\n    \
                      self.q, r = g(key=p.size)\n    for i, j in self.s:\n        pass\n";
        let expected = [(Imported, "C e"), (Defined, "f"), (Assigned, "x p q r i j"), (Read, "open T v g p s")];
        check(Language::Python, source, &expected);
    }

    #[test]
    fn text_may_start_with_a_member_access() {
        check(Language::Python, ".a, b\n", &[(Assigned, ""), (Read, "b")]);
    }

    #[test]
    fn cpp_name_after_a_type_is_a_binding() {
        let source = "struct S {};\nstd::vector<T> f(const U &u) {\n  int n = a * b;\n  m = n;\n  return k;\n}\n";
        check(Language::Cpp, source, &[(Defined, "S f"), (Assigned, "u n"), (Read, "T U a b m n k")]);
    }
}
