//! Greedy and beam search against a table of line probabilities, with one token for each byte.

use std::time::Instant;

use anyhow::Result;

use super::beam::decode_beam;
use super::greedy::decode_greedy;
use super::hypothesis::{Hypothesis, MAX_LINE_CHARACTERS, Predictor, TokenEffect, UNCONDITIONAL_TOKEN_COUNT};
use super::line::GeneratedLine;
use crate::completion::source_location::SourceLocation;
use crate::completion::tokens::PromptTokens;
use crate::model::{CancellationToken, Cancelled, Token};
use crate::syntax::credentials::GAP;

struct TablePredictor {
    /// Each line with its line break, and its probability.
    lines: Vec<(Vec<u8>, f32)>,
    /// The identity mapping from token to byte.
    token_bytes: Vec<u8>,
    fallback_line: Option<&'static str>,
    capacity: usize,
    cancellation: CancellationToken,
}

impl TablePredictor {
    fn new(lines: &[(&str, f32)]) -> Self {
        Self {
            lines: lines.iter().map(|&(line, probability)| (format!("{line}\n").into_bytes(), probability)).collect(),
            token_bytes: (0..=u8::MAX).collect(),
            fallback_line: None,
            capacity: 1000,
            cancellation: CancellationToken::default(),
        }
    }

    fn with_fallback(lines: &[(&str, f32)], fallback_line: &'static str) -> Self {
        Self { fallback_line: Some(fallback_line), ..Self::new(lines) }
    }

    fn sum_probabilities(&self, prefix: &[u8]) -> f32 {
        self.lines.iter().filter(|(line, _)| line.starts_with(prefix)).map(|(_, probability)| probability).sum()
    }

    fn run_greedy(mut self) -> GeneratedLine {
        decode_greedy(&mut self, create_empty_prompt(), |_| true).unwrap()
    }

    fn run_beam(mut self, width: usize, deadline: Option<Instant>) -> Vec<String> {
        let lines = decode_beam(&mut self, create_empty_prompt(), width, deadline).unwrap();
        lines.iter().map(|line| line.text().to_owned()).collect()
    }
}

impl Predictor for TablePredictor {
    fn rank_next_tokens(&mut self, hypothesis: &mut Hypothesis) -> Result<Vec<(Token, f32)>> {
        self.cancellation.check()?;
        let prefix = hypothesis.line.bytes.as_slice();
        let score_byte = |byte: u8| {
            (Token::from(byte), self.sum_probabilities(&[prefix, &[byte]].concat()) / self.sum_probabilities(prefix))
        };
        let mut ranked: Vec<_> = (0..=u8::MAX).map(score_byte).filter(|&(_, probability)| probability > 0.0).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(ranked)
    }

    fn push_token(&self, prompt: &mut PromptTokens, token: Token) -> TokenEffect<'_> {
        if token == Token::from(b'\n') {
            return TokenEffect::LineBreak;
        }
        prompt.tokens.push(token);
        TokenEffect::Text(std::slice::from_ref(&self.token_bytes[token as usize]))
    }

    fn count_line_characters(&self, prompt: &PromptTokens) -> usize {
        prompt.tokens.len()
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    fn find_fallback_line(&mut self, _: &mut Hypothesis) -> Result<Option<(Vec<u8>, SourceLocation)>> {
        let source =
            SourceLocation { path: "a.py".into(), line: 1, text: String::new(), fetched_at: None, score: None };
        Ok(self.fallback_line.map(|line| (line.into(), source)))
    }

    fn find_source(&self, _: &PromptTokens) -> Option<SourceLocation> {
        None
    }
}

fn create_empty_prompt() -> PromptTokens {
    PromptTokens { tokens: Vec::new(), healing_prefix: Vec::new() }
}

#[track_caller]
fn check_complete(line: &GeneratedLine, expected_text: &str, expected_probability: f32) {
    assert_eq!((line.text(), line.is_complete()), (expected_text, true));
    assert!((line.probability() - expected_probability).abs() < 1e-5, "probability is {}", line.probability());
}

#[track_caller]
fn check_truncated(line: &GeneratedLine, expected_text: &str) {
    assert_eq!((line.text(), line.is_complete()), (expected_text, false));
}

