//! The display policy: whether a trigger gets a suggestion, and how much of a prediction it shows.

use std::ops::Range;

use super::cache::Prediction;
use super::decode::GeneratedLine;
use super::outcome::{NoSuggestionReason, Suggestion};
use super::position::CursorPosition;
use super::postprocess::{postprocess_line, postprocess_prefix};
use super::rejections::RejectionList;
use super::request::Trigger;
use crate::syntax::lines;

/// A shorter automatic suggestion takes longer to read than to type.
const MIN_AUTOMATIC_BYTES: usize = 4;
/// The cost of reading a wrong suggestion, in saved characters.
const WRONG_SUGGESTION_COST: usize = 50;
/// The benefit of not having to check what the line still lacks, in saved characters.
const COMPLETE_LINE_BONUS: usize = 4;
const MAX_SUGGESTIONS: usize = 3;

/// Checks that `trigger` can get a suggestion at `position`, before any model runs.
pub(super) fn check_position(position: &CursorPosition, trigger: Trigger) -> Result<(), NoSuggestionReason> {
    if !position.is_within_line_limit() {
        return Err(NoSuggestionReason::LineTooLong);
    }
    if trigger != Trigger::Invoked && position.is_in_comment_or_docstring() {
        return Err(NoSuggestionReason::CommentOrDocstring);
    }
    Ok(())
}

/// Selects the part of `prediction` to show. `position` must be the prediction's, or follow a typed prefix of it.
pub fn select_suggestion(
    prediction: &Prediction,
    position: &CursorPosition,
    trigger: Trigger,
    rejections: &RejectionList,
) -> Result<Suggestion, NoSuggestionReason> {
    let (line, typed_len) = (&prediction.line, prediction.count_typed_bytes(position));
    let untyped_text = line.text_from(typed_len);
    if untyped_text.trim().is_empty() && line.is_complete() {
        return Err(NoSuggestionReason::LineComplete);
    }
    let text = match trigger {
        Trigger::Invoked | Trigger::Menu => {
            postprocess_prefix(position, untyped_text, untyped_text.len(), line.is_complete())
        }
        Trigger::Automatic { confidence } => select_automatic_text(prediction, position, confidence, rejections)?,
    };
    if text.is_empty() {
        return Err(NoSuggestionReason::RejectedByPostprocessing);
    }
    let shown_spans = iter_token_spans(line, typed_len).take_while(|(span, _)| span.start < typed_len + text.len());
    let confidence = shown_spans.map(|(_, probability)| probability).product();
    Ok(Suggestion { text: text.to_owned(), confidence, source: line.source.clone() })
}

/// Appends as many whole statements of the prediction's continuation as keep the suggestion at `min_confidence`.
pub(super) fn append_continuation(suggestion: &mut Suggestion, prediction: &Prediction, min_confidence: f32) {
    let Some(continuation) = &prediction.continuation else { return };
    let mut text = suggestion.text.clone();
    let mut probability = suggestion.confidence * prediction.line.end_probability.unwrap_or(0.0);
    for line in &continuation.lines {
        text += &line.text;
        probability *= line.probability;
        if line.completes_statement && probability >= min_confidence {
            suggestion.text.clone_from(&text);
            suggestion.confidence = probability;
        }
    }
}

/// Appends those of `lines` that differ from every suggestion's first line, up to [`MAX_SUGGESTIONS`] in total.
pub(super) fn append_alternatives(
    suggestions: &mut Vec<Suggestion>,
    lines: &[GeneratedLine],
    position: &CursorPosition,
) {
    for line in lines {
        let text = postprocess_line(position, line.text());
        let is_duplicate = suggestions
            .iter()
            .any(|suggestion| suggestion.text.lines().next().is_some_and(|first| first.trim() == text.trim()));
        if !text.is_empty() && !is_duplicate && suggestions.len() < MAX_SUGGESTIONS {
            let (confidence, source) = (line.confidence(), line.source.clone());
            suggestions.push(Suggestion { text: text.to_owned(), confidence, source });
        }
    }
}

