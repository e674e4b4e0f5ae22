//! `retrograph search`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::context::{CommandContext, EmbeddingPolicy};
use super::graph::{join_function_names, select_functions};
use super::paths::{canonicalize_directory, canonicalize_path, read_source};
use crate::escape::escape_line;
use crate::graph::{FunctionFinder, Graph};
use crate::index::{Hit, Searcher, TokenPosition, find_project_root, normalize};
use crate::model::Vocabulary;
use crate::syntax::credentials::label_gaps;
use crate::syntax::{Language, lines};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("query").required(true))]
pub struct Arguments {
    /// What the code does, in quotes. Each description is a separate query
    #[arg(group = "query", value_name = "DESCRIPTION")]
    descriptions: Vec<String>,
    /// Find functions, in either language, whose graph is similar to that of a function in FILE
    #[arg(long = "like", group = "query", value_name = "FILE")]
    query_file: Option<PathBuf>,
    /// The function in FILE, if it has several
    #[arg(long, conflicts_with = "descriptions", value_name = "NAME")]
    function: Option<String>,
    /// The directory to search [default: the project that contains FILE or the current directory]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Search only code in this language
    #[arg(long, value_parser = ["python", "cpp"])]
    language: Option<String>,
    /// The maximum number of results per query
    #[arg(long, default_value = "10")]
    limit: NonZeroUsize,
    /// Print one line of JSON per query
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct SearchResult {
    path: PathBuf,
    /// The 1-based line of the function header or the comment.
    line: usize,
    /// The function name. Empty for code below a comment.
    name: String,
    score: f32,
    code: String,
}

/// The function that `--like` selects.
struct QueryFunction {
    path: PathBuf,
    /// 1-based.
    line: usize,
    graph: Graph,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<String> {
    ensure!(arguments.descriptions.iter().all(|text| !text.trim().is_empty()), "a description is empty");
    let query_function = match &arguments.query_file {
        Some(file) => Some(QueryFunction::read(file, arguments.function.as_deref())?),
        None => None,
    };
    let root = match (&arguments.project, &query_function) {
        (Some(directory), _) => canonicalize_directory(directory)?,
        (None, Some(function)) => find_project_root(&function.path).to_owned(),
        // `find_project_root` starts at the parent of its argument.
        (None, None) => find_project_root(&canonicalize_path(Path::new("."))?.join("file")).to_owned(),
    };
    let settings = context.load_settings(Some(&root))?;
    let mut embedder = context.load_embedder(&settings)?;
    let snapshot = context.build_snapshot(&root, &settings, &mut embedder, EmbeddingPolicy::ComputeAll)?;
    let (models, vocabulary) = (&embedder.models, &embedder.vocabulary);
    let searcher = match arguments.language.as_deref().and_then(Language::from_editor_id) {
        Some(language) => Searcher::new(&snapshot, language, vocabulary),
        None => Searcher::for_all_languages(&snapshot, vocabulary),
    };

    let limit = arguments.limit.get();
    let mut results_by_query: Vec<Vec<SearchResult>> = Vec::new();
    for description in &arguments.descriptions {
        let hits = searcher.search(description, models, limit)?;
        results_by_query.push(hits.iter().map(|hit| SearchResult::from_hit(hit, vocabulary)).collect());
    }
    if let Some(function) = query_function {
        // One extra hit is requested, because the query function itself is filtered out.
        let hits = searcher.find_similar_functions(&models.embed_graph(&function.graph)?, limit.saturating_add(1))?;
        let results = hits.iter().map(|hit| SearchResult::from_hit(hit, vocabulary));
        let others = results.filter(|result| result.path != function.path || result.line != function.line);
        results_by_query.push(others.take(limit).collect());
    }
    if arguments.json { format_json(&results_by_query) } else { format_text(&results_by_query, &root) }
}

fn format_json(results_by_query: &[Vec<SearchResult>]) -> Result<String> {
    Ok(results_by_query.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

fn format_text(results_by_query: &[Vec<SearchResult>], root: &Path) -> Result<String> {
    ensure!(
        results_by_query.iter().any(|results| !results.is_empty()),
        "{} has no functions or comments to search",
        root.display()
    );
    let paragraphs = results_by_query
        .iter()
        .map(|results| results.iter().map(|result| result.format_line(root)).collect::<Vec<_>>().join("\n"));
    Ok(paragraphs.collect::<Vec<_>>().join("\n\n"))
}

impl QueryFunction {
    fn read(file: &Path, name: Option<&str>) -> Result<Self> {
        let document = read_source(&canonicalize_path(file)?)?;
        let finder = FunctionFinder::new(&document);
        let functions = select_functions(&document, &finder, name)?;
        ensure!(
            functions.len() == 1 || name.is_some(),
            "{} has several functions; select one with --function: {}",
            file.display(),
            join_function_names(&functions)
        );
        let function = &functions[0];
        let code = normalize::normalize_snippet(document.language, &function.extract_code());
        let graph =
            Graph::from_snippet(document.language, &code).with_context(|| format!("cannot parse {}", function.name))?;
        let line = lines::get_line_number(&document.text, function.range.start) + 1;
        Ok(Self { path: document.path.clone(), line, graph })
    }
}

impl SearchResult {
    fn from_hit(hit: &Hit, vocabulary: &Vocabulary) -> Self {
        // A hit's tokens start with the end of the preceding line.
        let text = label_gaps(&vocabulary.decode(&hit.position.tokens[hit.tokens.clone()]));
        let code = text.split_once('\n').map_or("", |(_, code)| code).trim_start_matches('\n').trim_end();
        let start = TokenPosition { token_index: hit.tokens.start + 1, ..hit.position };
        Self {
            path: hit.position.file.path.clone(),
            line: start.get_line_number(vocabulary),
            name: hit.passage.name.to_string(),
            score: hit.similarity,
            code: code.to_owned(),
        }
    }

    fn format_line(&self, root: &Path) -> String {
        let path = self.path.strip_prefix(root).unwrap_or(&self.path);
        let first_line = self.code.lines().next().unwrap_or_default().trim();
        escape_line(&format!("{}:{}  {:.2}  {first_line}", path.display(), self.line, self.score))
    }
}
