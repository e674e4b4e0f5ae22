//! Replaces invalid Unicode in a message with text of the same length in UTF-8, UTF-16 and UTF-32, so that the
//! client's positions stay valid.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// ASCII SUB: one code unit in every encoding, where U+FFFD is three in UTF-8. Suggestions stop before it.
pub const UNIT_PLACEHOLDER: &str = "\u{1a}";
const ESCAPED_UNIT_PLACEHOLDER: &str = r"\u001a";

/// An escaped backslash, a surrogate pair, or (captured) a lone surrogate.
static SURROGATE_ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\\\\|\\u(?i-u:d[89ab][0-9a-f]{2})\\u(?i-u:d[c-f][0-9a-f]{2})|(\\u(?i-u:d[89a-f][0-9a-f]{2}))";
    Regex::new(pattern).expect("a valid pattern")
});

pub fn repair_json(body: &[u8]) -> String {
    let replace = |escape: &Captures| if escape.get(1).is_some() { "\u{fffd}" } else { &escape[0] }.to_owned();
    SURROGATE_ESCAPE.replace_all(&replace_invalid_utf8(body), replace).into_owned()
}

/// Counts characters as Neovim does, which sends a buffer's bytes unchanged. A lead byte with all its continuation
/// bytes is one character, even if it encodes no scalar value. So is any other invalid byte.
fn replace_invalid_utf8(mut bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        bytes = &bytes[chunk.valid().len()..];
        let (length, replacement) = match bytes {
            [] => break,
            [0xc0..=0xdf, 0x80..=0xbf, ..] => (2, "\u{80}"),
            [0xe0..=0xef, 0x80..=0xbf, 0x80..=0xbf, ..] => (3, "\u{fffd}"),
            [0xf0..=0xf7, 0x80..=0xbf, 0x80..=0xbf, 0x80..=0xbf, ..] => (4, "\u{10ffff}"),
            _ => (1, ESCAPED_UNIT_PLACEHOLDER),
        };
        text.push_str(replacement);
        bytes = &bytes[length..];
    }
    text.into()
}
