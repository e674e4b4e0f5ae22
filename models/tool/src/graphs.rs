//! `lab graphs`: exports three views of each function's graph, to train the GNN expert.
//!
//! The views are the original function, the function with anonymized names, and the function truncated at a line.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use fastrand::Rng;
use half::f16;
use retrograph::cli::{CommandContext, EmbeddingPolicy, canonicalize_directory};
use retrograph::graph::{EdgeKind, Function, FunctionFinder, Graph, NodeKind};
use retrograph::index::normalize;
use retrograph::model::graph_input::{GraphInput, GraphTextEncoder};
use retrograph::model::sentence_encoder::SENTENCE_EMBEDDING_SIZE;
use retrograph::syntax::tokens::{self, Token, TokenKind};
use retrograph::syntax::{Document, Language, lines};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::tensors::{TensorFile, convert_to_f16};

/// Prevents a few long files from dominating the sample.
const MAX_FUNCTIONS_PER_FILE: usize = 24;
const MAX_FUNCTION_BYTES: usize = 4000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The maximum number of functions to write
    #[arg(long = "count")]
    max_count: usize,
    /// The safetensors file to write
    #[arg(long)]
    output: PathBuf,
}

#[derive(Serialize)]
struct FunctionRecord {
    path: PathBuf,
    name: String,
    /// The docstring or the leading comment.
    intent: String,
    /// The source without comments and docstrings.
    code: String,
    #[serde(rename = "masked")]
    anonymized_code: String,
    /// For the original, anonymized and truncated view, its rows of `nodes` and of `edges`.
    views: Vec<[Range<usize>; 2]>,
}

struct GraphDataset<'a> {
    encoder: &'a GraphTextEncoder,
    functions: Vec<FunctionRecord>,
    /// Maps a node or edge label to its row of `label_embeddings`.
    label_rows: FxHashMap<String, u32>,
    label_embeddings: Vec<f16>,
    /// Label row and node kind.
    nodes: Vec<[u32; 2]>,
    /// Source node, target node and label row.
    edges: Vec<[u32; 3]>,
}

pub fn run(context: &CommandContext, arguments: &Arguments) -> Result<()> {
    let root = canonicalize_directory(&arguments.directory)?;
    let settings = context.load_settings(None)?;
    let mut embedder = context.load_embedder(&settings)?;
    let index = context.build_snapshot(&root, &settings, &mut embedder, EmbeddingPolicy::StoredOnly)?;

    let mut rng = Rng::with_seed(0);
    let mut files: Vec<_> = index.files().filter(|file| file.skip_reason.is_none()).collect();
    files.sort_by_key(|file| &file.path);
    rng.shuffle(&mut files);
    let mut dataset = GraphDataset::new(&embedder.models.graph_text_encoder);
    for file in files {
        let text = normalize::normalize_snippet(file.language, &Document::read(&file.path, file.language)?.text);
        let max_count = MAX_FUNCTIONS_PER_FILE.min(arguments.max_count - dataset.functions.len());
        dataset.add_document(&Document::new(file.path.clone(), file.language, text), max_count, &mut rng)?;
        if dataset.functions.len() == arguments.max_count {
            break;
        }
    }
    TensorFile::default()
        .add_f16("texts", &dataset.label_embeddings, &[SENTENCE_EMBEDDING_SIZE])?
        .add_i32("nodes", dataset.nodes.as_flattened(), &[2])?
        .add_i32("edges", dataset.edges.as_flattened(), &[3])?
        .add_metadata("functions", serde_json::to_string(&dataset.functions)?)
        .write(&arguments.output)
}

impl<'a> GraphDataset<'a> {
    fn new(encoder: &'a GraphTextEncoder) -> Self {
        Self {
            encoder,
            functions: Vec::new(),
            label_rows: FxHashMap::default(),
            label_embeddings: Vec::new(),
            nodes: Vec::new(),
            edges: Vec::new(),
        }
    }

