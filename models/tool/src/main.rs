//! Exports training data and benchmark solutions for the Python package in `models/`. It calls the code that serves
//! requests, so training and serving cannot diverge.

mod examples;
mod graphs;
mod json_lines;
mod project;
mod prompts;
mod sentences;
mod solve;
mod tasks;
mod tensors;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use retrograph::cli::{CommandContext, TerminalProgress, print_output, run_main};

/// Exports training data and benchmark solutions for retrograph's models.
#[derive(Parser)]
struct Arguments {
    /// Override a setting, as in --set threads=1
    #[arg(long = "set", global = true, value_name = "KEY=VALUE")]
    setting_overrides: Vec<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Export training examples for the RETROcode layers
    Examples(examples::Arguments),
    /// Export other training data, or solve benchmark tasks
    #[command(subcommand)]
    Lab(LabCommand),
}

#[derive(Subcommand)]
enum LabCommand {
    /// Export the original, anonymized and truncated graphs of a project's functions
    Graphs(graphs::Arguments),
    /// Export the sentence embedding of each string in a JSON Lines file
    Sentences(sentences::Arguments),
    /// Export prompts and their continuations, to train the backbone's adapter
    Prompts(prompts::Arguments),
    /// Solve benchmark tasks, and print the solutions and their BLEU score as JSON
    Solve(solve::Arguments),
}

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet.
    unsafe { retrograph::platform::process::initialize_process() };
    run_main(|| dispatch_command(Arguments::parse()))
}

fn dispatch_command(Arguments { setting_overrides, command }: Arguments) -> Result<()> {
    let context = CommandContext { setting_overrides, progress: TerminalProgress::default() };
    match command {
        Command::Examples(arguments) => examples::run(&context, &arguments),
        Command::Lab(LabCommand::Graphs(arguments)) => graphs::run(&context, &arguments),
        Command::Lab(LabCommand::Sentences(arguments)) => sentences::run(&context, &arguments),
        Command::Lab(LabCommand::Prompts(arguments)) => prompts::run(&context, &arguments),
        Command::Lab(LabCommand::Solve(arguments)) => {
            let report = solve::run(&context, &arguments)?;
            Ok(print_output(&serde_json::to_string(&report)?)?)
        }
    }
}
