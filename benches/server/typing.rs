//! Simulates a user who types real functions at 8 keystrokes per second and accepts correct suggestions.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use retrograph::syntax::lines;
use serde_json::json;

use crate::buffer::{Buffer, get_first_line};
use crate::corpus::iter_documents;
use crate::masking::{MaskedSpan, create_masked_project, sample_bodies};
use crate::statistics::{compute_percentage, format_latencies};
use crate::support::{TestClient, usage};

const KEYSTROKE_INTERVAL: Duration = Duration::from_millis(125);
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true)]
    projects: Vec<PathBuf>,
    /// The number of functions per project
    #[arg(long, default_value_t = 3)]
    functions: usize,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Skip the runs with manual triggers, which take most of the time
    #[arg(long)]
    automatic_only: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TypingMode {
    /// Accepts the suggestions that arrive before the next keystroke.
    Automatic,
    /// Also triggers completion manually at the start of each line.
    Manual,
    /// Waits until the server is idle before each line, triggers manually, and then inserts the whole line.
    ManualAfterIdle,
}

pub struct TypingSimulation {
    mode: TypingMode,
    /// Accepting a suggestion is one keystroke, and so is a line break with its indentation.
    keystroke_count: usize,
    character_count: usize,
    /// One entry per manual trigger.
    exact_matches: Vec<bool>,
    /// The latency of a superseded request ends at the next keystroke.
    pub latencies_ms: Vec<f64>,
    wall_seconds: f64,
    cpu_seconds: f64,
}

pub fn run(arguments: &Arguments) {
    let mut simulations =
        [TypingMode::Automatic, TypingMode::Manual, TypingMode::ManualAfterIdle].map(TypingSimulation::new);
    let enabled_count = if arguments.automatic_only { 1 } else { simulations.len() };
    for project in &arguments.projects {
        let documents: Vec<_> = iter_documents(project).collect();
        let bodies = sample_bodies(&documents, arguments.functions, arguments.seed);
        let sandbox = create_masked_project(&documents, &bodies);
        let mut client = TestClient::start(&sandbox);
        client.wait_for_index();
        for simulation in &mut simulations[..enabled_count] {
            bodies.iter().for_each(|body| simulation.type_span(&mut client, body));
        }
    }
    let [automatic, manual, after_idle] = simulations;
    let TypingSimulation { keystroke_count, character_count, cpu_seconds, wall_seconds, .. } = automatic;
    let saved_percent = 100.0 - 100.0 * keystroke_count as f64 / character_count as f64;
    println!("{keystroke_count} keystrokes for {character_count} characters: {saved_percent:.1}% saved");
    println!("{:.2} cores; requests: {}", cpu_seconds / wall_seconds, format_latencies(&automatic.latencies_ms));
    if !arguments.automatic_only {
        let trigger_count = manual.exact_matches.len();
        let [typing, idle] = [manual.exact_matches, after_idle.exact_matches].map(compute_percentage);
        println!("{trigger_count} manual triggers: {typing:.1}% exact while typing, {idle:.1}% after a pause");
    }
}

impl TypingSimulation {
    pub fn new(mode: TypingMode) -> Self {
        Self {
            mode,
            keystroke_count: 0,
            character_count: 0,
            exact_matches: Vec::new(),
            latencies_ms: Vec::new(),
            wall_seconds: 0.0,
            cpu_seconds: 0.0,
        }
    }

    pub fn type_span(&mut self, client: &mut TestClient, span: &MaskedSpan) {
        let mut buffer = Buffer::open(client, span);
        let (start_time, initial_cpu_seconds) = (Instant::now(), usage::read_cpu_seconds(client.server.id()));
        buffer.request_ghost_text(client, false);
        for line in span.masked_text.lines() {
            self.type_line(client, &mut buffer, line.trim_end());
        }
        self.wall_seconds += start_time.elapsed().as_secs_f64();
        self.cpu_seconds += usage::read_cpu_seconds(client.server.id()) - initial_cpu_seconds;
        client.close_document(&span.path);
    }

    fn type_line(&mut self, client: &mut TestClient, buffer: &mut Buffer, line: &str) {
        if self.mode == TypingMode::ManualAfterIdle {
            buffer.request_ghost_text(client, false);
            client.wait_until_idle(IDLE_TIMEOUT);
        }
        let (indentation, mut remaining) = line.split_at(lines::get_indentation(line).len());
        self.character_count += 1 + remaining.chars().count();
        let is_manual = self.mode != TypingMode::Automatic && !remaining.is_empty();
        let mut suggestion = self.send_keystroke(client, buffer, &format!("\n{indentation}"), is_manual);
        if is_manual {
            self.exact_matches.push(suggestion == remaining);
        }
        while let Some(character) = remaining.chars().next() {
            let inserted_length = if self.mode == TypingMode::ManualAfterIdle {
                remaining.len()
            } else if !suggestion.is_empty() && remaining.starts_with(&suggestion) {
                suggestion.len()
            } else {
                character.len_utf8()
            };
            suggestion = self.send_keystroke(client, buffer, &remaining[..inserted_length], false);
            remaining = &remaining[inserted_length..];
        }
    }

    /// Inserts `text` and returns the first line of the resulting suggestion.
    fn send_keystroke(&mut self, client: &mut TestClient, buffer: &mut Buffer, text: &str, is_manual: bool) -> String {
        let start_time = Instant::now();
        buffer.insert_text(client, text);
        let params = client.make_completion_params(&buffer.path, buffer.cursor, is_manual);
        let id = client.send_request("textDocument/inlineCompletion", params);
        let response = if is_manual {
            Some(client.wait_for_response(id))
        } else {
            client.wait_for_response_until(id, start_time + KEYSTROKE_INTERVAL)
        };
        self.latencies_ms.push(1e3 * start_time.elapsed().as_secs_f64());
        self.keystroke_count += 1;
        thread::sleep(KEYSTROKE_INTERVAL.saturating_sub(start_time.elapsed()));
        let Some(response) = response else {
            client.notify("$/cancelRequest", json!({"id": id}));
            return String::new();
        };
        get_first_line(response["result"][0]["insertText"].as_str().unwrap_or_default()).to_owned()
    }
}
