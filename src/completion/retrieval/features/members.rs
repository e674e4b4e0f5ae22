//! Ranks the members that may follow a dot, preferring unused ones and those that share subwords with the context.

use std::cell::{OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

use super::weighted_names::WeightedNames;
use crate::completion::retrieval::scope::CursorScope;
use crate::completion::retrieval::sources::RetrievalSources;
use crate::resolve::{NameCandidates, NameRole};
use crate::syntax::{comments, lines};

/// Limits the index lookups, of which each member needs one.
const MAX_MEMBERS: usize = 96;

/// Results that are computed once per line.
#[derive(Default)]
pub struct MemberCache {
    /// The members of all referenced definitions, as a fallback for a receiver of unknown type.
    outline_members: OnceCell<Vec<String>>,
    is_used: RefCell<FxHashMap<String, bool>>,
}

impl MemberCache {
    /// Returns the guessed, the unused and the context-overlapping members that may complete `line`.
    pub fn rank_members(
        &self,
        sources: &RetrievalSources,
        scope: CursorScope,
        candidates: &NameCandidates,
        line: &str,
    ) -> [WeightedNames; 3] {
        let word_prefix = lines::get_last_word(line);
        let resolved =
            candidates.names.iter().filter(|name| name.role != NameRole::Universal).map(|name| name.text.as_str());
        let guessed = if resolved.clone().next().is_some() || candidates.is_exhaustive {
            &[]
        } else {
            self.get_outline_members(scope)
        };
        let guessed = || guessed.iter().map(String::as_str).filter(|name| name.starts_with(word_prefix));
        let members: Vec<&str> = resolved.chain(guessed()).take(MAX_MEMBERS).collect();

        let previous = lines::iter_lines_reversed(sources.position.text_above()).next().unwrap_or_default();
        let next = lines::iter_lines(sources.position.text_below()).nth(1).unwrap_or_default();
        let sentence = sources.intent.map_or("", |intent| &intent.sentence);
        let context = [&line[..line.len() - word_prefix.len()], previous, next, sentence];
        let context_subwords: FxHashSet<String> = context
            .iter()
            .flat_map(|text| comments::split_identifier(&text[..text.floor_char_boundary(200)]))
            .collect();
        let compute_overlap = |name: &str| {
            let subwords = comments::split_identifier(name);
            subwords.iter().filter(|&subword| context_subwords.contains(subword)).count() as f32
                / subwords.len().max(1) as f32
        };
        let unused = members
            .iter()
            .filter(|name| !self.is_member_used(sources, name))
            .map(|&name| (name, 0.4 + 0.6 * compute_overlap(name)));
        let overlapping = members.iter().map(|&name| (name, compute_overlap(name))).filter(|&(_, weight)| weight > 0.0);
        [WeightedNames::from_ranked(guessed()), WeightedNames::new(unused), WeightedNames::new(overlapping)]
    }

    fn get_outline_members(&self, scope: CursorScope) -> &[String] {
        self.outline_members.get_or_init(|| {
            let definitions = scope.find_definitions();
            let declarations = definitions.iter().flat_map(|definition| definition.outline.lines().skip(1));
            let extract_name = |line: &str| {
                let end = line.find('(').or_else(|| line.replace("::", "  ").find([':', '=', ';']))?;
                Some(lines::get_last_word(line[..end].trim_end()).to_owned())
                    .filter(|name| !name.is_empty() && !name.starts_with("__"))
            };
            declarations.filter_map(extract_name).collect()
        })
    }

    fn is_member_used(&self, sources: &RetrievalSources, name: &str) -> bool {
        if let Some(&is_used) = self.is_used.borrow().get(name) {
            return is_used;
        }
        let occurs = |operator: &str| {
            let tokens = sources.vocabulary.encode(&[operator, name].concat());
            [&sources.buffer, &sources.project].iter().any(|searcher| searcher.contains_sequence(&tokens))
        };
        let is_used =
            occurs(".") || (sources.position.document.language.spec().resolution.is_statically_typed && occurs("->"));
        self.is_used.borrow_mut().insert(name.to_owned(), is_used);
        is_used
    }
}
