//! `lab prompts`: exports prompts and their continuations, to train the backbone's adapter.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use fastrand::Rng;
use retrograph::cli::CommandContext;
use retrograph::completion::{AblationConfig, TokenBudget};
use retrograph::eval::{EvalHarness, LineGroup, MaskExtent};
use retrograph::model::SoftPrompt;
use retrograph::model::embedding_models::GRAPH_EMBEDDING_SIZE;

use crate::project::ProjectArguments;
use crate::tensors::TensorFile;

const LINES_PER_GROUP: usize = 28;
/// Short groups teach the model to stop where the text below the cursor begins.
const SHORT_GROUP_RATE: f32 = 0.2;
const SHORT_GROUP_LINES: Range<usize> = 1..6;
/// Requests may lack the retrieved context or the soft prompt, so some samples do too.
const CONTEXT_DROPOUT_RATE: f32 = 0.12;
const SOFT_PROMPT_DROPOUT_RATE: f32 = 0.15;
/// Shorter than in a request, since these tokens cost training time and do not contribute to the loss.
const WINDOW_TOKENS: Range<usize> = 32..224;
/// The other samples mask the rest of the function.
const LINE_MASK_RATE: f32 = 0.7;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    project: ProjectArguments,
    /// The number of prompts to write
    #[arg(long = "runs")]
    group_count: usize,
    /// The safetensors file to write
    #[arg(long)]
    output: PathBuf,
}

struct SampleOptions {
    ablation: AblationConfig,
    budget: TokenBudget,
    extent: MaskExtent,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<()> {
    let (project, mut models) = arguments.project.load(context)?;
    let groups = project.select_line_groups(LINES_PER_GROUP)?.take(arguments.group_count);
    let mut harness = EvalHarness::new(&mut models)?;
    harness.models.soft_prompt = Some(SoftPrompt::untrained());
    let mut rng = Rng::with_seed(0);
    let (mut tokens, mut samples, mut graph_embeddings) = (Vec::new(), Vec::new(), Vec::new());
    for mut group in groups {
        let mut options =
            SampleOptions { ablation: project.ablation, budget: project.budget, extent: MaskExtent::RestOfLine };
        if project.is_augmented() {
            augment_sample(&mut group, &mut options, &mut rng);
        }
        let start = group.mask_group(options.extent);
        let prompt = harness.build_prompt(&start, &project.index, options.ablation, options.budget)?;
        let last_line = group.trim_line(&group.lines[group.lines.len() - 1]);
        let end = group.get_position(last_line.end).with_line_break(0, 0);

        let vocabulary = &harness.models.vocabulary;
        let first_target = prompt.encode_unbounded(&start, vocabulary).into_tokens(vocabulary).len();
        let sequence = prompt.encode_unbounded(&end, vocabulary).tokens;
        samples.extend([sequence.len() as u32, first_target as u32]);
        tokens.extend(sequence);
        graph_embeddings
            .extend(prompt.soft_token.map_or(vec![0.0; GRAPH_EMBEDDING_SIZE], |token| token.graph_embedding));
    }
    // As an i32, the soft token's ID is negative.
    TensorFile::default()
        .add_i32("tokens", &tokens, &[])?
        .add_i32("samples", &samples, &[2])?
        .add_f32("keys", &graph_embeddings, &[GRAPH_EMBEDDING_SIZE])?
        .write(&arguments.output)
}

fn augment_sample(group: &mut LineGroup, options: &mut SampleOptions, rng: &mut Rng) {
    if rng.f32() < SHORT_GROUP_RATE {
        group.lines.truncate(rng.usize(SHORT_GROUP_LINES));
    }
    if rng.f32() < SOFT_PROMPT_DROPOUT_RATE {
        options.ablation.expert = false;
    }
    if rng.f32() < CONTEXT_DROPOUT_RATE {
        options.budget.context = 0;
    }
    options.budget.window = rng.usize(WINDOW_TOKENS);
    options.extent = if rng.f32() < LINE_MASK_RATE { MaskExtent::RestOfLine } else { MaskExtent::RestOfFunction };
}
