//! Elides the statements of a large buffer that are far from the cursor, so that latency is independent of file size.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::position::CursorPosition;
use crate::syntax::{Document, elision, lines};

const MAX_UNELIDED_BYTES: usize = 128 << 10;
// The retained regions: the start of the file (for its imports), its end, and the text around the cursor.
const HEAD_BYTES: usize = 4 << 10;
const TAIL_BYTES: usize = 1 << 10;
const ABOVE_BYTES: usize = 12 << 10;
const BELOW_BYTES: usize = 6 << 10;
/// An elision is reused while the cursor and all edits stay within this distance of the original cursor.
const EDITABLE_MARGIN_BYTES: usize = 2 << 10;

#[derive(Default)]
pub struct BufferElider {
    cached: Option<Elision>,
}

struct Elision {
    original: Arc<Document>,
    elided: Arc<Document>,
    /// The byte range of `original` in which edits can be applied to `elided`.
    editable_range: Range<usize>,
    /// The byte offset of `editable_range` in `elided`.
    elided_start: usize,
}

impl BufferElider {
    /// Returns the same line and column in the elided document, which preserves line numbers.
    pub fn elide(&mut self, position: &CursorPosition) -> CursorPosition {
        if position.document.text.len() <= MAX_UNELIDED_BYTES {
            return position.clone();
        }
        let updated = self.cached.take().and_then(|elision| elision.apply_edit(position));
        let elision = self.cached.insert(updated.unwrap_or_else(|| Elision::new(position)));
        let cursor = elision.elided_start + position.cursor - elision.editable_range.start;
        CursorPosition::new(Arc::clone(&elision.elided), cursor)
    }

    pub fn invalidate(&mut self, path: &Path) {
        self.cached.take_if(|elision| elision.original.path == path);
    }
}

impl Elision {
    fn new(position: &CursorPosition) -> Self {
        let (original, cursor) = (Arc::clone(&position.document), position.cursor);
        let text = &original.text;
        let distant_ranges =
            [HEAD_BYTES..cursor.saturating_sub(ABOVE_BYTES), cursor + BELOW_BYTES..text.len() - TAIL_BYTES];
        let elided = Arc::new(original.elide_ranges(&elision::find_elidable_ranges(&original, &distant_ranges)));
        let editable_range = text.floor_char_boundary(cursor.saturating_sub(EDITABLE_MARGIN_BYTES))
            ..text.ceil_char_boundary(cursor + EDITABLE_MARGIN_BYTES);
        let elided_line = lines::find_nth_line(&elided.text, position.line_number).unwrap_or_default();
        let elided_start = elided_line.start + position.line_prefix().len() - (cursor - editable_range.start);
        Self { original, elided, editable_range, elided_start }
    }

    /// Updates the elision to `position.document`, which lets the parser reuse its tree. Returns `None` if that
    /// document differs outside the editable range, or the cursor has left the range.
    fn apply_edit(self, position: &CursorPosition) -> Option<Self> {
        let (old, new) = (&self.original, &position.document);
        let Range { start, end } = self.editable_range;
        let editable_text = new.text.strip_circumfix(&old.text[..start], &old.text[end..])?;
        let new_end = start + editable_text.len();
        let is_same_file = old.path == new.path && old.language == new.language;
        if !is_same_file || !(start..=new_end).contains(&position.cursor) || editable_text.len() > ABOVE_BYTES {
            return None;
        }
        let (replaced, inserted) = lines::find_minimal_edit(&old.text[start..end], editable_text);
        let Self { mut elided, elided_start, .. } = self;
        if !replaced.is_empty() || !inserted.is_empty() {
            elided = Arc::new(elided.apply_edit(elided_start + replaced.start..elided_start + replaced.end, inserted));
        }
        Some(Self { original: Arc::clone(new), elided, editable_range: start..new_end, elided_start })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Language;
    use crate::syntax::lines::{iter_line_starts, iter_lines, iter_lines_reversed};

    // Each fixture is a header, a body to repeat, and a footer.
    const PYTHON: [&str; 3] = [
        "import os\n\nclass Big:\n",
        "    @cached\n    def f(self, é):\n        '''Doc\ndef no():\n'''\n        if é:\n            g(é,\n1)\n        else:\n            pass\n\n",
        "x = 1\n",
    ];
    const CPP: [&str; 3] = [
        "#include <map>\nnamespace n {\n",
        "template <class T>\nint f(T é)\n{\n  /* }\n  */\n  if (é) {\n    g({1,\n 2});\n  }\n  else {\n    h();\n  }\n}\n\n",
        "}\n",
    ];

    const PYTHON_TABLE: [&str; 3] = [
        "TABLE = {\n",
        "    'é': (1,\n  2),\n    'b': [\n 'x'\n 'y'\n 'z',\n f(3),\n ],\n    'c': 3,\n    'd': 4,\n",
        "}\n",
    ];
    const CPP_TABLE: [&str; 3] = [
        "namespace n {\nRow rows[] = {\n",
        "  {1,\n 2},\n  {\n \"é\"\n \"y\"\n \"z\",\n f(3),\n },\n  {3, 4, 5},\n  {6, 7},\n",
        "};\n}\n",
    ];
    const CPP_STRING: [&str; 3] =
        ["Blob blob = {1,\n", "\"é\"\n\"b\"\n\"c\"\n\"d\"\n\"e\"\n\"f\"\n\"g\"\n\"h\"\n\"i\"\n\"jklmnop\"\n", "};\n"];

    #[test]
    fn elision_preserves_nearby_lines_line_numbers_and_valid_syntax() {
        let cases = [
            (Language::Python, PYTHON, "\n"),
            (Language::Cpp, CPP, "\n"),
            (Language::Python, PYTHON, "\r\n"),
            (Language::Python, PYTHON_TABLE, "\n"),
            (Language::Cpp, CPP_TABLE, "\n"),
            (Language::Cpp, CPP_STRING, "\n"),
        ];
        for (language, [header, body, footer], line_ending) in cases {
            let text = [header, &body.repeat(3000), footer].concat().replace('\n', line_ending);
            let (mut rng, mut elider) = (fastrand::Rng::with_seed(1), BufferElider::default());
            let document = Arc::new(Document::new("big".into(), language, text));
            for _ in 0..8 {
                let line = lines::find_nth_line(&document.text, rng.usize(..30_000)).unwrap();
                let mut position = CursorPosition::new(Arc::clone(&document), line.end);
                assert!(elider.elide(&position).document.find_syntax_errors().is_empty());
                for inserted in ["é", line_ending, "x = (", ""] {
                    position = position.with_inserted_text(inserted);
                    let elided = elider.elide(&position);
                    assert!(elided.document.text.replace(line_ending, "").len() < 32 << 10);
                    assert_eq!(
                        (elided.line_number, elided.line_prefix()),
                        (position.line_number, position.line_prefix())
                    );
                    let (above, below) = (position.text_above(), position.text_below());
                    assert!(
                        iter_lines_reversed(elided.text_above()).take(500).eq(iter_lines_reversed(above).take(500))
                    );
                    assert!(iter_lines(elided.text_below()).take(250).eq(iter_lines(below).take(250)));
                    assert_eq!(iter_line_starts(elided.text_below()).count(), iter_line_starts(below).count());
                }
            }
        }
    }
}
