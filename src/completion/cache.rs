//! Generated lines, cached so that typing the characters of a suggestion runs no model.

use std::num::NonZeroUsize;
use std::ops::{Index, IndexMut};
use std::path::Path;

use lru::LruCache;

use super::decode::{ContinuationLine, GeneratedLine};
use super::position::CursorPosition;
use super::request::Trigger;

/// Enough for the cursor's line and the prefetched next lines.
const CACHE_CAPACITY: NonZeroUsize = NonZeroUsize::new(6).unwrap();

pub struct PredictionCache {
    entries: LruCache<PredictionId, Prediction>,
    insertion_count: u64,
}

/// Identifies an entry of a [`PredictionCache`]. Indexing with it panics once the entry is evicted or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PredictionId(u64);

/// A line that was generated at `position`, and what has been derived from it since.
pub struct Prediction {
    pub(super) position: CursorPosition,
    pub(super) line: GeneratedLine,
    /// The length of the longest prefix of `line` that was shown.
    pub(super) shown_len: usize,
    pub(super) continuation: Option<Continuation>,
    /// Identifies the index and the prompt that `line` was generated from.
    fingerprint: u64,
    /// How many bytes of `line` were typed when it was last returned as ghost text.
    typed_len_when_returned: Option<usize>,
    alternatives: Option<Alternatives>,
}

/// The lines after a prediction's first.
pub struct Continuation {
    pub lines: Vec<ContinuationLine>,
    /// Whether generation timed out, and a larger budget may produce more lines.
    pub is_retryable: bool,
}

/// The result of a beam search that started after `typed_len` bytes of the prediction.
struct Alternatives {
    typed_len: usize,
    lines: Vec<GeneratedLine>,
}

impl Default for PredictionCache {
    fn default() -> Self {
        Self { entries: LruCache::new(CACHE_CAPACITY), insertion_count: 0 }
    }
}

impl PredictionCache {
    pub fn insert(&mut self, prediction: Prediction) -> PredictionId {
        self.insertion_count += 1;
        let id = PredictionId(self.insertion_count);
        self.entries.put(id, prediction);
        id
    }

    /// The predictions that can answer `trigger` at `position`, most recently used first.
    pub fn lookup(
        &self,
        position: &CursorPosition,
        fingerprint: u64,
        trigger: Trigger,
    ) -> impl Iterator<Item = (PredictionId, &Prediction)> {
        self.iter_matching(position).filter(move |(_, prediction)| {
            let is_current = prediction.fingerprint == fingerprint;
            match trigger {
                // Visible ghost text must not change while the user types it.
                Trigger::Automatic { .. } => is_current || prediction.shown_len > 0,
                // The user may be triggering again because more context is available.
                Trigger::Invoked | Trigger::Menu => is_current && prediction.line.is_complete(),
            }
        })
    }

    /// Marks `id` as the most recently used entry.
    pub fn promote(&mut self, id: PredictionId) {
        self.entries.promote(&id);
    }

    /// The most recently used prediction, if the text at `position` still matches it.
    pub fn find_active(&self, position: &CursorPosition) -> Option<PredictionId> {
        let (&id, prediction) = self.entries.iter().next()?;
        prediction.matches(position).then_some(id)
    }

    /// Whether a complete line was generated at exactly `position` with this `fingerprint`.
    pub fn has_complete_line(&self, position: &CursorPosition, fingerprint: u64) -> bool {
        self.lookup(position, fingerprint, Trigger::Invoked)
            .any(|(_, prediction)| prediction.count_typed_bytes(position) == 0)
    }

    /// Whether an earlier request at `position` returned ghost text.
    pub fn was_returned_at(&self, position: &CursorPosition) -> bool {
        self.iter_matching(position)
            .any(|(_, prediction)| prediction.typed_len_when_returned == Some(prediction.count_typed_bytes(position)))
    }

    /// Removes the predictions whose shown text the user has typed over, and returns the lines as they were shown.
    pub fn remove_typed_over(&mut self, position: &CursorPosition) -> Vec<String> {
        self.remove_if(|prediction| prediction.is_typed_over(position))
            .iter()
            .map(Prediction::format_shown_line)
            .collect()
    }

    pub fn invalidate(&mut self, path: &Path) {
        self.remove_if(|prediction| prediction.position.document.path == path);
    }

    fn iter_matching(&self, position: &CursorPosition) -> impl Iterator<Item = (PredictionId, &Prediction)> {
        self.entries
            .iter()
            .map(|(&id, prediction)| (id, prediction))
            .filter(|(_, prediction)| prediction.matches(position))
    }

    fn remove_if(&mut self, predicate: impl Fn(&Prediction) -> bool) -> Vec<Prediction> {
        let ids: Vec<_> =
            self.entries.iter().filter(|(_, prediction)| predicate(prediction)).map(|(&id, _)| id).collect();
        ids.iter().filter_map(|id| self.entries.pop(id)).collect()
    }
}

impl Index<PredictionId> for PredictionCache {
    type Output = Prediction;

    fn index(&self, id: PredictionId) -> &Prediction {
        self.entries.peek(&id).expect("a prediction is not evicted while its id is in use")
    }
}

impl IndexMut<PredictionId> for PredictionCache {
    fn index_mut(&mut self, id: PredictionId) -> &mut Prediction {
        self.entries.peek_mut(&id).expect("a prediction is not evicted while its id is in use")
    }
}