/// The text for an automatic trigger. It is empty if post-processing rejects the confident prefix.
fn select_automatic_text<'a>(
    prediction: &'a Prediction,
    position: &CursorPosition,
    min_confidence: f32,
    rejections: &RejectionList,
) -> Result<&'a str, NoSuggestionReason> {
    let (line, typed_len) = (&prediction.line, prediction.count_typed_bytes(position));
    // Text that was shown is never retracted while the user types it.
    let end = find_confident_end(line, typed_len, min_confidence).max(prediction.shown_len);
    let max_length = end.saturating_sub(typed_len);
    let text = postprocess_prefix(position, line.text_from(typed_len), max_length, line.is_complete());
    if !text.is_empty() && rejections.was_deleted(position, text) {
        return Err(NoSuggestionReason::RecentlyDeleted);
    }
    if typed_len < prediction.shown_len || (text.is_empty() && max_length > 0) {
        return Ok(text);
    }
    if text.trim().len() < MIN_AUTOMATIC_BYTES {
        return Err(NoSuggestionReason::LowConfidence);
    }
    let completed_line = [position.line_prefix(), text].concat();
    if completed_line.trim_start().starts_with(position.document.language.spec().line_comment) {
        return Err(NoSuggestionReason::CommentOrDocstring);
    }
    let next_line = lines::iter_lines(position.text_below()).nth(1);
    if rejections.was_typed_over(&completed_line) || next_line.is_some_and(|next| next.trim_end() == completed_line) {
        return Err(NoSuggestionReason::RejectedOrDuplicate);
    }
    Ok(text)
}

/// The word boundary in `line` with the highest expected utility among those that reach `min_confidence`, or 0.
/// Maximizing utility instead of length keeps one uncertain word from spoiling a long, confident prefix.
fn find_confident_end(line: &GeneratedLine, typed_len: usize, min_confidence: f32) -> usize {
    let is_word_byte = |offset: usize| {
        line.bytes.get(offset).is_some_and(|&byte| !byte.is_ascii() || lines::is_word_char(byte.into()))
    };
    let (mut probability, mut best_end, mut best_utility) = (1.0, 0, f32::NEG_INFINITY);
    for (Range { end, .. }, token_probability) in iter_token_spans(line, typed_len) {
        probability *= token_probability;
        if probability < min_confidence {
            break;
        }
        let splits_word = is_word_byte(end - 1) && is_word_byte(end);
        if splits_word || line.bytes[typed_len..end].trim_ascii().len() < MIN_AUTOMATIC_BYTES {
            continue;
        }
        let bonus = if end == line.bytes.len() && line.is_complete() { COMPLETE_LINE_BONUS } else { 0 };
        let expected_utility = probability * (end - typed_len + bonus + WRONG_SUGGESTION_COST) as f32;
        if expected_utility >= best_utility {
            (best_end, best_utility) = (end, expected_utility);
        }
    }
    best_end
}

