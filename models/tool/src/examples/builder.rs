//! Runs the backbone and the retriever over a line group with teacher forcing, and records their outputs.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use half::f16;
use retrograph::completion::retrieval::NextTokenDistribution;
use retrograph::completion::{Prompt, ReadDeadline, TokenBudget, split_token_runs};
use retrograph::eval::{EvalHarness, LineGroup, MaskExtent};
use retrograph::index::Snapshot;
use retrograph::model::retrocode::MAX_LINE_STATES;
use retrograph::model::{Token, Vocabulary};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::augmentation::Augmenter;
use super::shard::{LineMetadata, Shard};
use crate::project::Project;
use crate::tensors::{convert_to_f16, write_atomically};

pub struct ExampleBuilder<'a> {
    pub harness: EvalHarness<'a>,
    pub project: &'a Project,
    /// Caches hidden states, which dominate the cost and do not depend on the features.
    pub states_directory: &'a Path,
}

/// The inputs that all lines of a group share.
struct EncodedGroup<'a> {
    group: &'a LineGroup,
    index: Snapshot,
    prompt: Prompt,
    /// The prompt followed by the group's lines.
    tokens: Vec<Token>,
    /// One row for each of `tokens[first_state_index..]`.
    hidden_states: Vec<f32>,
    first_state_index: usize,
}

impl ExampleBuilder<'_> {
    pub fn add_group(&mut self, shard: &mut Shard, group: &LineGroup, augmenter: &mut Augmenter) -> Result<()> {
        let Some(encoded) = self.encode_group(group, augmenter)? else { return Ok(()) };
        let lines: Vec<_> =
            group.lines.iter().filter(|line| group.is_code(line) || augmenter.should_keep_comment_line()).collect();
        lines.into_iter().try_for_each(|line| self.add_line(shard, &encoded, line, augmenter))
    }

    /// Omits the lines that exceed the KV cache, and returns `None` if no line fits.
    fn encode_group<'g>(
        &mut self,
        group: &'g LineGroup,
        augmenter: &mut Augmenter,
    ) -> Result<Option<EncodedGroup<'g>>> {
        let index = augmenter.sample_index(&self.project.index, &group.document.path);
        let position = group.mask_group(MaskExtent::RestOfFunction);
        let prompt = if augmenter.should_shorten_window() {
            Prompt::without_context(&position, self.harness.models)
        } else {
            // The window grows with each line of the group, so it starts at half the size of a request's.
            let budget = TokenBudget { window: self.project.budget.window / 2, ..self.project.budget };
            self.harness.build_prompt(&position, &index, self.project.ablation, budget)?
        };
        self.harness.slot.set_prompt(prompt.clone());

        let vocabulary = &self.harness.models.vocabulary;
        let before_group = prompt.encode(&group.get_position(group.trim_line(&group.lines[0]).start), vocabulary);
        let after_group = group.lines.iter().rev().find_map(|line| {
            prompt.encode(&group.get_position(group.trim_line(line).end).with_line_break(0, 0), vocabulary)
        });
        let (Some(before_group), Some(after_group)) = (before_group, after_group) else { return Ok(None) };
        let (tokens, first_state_index) = (after_group.tokens, before_group.tokens.len() - 1);
        let hidden_states = self.get_or_compute_states(&tokens, first_state_index)?;
        Ok(Some(EncodedGroup { group, index, prompt, tokens, hidden_states, first_state_index }))
    }

    /// Always returns values that were rounded to f16, so that a cache hit equals a miss.
    fn get_or_compute_states(&mut self, tokens: &[Token], first_index: usize) -> Result<Vec<f32>> {
        let key = xxh3_64_with_seed(bytemuck::cast_slice(tokens), first_index as u64);
        let path = self.states_directory.join(format!("{key:016x}.f16"));
        if !path.exists() {
            let EvalHarness { models, slot, .. } = &mut self.harness;
            models.backbone.prefill(&mut slot.kv_cache, tokens, None)?;
            let states: Vec<_> = convert_to_f16(slot.kv_cache.hidden_states(first_index..tokens.len())).collect();
            write_atomically(&path, bytemuck::cast_slice(&states))?;
        }
        Ok(bytemuck::pod_collect_to_vec::<u8, f16>(&fs::read(path)?).into_iter().map(f16::to_f32).collect())
    }

    /// Skips a line whose prompt tokens are not a prefix of the group's tokens.
    fn add_line(
        &mut self,
        shard: &mut Shard,
        encoded: &EncodedGroup,
        line: &Range<usize>,
        augmenter: &mut Augmenter,
    ) -> Result<()> {
        let EvalHarness { models, context_provider, request_factory, .. } = &mut self.harness;
        let vocabulary = Arc::clone(&models.vocabulary);
        let extent = augmenter.sample_mask_extent();
        let position = &encoded.group.mask_from(encoded.group.trim_line(line).start, extent);
        let Some(mut prompt_tokens) = encoded.prompt.encode(position, &vocabulary) else { return Ok(()) };
        let remaining_tokens = encoded.tokens.strip_prefix(&prompt_tokens.tokens[..]);
        let Some(targets) = remaining_tokens.and_then(|tokens| extract_targets(tokens, &vocabulary)) else {
            return Ok(());
        };
        let hidden_size = models.backbone.embeddings.hidden_size;
        let first_row = prompt_tokens.tokens.len() - 1 - encoded.first_state_index;
        let hidden_states = &encoded.hidden_states[first_row * hidden_size..][..targets.len() * hidden_size];

        let ablation = augmenter.sample_ablation(self.project.ablation);
        context_provider.set_ablation(ablation);
        let request = &request_factory.create_request(position, &encoded.index);
        let line_context = context_provider.get_line_context(request, models)?;
        let read_deadline = ReadDeadline::Cancellation(request.cancellation);
        let (mut retriever, _) = context_provider.create_retriever(request, &line_context, &read_deadline, &vocabulary);
        let metadata = LineMetadata {
            target_count: targets.len(),
            is_scored: encoded.group.is_scored(line),
            has_code_below: extent == MaskExtent::RestOfLine,
            has_pending_intent: line_context.semantic.pending_intent().is_some(),
        };
        shard.add_line(metadata, hidden_states, retriever.intent_states().unwrap_or_default());

        let logits = models.backbone.compute_logits(hidden_states)?;
        let mut logit_rows = logits.iter().enumerate();
        for word in split_token_runs(&targets, &vocabulary) {
            if let Some(healing_prefix) = augmenter.sample_healing_prefix(word, &vocabulary) {
                prompt_tokens.healing_prefix = healing_prefix;
            }
            for (&target, (token_index, logits)) in word.iter().zip(&mut logit_rows) {
                if token_index % ablation.chunk_tokens == 0 {
                    shard.add_neighbours(&retriever.fetch_neighbour_tokens(&prompt_tokens)?);
                }
                let distribution = NextTokenDistribution::new(logits, &prompt_tokens.healing_prefix, &vocabulary);
                shard.add_position(&retriever.collect_candidates(&prompt_tokens, &distribution)?, target);
                prompt_tokens.push(target, &vocabulary);
            }
        }
        Ok(())
    }
}

/// The tokens up to and including the first line break, which is canonicalized. At most [`MAX_LINE_STATES`] are kept.
fn extract_targets(tokens: &[Token], vocabulary: &Vocabulary) -> Option<Vec<Token>> {
    let break_index = tokens.iter().position(|&token| vocabulary.has_line_break(token))?;
    let line_break = vocabulary.canonicalize(tokens[break_index]);
    Some(tokens[..break_index].iter().copied().chain([line_break]).take(MAX_LINE_STATES).collect())
}