/// The first token of the most probable line is not the most probable first token.
const MISLEADING_LINES: &[(&str, f32)] = &[("ax", 0.35), ("ay", 0.25), ("bz", 0.4)];

#[test]
fn greedy_takes_the_most_probable_token_at_each_step() {
    let line = TablePredictor::new(MISLEADING_LINES).run_greedy();
    check_complete(&line, "ax", 0.35);
    assert!((line.choices[0].margin - 0.2).abs() < 1e-5);
}

#[test]
fn greedy_stops_when_should_continue_returns_false() {
    let mut predictor = TablePredictor::new(&[("abcd", 0.6), ("abxy", 0.4)]);
    let line = decode_greedy(&mut predictor, create_empty_prompt(), |line| line.confidence() >= 0.9).unwrap();
    check_truncated(&line, "abc");
}

#[test]
fn fallback_line_wins_only_if_it_is_more_probable() {
    let line = TablePredictor::with_fallback(MISLEADING_LINES, "bz").run_greedy();
    check_complete(&line, "bz", 0.4);
    assert!(line.source.is_some());
    for fallback_line in ["ay", "unknown"] {
        check_complete(&TablePredictor::with_fallback(MISLEADING_LINES, fallback_line).run_greedy(), "ax", 0.35);
    }
}

#[test]
fn probable_fallback_line_keeps_its_token_probabilities() {
    let line = TablePredictor::with_fallback(&[("ab", 0.9), ("cd", 0.1)], "ab").run_greedy();
    check_complete(&line, "ab", 0.9);
    assert_eq!(line.steps.len(), 2);
}

#[test]
fn generation_stops_at_a_redaction_gap() {
    check_truncated(&TablePredictor::new(&[(&format!("key='{GAP}'"), 1.0)]).run_greedy(), &format!("key='{GAP}"));
}

#[test]
fn generation_stops_when_the_kv_cache_is_full() {
    check_truncated(&TablePredictor { capacity: 3, ..TablePredictor::new(&[("abcdef", 1.0)]) }.run_greedy(), "abc");
}

#[test]
fn generation_stops_at_a_repetition() {
    let text = "ab".repeat(80);
    check_truncated(&TablePredictor::new(&[(&text, 1.0)]).run_greedy(), &text[..UNCONDITIONAL_TOKEN_COUNT]);
}

#[test]
fn generation_stops_past_the_character_limit() {
    let text: String = (100..200).map(|number| number.to_string()).collect();
    let longest_text = &text[..MAX_LINE_CHARACTERS];
    check_complete(&TablePredictor::new(&[(longest_text, 1.0)]).run_greedy(), longest_text, 1.0);
    check_truncated(&TablePredictor::new(&[(&text, 1.0)]).run_greedy(), &text[..=MAX_LINE_CHARACTERS]);
}

#[test]
fn beam_finds_the_line_that_greedy_misses() {
    assert_eq!(TablePredictor::new(MISLEADING_LINES).run_beam(3, None), ["bz", "ax", "ay"]);
    assert_eq!(TablePredictor::new(MISLEADING_LINES).run_beam(1, None), ["ax"]);
}

#[test]
fn beam_rewards_length() {
    assert_eq!(TablePredictor::new(&[("a", 0.6), ("bcde", 0.4)]).run_beam(2, None), ["bcde", "a"]);
}

#[test]
fn beam_drops_improbable_and_truncated_lines() {
    let lines = [("ab", 0.6), (&*format!("c{GAP}"), 0.399), ("ef", 0.001)];
    assert_eq!(TablePredictor::new(&lines).run_beam(4, None), ["ab"]);
}

#[test]
fn beam_stops_at_its_deadline() {
    assert!(TablePredictor::new(MISLEADING_LINES).run_beam(3, Some(Instant::now())).is_empty());
}

#[test]
fn cancellation_is_returned_as_a_typed_error() {
    let mut predictor = TablePredictor::new(MISLEADING_LINES);
    predictor.cancellation.cancel();
    assert!(decode_greedy(&mut predictor, create_empty_prompt(), |_| true).is_err_and(|error| error.is::<Cancelled>()));
    assert!(decode_beam(&mut predictor, create_empty_prompt(), 2, None).is_err_and(|error| error.is::<Cancelled>()));
}
