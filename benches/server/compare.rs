//! Completes the same masked lines with each of retrograph's triggers, and with llama.cpp with and without retrieval.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use fastrand::Rng;
use retrograph::syntax::Language;
use serde::{Deserialize, Serialize};

use crate::buffer::{Buffer, get_first_line, start_client};
use crate::corpus::iter_documents;
use crate::masking::{MaskedSpan, create_masked_project, sample_lines};
use crate::peer::Peer;
use crate::plot;
use crate::statistics::{compute_mean, compute_percentage, compute_percentile, format_latencies, measure_ms};
use crate::support::{Sandbox, TestClient, usage};

/// The longest pause at the end of the preceding line.
const MAX_PAUSE: Duration = Duration::from_secs(4);
/// A shorter suggestion does not count as correct.
const MIN_USEFUL_BYTES: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true)]
    projects: Vec<PathBuf>,
    /// The number of masked lines per project
    #[arg(long = "lines", default_value_t = 60)]
    line_count: usize,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Run only these scenarios, and report the others from the results in the output directory
    #[arg(long, value_delimiter = ',')]
    only: Option<Vec<Scenario>>,
    /// The directory for the results and the plot
    #[arg(long = "output", default_value = "target/benchmark")]
    output_directory: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// Manual trigger, after a pause at the end of the preceding line
    Retrograph,
    /// Manual trigger, immediately after opening the file
    Cold,
    /// Automatic trigger, which may return no suggestion
    Typing,
    /// The completion menu
    Menu,
    /// llama.cpp, after the same pause
    Llama,
    /// llama.cpp with BM25 retrieval, immediately after opening the file
    LlamaBm25,
}

enum Backend {
    Retrograph(Box<TestClient>),
    Llama(Box<Peer>),
}

#[derive(Serialize, Deserialize)]
struct CaseResult {
    project: String,
    path: PathBuf,
    typed: String,
    reference: String,
    #[serde(flatten)]
    response: Response,
    cpu_seconds: f64,
    peak_megabytes: usize,
}

#[derive(Serialize, Deserialize)]
struct Response {
    suggestion: String,
    latency_ms: f64,
    /// The latency of the request at the end of the preceding line.
    warmup_latency_ms: f64,
}

pub fn run(arguments: &Arguments) {
    let Arguments { projects, only, output_directory, .. } = arguments;
    fs::create_dir_all(output_directory).unwrap();
    let mut points = Vec::new();
    for &scenario in Scenario::value_variants() {
        let path = output_directory.join(scenario.to_possible_value().unwrap().get_name()).with_extension("json");
        if only.as_ref().is_none_or(|only| only.contains(&scenario)) {
            let results: Vec<_> =
                projects.iter().flat_map(|project| scenario.run_project(project, arguments)).collect();
            fs::write(&path, serde_json::to_vec_pretty(&results).unwrap()).unwrap();
        }
        let Ok(bytes) = fs::read(&path) else { continue };
        let results: Vec<CaseResult> = serde_json::from_slice(&bytes).unwrap_or_else(|error| {
            panic!("cannot parse {}: {error}; delete it or rerun its scenario", path.display())
        });
        print_report(scenario.label(), &results);
        if !matches!(scenario, Scenario::Typing | Scenario::Menu) {
            let latencies = results.iter().map(|result| result.response.latency_ms);
            points.push(plot::Point {
                name: scenario.label(),
                exact_percent: compute_percentage(results.iter().map(CaseResult::is_exact)),
                median_ms: compute_percentile(latencies.clone(), 50),
                p95_ms: compute_percentile(latencies, 95),
            });
        }
    }
    plot::write_svg(&points, &output_directory.join("comparison.svg")).unwrap();
}

