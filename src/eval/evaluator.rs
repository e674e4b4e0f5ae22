//! The ablation study: generates each sampled line or function body once per variant.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use fastrand::Rng;

use super::harness::EvalHarness;
use super::masking::{LineGroup, MaskExtent};
use super::measurements::{
    BodyResult, CONFIDENCE_THRESHOLDS, DraftComparison, ExactMatches, LineResult, Measurements, ShownSuggestion,
    Timing, TriggerResult,
};
use super::report::Report;
use super::sample_kinds::{MAX_BODY_LINES, SampleKind};
use super::sampling::{LineGroups, sample_groups, sample_groups_of_kind};
use super::variants::{Subject, Variant};
use crate::completion::{
    AblationConfig, CursorPosition, GeneratedLine, Prediction, Prompt, RejectionList, TokenBudget, Trigger,
    postprocess_line, select_suggestion,
};
use crate::index::Snapshot;
use crate::progress::{Progress, ProgressTask};

const LINES_PER_GROUP: usize = 12;
/// Decoding a whole line without drafts is slow, so only every nth line is compared.
const DRAFT_COMPARISON_INTERVAL: usize = 5;

pub struct Evaluator<'a> {
    harness: EvalHarness<'a>,
    budget: TokenBudget,
    rng: Rng,
    measurements: Measurements,
}

struct EvalCase {
    /// The cursor in the masked document.
    position: CursorPosition,
    /// The end of the line in the unmasked document.
    reference_end: CursorPosition,
    reference: String,
}

/// The ways in which one line is masked.
struct LineCases {
    line_masked: EvalCase,
    function_masked: EvalCase,
    at_member: Option<EvalCase>,
}

