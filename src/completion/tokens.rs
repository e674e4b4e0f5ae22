//! The tokens that precede the cursor, and token healing.

use std::borrow::Cow;

use super::position::CursorPosition;
use crate::index::normalize;
use crate::model::{Token, Vocabulary};
use crate::syntax::credentials::redact_range;

/// The maximum number of trailing tokens that token healing removes.
const MAX_HEALING_TOKENS: usize = 4;

/// The backbone's input.
///
/// A partial word is tokenized differently from the whole word. Token healing therefore removes the last tokens, and
/// decoding must regenerate their bytes before it adds any text.
#[derive(Clone)]
pub struct PromptTokens {
    pub tokens: Vec<Token>,
    /// The bytes that remain to be regenerated.
    pub healing_prefix: Vec<u8>,
}

impl PromptTokens {
    /// Encodes the normalized, redacted text from the line start at byte offset `start` to the cursor.
    pub fn from_buffer(position: &CursorPosition, start: usize, vocabulary: &Vocabulary) -> Self {
        let CursorPosition { document, cursor, line, .. } = position;
        let mut text = normalize::normalize_lines(document, start..line.start);
        // The range ends with a line ending, which `normalize_lines` reads as the start of an empty line.
        text.pop();
        // Token healing needs the text just before the cursor unchanged.
        let credentials = document.get_credentials();
        let finished_credentials = &credentials[..credentials.partition_point(|span| span.end < *cursor)];
        let line_prefix = redact_range(&document.text, line.start..*cursor, finished_credentials);
        normalize::push_line(&mut text, line_prefix.trim_start_matches('\u{feff}'));
        // The tokenization of whitespace depends on the next character, so append a placeholder.
        let has_placeholder = text.ends_with([' ', '\n']);
        text.extend(has_placeholder.then_some('x'));

        let mut tokens = vocabulary.encode(&text);
        let last_run_len = split_token_runs(&tokens, vocabulary).next_back().map_or(0, <[Token]>::len);
        let removed_tokens = tokens.split_off(tokens.len() - last_run_len.min(MAX_HEALING_TOKENS));
        let mut healing_prefix = vocabulary.decode_bytes(&removed_tokens);
        healing_prefix.truncate(healing_prefix.len() - usize::from(has_placeholder));
        Self { tokens, healing_prefix }
    }

    /// Whether the bytes of `next_tokens` agree with the healing prefix as far as both reach.
    pub fn is_compatible_with(&self, next_tokens: &[Token], vocabulary: &Vocabulary) -> bool {
        let bytes = next_tokens.iter().take(self.healing_prefix.len()).flat_map(|&token| vocabulary.token_bytes(token));
        bytes.zip(&self.healing_prefix).all(|(actual, expected)| actual == expected)
    }

    /// Appends `token`, and returns the bytes that it adds to the line beyond the healing prefix.
    pub fn push<'a>(&mut self, token: Token, vocabulary: &'a Vocabulary) -> &'a [u8] {
        let bytes = vocabulary.bytes_before_line_break(token);
        let healed_len = bytes.len().min(self.healing_prefix.len());
        self.healing_prefix.drain(..healed_len);
        self.tokens.push(token);
        &bytes[healed_len..]
    }

    /// All tokens, including the healing prefix. Use it for text that will not be continued.
    pub fn into_tokens(self, vocabulary: &Vocabulary) -> Vec<Token> {
        [self.tokens, vocabulary.encode(&String::from_utf8_lossy(&self.healing_prefix))].concat()
    }

    /// The index of the first token after the last line break.
    pub fn find_line_start(&self, vocabulary: &Vocabulary) -> usize {
        self.tokens.iter().rposition(|&token| vocabulary.has_line_break(token)).map_or(0, |index| index + 1)
    }

    /// The tokens after the last line break.
    pub(super) fn get_last_line(&self, vocabulary: &Vocabulary) -> &[Token] {
        &self.tokens[self.find_line_start(vocabulary)..]
    }

    /// The bytes of the last line, with the healing prefix and without indentation.
    pub fn decode_last_line(&self, vocabulary: &Vocabulary) -> Vec<u8> {
        let line = vocabulary.decode_bytes(self.get_last_line(vocabulary));
        line.iter().chain(&self.healing_prefix).copied().skip_while(u8::is_ascii_whitespace).collect()
    }

    /// Removes the fill-in-the-middle suffix, which the prompt places before the cursor's line.
    pub fn to_source_order(&self, vocabulary: &Vocabulary) -> Cow<'_, Self> {
        let find_token = |marker| self.tokens.iter().rposition(|&token| token == marker);
        let markers = vocabulary.fim_tokens.and_then(|fim| find_token(fim.suffix).zip(find_token(fim.middle)));
        let Some((suffix_index, middle_index)) = markers else { return Cow::Borrowed(self) };
        // A tokenizer may merge trailing punctuation with the line break, so the joint is encoded again.
        let (above, trailing) = self.tokens[..suffix_index].split_at(suffix_index.saturating_sub(MAX_HEALING_TOKENS));
        let middle = &self.tokens[middle_index + 1..];
        let (line_break, rest) = middle.split_at(middle.len().min(1));
        let joint = vocabulary.encode(&vocabulary.decode(&[trailing, line_break].concat()));
        Cow::Owned(Self { tokens: [above, &joint, rest].concat(), healing_prefix: self.healing_prefix.clone() })
    }
}

/// Splits `tokens` into runs of letters and runs of punctuation, which the tokenizer encodes independently.
pub fn split_token_runs<'a>(
    tokens: &'a [Token],
    vocabulary: &Vocabulary,
) -> impl DoubleEndedIterator<Item = &'a [Token]> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    tokens.chunk_by(move |&left, &right| {
        let boundary = vocabulary.token_bytes(left).last().zip(vocabulary.token_bytes(right).first());
        boundary.is_some_and(|(last, first)| {
            (is_letter(last) && is_letter(first)) || (last.is_ascii_punctuation() && first.is_ascii_punctuation())
        })
    })
}