impl Scenario {
    fn label(self) -> &'static str {
        match self {
            Self::Retrograph => "retrograph",
            Self::Cold => "retrograph, file just opened",
            Self::Typing => "retrograph, automatic trigger",
            Self::Menu => "retrograph, menu",
            Self::Llama => "llama.cpp",
            Self::LlamaBm25 => "llama.cpp with BM25, file just opened",
        }
    }

    fn has_warmup(self) -> bool {
        !matches!(self, Self::Cold | Self::LlamaBm25)
    }

    fn run_project(self, project: &Path, arguments: &Arguments) -> Vec<CaseResult> {
        let documents: Vec<_> = iter_documents(project).collect();
        let mut rng = Rng::with_seed(arguments.seed);
        let mut results = Vec::new();
        // Each round masks at most one line per file, so a small project needs several rounds.
        while let spans @ [_, ..] = &sample_lines(&documents, arguments.line_count - results.len(), &mut rng)[..] {
            let sandbox = create_masked_project(&documents, spans);
            let (mut backend, process_id) = self.start_backend(&sandbox);
            for span in spans {
                let initial_cpu_seconds = usage::read_cpu_seconds(process_id);
                let response = match &mut backend {
                    Backend::Retrograph(client) => self.query_retrograph(client, span),
                    Backend::Llama(peer) => self.query_llama(peer, span),
                };
                results.push(CaseResult {
                    project: project.display().to_string(),
                    path: span.path.clone().into(),
                    typed: span.to_typed_text(),
                    reference: span.reference().to_owned(),
                    response,
                    cpu_seconds: usage::read_cpu_seconds(process_id) - initial_cpu_seconds,
                    peak_megabytes: usage::read_memory_megabytes(process_id, usage::PEAK_MEMORY_FIELD),
                });
            }
        }
        results
    }

    /// Also returns the backend's process ID.
    fn start_backend(self, sandbox: &Sandbox) -> (Backend, u32) {
        if matches!(self, Self::Llama | Self::LlamaBm25) {
            let peer = Peer::start((self == Self::LlamaBm25).then_some(&sandbox.project));
            let process_id = peer.process.id();
            return (Backend::Llama(Box::new(peer)), process_id);
        }
        let mut client = start_client(sandbox);
        client.wait_for_index();
        let process_id = client.server.id();
        (Backend::Retrograph(Box::new(client)), process_id)
    }

    fn query_llama(self, peer: &mut Peer, span: &MaskedSpan) -> Response {
        let mut warmup_latency_ms = 0.0;
        if self.has_warmup() {
            (_, warmup_latency_ms) = measure_ms(|| peer.complete_line(&span.path, &span.text_above));
        }
        let text_before_cursor = span.text_above.clone() + &span.to_typed_text();
        let (text, latency_ms) = measure_ms(|| peer.complete_line(&span.path, &text_before_cursor));
        Response { suggestion: get_first_line(&text).to_owned(), latency_ms, warmup_latency_ms }
    }

    fn query_retrograph(self, client: &mut TestClient, span: &MaskedSpan) -> Response {
        let (mut buffer, typed_text) = (Buffer::open(client, span), span.to_typed_text());
        let mut warmup_latency_ms = 0.0;
        if self.has_warmup() {
            (_, warmup_latency_ms) = measure_ms(|| self.request_suggestion(client, &buffer, &span.text_above));
            client.wait_until_idle(MAX_PAUSE);
        }
        let (text, latency_ms) = measure_ms(|| {
            buffer.insert_text(client, &typed_text);
            self.request_suggestion(client, &buffer, &typed_text)
        });
        client.close_document(&span.path);
        Response { suggestion: get_first_line(&text).to_owned(), latency_ms, warmup_latency_ms }
    }

    fn request_suggestion(self, client: &mut TestClient, buffer: &Buffer, text_before_cursor: &str) -> String {
        match self {
            Self::Menu => buffer.request_menu_item(client, text_before_cursor),
            _ => buffer.request_ghost_text(client, self != Self::Typing),
        }
    }
}

impl CaseResult {
    fn is_shown(&self) -> bool {
        !self.response.suggestion.trim().is_empty()
    }

    fn is_exact(&self) -> bool {
        self.response.suggestion == self.reference
    }

    fn is_correct_prefix(&self) -> bool {
        let suggestion = &self.response.suggestion;
        suggestion.trim().len() >= MIN_USEFUL_BYTES && self.reference.starts_with(suggestion)
    }
}

fn print_report(label: &str, results: &[CaseResult]) {
    println!("{label}, {} lines", results.len());
    print_accuracy(results);
    print_cost(results);
}

fn print_accuracy(results: &[CaseResult]) {
    let overall = compute_percentage(results.iter().map(CaseResult::is_exact));
    let [python, cpp] = Language::ALL.map(|language| {
        let in_language = results.iter().filter(|result| Language::from_path(&result.path) == Some(language));
        compute_percentage(in_language.map(CaseResult::is_exact))
    });
    println!("  exact {overall:.1}%: Python {python:.1}, C++ {cpp:.1}");
    for in_project in results.chunk_by(|left, right| left.project == right.project) {
        println!(
            "    {:.1} in {}",
            compute_percentage(in_project.iter().map(CaseResult::is_exact)),
            in_project[0].project
        );
    }
    let correct = results.iter().filter(|result| result.is_correct_prefix());
    let saved_bytes: usize = correct.map(|result| result.response.suggestion.len()).sum();
    let reference_bytes: usize = results.iter().map(|result| result.reference.len()).sum();
    println!(
        "  shown {:.1}%, of which {:.1}% correct; {:.1}% of characters saved",
        compute_percentage(results.iter().map(CaseResult::is_shown)),
        compute_percentage(results.iter().filter(|result| result.is_shown()).map(CaseResult::is_correct_prefix)),
        100.0 * saved_bytes as f64 / reference_bytes as f64,
    );
}

fn print_cost(results: &[CaseResult]) {
    let shown = results.iter().filter(|result| result.is_shown());
    let get_latency = |result: &CaseResult| result.response.latency_ms;
    let [median, p95] = [50, 95].map(|percent| compute_percentile(shown.clone().map(get_latency), percent));
    let partial_median =
        compute_percentile(shown.filter(|result| !result.typed.trim().is_empty()).map(get_latency), 50);
    println!("  median {median:.0}, 95th percentile {p95:.0}, median on partly typed lines {partial_median:.0} ms");
    let warmup_latencies: Vec<_> = results.iter().map(|result| result.response.warmup_latency_ms).collect();
    println!("  first requests: {}", format_latencies(&warmup_latencies));
    let cpu_seconds = compute_mean(results.iter().map(|result| result.cpu_seconds));
    let peak_megabytes = results.iter().map(|result| result.peak_megabytes).max().unwrap_or_default();
    println!("  {cpu_seconds:.1} s of CPU time per line, peak memory {peak_megabytes} MB");
}