/// The byte range and probability of each token that ends after `offset`. A token that only regenerates the healing
/// prefix has an empty range, and its probability carries over to the next token.
fn iter_token_spans(line: &GeneratedLine, offset: usize) -> impl Iterator<Item = (Range<usize>, f32)> {
    let (mut start, mut carried_probability) = (0, 1.0);
    let spans = line.steps.iter().map(move |step| {
        let (span, probability) = (start..step.end, carried_probability * step.probability);
        start = step.end;
        carried_probability = if span.is_empty() { probability } else { 1.0 };
        (span, probability)
    });
    spans.filter(move |(span, _)| span.end > offset)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::completion::cache::PredictionCache;
    use crate::syntax::Language::Python;

    const AUTOMATIC: Trigger = Trigger::Automatic { confidence: 0.6 };

    #[derive(Default)]
    struct Fixture {
        predictions: PredictionCache,
        rejections: RejectionList,
    }

    impl Fixture {
        fn insert_prediction(&mut self, source: &str, tokens: &[(&str, f32)]) {
            let position = CursorPosition::from_fixture(Python, source);
            self.predictions.insert(Prediction::new(position, 0, GeneratedLine::from_tokens(tokens)));
        }

        /// Returns `None` on a cache miss.
        fn request_text(&mut self, source: &str, trigger: Trigger) -> Option<Result<String, NoSuggestionReason>> {
            let position = &CursorPosition::from_fixture(Python, source);
            let typed_over_lines = self.predictions.remove_typed_over(position);
            self.rejections.update(position, typed_over_lines, &position.document.deleted_lines);
            let (id, prediction) = self.predictions.lookup(position, 0, trigger).next()?;
            let text =
                select_suggestion(prediction, position, trigger, &self.rejections).map(|suggestion| suggestion.text);
            if let Ok(text) = &text {
                self.predictions[id].mark_shown(position, text, trigger);
            }
            Some(text)
        }

        #[track_caller]
        fn check(&mut self, source: &str, trigger: Trigger, expected: Result<&str, NoSuggestionReason>) {
            assert_eq!(self.request_text(source, trigger), Some(expected.map(str::to_owned)));
        }
    }

    #[test]
    fn automatic_trigger_shows_confident_words_and_manual_trigger_the_whole_line() {
        let mut fixture = Fixture::default();
        fixture.insert_prediction("x = $0", &[("load", 0.9), ("(", 0.99), ("path", 0.99), ("name", 0.7), (")", 1.0)]);
        fixture.check("x = $0", AUTOMATIC, Ok("load("));
        fixture.check("x = $0", Trigger::Invoked, Ok("load(pathname)"));
    }

    #[test]
    fn shown_text_stays_visible_until_its_last_character_is_typed() {
        let mut fixture = Fixture::default();
        fixture.insert_prediction("x = $0", &[("load", 0.9), ("(p", 0.99), (")", 0.99)]);
        fixture.check("x = $0", AUTOMATIC, Ok("load(p)"));
        fixture.check("x = lo$0", AUTOMATIC, Ok("ad(p)"));
        fixture.check("x = load($0)", AUTOMATIC, Ok("p"));
        fixture.check("x = load(p)$0", AUTOMATIC, Err(NoSuggestionReason::LineComplete));
        assert_eq!(fixture.request_text("y = 1\nx = lo$0", AUTOMATIC), None);
    }

    #[test]
    fn typed_over_suggestion_returns_only_on_a_manual_trigger() {
        let mut fixture = Fixture::default();
        fixture.insert_prediction("x = $0", &[("load", 0.9), ("()", 0.99)]);
        fixture.check("x = $0", AUTOMATIC, Ok("load()"));
        assert_eq!(fixture.request_text("x = s$0", AUTOMATIC), None);
        fixture.insert_prediction("x = $0", &[("load", 0.9), ("()", 0.99)]);
        fixture.check("x = $0", AUTOMATIC, Err(NoSuggestionReason::RejectedOrDuplicate));
        fixture.check("x = $0", Trigger::Invoked, Ok("load()"));
    }

    #[test]
    fn automatic_trigger_skips_low_confidence_text_comments_and_duplicates_of_the_next_line() {
        for (source, token, expected) in [
            ("x = $0", ("load()", 0.5), NoSuggestionReason::LowConfidence),
            ("x = $0", ("1", 0.9), NoSuggestionReason::LowConfidence),
            ("$0", ("# load it", 0.9), NoSuggestionReason::CommentOrDocstring),
            ("x = $0\nx = load()\n", ("load()", 0.9), NoSuggestionReason::RejectedOrDuplicate),
        ] {
            let mut fixture = Fixture::default();
            fixture.insert_prediction(source, &[token]);
            fixture.check(source, AUTOMATIC, Err(expected));
        }
    }
}