impl EvalCase {
    fn new(group: &LineGroup, reference: Range<usize>, extent: MaskExtent) -> Self {
        Self {
            position: group.mask_from(reference.start, extent),
            reference_end: group.get_position(reference.end),
            reference: group.document.text[reference].to_owned(),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(harness: EvalHarness<'a>, budget: TokenBudget, seed: u64) -> Self {
        Self { harness, budget, rng: Rng::with_seed(seed), measurements: Measurements::default() }
    }

    /// Evaluates up to `max_count` lines or bodies of one project, and returns their number.
    pub fn evaluate_project(
        &mut self,
        subject: Subject,
        index: &Snapshot,
        max_count: usize,
        progress: &dyn Progress,
    ) -> Result<usize> {
        let task = ProgressTask::begin(progress, "Evaluating", max_count as u64);
        let mut groups = self.sample_subject(subject, index);
        let mut count = 0;
        while count < max_count
            && let Some(group) = groups.next()
        {
            count += match subject {
                Subject::Bodies => self.evaluate_body(&group, index).map(|()| 1)?,
                _ => self.evaluate_group(subject, &group, max_count - count, index)?,
            };
            task.set_position(count as u64);
        }
        Ok(count)
    }

    pub fn build_report(&self) -> Report {
        Report::new(&self.measurements)
    }

    fn sample_subject(&mut self, subject: Subject, index: &Snapshot) -> LineGroups {
        let kind = match subject {
            Subject::Lines => return sample_groups(index, LINES_PER_GROUP, &mut self.rng),
            Subject::Members => SampleKind::SingleUseMember,
            Subject::Comments => SampleKind::AfterComment,
            Subject::Bodies => SampleKind::DocumentedBody,
        };
        sample_groups_of_kind(index, kind, 1, &mut self.rng)
    }

    /// Evaluates up to `max_count` lines of `group`, and returns their number.
    fn evaluate_group(
        &mut self,
        subject: Subject,
        group: &LineGroup,
        max_count: usize,
        index: &Snapshot,
    ) -> Result<usize> {
        let lines: Vec<_> = group.lines.iter().filter(|line| group.is_scored(line)).take(max_count).collect();
        // Too few scored lines do not justify the cost of prefilling the prompts.
        if 3 * lines.len() < group.lines.len().min(max_count) {
            return Ok(0);
        }
        let numbered_lines = (self.get_line_results(subject).len()..).zip(lines);
        let cases: Vec<_> =
            numbered_lines.map(|(line_index, line)| self.create_cases(subject, group, line, line_index)).collect();

        let mut results: Vec<LineResult> = cases.iter().map(|_| Vec::new()).collect();
        let prompts = self.build_prompts(group, subject.variants(), index)?;
        for (prompt_index, (prompt, variants)) in prompts.into_iter().enumerate() {
            self.harness.slot.set_prompt(prompt);
            for (line_cases, result) in cases.iter().zip(&mut results) {
                for variant in &variants {
                    result.push(self.evaluate_line(line_cases, variant.ablation, index)?);
                }
                if prompt_index == 0 && subject == Subject::Lines {
                    self.evaluate_automatic_trigger(&line_cases.line_masked, index)?;
                }
            }
        }
        self.get_line_results(subject).extend(results);
        Ok(cases.len())
    }

    fn get_line_results(&mut self, subject: Subject) -> &mut Vec<LineResult> {
        match subject {
            Subject::Lines => &mut self.measurements.lines,
            Subject::Members => &mut self.measurements.members,
            Subject::Comments => &mut self.measurements.comments,
            Subject::Bodies => unreachable!("bodies are not scored by line"),
        }
    }

    fn create_cases(
        &mut self,
        subject: Subject,
        group: &LineGroup,
        line: &Range<usize>,
        line_index: usize,
    ) -> LineCases {
        let content = group.trim_line(line);
        // Every second line has up to half of it typed. A line below a comment must come from the comment alone.
        let has_prefix = line_index % 2 == 1 && subject != Subject::Comments;
        let prefix_length = if has_prefix { self.rng.usize(1..content.len() / 2) } else { 0 };
        let cursor = group.document.text.floor_char_boundary(content.start + prefix_length);
        LineCases {
            line_masked: EvalCase::new(group, cursor..content.end, MaskExtent::RestOfLine),
            function_masked: EvalCase::new(group, cursor..content.end, MaskExtent::RestOfFunction),
            at_member: (subject == Subject::Members)
                .then(|| EvalCase::new(group, group.sampled_offset..content.end, MaskExtent::RestOfLine)),
        }
    }

    /// Builds each variant's prompt, and merges adjacent variants whose prompts have the same tokens.
    fn build_prompts<'v>(
        &mut self,
        group: &LineGroup,
        variants: &'v [Variant],
        index: &Snapshot,
    ) -> Result<Vec<(Prompt, Vec<&'v Variant>)>> {
        let position = group.mask_group(MaskExtent::RestOfFunction);
        let mut prompts: Vec<(Prompt, Vec<&Variant>)> = Vec::new();
        let mut previous_tokens = None;
        for variant in variants {
            let context = if variant.has_retrieved_context { self.budget.context } else { 0 };
            let budget = TokenBudget { context, ..self.budget };
            let prompt = self.harness.build_prompt(&position, index, variant.ablation, budget)?;
            let tokens = prompt.encode(&position, &self.harness.models.vocabulary).map(|encoded| encoded.tokens);
            match prompts.last_mut() {
                Some((_, merged_variants)) if tokens == previous_tokens => merged_variants.push(variant),
                _ => prompts.push((prompt, vec![variant])),
            }
            previous_tokens = tokens;
        }
        Ok(prompts)
    }

    fn evaluate_line(&mut self, cases: &LineCases, ablation: AblationConfig, index: &Snapshot) -> Result<ExactMatches> {
        let mut check = |case| self.check_exact_match(case, ablation, index);
        Ok(ExactMatches {
            line_masked: check(&cases.line_masked)?,
            function_masked: check(&cases.function_masked)?,
            at_member: cases.at_member.as_ref().map_or(Ok(false), check)?,
        })
    }

    /// Stops decoding at the first token that differs from the reference.
    fn check_exact_match(&mut self, case: &EvalCase, ablation: AblationConfig, index: &Snapshot) -> Result<bool> {
        let EvalCase { position, reference_end, reference } = case;
        self.harness.prefill_up_to(reference_end)?;
        let mut generator = self.harness.create_generator(position, index, ablation);
        let line = generator.generate_line(position, |partial| reference.as_bytes().starts_with(&partial.bytes))?;
        Ok(line.is_complete()
            && line.bytes == reference.as_bytes()
            && postprocess_line(position, reference) == reference)
    }

    /// Records the suggestion at each confidence threshold, and periodically the cost of decoding without drafts.
    fn evaluate_automatic_trigger(&mut self, case: &EvalCase, index: &Snapshot) -> Result<()> {
        let EvalCase { position, reference, .. } = case;
        let compares_drafts = self.measurements.automatic_triggers.len().is_multiple_of(DRAFT_COMPARISON_INTERVAL);
        // Only a comparison needs the tokens below the lowest threshold, which are never shown.
        let min_confidence = if compares_drafts { 0.0 } else { CONFIDENCE_THRESHOLDS[0] };
        let (line, with_drafts) = self.time_generation(position, AblationConfig::FULL, min_confidence, index)?;
        if compares_drafts {
            let ablation = AblationConfig { drafts: false, ..AblationConfig::FULL };
            let (undrafted_line, without_drafts) = self.time_generation(position, ablation, min_confidence, index)?;
            let divergence_margin = find_divergence_margin(&undrafted_line, &line);
            self.measurements.draft_comparisons.push(DraftComparison {
                with_drafts,
                without_drafts,
                divergence_margin,
            });
        }
        let (prediction, rejections) = (Prediction::new(position.clone(), 0, line), RejectionList::default());
        let suggestions = CONFIDENCE_THRESHOLDS.map(|confidence| {
            let text =
                select_suggestion(&prediction, position, Trigger::Automatic { confidence }, &rejections).ok()?.text;
            Some(ShownSuggestion { length: text.len(), is_correct: reference.starts_with(&text) })
        });
        self.measurements.automatic_triggers.push(TriggerResult { suggestions, reference_length: reference.len() });
        Ok(())
    }

    /// Generates a line from a KV cache that holds only the preceding lines.
    fn time_generation(
        &mut self,
        position: &CursorPosition,
        ablation: AblationConfig,
        min_confidence: f32,
        index: &Snapshot,
    ) -> Result<(GeneratedLine, Timing)> {
        let EvalHarness { models, slot, .. } = &mut self.harness;
        let line_start =
            slot.encode(position, &models.vocabulary).map_or(0, |encoded| encoded.find_line_start(&models.vocabulary));
        slot.kv_cache.truncate(line_start.saturating_sub(1));
        let (start_time, initial_pass_count) = (Instant::now(), models.backbone.forward_pass_count);
        let mut generator = self.harness.create_generator(position, index, ablation);
        let line = generator.generate_line(position, |partial| partial.confidence() >= min_confidence)?;
        let forward_pass_count = self.harness.models.backbone.forward_pass_count - initial_pass_count;
        Ok((line, Timing { forward_pass_count, milliseconds: start_time.elapsed().as_secs_f64() * 1e3 }))
    }

    fn evaluate_body(&mut self, group: &LineGroup, index: &Snapshot) -> Result<()> {
        let position = group.mask_from(group.sampled_offset, MaskExtent::RestOfFunction);
        let prompt_position = group.mask_group(MaskExtent::RestOfFunction);
        let text = &group.document.text;
        let reference = text[group.sampled_offset..text.len() - position.text_below().len()].to_owned();
        let mut generated = Vec::new();
        for variant in Subject::Bodies.variants() {
            let prompt = self.harness.build_prompt(&prompt_position, index, variant.ablation, self.budget)?;
            self.harness.slot.set_prompt(prompt);
            generated.push(self.harness.generate_block(&position, index, variant.ablation, 1, MAX_BODY_LINES)?);
        }
        self.measurements.bodies.push(BodyResult { reference, generated });
        Ok(())
    }
}

/// The probability margin in `line` at the first token that differs from `other`.
fn find_divergence_margin(line: &GeneratedLine, other: &GeneratedLine) -> Option<f32> {
    let mut choices = line.choices.iter().zip(&other.choices);
    choices.find_map(|(choice, other_choice)| (choice.token != other_choice.token).then_some(choice.margin))
}
