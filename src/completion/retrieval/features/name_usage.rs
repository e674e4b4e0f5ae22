//! Names that the buffer uses but never defines, and names that it defines but never uses. The current line is likely
//! to define or use one of them.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::weighted_names::{NameFeatures, WeightedNames};
use crate::completion::position::CursorPosition;
use crate::syntax::occurrences::{OccurrenceKind, classify_occurrences};
use crate::syntax::{credentials, lines};

/// The project is searched for the definitions of this many undefined names.
const MAX_SEARCH_TARGETS: usize = 6;

#[derive(Default)]
pub struct NameUsage {
    /// Undefined names, unused imports, other unused names above the cursor, and names that are already defined or
    /// imported.
    pub lists: [WeightedNames; 4],
    /// The undefined names to search the project for, by descending weight.
    pub search_targets: Vec<(String, f32)>,
}

#[derive(Default)]
struct NameRecord {
    definition: Option<(OccurrenceKind, usize)>,
    occurrence_count: usize,
    /// The weight of the read that is closest to the cursor.
    read_weight: f32,
}

impl NameUsage {
    /// `text` is the buffer without the cursor's line.
    pub fn new(position: &CursorPosition, text: &str) -> Self {
        let (language, cursor) = (position.document.language, position.line.start);
        if position.document.is_elided {
            return Self::default();
        }
        let proximity = |offset: usize| 1.0 / (1.0 + 0.3 * (offset.abs_diff(cursor) as f32 / 40.0).ln_1p());
        let mut records: FxHashMap<&str, NameRecord> = FxHashMap::default();
        for (name, offset, kind) in classify_occurrences(language, text) {
            let record = records.entry(name).or_default();
            record.occurrence_count += 1;
            match kind {
                OccurrenceKind::Read => {
                    record.read_weight =
                        record.read_weight.max(proximity(offset) * if offset < cursor { 0.5 } else { 1.0 })
                }
                OccurrenceKind::Other => {}
                _ => _ = record.definition.get_or_insert((kind, offset)),
            }
        }
        let mut lists: [Vec<(&str, f32)>; 4] = Default::default();
        let [undefined, unused_imports, unused, defined] = &mut lists;
        for (name, NameRecord { definition, occurrence_count, read_weight }) in records {
            let Some((kind, offset)) = definition else {
                let is_undefined = read_weight > 0.0 && !language.spec().resolution.builtins.contains(&name);
                // An unquoted credential also parses as an undefined name.
                undefined.extend((is_undefined && !credentials::is_vendor_token(name)).then_some((name, read_weight)));
                continue;
            };
            match (kind, offset.cmp(&cursor)) {
                _ if occurrence_count > 1 => {}
                (OccurrenceKind::Imported, _) => unused_imports.push((name, 1.0)),
                (_, Ordering::Less) => unused.push((name, proximity(offset))),
                _ => {}
            }
            defined.extend((kind != OccurrenceKind::Assigned).then_some((name, proximity(offset))));
        }
        undefined.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        let search_targets = undefined
            .iter()
            .take(MAX_SEARCH_TARGETS)
            .map(|&(name, read_weight)| (name.to_owned(), read_weight))
            .collect();
        Self { lists: lists.map(|list| WeightedNames::new(list.into_iter())), search_targets }
    }

    pub fn compute_features(&self, line: &str, token_text: &str) -> [NameFeatures; 4] {
        let word_prefix = lines::get_last_word(line);
        let [undefined, unused_imports, unused, defined] =
            self.lists.each_ref().map(|names| names.compute_features(names, word_prefix, token_text));
        // Unused imports have a strong effect, so they are excluded after a dot, where they cannot occur.
        let is_member =
            line[..line.len() - word_prefix.len()].ends_with('.') && token_text.starts_with(lines::is_word_char);
        [undefined, if is_member { NameFeatures::default() } else { unused_imports }, unused, defined]
    }
}
