//! A partially decoded line, its stop conditions, and the interface through which a search extends it.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use super::line::{GeneratedLine, TokenChoice};
use crate::completion::postprocess::truncate_at_repetition;
use crate::completion::source_location::SourceLocation;
use crate::completion::tokens::PromptTokens;
use crate::model::Token;
use crate::syntax::credentials::GAP;

/// Past this many tokens, generation continues only while the line does not repeat itself and has at most
/// [`MAX_LINE_CHARACTERS`], not counting its indentation.
pub const UNCONDITIONAL_TOKEN_COUNT: usize = 64;
pub const MAX_LINE_CHARACTERS: usize = 200;

#[derive(Clone)]
pub struct Hypothesis {
    /// The prompt, followed by the generated tokens.
    pub prompt: PromptTokens,
    pub line: GeneratedLine,
    /// The forward pass that has the logits after the last token of `prompt`, if one has run.
    pub forward_pass: Option<Rc<ForwardPass>>,
    /// Whether a stop condition ended generation before the line break.
    is_truncated: bool,
}

/// The backbone's output for a prompt followed by a draft.
pub struct ForwardPass {
    pub prompt_len: usize,
    pub draft: Vec<Token>,
    /// One row for each token, from the line break before the cursor's line to the end of `draft`.
    pub hidden_states: Vec<f32>,
    /// One row for the last token of the prompt, and one for each token of `draft`.
    pub logits: Vec<Arc<[f32]>>,
}

/// The model side of decoding, as greedy and beam search use it.
pub trait Predictor {
    /// The candidates for the token after `hypothesis` with their probabilities, best first.
    fn rank_next_tokens(&mut self, hypothesis: &mut Hypothesis) -> Result<Vec<(Token, f32)>>;

    /// Appends `token` to `prompt`, and returns its effect on the line.
    fn push_token(&self, prompt: &mut PromptTokens, token: Token) -> TokenEffect<'_>;

    /// The character count of the last line of `prompt`, without indentation.
    fn count_line_characters(&self, prompt: &PromptTokens) -> usize;

    /// The maximum token count of a prompt.
    fn capacity(&self) -> usize;

    /// The rest of a retrieved line that competes with the decoded one, and its location.
    fn find_fallback_line(&mut self, root: &mut Hypothesis) -> Result<Option<(Vec<u8>, SourceLocation)>>;

    /// The retrieved line that the last line of `prompt` was derived from.
    fn find_source(&self, prompt: &PromptTokens) -> Option<SourceLocation>;
}

pub enum TokenEffect<'a> {
    Text(&'a [u8]),
    /// Some tokenizers merge trailing punctuation with the line break.
    TextAndLineBreak(&'a [u8]),
    LineBreak,
}

impl Hypothesis {
    pub fn new(prompt: PromptTokens) -> Self {
        Self { prompt, line: GeneratedLine::default(), forward_pass: None, is_truncated: false }
    }

    /// Appends `choice.token`, and evaluates the stop conditions.
    pub fn push(&mut self, choice: TokenChoice, probability: f32, predictor: &impl Predictor) {
        // The remaining rows of the forward pass are valid only if the token agrees with the draft.
        let token_count = self.prompt.tokens.len();
        self.forward_pass.take_if(|pass| pass.draft.get(token_count - pass.prompt_len) != Some(&choice.token));
        self.line.choices.push(choice);
        match predictor.push_token(&mut self.prompt, choice.token) {
            TokenEffect::Text(bytes) => {
                self.line.push_step(bytes, probability);
                self.is_truncated = self.should_truncate(predictor);
            }
            TokenEffect::TextAndLineBreak(bytes) => {
                self.line.push_step(bytes, probability);
                self.line.end_probability = Some(1.0);
            }
            TokenEffect::LineBreak => self.line.end_probability = Some(probability),
        }
    }

    /// A copy that is extended by `token`.
    #[must_use]
    pub fn with_token(&self, token: Token, probability: f32, predictor: &impl Predictor) -> Self {
        let mut extended = self.clone();
        extended.push(TokenChoice { token, margin: probability }, probability, predictor);
        extended
    }

    pub fn is_finished(&self) -> bool {
        self.line.is_complete() || self.is_truncated
    }

    pub fn into_line(self, predictor: &impl Predictor) -> GeneratedLine {
        GeneratedLine { source: predictor.find_source(&self.prompt), ..self.line }
    }

    fn should_truncate(&self, predictor: &impl Predictor) -> bool {
        if self.line.bytes.ends_with(&[GAP as u8]) || self.prompt.tokens.len() >= predictor.capacity() {
            return true;
        }
        let text = self.line.text();
        self.line.steps.len() >= UNCONDITIONAL_TOKEN_COUNT
            && (predictor.count_line_characters(&self.prompt) > MAX_LINE_CHARACTERS
                || truncate_at_repetition(text).len() < text.len())
    }
}
