//! Token limits for the parts of a prompt, and truncation to those limits.

use crate::completion::position::CursorPosition;
use crate::completion::retrieval::{HEADER_TOKENS, Snippet};
use crate::index::normalize;
use crate::model::{Device, Token, Vocabulary};
use crate::settings::Settings;
use crate::syntax::lines;

/// The window that is used when no KV cache covers the cursor. A request prefills little more than this.
pub const SHORT_WINDOW_TOKENS: usize = 128;
/// KV cache capacity reserved for the suggestion: a line of 200 characters can take one token for each.
pub const GENERATION_RESERVE_TOKENS: usize = 208;
/// A larger window cannot fit in the KV cache, so it is rejected without being tokenized.
pub const MAX_WINDOW_BYTES: usize = 32 << 10;

const WINDOW_TOKENS: usize = 448;
const DEFAULT_CONTEXT_TOKENS_ON_CPU: usize = 448;
const DEFAULT_CONTEXT_TOKENS_ON_GPU: usize = 2048;
/// Keeps one large class from displacing the other definitions. Its members still reach the pointer as features.
const MAX_SNIPPET_TOKENS: usize = 96;
const MAX_BYTES_PER_TOKEN: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub struct TokenBudget {
    /// The maximum token count of the retrieved context.
    pub context: usize,
    /// The maximum token count of the buffer lines above the cursor.
    pub window: usize,
}

impl TokenBudget {
    pub fn from_settings(settings: &Settings, device: Device) -> Self {
        let context = settings.context_tokens.unwrap_or(match device {
            Device::Cpu => DEFAULT_CONTEXT_TOKENS_ON_CPU,
            Device::Cuda => DEFAULT_CONTEXT_TOKENS_ON_GPU,
        });
        Self { context, window: WINDOW_TOKENS }
    }
}

/// The first line number such that the lines from there to the one above the cursor take at most `max_tokens`.
pub fn find_window_start(position: &CursorPosition, max_tokens: usize, vocabulary: &Vocabulary) -> usize {
    let (mut first_line, mut token_count) = (position.line_number, 0);
    for line in lines::iter_lines_reversed(position.text_above()).take_while(|line| line.len() <= MAX_WINDOW_BYTES) {
        token_count += vocabulary.encode(normalize::normalize_whitespace(line).trim_end()).len().max(1);
        if token_count > max_tokens {
            break;
        }
        first_line -= 1;
    }
    first_line
}

/// Truncates `snippets`, in order and at line breaks, to `max_tokens` in total. Empty results are dropped.
pub fn truncate_snippets(
    snippets: impl IntoIterator<Item = Snippet>,
    max_tokens: usize,
    vocabulary: &Vocabulary,
) -> Vec<Snippet> {
    let (mut selected, mut remaining_tokens) = (Vec::new(), max_tokens);
    for mut snippet in snippets {
        let Some(code_budget) = remaining_tokens.checked_sub(HEADER_TOKENS) else { break };
        truncate_at_line_break(&mut snippet.tokens, code_budget.min(MAX_SNIPPET_TOKENS), vocabulary);
        if !snippet.tokens.is_empty() {
            remaining_tokens -= snippet.token_cost();
            selected.push(snippet);
        }
    }
    selected
}

/// Encodes whole lines from the first non-blank one below the cursor, up to `max_tokens`. The result starts with a
/// line break.
pub fn encode_text_below(position: &CursorPosition, max_tokens: usize, vocabulary: &Vocabulary) -> Vec<Token> {
    let below = position.text_below();
    let start = lines::get_line_range(below, below.len() - below.trim_start().len()).start;
    let end = below.floor_char_boundary(start + MAX_BYTES_PER_TOKEN * max_tokens);
    let text = normalize::normalize_lines(&position.document, position.line.end + start..position.line.end + end);
    let mut tokens = vocabulary.encode(text.trim_end());
    truncate_at_line_break(&mut tokens, max_tokens, vocabulary);
    tokens
}

fn truncate_at_line_break(tokens: &mut Vec<Token>, max_tokens: usize, vocabulary: &Vocabulary) {
    if tokens.len() > max_tokens {
        tokens.truncate(tokens[..=max_tokens].iter().rposition(|&token| vocabulary.has_line_break(token)).unwrap_or(0));
    }
}
