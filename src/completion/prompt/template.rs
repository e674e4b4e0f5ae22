//! The layout of a prompt: the retrieved context, followed by a window of the buffer that ends at the cursor.

use std::path::{Path, PathBuf};

use super::budget::{GENERATION_RESERVE_TOKENS, MAX_WINDOW_BYTES, SHORT_WINDOW_TOKENS, find_window_start};
use crate::completion::position::CursorPosition;
use crate::completion::retrieval::{HEADER_TOKENS, Snippet};
use crate::completion::tokens::PromptTokens;
use crate::index::normalize;
use crate::model::{Models, SoftToken, Token, Vocabulary};
use crate::syntax::Language;

/// A prompt template. Its context and first buffer line are fixed, so the tokens for successive keystrokes share a
/// prefix, and the KV cache can be reused.
#[derive(Clone)]
pub struct Prompt {
    path: PathBuf,
    /// The encoded context.
    preamble: Vec<Token>,
    /// The line number at which the buffer window starts.
    first_line: usize,
    /// The cursor's line number when the prompt was built.
    anchor_line: usize,
    /// The text below the cursor between the FIM suffix and middle tokens. It is inserted before `anchor_line`.
    fim_suffix: Vec<Token>,
    kv_cache_capacity: usize,
    /// Best first.
    pub snippets: Vec<Snippet>,
    pub soft_token: Option<SoftToken>,
}

/// The content that precedes the buffer window.
#[derive(Default)]
pub struct PromptContext {
    /// Best first.
    pub snippets: Vec<Snippet>,
    /// The input of the soft prompt.
    pub graph_embedding: Option<Vec<f32>>,
    /// The text below the cursor, starting with a line break.
    pub below: Vec<Token>,
}

impl Prompt {
    /// Lays out `context`, followed by at most `window_tokens` tokens of the lines above `position`.
    pub fn new(position: &CursorPosition, window_tokens: usize, context: PromptContext, models: &Models) -> Self {
        let (document, vocabulary) = (&position.document, &*models.vocabulary);
        let encode_file_header = |path: &Path| {
            encode_header(&path.file_name().unwrap_or_default().to_string_lossy(), document.language, vocabulary)
        };
        let PromptContext { snippets, graph_embedding, below } = context;

        let mut preamble = vocabulary.bos_tokens.clone();
        // In reverse, the rarely changing definitions come first and the best snippet is nearest to the cursor.
        for snippet in snippets.iter().rev() {
            preamble.extend(encode_file_header(&snippet.path));
            preamble.extend(&snippet.tokens);
        }
        let mut fim_suffix = Vec::new();
        if !below.is_empty() {
            if let Some(fim) = vocabulary.fim_tokens {
                preamble.push(fim.prefix);
                // Skip the leading line break, which belongs to the generated middle.
                let below = vocabulary.encode(&vocabulary.decode(&below)[1..]);
                fim_suffix = [&[fim.suffix], below.as_slice(), &[fim.middle]].concat();
            } else {
                preamble.extend(encode_header("below", document.language, vocabulary));
                preamble.extend(below);
            }
        }
        let soft_token = models
            .soft_prompt
            .as_ref()
            .zip(graph_embedding)
            .map(|(soft_prompt, embedding)| soft_prompt.create_token(&embedding));
        if let Some(soft_token) = &soft_token {
            // The first position is an attention sink, so the soft token must not occupy it.
            preamble.extend([vocabulary.newline_token, soft_token.token]);
        }
        preamble.extend(encode_file_header(&document.path));
        Self {
            path: document.path.clone(),
            preamble,
            first_line: find_window_start(position, window_tokens, vocabulary),
            anchor_line: position.line_number,
            fim_suffix,
            kv_cache_capacity: models.backbone.capacity(),
            snippets,
            soft_token,
        }
    }

    /// A prompt with only a short buffer window.
    pub fn without_context(position: &CursorPosition, models: &Models) -> Self {
        Self::new(position, SHORT_WINDOW_TOKENS, PromptContext::default(), models)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The tokens up to `position`, or `None` if this prompt does not cover `position`.
    pub fn encode(&self, position: &CursorPosition, vocabulary: &Vocabulary) -> Option<PromptTokens> {
        let is_in_window = self.path == position.document.path
            && self.get_first_contiguous_line() <= position.line_number
            && position.cursor - position.find_line_start(self.first_line) <= MAX_WINDOW_BYTES;
        if !is_in_window {
            return None;
        }
        let encoded = self.encode_unbounded(position, vocabulary);
        // The cursor may have moved up to the start of the window.
        let has_enough_lines_above = position.line_number >= self.anchor_line
            || encoded.tokens.len() - self.preamble.len() >= SHORT_WINDOW_TOKENS
            || self.first_line <= find_window_start(position, SHORT_WINDOW_TOKENS, vocabulary);
        let fits_kv_cache = encoded.tokens.len() + GENERATION_RESERVE_TOKENS <= self.kv_cache_capacity;
        (has_enough_lines_above && fits_kv_cache).then_some(encoded)
    }

    /// Like [`Self::encode`], without a length limit. `position` must not be above `anchor_line`.
    pub fn encode_unbounded(&self, position: &CursorPosition, vocabulary: &Vocabulary) -> PromptTokens {
        let contiguous_start = position.find_line_start(self.get_first_contiguous_line());
        let mut tokens = self.preamble.clone();
        if !self.fim_suffix.is_empty() {
            let window_start = position.find_line_start(self.first_line);
            let above = normalize::normalize_lines(&position.document, window_start..contiguous_start);
            tokens.extend(vocabulary.encode(&above[..above.len() - 1]));
            tokens.extend(&self.fim_suffix);
        }
        let window = PromptTokens::from_buffer(position, contiguous_start, vocabulary);
        tokens.extend(window.tokens);
        PromptTokens { tokens, healing_prefix: window.healing_prefix }
    }

    /// The line number from which the buffer runs to the cursor without the FIM suffix in between.
    fn get_first_contiguous_line(&self) -> usize {
        if self.fim_suffix.is_empty() { self.first_line } else { self.anchor_line }
    }
}

/// Encodes `title` as a line comment after a blank line.
fn encode_header(title: &str, language: Language, vocabulary: &Vocabulary) -> Vec<Token> {
    let mut tokens = vocabulary.encode(&format!("\n\n{} {title}", language.spec().line_comment));
    tokens.truncate(2 * HEADER_TOKENS);
    tokens
}
