//! The latest completion requests and their outcomes, for the `explain` and `source` commands.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tower_lsp_server::gen_lsp_types::TextDocumentPositionParams;

use super::documents::{Cursor, Documents};
use crate::completion::{CompletionOutcome, Suggestion};

/// The reason that stays recorded if a request never gets an outcome.
const CANCELLED_REASON: &str = "The request was cancelled before it finished.";

#[derive(Default)]
pub struct RequestHistory {
    state: Mutex<HistoryState>,
}

#[derive(Default)]
struct HistoryState {
    latest_request_id: u64,
    latest: Option<Arc<RequestRecord>>,
    /// Stored separately, because accepting a suggestion triggers another request that usually has none.
    latest_with_suggestions: Option<Arc<RequestRecord>>,
}

pub struct RequestRecord {
    pub params: TextDocumentPositionParams,
    pub path: PathBuf,
    /// At least one suggestion, or the reason why there was none.
    pub suggestions: Result<Vec<Suggestion>, String>,
}

impl RequestRecord {
    fn new(cursor: &Cursor, suggestions: Result<Vec<Suggestion>, String>) -> Arc<Self> {
        Arc::new(Self { params: cursor.params.clone(), path: cursor.position.document.path.clone(), suggestions })
    }
}

impl RequestHistory {
    /// Returns the ID to pass to [`Self::record_outcome`].
    pub fn record_request(&self, cursor: &Cursor) -> u64 {
        let mut state = self.state.lock();
        state.latest = Some(RequestRecord::new(cursor, Err(CANCELLED_REASON.to_owned())));
        state.latest_request_id += 1;
        state.latest_request_id
    }

    /// Does nothing if a newer request has superseded `request_id`.
    pub fn record_outcome(&self, request_id: u64, cursor: &Cursor, outcome: &CompletionOutcome) {
        let mut state = self.state.lock();
        if request_id != state.latest_request_id {
            return;
        }
        let record = RequestRecord::new(cursor, outcome.as_ref().cloned().map_err(ToString::to_string));
        if outcome.is_ok() {
            state.latest_with_suggestions = Some(Arc::clone(&record));
        }
        state.latest = Some(record);
    }

    pub fn get_latest_request(&self) -> Option<Arc<RequestRecord>> {
        self.state.lock().latest.clone()
    }

    /// Returns the suggestion that the user accepted from the latest non-empty response, or else its first one.
    pub fn find_latest_suggestion(&self, documents: &Documents) -> Option<Suggestion> {
        let record = self.state.lock().latest_with_suggestions.clone()?;
        let suggestions = record.suggestions.as_ref().ok()?;
        let accepted = documents.resolve_cursor(&record.params).and_then(|Cursor { position, .. }| {
            let text_after_cursor = &position.document.text[position.cursor..];
            let matching = suggestions.iter().filter(|suggestion| text_after_cursor.starts_with(&suggestion.text));
            matching.max_by_key(|suggestion| suggestion.text.len())
        });
        accepted.or(suggestions.first()).cloned()
    }

    pub fn remove_document(&self, path: &Path) {
        let mut state = self.state.lock();
        state.latest.take_if(|record| record.path == path);
        state.latest_with_suggestions.take_if(|record| record.path == path);
    }
}
