//! Parses the command line and dispatches to a command.

use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use super::context::CommandContext;
use super::output::{print_output, run_main};
use super::progress::TerminalProgress;
use super::{complete, doctor, evaluate, graph, index, search, setup};
use crate::escape::{escape_text, needs_escape};
use crate::lsp;

const EXAMPLES: &str = "\
Examples:
  retrograph setup                           download the models
  retrograph doctor                          check the installation and the current project
  retrograph complete app.py:12:5 --explain  print a suggestion and its sources
  retrograph search \"retry a failed upload\"  find code by description
  retrograph --stdio                         run the language server

Settings are read from retrograph/config.toml in your configuration directory, from the project's .retrograph.toml, and
from --set. RETROGRAPH_CACHE sets the directory for models and indexes. RETROGRAPH_LOG=debug logs request timings.";

/// Completes Python and C++ from your own project, on your own machine.
#[derive(Parser)]
#[command(version, arg_required_else_help = true, after_help = EXAMPLES)]
struct Arguments {
    /// Run the language server on standard input and output
    #[arg(long, exclusive = true)]
    stdio: bool,
    /// Override a setting, for example --set threads=1
    #[arg(long = "set", global = true, value_name = "KEY=VALUE")]
    setting_overrides: Vec<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Download ONNX Runtime and the models ahead of the first start, with CUDA support if there is a GPU
    Setup(setup::Arguments),
    /// Check the device, the runtime, the models and a project's index, and suggest a fix for each problem
    Doctor(doctor::Arguments),
    /// Print the suggestion for a position in a file
    Complete(complete::Arguments),
    /// Find code in a project by description, or by similarity to a function
    Search(search::Arguments),
    /// Update a project's index, and list the skipped files
    Index(index::Arguments),
    /// Measure completion accuracy on a project's own lines, with each component disabled in turn
    Eval(evaluate::Arguments),
    /// Print the composed data-flow and control-flow graph of a file's functions
    Graph(graph::Arguments),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ExitCode {
    run_main(|| dispatch_command(parse_arguments()))
}

/// Escapes usage errors, which quote an argument that may be a project's file name from a shell glob.
fn parse_arguments() -> Arguments {
    Arguments::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument.to_string_lossy().contains(needs_escape)) {
            eprint!("{}", escape_text(&error.render().to_string()));
            std::process::exit(error.exit_code());
        }
        error.exit()
    })
}

fn dispatch_command(Arguments { stdio, setting_overrides, command }: Arguments) -> Result<()> {
    let context = CommandContext { setting_overrides, progress: TerminalProgress::default() };
    let output = match command {
        None if stdio => return lsp::serve(),
        None => Arguments::command().error(ErrorKind::MissingSubcommand, "expected a command or --stdio").exit(),
        Some(Command::Setup(arguments)) => setup::run(&context, &arguments)?,
        Some(Command::Doctor(arguments)) => doctor::run(&context, &arguments)?,
        Some(Command::Complete(arguments)) => complete::run(&context, &arguments)?,
        Some(Command::Search(arguments)) => search::run(&context, &arguments)?,
        Some(Command::Index(arguments)) => index::run(&context, &arguments)?,
        Some(Command::Eval(arguments)) => evaluate::run(&context, &arguments)?,
        Some(Command::Graph(arguments)) => graph::run(&arguments)?,
        Some(Command::Completions { shell }) => generate_completion_script(shell)?,
    };
    Ok(print_output(&output)?)
}

fn generate_completion_script(shell: clap_complete::Shell) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), env!("CARGO_PKG_NAME"), &mut script);
    Ok(String::from_utf8(script)?)
}
