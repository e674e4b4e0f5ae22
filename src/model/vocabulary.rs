//! The backbone's tokenizer, with lookup tables for the bytes of each token.

use anyhow::{Context, Result, anyhow};
use rustc_hash::FxHashMap;
use tokenizers::{DecodeOptions, EncodeOptions, Override, Tokenizer};

use super::assets::{Assets, TOKENIZER_FILE};

pub type Token = u32;

/// A whitespace-normalized token, used for searching. Tokens that differ only in a leading space, or in the whitespace
/// around a line break, have the same canonical token.
pub type CanonicalToken = u32;

pub struct Vocabulary {
    tokenizer: Tokenizer,
    encode_options: EncodeOptions,
    /// Empty for special tokens, which are never encoded from text or suggested.
    token_bytes: Vec<Box<[u8]>>,
    canonical_tokens: Vec<CanonicalToken>,
    /// Whether each token contains `\n` or `\r`. Either ends a suggestion.
    line_break_flags: Vec<bool>,
    /// The number of `\n` bytes in each token. A lone `\r` does not count as a line.
    newline_counts: Vec<u16>,
    tokens_sorted_by_bytes: Vec<Token>,
    /// The tokens that end a line without adding text to it.
    pub newline_tokens: Vec<Token>,
    /// The token for `\n`, which is the canonical token of all `newline_tokens`.
    pub newline_token: Token,
    /// A special token that separates files and pads sequences. Encoded text never contains it.
    pub separator_token: Token,
    /// The beginning-of-sequence token, if the backbone expects one.
    pub bos_tokens: Vec<Token>,
    pub fim_tokens: Option<FimTokens>,
    /// A hash of `token_bytes`. A stored index is valid only for the same value.
    pub fingerprint: u64,
}

/// The special tokens of a fill-in-the-middle (FIM) prompt.
#[derive(Clone, Copy)]
pub struct FimTokens {
    pub prefix: Token,
    pub suffix: Token,
    pub middle: Token,
}

/// The prefix, suffix and middle tokens of Qwen, StarCoder, DeepSeek and Code Llama.
const FIM_TOKEN_NAMES: [[&str; 3]; 4] = [
    ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"],
    ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"],
    ["<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"],
    ["▁<PRE>", "▁<SUF>", "▁<MID>"],
];

impl Vocabulary {
    pub fn load(assets: &Assets) -> Result<Self> {
        let path = assets.backbone_directory.join(TOKENIZER_FILE);
        let tokenizer = tokenizers::from_file(&path).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        let mut encode_options = EncodeOptions::no_specials();
        (encode_options.padding, encode_options.truncation) = (Override::Off, Override::Off);
        encode_options.encode_special_tokens = true;

        let token_bytes = decode_all_tokens(&tokenizer);
        let all_tokens = 0..token_bytes.len() as Token;
        let tokens_by_bytes: FxHashMap<&[u8], Token> = token_bytes.iter().map(AsRef::as_ref).zip(0..).collect();
        let newline_token = *tokens_by_bytes.get(&b"\n"[..]).context("the tokenizer has no newline token")?;
        let separator_token = *tokens_by_bytes.get(&b""[..]).context("the tokenizer has no special token")?;
        let canonical_tokens: Vec<CanonicalToken> = all_tokens
            .clone()
            .map(|token| find_canonical_token(&token_bytes[token as usize], &tokens_by_bytes).unwrap_or(token))
            .collect();
        let mut tokens_sorted_by_bytes: Vec<Token> = all_tokens.clone().collect();
        tokens_sorted_by_bytes.sort_unstable_by_key(|&token| &token_bytes[token as usize]);

        Ok(Self {
            line_break_flags: token_bytes.iter().map(|bytes| strip_line_break(bytes).is_some()).collect(),
            newline_counts: token_bytes.iter().map(|bytes| memchr::memchr_iter(b'\n', bytes).count() as u16).collect(),
            newline_tokens: all_tokens.filter(|&token| canonical_tokens[token as usize] == newline_token).collect(),
            bos_tokens: find_bos_tokens(&tokenizer)?,
            fim_tokens: find_fim_tokens(&tokenizer),
            fingerprint: xxhash_rust::xxh3::xxh3_64(&token_bytes.join(&0)),
            tokenizer,
            encode_options,
            token_bytes,
            canonical_tokens,
            tokens_sorted_by_bytes,
            newline_token,
            separator_token,
        })
    }

    /// The name of a special token in `text`, such as `<|endoftext|>`, is encoded as ordinary text.
    pub fn encode(&self, text: &str) -> Vec<Token> {
        let encodings = self.tokenizer.encode(text, &self.encode_options).wait();
        encodings.expect("byte-level BPE encodes any text")[0].ids().to_vec()
    }

    pub fn decode(&self, tokens: &[Token]) -> String {
        String::from_utf8_lossy_owned(self.decode_bytes(tokens))
    }

    pub fn decode_bytes(&self, tokens: &[Token]) -> Vec<u8> {
        tokens.iter().flat_map(|&token| self.token_bytes(token)).copied().collect()
    }

    pub fn token_count(&self) -> usize {
        self.token_bytes.len()
    }

