//! Penalizes tokens that would call a resolved function with too few or too many arguments, or assign to a method.

use std::cell::LazyCell;

use crate::completion::retrieval::scope::CursorScope;
use crate::completion::tokens::PromptTokens;
use crate::model::{Token, Vocabulary};
use crate::resolve::ArgumentCount;
use crate::syntax::lines;

/// Not zero, because a decorator or an unresolved overload can make the signature wrong.
const ARITY_PENALTY: f32 = 0.05;

/// Scales down the probability of such tokens in `probabilities`, and renormalizes.
pub fn apply_arity_penalty(
    scope: CursorScope,
    prompt: &PromptTokens,
    probabilities: &mut [(Token, f32)],
    vocabulary: &Vocabulary,
) {
    let line = vocabulary.decode(prompt.get_last_line(vocabulary));
    // A call that spans several lines may have a trailing comma.
    let is_within_call = line.matches('(').count() > line.matches(')').count();
    let [count_at_open_parenthesis, count_after_argument] =
        [("(", true), (",", is_within_call && !line.ends_with('('))].map(|(punctuation, is_applicable)| {
            let line = &line;
            LazyCell::new(move || {
                is_applicable.then(|| scope.find_name_candidates(&format!("{line}{punctuation}")).argument_count)
            })
        });
    let is_member = line.trim_end_matches(lines::is_word_char).ends_with(['.', '>']);
    let is_invalid = |token| match vocabulary.token_bytes(token) {
        [b'(', b')', ..] => *count_at_open_parenthesis == Some(ArgumentCount::TooFew),
        [b'(', ..] => *count_at_open_parenthesis == Some(ArgumentCount::Complete),
        [b')', ..] => *count_after_argument == Some(ArgumentCount::TooFew),
        [b',', ..] => *count_after_argument == Some(ArgumentCount::Complete),
        b" =" => {
            is_member && matches!(*count_at_open_parenthesis, Some(ArgumentCount::TooFew | ArgumentCount::Complete))
        }
        _ => false,
    };
    let sum_probabilities =
        |probabilities: &[(Token, f32)]| probabilities.iter().map(|&(_, probability)| probability).sum::<f32>();
    let original_total = sum_probabilities(probabilities);
    probabilities
        .iter_mut()
        .filter(|(token, _)| is_invalid(*token))
        .for_each(|(_, probability)| *probability *= ARITY_PENALTY);
    let scale = original_total / sum_probabilities(probabilities).max(f32::MIN_POSITIVE);
    probabilities.iter_mut().for_each(|(_, probability)| *probability *= scale);
}
