//! Text that the user has declined, and that an automatic trigger must not suggest again.

use std::path::Path;

use super::position::CursorPosition;
use crate::syntax::DeletedLines;

#[derive(Default)]
pub struct RejectionList {
    /// Suggested lines that the user typed over, each with the position at which that was detected.
    typed_over_lines: Vec<(CursorPosition, String)>,
    deleted_lines: DeletedLines,
}

impl RejectionList {
    /// Starts a request at `position`. Lines that were typed over expire when the cursor leaves their line.
    pub(super) fn update(
        &mut self,
        position: &CursorPosition,
        typed_over_lines: Vec<String>,
        deleted_lines: &DeletedLines,
    ) {
        self.typed_over_lines.retain(|(rejected_at, _)| rejected_at.is_on_same_line(position));
        self.typed_over_lines.extend(typed_over_lines.into_iter().map(|line| (position.clone(), line)));
        self.deleted_lines.clone_from(deleted_lines);
    }

    pub(super) fn was_typed_over(&self, line: &str) -> bool {
        self.typed_over_lines.iter().any(|(_, rejected_line)| rejected_line == line)
    }

    /// Whether inserting `text` at `position` would undo a recent deletion.
    pub(super) fn was_deleted(&self, position: &CursorPosition, text: &str) -> bool {
        self.deleted_lines.is_restored_by(position.line_number, position.line_prefix(), text, position.line_suffix())
    }

    pub(super) fn invalidate(&mut self, path: &Path) {
        self.typed_over_lines.retain(|(rejected_at, _)| rejected_at.document.path != path);
    }
}
