//! `retrograph complete`.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{CommandContext, EmbeddingPolicy, canonicalize_directory, canonicalize_path, read_source};
use crate::completion::{
    CompletionRequest, CursorPosition, Engine, MAX_LINE_BYTES, SourceLocation, Stage, Trace, Trigger,
};
use crate::escape::escape_line;
use crate::index::{PassageEmbedder, Snapshot, contains_home_directory, find_project_root};
use crate::model::CancellationToken;
use crate::settings::Settings;
use crate::syntax::lines;

#[derive(clap::Args)]
pub struct Arguments {
    /// The cursor position. Lines and columns count from 1, and columns count characters
    #[arg(value_name = "FILE:LINE:COLUMN")]
    location: Location,
    /// The project root [default: the nearest parent directory of FILE that contains .retrograph.toml or .git]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Also print up to two alternative lines from a beam search
    #[arg(long)]
    alternatives: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also print the retrieved code, the confidence and the duration of each stage
    #[arg(long)]
    explain: bool,
}

#[derive(Clone)]
pub struct Location {
    file: PathBuf,
    line: NonZeroUsize,
    column: NonZeroUsize,
}

/// The command's result. The serialized field names are the documented keys of `--json`.
#[derive(Serialize)]
struct Output {
    /// The text to insert at the cursor. It is empty if there is no suggestion.
    text: String,
    /// The cursor's line with `text` inserted.
    line: String,
    confidence: Option<f32>,
    source: Option<SourceLocation>,
    #[serde(rename = "silence", skip_serializing_if = "Option::is_none")]
    no_suggestion_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alternatives: Option<Vec<String>>,
    #[serde(flatten)]
    trace: Option<Trace>,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<String> {
    let position = &arguments.location.read_position()?;
    let root = match &arguments.project {
        Some(directory) => canonicalize_directory(directory)?,
        None => find_project_root(&position.document.path).to_owned(),
    };
    let settings = &Settings { lookahead: false, ..context.load_settings(Some(&root))? };
    let mut trace = Trace { records_sources: true, ..Trace::default() };
    let mut engine = trace.measure(Stage::Loading, || Engine::new(context.load_models(settings)?))?;
    let index = &trace.measure(Stage::Indexing, || build_index(context, &root, settings, &engine))?;
    let request = CompletionRequest { position, index, settings, cancellation: &CancellationToken::default() };
    trace.measure(Stage::Context, || engine.prefetch(&request, false))?;

    let outcome = engine.complete(&request, Trigger::Invoked, &mut trace)?;
    let mut alternatives = None;
    if arguments.alternatives {
        // Repeating a manual trigger appends the alternatives to the first suggestion.
        let suggestions = engine.complete(&request, Trigger::Invoked, &mut trace)?.unwrap_or_default();
        alternatives = Some(suggestions.into_iter().skip(1).map(|suggestion| suggestion.text).collect());
    }
    let best = outcome.as_ref().ok().and_then(|suggestions| suggestions.first());
    let text = best.map_or_default(|suggestion| suggestion.text.clone());
    let output = Output {
        line: [position.line_prefix(), &text, position.line_suffix()].concat(),
        text,
        confidence: best.map(|suggestion| suggestion.confidence),
        source: best.and_then(|suggestion| suggestion.source.clone()),
        no_suggestion_reason: outcome.as_ref().err().map(ToString::to_string),
        alternatives,
        trace: arguments.explain.then_some(trace),
    };
    if arguments.json { Ok(serde_json::to_string_pretty(&output)?) } else { output.format_text(&root) }
}

/// The index is empty if `root` contains the home directory, which is never indexed.
fn build_index(context: &CommandContext, root: &Path, settings: &Settings, engine: &Engine) -> Result<Snapshot> {
    if contains_home_directory(root) {
        return Ok(Snapshot::default());
    }
    let mut embedder = PassageEmbedder::from_models(&engine.models);
    context.build_snapshot(root, settings, &mut embedder, EmbeddingPolicy::ComputeIfFast)
}

impl Output {
    fn format_text(self, root: &Path) -> Result<String> {
        let mut text = [vec![self.text], self.alternatives.unwrap_or_default()].concat().join("\n\n");
        let Some(trace) = self.trace else { return Ok(text) };
        writeln!(text, "\n\nline        {}", self.line.trim_start())?;
        for (label, value) in [("reason", &self.no_suggestion_reason), ("intent", &trace.intent)] {
            if let Some(value) = value {
                writeln!(text, "{label:12}{}", escape_line(value))?;
            }
        }
        if let Some(confidence) = self.confidence {
            writeln!(text, "confidence  {:.0}%", 100.0 * confidence)?;
        }
        writeln!(text, "decoding    {} tokens in {} backbone passes", trace.token_count, trace.forward_pass_count)?;
        let sections = [
            ("source", self.source.as_slice()),
            ("code below similar comments", &trace.intent_matches),
            ("similar functions", &trace.similar_functions),
            ("retrieved context", &trace.context),
            ("neighbours", &trace.neighbours),
        ];
        for (title, locations) in sections.into_iter().filter(|(_, locations)| !locations.is_empty()) {
            writeln!(text, "\n{title}")?;
            for location in locations {
                writeln!(text, "{}", format_location(location, root))?;
            }
        }
        write!(text, "\nmilliseconds")?;
        for (stage, milliseconds) in trace.milliseconds {
            write!(text, "\n  {:12}{milliseconds:7.1}", format!("{stage:?}").to_lowercase())?;
        }
        Ok(text)
    }
}

fn format_location(location: &SourceLocation, root: &Path) -> String {
    let path = location.path.strip_prefix(root).unwrap_or(&location.path);
    let token = location.fetched_at.map_or_default(|token_index| format!("token {token_index}, "));
    let score = location.score.map_or_default(|score| format!("score {score:.2}  "));
    escape_line(&format!("  {token}{score}{}:{}  {}", path.display(), location.line, location.text))
}

impl Location {
    fn read_position(&self) -> Result<CursorPosition> {
        let Self { file, line: line_number, column } = self;
        let (document, path) = (read_source(&canonicalize_path(file)?)?, file.display());
        let text = &document.text;
        let line = lines::find_nth_line(text, line_number.get() - 1).with_context(|| {
            format!("{path} has no line {line_number}: its last is {}", lines::iter_line_starts(text).count())
        })?;
        ensure!(
            line.len() <= MAX_LINE_BYTES,
            "line {line_number} of {path} is longer than {MAX_LINE_BYTES} bytes, the limit for completion"
        );
        let column_offsets: Vec<usize> =
            text[line.clone()].char_indices().map(|(offset, _)| line.start + offset).chain([line.end]).collect();
        let cursor = *column_offsets.get(column.get() - 1).with_context(|| {
            format!("line {line_number} of {path} has no column {column}: its end is column {}", column_offsets.len())
        })?;
        Ok(CursorPosition::new(Arc::new(document), cursor))
    }
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (rest, column) = text.rsplit_once(':')?;
            let (file, line) = rest.rsplit_once(':')?;
            Some(Self { file: file.into(), line: line.parse().ok()?, column: column.parse().ok()? })
        };
        parse().ok_or("expected a file, a line and a column, counted from 1, as in src/app.py:12:5")
    }
}
