//! Converts between LSP positions and byte offsets.

use tower_lsp_server::gen_lsp_types::{Position, PositionEncodingKind};

use crate::syntax::lines;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PositionEncoding {
    Utf8,
    #[default]
    Utf16,
    Utf32,
}

impl PositionEncoding {
    pub const ALL: [Self; 3] = [Self::Utf8, Self::Utf16, Self::Utf32];

    /// Returns the first supported encoding in `client_encodings`, or UTF-16, which every client must support.
    pub fn negotiate(client_encodings: &[PositionEncodingKind]) -> Self {
        client_encodings
            .iter()
            .find_map(|kind| Self::ALL.into_iter().find(|encoding| encoding.to_lsp_kind() == *kind))
            .unwrap_or_default()
    }

    pub fn to_lsp_kind(self) -> PositionEncodingKind {
        match self {
            Self::Utf8 => PositionEncodingKind::UTF8,
            Self::Utf16 => PositionEncodingKind::UTF16,
            Self::Utf32 => PositionEncodingKind::UTF32,
        }
    }

    /// Clamps `position` to the end of its line or of `text`, and rounds it down to a character boundary.
    pub fn to_offset(self, text: &str, position: Position) -> usize {
        self.locate_position(text, position).0
    }

    /// Returns the byte offset of the character that contains `position`, and the code unit offset within it.
    pub(super) fn locate_position(self, text: &str, position: Position) -> (usize, usize) {
        let Some(line) = lines::find_nth_line(text, position.line as usize) else { return (text.len(), 0) };
        let mut remaining_units = position.character as usize;
        for (offset, character) in text[line.clone()].char_indices() {
            if remaining_units < self.count_code_units(character) {
                return (line.start + offset, remaining_units);
            }
            remaining_units -= self.count_code_units(character);
        }
        (line.end, 0)
    }

    pub fn to_position(self, text: &str, offset: usize) -> Position {
        let line_prefix = &text[lines::get_line_range(text, offset).start..offset];
        let column: usize = line_prefix.chars().map(|character| self.count_code_units(character)).sum();
        Position { line: lines::get_line_number(text, offset) as u32, character: column as u32 }
    }

    pub(super) fn count_code_units(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
            Self::Utf32 => 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_positions_are_clamped() {
        let to_offset = |line, character| PositionEncoding::Utf16.to_offset("a🙂b\r\nc", Position { line, character });
        assert_eq!(
            [to_offset(0, 1), to_offset(0, 2), to_offset(0, 3), to_offset(0, 99), to_offset(1, 1), to_offset(7, 0)],
            [1, 1, 5, 6, 9, 9]
        );
    }
}
