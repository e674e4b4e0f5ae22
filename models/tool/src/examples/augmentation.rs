//! Random variations that expose the layers to the conditions of real requests.

use std::path::Path;

use fastrand::Rng;
use retrograph::completion::AblationConfig;
use retrograph::eval::MaskExtent;
use retrograph::index::{IndexedFile, Snapshot};
use retrograph::model::{Token, Vocabulary};

/// Rates per line group.
const SMALL_PROJECT_RATE: f32 = 0.2;
const SHORT_WINDOW_RATE: f32 = 0.25;
/// Rates per line.
const COMMENT_LINE_RATE: f32 = 0.15;
const LINE_MASK_RATE: f32 = 0.5;
const COMPONENT_DROPOUT_RATE: f32 = 0.06;
/// Rate per word.
const PARTIAL_WORD_RATE: f32 = 0.15;
/// The mean number of other files that a small project retains.
const SMALL_PROJECT_FILE_COUNT: f32 = 4.0;

pub struct Augmenter {
    rng: Rng,
    is_enabled: bool,
}

impl Augmenter {
    pub fn new(seed: u64, is_enabled: bool) -> Self {
        Self { rng: Rng::with_seed(seed), is_enabled }
    }

    /// Returns `index`, or a subset with `current_path` and a few other files.
    pub fn sample_index(&mut self, index: &Snapshot, current_path: &Path) -> Snapshot {
        let mut index = index.clone();
        if self.sample_event(SMALL_PROJECT_RATE) {
            let retention_rate = SMALL_PROJECT_FILE_COUNT / index.files().count() as f32;
            let salt = self.rng.u64(..);
            let hash_file = |file: &IndexedFile| Rng::with_seed(salt ^ file.tokens.len() as u64).f32();
            index.retain(|file| file.has_path(current_path) || hash_file(file) < retention_rate);
        }
        index
    }

    pub fn should_shorten_window(&mut self) -> bool {
        self.sample_event(SHORT_WINDOW_RATE)
    }

    pub fn should_keep_comment_line(&mut self) -> bool {
        self.sample_event(COMMENT_LINE_RATE)
    }

    pub fn sample_mask_extent(&mut self) -> MaskExtent {
        if self.sample_event(LINE_MASK_RATE) { MaskExtent::RestOfLine } else { MaskExtent::RestOfFunction }
    }

    /// Disables each retrieval component independently, and also the intent and the hybrid database together.
    pub fn sample_ablation(&mut self, base: AblationConfig) -> AblationConfig {
        let [neighbours, graph, member_lists, expert, intent, hybrid, intent_and_hybrid] =
            std::array::from_fn(|_| !self.sample_event(COMPONENT_DROPOUT_RATE));
        AblationConfig {
            neighbours,
            graph,
            member_lists,
            expert,
            intent: intent && intent_and_hybrid,
            hybrid: base.hybrid && hybrid && intent_and_hybrid,
            ..base
        }
    }

    /// Returns a non-empty prefix of the bytes of `word`, if the user is simulated to have typed one.
    pub fn sample_healing_prefix(&mut self, word: &[Token], vocabulary: &Vocabulary) -> Option<Vec<u8>> {
        if vocabulary.has_line_break(word[0]) || !self.sample_event(PARTIAL_WORD_RATE) {
            return None;
        }
        let mut bytes: Vec<u8> =
            word.iter().flat_map(|&token| vocabulary.bytes_before_line_break(token)).copied().collect();
        bytes.truncate(self.rng.usize(1..=bytes.len()));
        Some(bytes)
    }

    fn sample_event(&mut self, probability: f32) -> bool {
        self.is_enabled && self.rng.f32() < probability
    }
}
