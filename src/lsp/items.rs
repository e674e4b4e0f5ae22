//! Converts suggestions to inline completion items (ghost text) and to items of the completion menu.

use tower_lsp_server::gen_lsp_types::{
    CompletionItem, CompletionItemKind, CompletionItemLabelDetails, CompletionItemTextEdit, CompletionList,
    InlineCompletionItem, InsertText, InsertTextFormat, TextEdit,
};

use super::capabilities::ResolvedClientCapabilities;
use super::documents::Cursor;
use super::session::Session;
use crate::completion::Suggestion;
use crate::escape::escape_line;
use crate::syntax::lines;

pub fn build_inline_items(
    cursor: &Cursor,
    suggestions: Vec<Suggestion>,
    capabilities: ResolvedClientCapabilities,
) -> Vec<InlineCompletionItem> {
    let range = Some(cursor.get_preceding_range(0, capabilities.encoding));
    let build_item = |Suggestion { text, .. }| {
        let text = if capabilities.requires_lf_line_endings { text.replace("\r\n", "\n") } else { text };
        InlineCompletionItem { insert_text: InsertText::String(text), range, filter_text: None, command: None }
    };
    suggestions.into_iter().map(build_item).collect()
}

/// Clients filter the menu by the word before the cursor, so each item starts with that word and replaces it.
pub fn build_completion_list(cursor: &Cursor, suggestions: &[Suggestion], session: &Session) -> CompletionList {
    let word = lines::get_last_word(cursor.position.line_prefix());
    let range = cursor.get_preceding_range(word.len(), session.client_capabilities.encoding);
    let min_confidence = session.settings().confidence;
    let build_item = |(rank, suggestion): (usize, &Suggestion)| {
        let text = [word, &suggestion.text].concat();
        let edit = CompletionItemTextEdit::TextEdit(TextEdit { range, new_text: text.clone() });
        let description = format_source_location(suggestion, session);
        CompletionItem {
            label: text,
            label_details: Some(CompletionItemLabelDetails { detail: None, description }),
            kind: Some(CompletionItemKind::Text),
            detail: Some(format!("retrograph, {}", format_provenance(suggestion, session))),
            // A suggestion that is confident enough for ghost text ranks above other servers' items.
            preselect: Some(rank == 0 && suggestion.confidence >= min_confidence),
            sort_text: Some(rank.to_string()),
            insert_text_format: Some(InsertTextFormat::PlainText),
            text_edit: (!session.client_capabilities.truncates_text_edits).then_some(edit),
            ..CompletionItem::default()
        }
    };
    let items = suggestions.iter().enumerate().map(build_item).collect();
    // Any keystroke can change the suggestions, so the client must not filter a cached list.
    CompletionList { is_incomplete: true, items, ..CompletionList::default() }
}

/// Returns text such as `93% confidence, from ship/air.py:6`.
pub fn format_provenance(suggestion: &Suggestion, session: &Session) -> String {
    let source = format_source_location(suggestion, session).map_or_default(|location| format!(", from {location}"));
    format!("{:.0}% confidence{source}", 100.0 * suggestion.confidence)
}

fn format_source_location(suggestion: &Suggestion, session: &Session) -> Option<String> {
    suggestion.source.as_ref().map(|source| escape_line(&session.format_location(&source.path, source.line)))
}
