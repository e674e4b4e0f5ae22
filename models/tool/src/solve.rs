//! `lab solve`: generates a solution for each benchmark task, and scores the solutions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use retrograph::cli::CommandContext;
use retrograph::completion::retrieval::NextTokenDistribution;
use retrograph::completion::{CursorPosition, Prompt};
use retrograph::eval::{EvalHarness, LineGroup, MaskExtent, compute_bleu};
use retrograph::index::Searcher;
use retrograph::model::{Models, Vocabulary};
use retrograph::progress::ProgressTask;
use retrograph::syntax::Language;
use serde::Serialize;

use crate::project::{Project, ProjectArguments};
use crate::tasks::Task;

/// Large enough that a long task description is not truncated.
const WINDOW_TOKENS: usize = 1024;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    project: ProjectArguments,
    /// The maximum number of lines in a solution
    #[arg(long = "lines", default_value_t = 1)]
    max_lines: usize,
    /// The beam width for the first line
    #[arg(long = "beam", default_value_t = 1)]
    beam_width: usize,
    /// Also report the log-likelihood of the reference under the backbone
    #[arg(long)]
    likelihood: bool,
}

#[derive(Serialize)]
pub struct Report {
    bleu: f64,
    /// RETRO's r(C) in percent: the mean fraction of a reference chunk that occurs contiguously in the index.
    overlap: f64,
    mean_ms: f64,
    #[serde(rename = "answers")]
    solutions: Vec<Solution>,
}

#[derive(Serialize)]
struct Solution {
    text: String,
    /// The reference's total log-likelihood and its token count.
    likelihood: Option<(f32, usize)>,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<Report> {
    let (project, mut models) = arguments.project.load(context)?;
    let tasks = project.tasks.as_ref().context("`lab solve` requires --tasks")?;
    let mut harness = EvalHarness::new(&mut models)?;
    let progress = ProgressTask::begin(&context.progress, "Solving", tasks.len() as u64);
    let (mut solutions, mut overlaps, mut duration) = (Vec::new(), Vec::new(), Duration::ZERO);
    for task in tasks {
        let group = task.to_line_group()?;
        let start_time = Instant::now();
        let reference = task.prefix.len()..task.prefix.len() + task.reference.len();
        let position = CursorPosition::new(Arc::new(group.document.apply_edit(reference.clone(), "")), reference.start);
        let prompt = build_prompt(&mut harness, &project, task, &group)?;
        harness.slot.set_prompt(prompt);
        let Arguments { beam_width, max_lines, .. } = *arguments;
        let text = harness.generate_block(&position, &project.index, project.ablation, beam_width, max_lines)?;
        duration += start_time.elapsed();

        let likelihood = arguments
            .likelihood
            .then(|| compute_log_likelihood(&mut harness, &position, &group.get_position(reference.end)))
            .transpose()?;
        solutions.push(Solution { text, likelihood });
        overlaps.extend(compute_overlaps(&project, task, group.document.language, &harness.models.vocabulary));
        progress.set_position(solutions.len() as u64);
    }
    let pairs = solutions.iter().zip(tasks).map(|(solution, task)| (solution.text.as_str(), task.reference.as_str()));
    Ok(Report {
        bleu: compute_bleu(pairs),
        overlap: 100.0 * overlaps.iter().sum::<f64>() / overlaps.len() as f64,
        mean_ms: 1e3 * duration.as_secs_f64() / tasks.len() as f64,
        solutions,
    })
}

fn build_prompt(harness: &mut EvalHarness, project: &Project, task: &Task, group: &LineGroup) -> Result<Prompt> {
    let position = group.mask_group(MaskExtent::RestOfLine);
    let Some(fixed_context) = &task.fixed_context else {
        return harness.build_prompt(&position, &project.index, project.ablation, project.budget);
    };
    let context = fixed_context.load(group.document.language, harness.models)?;
    Ok(Prompt::new(&position, WINDOW_TOKENS, context, harness.models))
}

/// Returns the log-likelihood and the token count of the text between `start` and `end`.
fn compute_log_likelihood(
    harness: &mut EvalHarness,
    start: &CursorPosition,
    end: &CursorPosition,
) -> Result<(f32, usize)> {
    let EvalHarness { models, slot, .. } = harness;
    let Models { backbone, vocabulary, .. } = &mut **models;
    let (prompt, sequence) =
        slot.encode(start, vocabulary).zip(slot.encode(end, vocabulary)).context("the task exceeds the KV cache")?;
    let (first_target, tokens) = (prompt.tokens.len(), sequence.into_tokens(vocabulary));
    backbone.prefill(&mut slot.kv_cache, &tokens, None)?;
    let logits = backbone.compute_logits(slot.kv_cache.hidden_states(first_target - 1..tokens.len() - 1))?;
    let log_probabilities = logits
        .iter()
        .zip(&tokens[first_target..])
        .map(|(logits, &token)| NextTokenDistribution::new(logits, &[], vocabulary).token_probability(token).ln());
    Ok((log_probabilities.sum(), logits.len()))
}

/// For each chunk of the reference, the length of its longest match in the index as a fraction of the chunk.
fn compute_overlaps(project: &Project, task: &Task, language: Language, vocabulary: &Vocabulary) -> Vec<f64> {
    let searcher = Searcher::new(&project.index, language, vocabulary).excluding_lines(&task.path, 0, 0);
    let tokens = vocabulary.encode(&task.reference);
    let overlaps = tokens.chunks(project.ablation.chunk_tokens).map(|chunk| {
        let matches = (1..=chunk.len()).flat_map(|end| searcher.find_longest_matches(&chunk[..end], 1, |_| true));
        matches.map(|suffix_match| suffix_match.length).max().unwrap_or(0) as f64 / chunk.len() as f64
    });
    overlaps.collect()
}
