//! How startup time, latency and memory scale with the size of the project.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::buffer::{Buffer, get_first_line, start_client};
use crate::corpus::{add_filler_files, count_lines, iter_documents};
use crate::masking::{MaskedSpan, create_masked_project, sample_bodies, sample_lines};
use crate::statistics::{compute_percentage, format_latencies, measure_ms};
use crate::support::{SAMPLE_CALL, Sandbox, TestClient, make_python_source, usage};
use crate::typing::{TypingMode, TypingSimulation};

/// This name sorts last, so the sample files are indexed last.
const SAMPLE_DIRECTORY: &str = "zz";

#[derive(clap::Args)]
pub struct Arguments {
    /// The project in which completions are requested
    project: PathBuf,
    /// Directories whose files are copied until the project has the target size
    #[arg(required = true)]
    filler_directories: Vec<PathBuf>,
    /// The project sizes in lines
    #[arg(long = "lines", value_delimiter = ',', default_values_t = [0, 1_000_000, 10_000_000])]
    line_counts: Vec<usize>,
    /// Time the requests while the embeddings are still being computed
    #[arg(long)]
    during_embedding: bool,
}

pub fn run(arguments: &Arguments) {
    let documents: Vec<_> = iter_documents(&arguments.project).collect();
    let initial_line_count = documents.iter().map(count_lines).sum();
    let spans = sample_lines(&documents, 60, &mut Rng::with_seed(0));
    for &target_line_count in &arguments.line_counts {
        let sandbox = create_masked_project(&documents, &spans);
        let line_count =
            add_filler_files(&sandbox, &arguments.filler_directories, initial_line_count, target_line_count);
        sandbox.write_sample_files(SAMPLE_DIRECTORY, SAMPLE_CALL);
        let (mut client, startup_seconds) = measure_startup(&sandbox);
        println!("{line_count} lines\n  first suggestion after a cold start: {startup_seconds:.1} s");
        if !arguments.during_embedding {
            let ((), embedding_ms) = measure_ms(|| client.wait_for_index());
            println!("  embeddings complete {:.0} s later", embedding_ms / 1e3);
        }
        for (name, uses_menu) in [("ghost text", false), ("menu", true)] {
            let (exact_matches, latencies): (Vec<_>, Vec<_>) =
                spans.iter().map(|span| measure_first_request(&mut client, span, uses_menu)).unzip();
            let exact_percent = compute_percentage(exact_matches);
            println!("  first request in a file, {name}: {}; {exact_percent:.0}% exact", format_latencies(&latencies));
        }
        let mut simulation = TypingSimulation::new(TypingMode::Automatic);
        for body in sample_bodies(&documents, 1, 0) {
            sandbox.write_file(&body.path, body.to_buffer_text());
            simulation.type_span(&mut client, &body);
        }
        println!("  while typing: {}", format_latencies(&simulation.latencies_ms));
        println!("  a saved file is indexed within {} ms", measure_reindex_delay_ms(&mut client, &sandbox));
        println!("  peak memory: {} MB", usage::read_memory_megabytes(client.server.id(), usage::PEAK_MEMORY_FIELD));
        drop(client);
        sandbox.write_sample_files(SAMPLE_DIRECTORY, SAMPLE_CALL);
        println!("  first suggestion after a warm start: {:.2} s", measure_startup(&sandbox).1);
    }
}

/// Starts a server, and returns the seconds until it makes a suggestion that requires the index.
fn measure_startup(sandbox: &Sandbox) -> (TestClient, f64) {
    let start_time = Instant::now();
    let mut client = start_client(sandbox);
    // Requests compete with the indexer for CPU time, so polling backs off.
    while !is_call_suggested(&mut client, SAMPLE_CALL) {
        thread::sleep((start_time.elapsed() / 50).max(Duration::from_millis(20)));
    }
    (client, start_time.elapsed().as_secs_f64())
}

fn is_call_suggested(client: &mut TestClient, call: &str) -> bool {
    let completed = client.complete_and_accept("road.py", &make_python_source("road", "depot.st$0"), true);
    completed == make_python_source("road", call)
}

/// Returns whether the suggestion is exact, and its latency in milliseconds without any prefetch.
fn measure_first_request(client: &mut TestClient, span: &MaskedSpan, uses_menu: bool) -> (bool, f64) {
    let (mut buffer, typed_text) = (Buffer::open(client, span), span.to_typed_text());
    let (suggestion, latency_ms) = measure_ms(|| {
        buffer.insert_text(client, &typed_text);
        if uses_menu { buffer.request_menu_item(client, &typed_text) } else { buffer.request_ghost_text(client, true) }
    });
    client.close_document(&span.path);
    (get_first_line(&suggestion) == span.reference(), latency_ms)
}

/// The shortest delay, in steps of 10 ms, after which five of five saved changes appear in the suggestion.
fn measure_reindex_delay_ms(client: &mut TestClient, sandbox: &Sandbox) -> u64 {
    let is_sufficient = |&delay_ms: &u64| {
        ["north", "south", "east", "west", "upper"].iter().all(|word| {
            let call = SAMPLE_CALL.replace("loading", word);
            thread::sleep(Duration::from_millis(500));
            sandbox.write_sample_files(SAMPLE_DIRECTORY, &call);
            thread::sleep(Duration::from_millis(delay_ms));
            is_call_suggested(client, &call)
        })
    };
    (10..=1000).step_by(10).find(is_sufficient).expect("a saved file was not indexed within 1000 ms")
}
