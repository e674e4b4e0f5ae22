//! The names that the resolver expects at one position, used as pointer features and to mask invalid candidates.

use bytemuck::{Pod, Zeroable};

use super::distribution::NextTokenDistribution;
use super::members::MemberCache;
use super::weighted_names::{NameFeatures, WeightedNames};
use crate::completion::retrieval::sources::RetrievalSources;
use crate::model::{Token, Vocabulary};
use crate::resolve::{NameCandidate, NameCandidates, NamePosition, NameRole};
use crate::syntax::lines;

/// A module can have thousands of members. The resolver lists the most probable first.
const MAX_NAMES: usize = 400;
const MAX_PROPOSED_NAMES: usize = 3;
const LIST_COUNT: usize = 7;
/// How many of the backbone's top tokens are searched for expected names.
const MAX_SEARCHED_TOKENS: usize = 300;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct ScopeFeatures {
    /// Parameters, members, variables and callables, followed by the guessed, unused and context-overlapping members.
    names: [NameFeatures; LIST_COUNT],
    is_member: f32,
    is_argument: f32,
    is_closed: f32,
}

/// The expected names for tokens without a leading space, and for tokens with one.
pub struct ScopeCandidates {
    without_space: NameLists,
    with_space: NameLists,
    receivers: &'static [&'static str],
}

#[derive(Default)]
struct NameLists {
    names: [WeightedNames; LIST_COUNT],
    kind: NamePosition,
    /// All members of the receiver's class are known, and at least one matches the word prefix.
    is_closed: bool,
}

impl ScopeCandidates {
    pub fn new(sources: &RetrievalSources, members: &MemberCache, line: &str) -> Self {
        let scope = sources.scope;
        let create_lists = |line: &str| {
            let Some(candidates) = scope.map(|scope| scope.find_name_candidates(line)) else {
                return NameLists::default();
            };
            let is_member = candidates.kind == NamePosition::Member && !line.ends_with(' ');
            let member_scope = sources.member_scope.filter(|_| is_member);
            let member_lists =
                member_scope.map_or_default(|scope| members.rank_members(sources, scope, &candidates, line));
            NameLists::new(&candidates, member_lists)
        };
        let receivers = scope.map_or_default(|scope| scope.language().spec().resolution.receiver_names);
        Self { without_space: create_lists(line), with_space: create_lists(&format!("{line} ")), receivers }
    }

    pub fn compute_features(&self, word_prefix: &str, token_text: &str) -> ScopeFeatures {
        let Self { without_space, with_space, .. } = self;
        let next = if token_text.starts_with(' ') { with_space } else { without_space };
        ScopeFeatures {
            names: std::array::from_fn(|index| {
                without_space.names[index].compute_features(&next.names[index], word_prefix, token_text)
            }),
            is_member: f32::from(next.kind == NamePosition::Member),
            is_argument: f32::from(next.kind == NamePosition::Argument),
            is_closed: f32::from(without_space.is_closed),
        }
    }

    /// Returns lists of candidate tokens: the backbone's top tokens that continue a member or a parameter, and then the
    /// top names of each list.
    pub fn propose_tokens(
        &self,
        word_prefix: &str,
        healing_prefix: &str,
        distribution: &NextTokenDistribution,
        vocabulary: &Vocabulary,
    ) -> Vec<Vec<Token>> {
        let (lists, word_prefix) =
            if healing_prefix.starts_with(' ') { (&self.with_space, "") } else { (&self.without_space, word_prefix) };
        let [parameters, members, variables, _, guessed, unused, overlapping] = &lists.names;
        let is_expected = |&token: &Token| {
            let word = [word_prefix, String::from_utf8_lossy(vocabulary.token_bytes(token)).trim_start()].concat();
            [parameters, members, guessed].iter().any(|names| names.get_max_prefix_weight(&word) > 0.0)
        };
        let top_tokens = distribution.ranked_tokens().take(if lists.kind == NamePosition::Variable {
            0
        } else {
            MAX_SEARCHED_TOKENS
        });
        let by_weight = [unused, overlapping, parameters, members, variables].map(|names| {
            names.propose_tokens(
                word_prefix,
                healing_prefix,
                MAX_PROPOSED_NAMES,
                lists.kind == NamePosition::Member,
                vocabulary,
            )
        });
        [top_tokens.filter(is_expected).take(2 * MAX_PROPOSED_NAMES).collect()].into_iter().chain(by_weight).collect()
    }

    /// Removes the tokens that would produce a member that the class lacks, or pass a `self` that is not in scope as an
    /// argument. Keeps `tokens` unchanged if none would remain.
    pub fn mask_invalid_tokens(&self, tokens: &mut Vec<Token>, word_prefix: &str, vocabulary: &Vocabulary) {
        let NameLists { names: [_, members, variables, ..], is_closed, kind } = &self.without_space;
        let is_possible = |&token: &Token| match String::from_utf8_lossy(vocabulary.token_bytes(token)) {
            token_text if token_text.starts_with(lines::is_word_char) => {
                let word = [word_prefix, &token_text].concat();
                let name = word.split(|character| !lines::is_word_char(character)).next().unwrap_or_default();
                (if name == word { members.get_max_prefix_weight(name) } else { members.get_weight(name) }) > 0.0
            }
            _ => word_prefix.is_empty() || members.get_weight(word_prefix) > 0.0,
        };
        let is_undefined_receiver = |token: Token| {
            self.receivers
                .iter()
                .any(|name| vocabulary.token_bytes(token) == name.as_bytes() && variables.get_weight(name) == 0.0)
        };
        let is_allowed = |token: &Token| match kind {
            NamePosition::Member => !is_closed || is_possible(token),
            NamePosition::Argument => !(word_prefix.is_empty() && is_undefined_receiver(*token)),
            NamePosition::Variable => true,
        };
        if tokens.iter().any(is_allowed) {
            tokens.retain(is_allowed);
        }
    }
}

impl NameLists {
    fn new(expected: &NameCandidates, [guessed, unused, overlapping]: [WeightedNames; 3]) -> Self {
        let candidates = || expected.names.iter().take(MAX_NAMES);
        let create_list = |list_index| {
            WeightedNames::new(
                candidates().filter_map(|name| Some((name.text.as_str(), get_list_weight(name, list_index)?))),
            )
        };
        let callable =
            WeightedNames::new(candidates().filter(|name| name.is_callable).map(|name| (name.text.as_str(), 1.0)));
        let is_closed = expected.is_exhaustive && (1..=MAX_NAMES).contains(&expected.names.len());
        Self {
            names: [create_list(0), create_list(1), create_list(2), callable, guessed, unused, overlapping],
            kind: expected.kind,
            is_closed,
        }
    }
}

/// Returns the weight of `name` in the list at `list_index` (parameters, members or variables), if it belongs there.
fn get_list_weight(name: &NameCandidate, list_index: usize) -> Option<f32> {
    let (role_index, weight) = match name.role {
        NameRole::NextParameter => (0, 1.0),
        NameRole::Parameter => (0, 0.4),
        NameRole::Member => (1, 1.0),
        NameRole::Inherited => (1, 0.7),
        NameRole::Private => (1, 0.4),
        NameRole::Universal => (1, 0.1),
        NameRole::Undefined => (2, 1.0),
        NameRole::Unused => (2, 0.7),
        NameRole::Local => (2, 0.4),
        NameRole::Global => (2, 0.1),
    };
    (role_index == list_index).then_some(weight)
}
