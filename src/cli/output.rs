//! Standard output, logging and error reporting. All three can quote a project's text, so all three are escaped.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::escape::{escape_line, escape_text};

/// Initializes logging, runs `command`, and prints its error to standard error.
pub fn run_main(command: impl FnOnce() -> Result<()>) -> ExitCode {
    initialize_logging();
    match command() {
        Err(error) if !is_broken_pipe(&error) => {
            eprintln!("retrograph: {}", escape_line(&format!("{error:#}")));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Commands must write to standard output only through this function.
pub fn print_output(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_text(text))
}

/// Drops other crates' logs and the messages of panics, because both can contain source text.
fn initialize_logging() {
    let environment = env_logger::Env::new().filter_or("RETROGRAPH_LOG", "warn");
    let level = env_logger::Builder::from_env(environment).build().filter();
    env_logger::Builder::new().filter_module(env!("CARGO_PKG_NAME"), level).format(format_log_record).init();
    std::panic::set_hook(Box::new(|panic| {
        log::error!("panicked at {}", panic.location().map_or_default(ToString::to_string));
    }));
}

fn format_log_record(output: &mut env_logger::fmt::Formatter, record: &log::Record) -> io::Result<()> {
    writeln!(output, "[{:5} {}] {}", record.level(), record.target(), escape_line(&record.args().to_string()))
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
