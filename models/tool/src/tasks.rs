//! Benchmark tasks: code to generate from a description.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use retrograph::completion::{PromptContext, Snippet, encode_meta_graph};
use retrograph::eval::LineGroup;
use retrograph::graph::Graph;
use retrograph::model::Models;
use retrograph::syntax::{Document, Language, lines};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Task {
    /// The path of the simulated buffer. Retrieval excludes an indexed file with this path.
    pub path: PathBuf,
    /// The text before the cursor, including the indentation of the reference's first line.
    #[serde(rename = "before")]
    pub prefix: String,
    #[serde(rename = "wanted")]
    pub reference: String,
    #[serde(rename = "after")]
    suffix: String,
    /// Replaces the retrieved context of the prompt.
    #[serde(rename = "given")]
    pub fixed_context: Option<FixedContext>,
}

#[derive(Deserialize)]
pub enum FixedContext {
    #[serde(rename = "nothing")]
    Empty,
    /// The file's text.
    #[serde(rename = "code")]
    Code(PathBuf),
    /// The meta-graph of the file's first function.
    #[serde(rename = "meta")]
    MetaGraph(PathBuf),
    /// The GraphEmb of the file's first function, as a soft prompt.
    #[serde(rename = "soft")]
    SoftPrompt(PathBuf),
}

impl Task {
    pub fn to_line_group(&self) -> Result<LineGroup> {
        let text = format!("{}{}\n{}", self.prefix, self.reference, self.suffix);
        let document = Arc::new(Document::new(self.path.clone(), detect_language(&self.path)?, text));
        let line_count = lines::iter_lines(&self.reference).filter(|line| !line.trim().is_empty()).count();
        let group = LineGroup::new(document, self.prefix.len(), line_count);
        ensure!(!group.lines.is_empty(), "the task for {} has a blank `wanted` value", self.path.display());
        Ok(group)
    }
}

impl FixedContext {
    pub fn load(&self, task_language: Language, models: &Models) -> Result<PromptContext> {
        let (Self::Code(path) | Self::MetaGraph(path) | Self::SoftPrompt(path)) = self else {
            return Ok(PromptContext::default());
        };
        let document = Document::read(path, detect_language(path)?)?;
        let graph = Graph::from_snippet(document.language, &document.text)
            .with_context(|| format!("{} contains no function", path.display()))?;
        if let Self::SoftPrompt(_) = self {
            let graph_embedding = Some(models.embedding_models.embed_graph(&graph)?);
            return Ok(PromptContext { graph_embedding, ..PromptContext::default() });
        }
        let mut snippet = Snippet::from_text(path, 1, document.language, &document.text, &models.vocabulary);
        if let Self::MetaGraph(_) = self {
            snippet.tokens = encode_meta_graph(&graph, task_language, &models.vocabulary);
        }
        Ok(PromptContext { snippets: vec![snippet], ..PromptContext::default() })
    }
}

fn detect_language(path: &Path) -> Result<Language> {
    Language::from_path(path).with_context(|| format!("{} is not a Python or C++ file", path.display()))
}