    /// Adds up to `max_count` random functions of `document`.
    fn add_document(&mut self, document: &Document, max_count: usize, rng: &mut Rng) -> Result<()> {
        let finder = FunctionFinder::new(document);
        let mut functions = finder.find_all();
        let function_names: Vec<_> = functions.iter().map(|function| function.unqualified_name().to_owned()).collect();
        functions.retain(|function| function.range.len() <= MAX_FUNCTION_BYTES);
        rng.shuffle(&mut functions);
        for function in functions.iter().take(max_count) {
            let graph = function.build_graph();
            let code = strip_comments(document, function);
            let anonymized_code = anonymize_names(document.language, &code, &graph, &function_names);
            let line_starts: Vec<_> = lines::iter_line_starts(&code).skip(1).collect();
            let truncated_code = &code[..rng.choice(line_starts).unwrap_or(code.len())];
            let mut views = vec![self.add_graph(&graph)?];
            for view_code in [&anonymized_code, truncated_code] {
                let view = Graph::from_snippet(document.language, view_code);
                views.push(self.add_graph(view.as_ref().unwrap_or(&graph))?);
            }
            self.functions.push(FunctionRecord {
                path: document.path.clone(),
                name: function.unqualified_name().to_owned(),
                intent: function.extract_documentation(),
                code,
                anonymized_code,
                views,
            });
        }
        Ok(())
    }

    /// Returns the added rows of `nodes` and of `edges`.
    fn add_graph(&mut self, graph: &Graph) -> Result<[Range<usize>; 2]> {
        let input = GraphInput::from_graph(graph);
        for &label in &input.texts {
            if !self.label_rows.contains_key(label) {
                self.label_rows.insert(label.to_owned(), self.label_rows.len() as u32);
                self.label_embeddings.extend(convert_to_f16(&self.encoder.encode(label)?));
            }
        }
        let get_row = |label: i64| self.label_rows[input.texts[label as usize]];
        let (first_node, first_edge) = (self.nodes.len(), self.edges.len());
        self.nodes.extend(input.nodes.iter().map(|&[label, kind]| [get_row(label), kind as u32]));
        self.edges.extend(input.edges.iter().map(|&[from, to, label]| [from as u32, to as u32, get_row(label)]));
        Ok([first_node..self.nodes.len(), first_edge..self.edges.len()])
    }
}

/// The function's source without comments, docstrings and blank lines.
fn strip_comments(document: &Document, function: &Function) -> String {
    let start = document.get_line_range(function.range.start).start;
    let text = &document.text[start..function.range.end];
    let is_comment =
        |token: &Token| token.kind != TokenKind::Word && document.is_in_comment_or_docstring(start + token.end());
    let comments = tokens::tokenize(document.language, text).filter(is_comment);
    let code = lines::replace_ranges(text, comments.map(|token| (token.start..token.end(), "")));
    lines::iter_lines(&code).filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

/// Renames the assigned variables and `function_names` to `v0`, `v1` and so on. Member names stay.
fn anonymize_names(language: Language, code: &str, graph: &Graph, function_names: &[String]) -> String {
    let write_targets =
        graph.edges.iter().filter(|edge| edge.kind == EdgeKind::Write).map(|edge| &graph.nodes[edge.to]);
    let variable_names = write_targets.filter(|node| node.kind == NodeKind::Variable).map(|node| &node.text);
    let names: Vec<&str> = variable_names.chain(function_names).map(String::as_str).collect();
    let mut name_indices = FxHashMap::default();
    let replacements = tokens::tokenize_code(language, code)
        .filter(|token| names.contains(&token.text) && !code[..token.start].ends_with('.'))
        .map(|token| {
            let next_index = name_indices.len();
            (token.start..token.end(), format!("v{}", name_indices.entry(token.text).or_insert(next_index)))
        });
    lines::replace_ranges(code, replacements)
}