impl Prediction {
    pub fn new(position: CursorPosition, fingerprint: u64, line: GeneratedLine) -> Self {
        Self {
            position,
            line,
            shown_len: 0,
            continuation: None,
            fingerprint,
            typed_len_when_returned: None,
            alternatives: None,
        }
    }

    /// How many bytes of the line the user has typed at `position`, which must match this prediction.
    pub(super) fn count_typed_bytes(&self, position: &CursorPosition) -> usize {
        position.line_prefix().len() - self.position.line_prefix().len()
    }

    pub(super) fn is_fully_typed(&self, position: &CursorPosition) -> bool {
        self.line.is_complete() && self.count_typed_bytes(position) == self.line.bytes.len()
    }

    pub(super) fn is_fully_shown(&self) -> bool {
        self.shown_len >= self.line.text().trim_end().len()
    }

    /// Whether inserting `text` at `position` reaches the end of the line.
    pub(super) fn is_finished_by(&self, position: &CursorPosition, text: &str) -> bool {
        self.count_typed_bytes(position) + text.len() >= self.line.text().trim_end().len()
    }

    /// Records that `text` was suggested at `position`.
    pub(super) fn mark_shown(&mut self, position: &CursorPosition, text: &str, trigger: Trigger) {
        let typed_len = self.count_typed_bytes(position);
        self.shown_len = self.shown_len.max(typed_len + text.len());
        if trigger != Trigger::Menu {
            self.typed_len_when_returned = Some(typed_len);
        }
    }

    pub(super) fn get_alternatives(&self, position: &CursorPosition) -> Option<&[GeneratedLine]> {
        let alternatives = self.alternatives.as_ref()?;
        (alternatives.typed_len == self.count_typed_bytes(position)).then_some(&alternatives.lines)
    }

    pub(super) fn set_alternatives(&mut self, position: &CursorPosition, lines: Vec<GeneratedLine>) {
        self.alternatives = Some(Alternatives { typed_len: self.count_typed_bytes(position), lines });
    }

    /// Whether the user has typed a prefix of the line and changed nothing else, apart from the line's suffix.
    fn matches(&self, position: &CursorPosition) -> bool {
        let Some(typed) = position.line_prefix().strip_prefix(self.position.line_prefix()) else { return false };
        self.line.bytes.starts_with(typed.as_bytes()) && self.position.is_on_same_line(position)
    }

    /// Whether the user has continued the line with something other than the shown text.
    fn is_typed_over(&self, position: &CursorPosition) -> bool {
        let (shown_line, line_prefix) = (self.format_shown_line(), position.line_prefix());
        self.shown_len > 0
            && line_prefix.starts_with(self.position.line_prefix())
            && !shown_line.starts_with(line_prefix)
            && !line_prefix.starts_with(&shown_line)
            && self.position.is_on_same_line(position)
    }

    fn format_shown_line(&self) -> String {
        [self.position.line_prefix(), &String::from_utf8_lossy(&self.line.bytes[..self.shown_len])].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Language::Python;

    const AUTOMATIC: Trigger = Trigger::Automatic { confidence: 0.6 };

    fn parse_position(fixture: &str) -> CursorPosition {
        CursorPosition::from_fixture(Python, fixture)
    }

    fn insert_prediction(cache: &mut PredictionCache, fixture: &str) -> PredictionId {
        cache.insert(Prediction::new(parse_position(fixture), 0, GeneratedLine::from_tokens(&[("load()", 0.9)])))
    }

    fn lookup_ids(cache: &PredictionCache, fixture: &str, fingerprint: u64, trigger: Trigger) -> Vec<PredictionId> {
        cache.lookup(&parse_position(fixture), fingerprint, trigger).map(|(id, _)| id).collect()
    }

    #[test]
    fn lookup_matches_only_a_typed_prefix_on_the_same_line() {
        let mut cache = PredictionCache::default();
        let id = insert_prediction(&mut cache, "x = $0");
        for fixture in ["x = $0", "x = lo$0", "x = load($0)"] {
            assert_eq!(lookup_ids(&cache, fixture, 0, AUTOMATIC), [id], "{fixture}");
        }
        for fixture in ["x =$0", "x = s$0", "y = 1\nx = lo$0"] {
            assert_eq!(lookup_ids(&cache, fixture, 0, AUTOMATIC), [], "{fixture}");
        }
    }

    #[test]
    fn stale_prediction_is_reused_only_while_it_is_shown_and_typed() {
        let mut cache = PredictionCache::default();
        let id = insert_prediction(&mut cache, "x = $0");
        assert_eq!(lookup_ids(&cache, "x = l$0", 1, AUTOMATIC), []);
        cache[id].mark_shown(&parse_position("x = $0"), "load()", AUTOMATIC);
        assert_eq!(lookup_ids(&cache, "x = l$0", 1, AUTOMATIC), [id]);
        assert_eq!(lookup_ids(&cache, "x = l$0", 1, Trigger::Invoked), []);
    }

    #[test]
    fn least_recently_used_prediction_is_evicted() {
        let mut cache = PredictionCache::default();
        let [promoted, _] = ["a = $0", "b = $0"].map(|fixture| insert_prediction(&mut cache, fixture));
        cache.promote(promoted);
        assert_eq!(cache.find_active(&parse_position("a = l$0")), Some(promoted));
        for index in 1..CACHE_CAPACITY.get() {
            insert_prediction(&mut cache, &format!("c{index} = $0"));
        }
        assert_eq!(lookup_ids(&cache, "a = $0", 0, AUTOMATIC), [promoted]);
        assert_eq!(lookup_ids(&cache, "b = $0", 0, AUTOMATIC), []);
    }
}
