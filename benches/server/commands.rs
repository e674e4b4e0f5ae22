//! The wall time of each subcommand.

use std::path::PathBuf;

use crate::corpus::add_filler_files;
use crate::statistics::{compute_percentile, measure_ms};
use crate::support::{BINARY, SAMPLE_CALL, Sandbox, make_python_source, run_successfully};

#[derive(clap::Args)]
pub struct Arguments {
    /// Directories whose files are copied until the project has the target size
    #[arg(required = true)]
    filler_directories: Vec<PathBuf>,
    /// The project sizes in lines
    #[arg(long = "lines", value_delimiter = ',', default_values_t = [10_000, 1_000_000])]
    line_counts: Vec<usize>,
}

const COMMANDS: [&[&str]; 9] = [
    &["index"],
    &["complete", "road.py:6:13"],
    &["complete", "road.py:6:13", "--alternatives"],
    &["search", "read the settings from a file"],
    &["search", "--like", "zz/air.py"],
    &["graph", "many.py"],
    &["doctor"],
    &["setup"],
    &["completions", "bash"],
];
const EVAL_COMMAND: &[&str] = &["eval", ".", "--only", "lines", "--lines", "12"];
const REPETITIONS: usize = 3;

pub fn run(arguments: &Arguments) {
    for &line_count in &arguments.line_counts {
        let sandbox = Sandbox::with_sample_files("zz", SAMPLE_CALL);
        sandbox.write_file(".retrograph.toml", "");
        sandbox.write_file("road.py", make_python_source("road", "depot.st"));
        // The input of `graph` has 1/50 of the project's lines. The repeated source has 7 lines.
        let source = make_python_source("many", "parcel.seal(route.stops[0])");
        sandbox.write_file("many.py", source.repeat(line_count / 50 / 7));
        println!("{} lines", add_filler_files(&sandbox, &arguments.filler_directories, 0, line_count));

        let time_command =
            |command: &[&str]| measure_ms(|| run_successfully(sandbox.create_command(BINARY).args(command))).1;
        println!("  {:9.0} ms  index, first run", time_command(&["index"]));
        for command in COMMANDS {
            let median = compute_percentile((0..REPETITIONS).map(|_| time_command(command)), 50);
            println!("  {median:9.0} ms  {}", command.join(" "));
        }
        println!("  {:9.0} ms  {}", time_command(EVAL_COMMAND), EVAL_COMMAND.join(" "));
    }
}
