//! Escapes the characters with which a project's text could control a terminal or reorder what it displays.
//!
//! The escapes are JSON's, so serialized JSON stays valid and keeps its values.

use std::fmt::Write;

/// Escapes multi-line output. Tabs and line breaks (`\n` and `\r\n`) are kept.
pub fn escape_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        let is_layout = matches!(character, '\t' | '\n') || text[offset..].starts_with("\r\n");
        if needs_escape(character) && !is_layout {
            _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Escapes text that must stay on one line. Tabs and line breaks become spaces.
pub fn escape_line(text: &str) -> String {
    escape_text(text).replace(['\t', '\r', '\n'], " ")
}

/// C0 and C1 controls, Unicode's `Bidi_Control` property, and the line and paragraph separators.
pub fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
