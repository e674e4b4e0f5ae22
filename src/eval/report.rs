//! Aggregates the measurements. The serialized form is the stable output of `retrograph eval --json`.

use serde::Serialize;

use super::bleu::compute_bleu;
use super::measurements::{
    BodyResult, CONFIDENCE_THRESHOLDS, DraftComparison, ExactMatches, LineResult, Measurements, Timing, TriggerResult,
};
use super::variants::{Subject, Variant};

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub(super) lines: LineTable,
    pub(super) drafts: DraftSummary,
    #[serde(rename = "while_typing")]
    pub(super) automatic_trigger: Vec<TriggerRow>,
    #[serde(rename = "uncalled_members")]
    pub(super) members: LineTable,
    #[serde(rename = "after_comments")]
    pub(super) comments: LineTable,
    pub(super) bodies: BodyTable,
}

#[derive(Serialize)]
pub struct LineTable {
    #[serde(rename = "lines")]
    pub line_count: usize,
    pub variants: Vec<LineRow>,
}

#[derive(Serialize)]
pub struct LineRow {
    pub name: &'static str,
    #[serde(rename = "line_missing")]
    pub line_masked: Score,
    #[serde(rename = "function_unwritten")]
    pub function_masked: Score,
    #[serde(rename = "at_the_member", skip_serializing_if = "Option::is_none")]
    pub at_member: Option<Score>,
}

/// All values are percentages of the lines.
#[derive(Serialize)]
pub struct Score {
    pub exact: f64,
    /// The mean paired difference from the first variant.
    pub difference: f64,
    /// The standard error of `difference`.
    pub standard_error: f64,
}

#[derive(Serialize)]
pub struct TriggerRow {
    pub confidence: f32,
    /// The percentage of lines that get a suggestion.
    pub shown: f64,
    /// The percentage of shown suggestions that are correct.
    #[serde(rename = "right")]
    pub precision: f64,
    /// The percentage of reference characters that correct suggestions cover.
    pub saved: f64,
}

#[derive(Serialize)]
pub struct DraftSummary {
    #[serde(rename = "lines")]
    pub line_count: usize,
    pub with: DecodingCost,
    pub without: DecodingCost,
    /// One entry per line whose text differs, in ascending order. A small margin indicates a rounding tie.
    #[serde(rename = "parting_leads")]
    pub divergence_margins: Vec<f32>,
}

#[derive(Serialize)]
pub struct DecodingCost {
    pub mean_passes: f64,
    pub median_ms: f64,
}

#[derive(Serialize)]
pub struct BodyTable {
    #[serde(rename = "functions")]
    pub function_count: usize,
    pub variants: Vec<BodyRow>,
}

#[derive(Serialize)]
pub struct BodyRow {
    pub name: &'static str,
    pub bleu: f64,
    /// The percentage of bodies that equal the reference, ignoring whitespace.
    pub exact: f64,
}

impl Report {
    pub(super) fn new(measurements: &Measurements) -> Self {
        let threshold_indices = 0..CONFIDENCE_THRESHOLDS.len();
        Self {
            lines: LineTable::new(Subject::Lines, &measurements.lines),
            drafts: DraftSummary::new(&measurements.draft_comparisons),
            automatic_trigger: threshold_indices
                .map(|index| TriggerRow::new(&measurements.automatic_triggers, index))
                .collect(),
            members: LineTable::new(Subject::Members, &measurements.members),
            comments: LineTable::new(Subject::Comments, &measurements.comments),
            bodies: BodyTable::new(&measurements.bodies),
        }
    }
}

impl LineTable {
    fn new(subject: Subject, results: &[LineResult]) -> Self {
        let build_row = |(index, variant): (usize, &Variant)| LineRow {
            name: variant.name,
            line_masked: Score::new(results, index, |matches| matches.line_masked),
            function_masked: Score::new(results, index, |matches| matches.function_masked),
            at_member: (subject == Subject::Members).then(|| Score::new(results, index, |matches| matches.at_member)),
        };
        Self { line_count: results.len(), variants: subject.variants().iter().enumerate().map(build_row).collect() }
    }
}

impl Score {
    fn new(results: &[LineResult], variant_index: usize, is_exact: fn(&ExactMatches) -> bool) -> Self {
        let to_percent = |matches: &ExactMatches| 100.0 * f64::from(is_exact(matches));
        let paired_difference = |result: &LineResult| to_percent(&result[variant_index]) - to_percent(&result[0]);
        let difference = compute_mean(results, paired_difference);
        let variance = compute_mean(results, |result| (paired_difference(result) - difference).powi(2));
        Self {
            exact: compute_mean(results, |result| to_percent(&result[variant_index])),
            difference,
            standard_error: (variance / results.len().max(1) as f64).sqrt(),
        }
    }
}

impl TriggerRow {
    fn new(results: &[TriggerResult], threshold_index: usize) -> Self {
        let get_correct_length = |result: &TriggerResult| {
            result.suggestions[threshold_index].filter(|shown| shown.is_correct).map(|shown| shown.length as f64)
        };
        let shown_rate = compute_mean(results, |result| f64::from(result.suggestions[threshold_index].is_some()));
        let correct_rate = compute_mean(results, |result| f64::from(get_correct_length(result).is_some()));
        let mean_saved_length = compute_mean(results, |result| get_correct_length(result).unwrap_or(0.0));
        let mean_reference_length = compute_mean(results, |result| result.reference_length as f64);
        Self {
            confidence: CONFIDENCE_THRESHOLDS[threshold_index],
            shown: 100.0 * shown_rate,
            precision: 100.0 * correct_rate / shown_rate.max(f64::EPSILON),
            saved: 100.0 * mean_saved_length / mean_reference_length.max(f64::EPSILON),
        }
    }
}

impl DraftSummary {
    fn new(comparisons: &[DraftComparison]) -> Self {
        let mut divergence_margins: Vec<f32> =
            comparisons.iter().filter_map(|comparison| comparison.divergence_margin).collect();
        divergence_margins.sort_by(f32::total_cmp);
        Self {
            line_count: comparisons.len(),
            with: DecodingCost::new(comparisons.iter().map(|comparison| &comparison.with_drafts).collect()),
            without: DecodingCost::new(comparisons.iter().map(|comparison| &comparison.without_drafts).collect()),
            divergence_margins,
        }
    }
}

impl DecodingCost {
    fn new(mut timings: Vec<&Timing>) -> Self {
        timings.sort_by(|left, right| left.milliseconds.total_cmp(&right.milliseconds));
        Self {
            mean_passes: compute_mean(&timings, |timing| timing.forward_pass_count as f64),
            median_ms: timings.get(timings.len() / 2).map_or(0.0, |timing| timing.milliseconds),
        }
    }
}

impl BodyTable {
    fn new(results: &[BodyResult]) -> Self {
        let build_row = |(index, variant): (usize, &Variant)| BodyRow {
            name: variant.name,
            bleu: compute_bleu(results.iter().map(|body| (body.generated[index].as_str(), body.reference.as_str()))),
            exact: compute_mean(results, |body| {
                100.0 * f64::from(body.reference.split_whitespace().eq(body.generated[index].split_whitespace()))
            }),
        };
        let variants = Subject::Bodies.variants().iter().enumerate().map(build_row).collect();
        Self { function_count: results.len(), variants }
    }
}

/// Returns +0.0 for an empty slice, where `Iterator::sum` would give -0.0.
fn compute_mean<T>(items: &[T], get_value: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(get_value).fold(0.0, |sum, value| sum + value) / items.len().max(1) as f64
}
