//! End-to-end benchmarks over LSP and the command line. `scripts/benchmark` runs them on pinned projects.

mod buffer;
mod buffer_size;
mod commands;
mod compare;
mod corpus;
mod masking;
mod peer;
mod plot;
mod project_size;
mod statistics;
#[expect(dead_code, reason = "only the tests use some of these utilities")]
#[path = "../../tests/support/mod.rs"]
mod support;
mod typing;

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    benchmark: Benchmark,
    /// Passed by `cargo bench`
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Compare accuracy and latency on masked lines with llama.cpp
    Compare(compare::Arguments),
    /// Type real functions at 8 keystrokes per second
    Typing(typing::Arguments),
    /// Measure latency and memory in projects of up to millions of lines
    Projects(project_size::Arguments),
    /// Measure the latency of the same keystrokes in a short and a long buffer
    Buffers(buffer_size::Arguments),
    /// Time each subcommand on a small and a large project
    Commands(commands::Arguments),
}

fn main() {
    match Arguments::parse().benchmark {
        Benchmark::Compare(arguments) => compare::run(&arguments),
        Benchmark::Typing(arguments) => typing::run(&arguments),
        Benchmark::Projects(arguments) => project_size::run(&arguments),
        Benchmark::Buffers(arguments) => buffer_size::run(&arguments),
        Benchmark::Commands(arguments) => commands::run(&arguments),
    }
}
