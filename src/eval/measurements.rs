//! The raw result of each evaluated case.

/// The values of the `confidence` setting at which the automatic trigger is evaluated.
pub const CONFIDENCE_THRESHOLDS: [f32; 6] = [0.4, 0.5, 0.6, 0.7, 0.8, 0.9];

#[derive(Default)]
pub struct Measurements {
    pub lines: Vec<LineResult>,
    pub members: Vec<LineResult>,
    pub comments: Vec<LineResult>,
    pub bodies: Vec<BodyResult>,
    pub automatic_triggers: Vec<TriggerResult>,
    pub draft_comparisons: Vec<DraftComparison>,
}

/// One entry per variant.
pub type LineResult = Vec<ExactMatches>;

/// Whether the generated line equals the reference, for each way of masking it.
pub struct ExactMatches {
    pub line_masked: bool,
    pub function_masked: bool,
    /// With the cursor at the member's name. Always false for lines that were not sampled for a member.
    pub at_member: bool,
}

pub struct BodyResult {
    pub reference: String,
    /// One entry per variant.
    pub generated: Vec<String>,
}

pub struct TriggerResult {
    /// One entry per confidence threshold.
    pub suggestions: [Option<ShownSuggestion>; CONFIDENCE_THRESHOLDS.len()],
    pub reference_length: usize,
}

#[derive(Clone, Copy)]
pub struct ShownSuggestion {
    pub length: usize,
    /// Whether the suggestion is a prefix of the reference.
    pub is_correct: bool,
}

/// One line, decoded with and without speculative drafts.
pub struct DraftComparison {
    pub with_drafts: Timing,
    pub without_drafts: Timing,
    /// The probability margin between the top two tokens at the first position where the two outputs differ.
    pub divergence_margin: Option<f32>,
}

pub struct Timing {
    pub forward_pass_count: usize,
    pub milliseconds: f64,
}
