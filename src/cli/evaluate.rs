//! `retrograph eval`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{CommandContext, EmbeddingPolicy, canonicalize_directory};
use crate::completion::TokenBudget;
use crate::eval::{EvalHarness, Evaluator, Subject};
use crate::index::PassageEmbedder;

/// Each subject gets `--lines` divided by its divisor. Subjects that need a prompt for every case get fewer cases.
const CASE_COUNT_DIVISORS: [(Subject, usize); 4] =
    [(Subject::Lines, 1), (Subject::Members, 10), (Subject::Comments, 10), (Subject::Bodies, 25)];

#[derive(clap::Args)]
pub struct Arguments {
    /// The project directory. Multiple projects are indexed separately and their results are pooled
    #[arg(required = true, value_name = "DIR")]
    directories: Vec<PathBuf>,
    /// The total number of lines to evaluate. Members and comments get 1/10 as many cases, and bodies 1/25
    #[arg(long, default_value = "200")]
    lines: NonZeroUsize,
    /// Evaluate only this subject, with as many cases as --lines
    #[arg(long, value_name = "SUBJECT")]
    only: Option<Subject>,
    /// The random seed for sampling lines
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<String> {
    let roots: Vec<_> = arguments.directories.iter().map(|path| canonicalize_directory(path)).collect::<Result<_>>()?;
    let settings = context.load_settings(Some(&roots[0]))?;
    let mut models = context.load_models(&settings)?;
    let mut embedder = PassageEmbedder::from_models(&models);
    let budget = TokenBudget::from_settings(&settings, models.device());
    let mut evaluator = Evaluator::new(EvalHarness::new(&mut models)?, budget, arguments.seed);

    let mut remaining_counts = allocate_cases(arguments);
    let mut total_count = 0;
    for (project_index, root) in roots.iter().enumerate() {
        let settings = context.load_settings(Some(root))?;
        let index = context.build_snapshot(root, &settings, &mut embedder, EmbeddingPolicy::ComputeAll)?;
        for (subject, remaining_count) in remaining_counts.iter_mut().filter(|(_, count)| *count > 0) {
            let quota = remaining_count.div_ceil(roots.len() - project_index);
            let count = evaluator.evaluate_project(*subject, &index, quota, &context.progress)?;
            *remaining_count -= count;
            total_count += count;
        }
    }
    ensure!(total_count > 0, "there is not enough Python or C++ in {} to evaluate", roots[0].display());
    let report = evaluator.build_report();
    Ok(if arguments.json { serde_json::to_string_pretty(&report)? } else { report.to_string() })
}

/// Returns the number of cases for each subject, summed over all projects.
fn allocate_cases(arguments: &Arguments) -> Vec<(Subject, usize)> {
    let line_count = arguments.lines.get();
    match arguments.only {
        Some(subject) => vec![(subject, line_count)],
        None => CASE_COUNT_DIVISORS.iter().map(|&(subject, divisor)| (subject, line_count / divisor)).collect(),
    }
}