    /// Empty for special tokens and for IDs outside the vocabulary: soft tokens, and padding rows of the logits.
    pub fn token_bytes(&self, token: Token) -> &[u8] {
        self.token_bytes.get(token as usize).map_or(&[], AsRef::as_ref)
    }

    /// The bytes that `token` adds to the current line. Some tokenizers have tokens such as `):\n`.
    pub fn bytes_before_line_break(&self, token: Token) -> &[u8] {
        let bytes = self.token_bytes(token);
        strip_line_break(bytes).unwrap_or(bytes)
    }

    pub fn canonicalize(&self, token: Token) -> CanonicalToken {
        self.canonical_tokens.get(token as usize).copied().unwrap_or(self.separator_token)
    }

    pub fn has_line_break(&self, token: Token) -> bool {
        self.line_break_flags.get(token as usize) == Some(&true)
    }

    /// For a token with a line break, this is the indentation that it adds to the next line.
    pub fn count_trailing_spaces(&self, token: Token) -> usize {
        self.token_bytes(token).iter().rev().take_while(|&&byte| byte == b' ').count()
    }

    #[inline]
    pub fn count_newlines(&self, tokens: &[Token]) -> usize {
        tokens.iter().map(|&token| self.newline_counts.get(token as usize).map_or(0, |&count| usize::from(count))).sum()
    }

    /// Returns the tokens whose bytes start with `prefix`, in lexicographic order.
    pub fn find_tokens_with_prefix(&self, prefix: &[u8]) -> &[Token] {
        let start = self.tokens_sorted_by_bytes.partition_point(|&token| self.token_bytes(token) < prefix);
        let tokens = &self.tokens_sorted_by_bytes[start..];
        &tokens[..tokens.partition_point(|&token| self.token_bytes(token).starts_with(prefix))]
    }

    /// Returns the token that decodes to exactly `bytes`.
    pub fn find_token(&self, bytes: &[u8]) -> Option<Token> {
        self.find_tokens_with_prefix(bytes).first().copied().filter(|&token| self.token_bytes(token) == bytes)
    }
}

fn find_bos_tokens(tokenizer: &Tokenizer) -> Result<Vec<Token>> {
    let encodings = tokenizer.encode("", &EncodeOptions::default()).wait().map_err(|error| anyhow!("{error}"))?;
    Ok(encodings[0].ids().iter().take(1).copied().collect())
}

fn find_fim_tokens(tokenizer: &Tokenizer) -> Option<FimTokens> {
    FIM_TOKEN_NAMES.iter().find_map(|names| {
        let [prefix, suffix, middle] = names.map(|name| tokenizer.token_to_id(name));
        Some(FimTokens { prefix: prefix?, suffix: suffix?, middle: middle? })
    })
}

/// Returns `None` if `bytes` needs no normalization, or if no token has the normalized bytes.
fn find_canonical_token(bytes: &[u8], tokens_by_bytes: &FxHashMap<&[u8], Token>) -> Option<CanonicalToken> {
    let normalized = match strip_line_break(bytes) {
        Some(line_end) => &[line_end, b"\n"].concat(),
        None => bytes.strip_prefix(b" ").filter(|rest| !rest.is_empty())?,
    };
    tokens_by_bytes.get(normalized).copied()
}

/// Returns the bytes before the first line break, without trailing whitespace, or `None` if there is no line break.
fn strip_line_break(bytes: &[u8]) -> Option<&[u8]> {
    Some(bytes[..memchr::memchr2(b'\n', b'\r', bytes)?].trim_ascii_end())
}

/// Returns the bytes of each token of a byte-level BPE or SentencePiece tokenizer.
fn decode_all_tokens(tokenizer: &Tokenizer) -> Vec<Box<[u8]>> {
    let is_sentencepiece = tokenizer.token_to_id("<0x0A>").is_some();
    let bytes_by_character = build_byte_level_alphabet();
    let decode_token = |token| {
        // A special token decodes to nothing. The token is repeated because a decoder may strip one leading space.
        if !tokenizer.decode(&[token, token], &DecodeOptions::default()).is_ok_and(|text| !text.is_empty()) {
            return Box::default();
        }
        let name = tokenizer.id_to_token(token).unwrap_or_default();
        if is_sentencepiece {
            return decode_sentencepiece_token(&name);
        }
        name.chars().filter_map(|character| bytes_by_character.get(&character).copied()).collect()
    };
    (0..tokenizer.get_vocab_size(true) as Token).map(decode_token).collect()
}

/// SentencePiece writes a space as `▁`, and a raw byte as `<0xNN>`.
fn decode_sentencepiece_token(name: &str) -> Box<[u8]> {
    match name.strip_circumfix("<0x", '>').and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
        Some(byte) => Box::from([byte]),
        None => name.replace('▁', " ").into_bytes().into(),
    }
}

/// Byte-level BPE writes a printable byte as the same code point, and the other bytes as code points from U+0100.
fn build_byte_level_alphabet() -> FxHashMap<char, u8> {
    let (printable, unprintable): (Vec<u8>, Vec<u8>) =
        (0..=u8::MAX).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    printable.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(unprintable)).collect()
}
