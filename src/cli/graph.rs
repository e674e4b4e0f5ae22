//! `retrograph graph`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::paths::{canonicalize_path, read_source};
use crate::graph::{Function, FunctionFinder, Graph};
use crate::syntax::Document;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Python or C++ file
    file: PathBuf,
    /// Print only the functions with this plain or qualified name [default: all]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The output format
    #[arg(long, value_enum, default_value_t = Format::Meta)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// CodeGRAG's meta-graph: node and edge counts by kind
    Meta,
    /// All nodes and edges, one function per line
    Json,
    /// Graphviz input
    Dot,
}

pub fn run(arguments: &Arguments) -> Result<String> {
    let document = read_source(&canonicalize_path(&arguments.file)?)?;
    let finder = FunctionFinder::new(&document);
    let functions = select_functions(&document, &finder, arguments.function.as_deref())?;
    let graphs = functions.iter().map(|function| format_graph(&function.build_graph(), arguments.format));
    Ok(graphs.collect::<Vec<_>>().join("\n"))
}

fn format_graph(graph: &Graph, format: Format) -> String {
    let text = match format {
        Format::Meta => format!("{}\n{}", graph.format_title(), graph.to_meta_graph(usize::MAX)),
        Format::Json => graph.to_json(),
        Format::Dot => graph.to_dot(),
    };
    text.trim_end().to_owned()
}

/// Returns the functions that match `name`, or all if it is `None`. Fails instead of returning an empty list.
pub fn select_functions<'a>(
    document: &Document,
    finder: &'a FunctionFinder,
    name: Option<&str>,
) -> Result<Vec<Function<'a>>> {
    let path = document.path.display();
    ensure!(
        document.tree().is_some(),
        "cannot parse {path}: it is larger than 2 MiB, has a line of over 65,536 tokens, or takes over a second"
    );
    let mut functions = finder.find_all();
    ensure!(!functions.is_empty(), "{path} has no functions");
    if let Some(name) = name {
        let available_names = join_function_names(&functions);
        functions.retain(|function| function.matches_name(name));
        ensure!(!functions.is_empty(), "{path} has no function `{name}`; it has {available_names}");
    }
    Ok(functions)
}

pub fn join_function_names(functions: &[Function]) -> String {
    functions.iter().map(|function| function.name.as_str()).collect::<Vec<_>>().join(", ")
}
