//! Timings and retrieval results of a request, for `--explain` and the debug log.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;

use super::retrieval::{RetrievedPassage, Retriever, Snippet};
use super::source_location::SourceLocation;
use crate::index::chunks::CHUNK_TOKENS;
use crate::model::Vocabulary;
use crate::model::retrocode::NEIGHBOUR_COUNT;

#[derive(Default, Serialize)]
pub struct Trace {
    /// Whether to record the source locations of the next generated line. It is off by default because it counts the
    /// lines of each source file.
    #[serde(skip)]
    pub records_sources: bool,
    pub milliseconds: BTreeMap<Stage, f64>,
    #[serde(rename = "passes")]
    pub forward_pass_count: usize,
    #[serde(rename = "tokens")]
    pub token_count: usize,
    /// The snippets in the prompt, best first.
    pub context: Vec<SourceLocation>,
    /// The best neighbours of each chunk of the line.
    pub neighbours: Vec<SourceLocation>,
    pub intent: Option<String>,
    #[serde(rename = "precedents")]
    pub intent_matches: Vec<SourceLocation>,
    #[serde(rename = "relatives")]
    pub similar_functions: Vec<SourceLocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Loading,
    Indexing,
    /// Retrieving context and prefilling it, which the server does between keystrokes.
    Context,
    Prompt,
    Retrieval,
    Backbone,
    Retrocode,
    #[serde(rename = "fit")]
    Postprocess,
}

impl Trace {
    /// Runs `operation`, and adds its duration to `stage`.
    pub fn measure<T>(&mut self, stage: Stage, operation: impl FnOnce() -> T) -> T {
        let started_at = Instant::now();
        let result = operation();
        *self.milliseconds.entry(stage).or_default() += started_at.elapsed().as_secs_f64() * 1e3;
        result
    }

    /// Records the prompt's `snippets`, and the code that `retriever` has fetched for a line.
    pub(super) fn record_sources(&mut self, snippets: &[Snippet], retriever: &Retriever) {
        let (semantic, vocabulary) = (&retriever.sources.line_context.semantic, retriever.sources.vocabulary);
        self.context = snippets.iter().map(|snippet| snippet.to_source_location(vocabulary)).collect();
        self.similar_functions = locate_passages(&semantic.similar_functions, vocabulary);
        if let Some(intent) = &semantic.intent {
            self.intent = Some(intent.sentence.clone());
            self.intent_matches = locate_passages(&intent.matches, vocabulary);
        }
        for chunk_index in 0..retriever.neighbours.chunk_count() {
            for neighbour in retriever.neighbours.iter_attended(&retriever.sources, chunk_index).take(NEIGHBOUR_COUNT) {
                self.neighbours.push(SourceLocation {
                    fetched_at: Some(chunk_index * CHUNK_TOKENS),
                    score: Some(neighbour.score),
                    ..SourceLocation::from_position(&neighbour.position, vocabulary)
                });
            }
        }
    }
}

fn locate_passages(passages: &[RetrievedPassage], vocabulary: &Vocabulary) -> Vec<SourceLocation> {
    let locate = |passage: &RetrievedPassage| SourceLocation {
        score: Some(passage.similarity),
        ..Snippet::from_passage(passage, vocabulary).to_source_location(vocabulary)
    };
    passages.iter().map(locate).collect()
}
