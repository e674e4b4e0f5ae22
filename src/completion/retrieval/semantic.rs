//! Embedding searches for the cursor's line: code below similar comments, and functions with a similar graph.

use std::ops::Range;

use anyhow::Result;

use super::intent::{Intent, IntentOrigin, IntentText};
use super::passage::RetrievedPassage;
use crate::completion::position::CursorPosition;
use crate::completion::request::CompletionRequest;
use crate::graph::{Function, FunctionFinder, Graph};
use crate::index::Searcher;
use crate::model::sentence_encoder::{MAX_SENTENCE_TOKENS, mean_pool};
use crate::model::{Models, Token};
use crate::syntax::{comments, credentials, lines};

/// Intents with a lower cosine similarity are unrelated.
pub const MIN_INTENT_SIMILARITY: f32 = 0.5;
const MAX_SIMILAR_FUNCTIONS: usize = 4;
const MAX_INTENT_MATCHES: usize = 6;
/// Finding the enclosing function needs a parse, which is too slow if elision has left more text than this.
const MAX_BUFFER_BYTES: usize = 256 << 10;

pub struct SemanticContext {
    pub intent: Option<Intent>,
    /// Functions in any language, most similar first.
    pub similar_functions: Vec<RetrievedPassage>,
}

struct SemanticSearch<'a> {
    request: &'a CompletionRequest<'a>,
    tokens_above: &'a [Token],
    models: &'a Models,
}

impl SemanticContext {
    pub(super) fn new(
        request: &CompletionRequest,
        tokens_above: &[Token],
        anonymizes_intent: bool,
        models: &Models,
    ) -> Result<Self> {
        let (position, document) = (request.position, &request.position.document);
        let document_without_line =
            (document.text.len() <= MAX_BUFFER_BYTES).then(|| document.apply_edit(position.line.clone(), ""));
        let finder = document_without_line.as_ref().map(FunctionFinder::new);
        let function = finder
            .as_ref()
            .and_then(|finder| finder.find_before(position.line.start))
            .filter(|function| encloses_cursor(function, position));

        let search = SemanticSearch { request, tokens_above, models };
        let similar_functions = match &function {
            Some(function) => search.find_similar_functions(function)?,
            None => Vec::new(),
        };
        let intent_text = IntentText::find(position, function.as_ref());
        let intent = intent_text.map(|text| search.encode_intent(&text, anonymizes_intent)).transpose()?;
        Ok(Self { intent, similar_functions })
    }

    /// The intent, if it is a comment or a docstring that has no code below it yet.
    pub fn pending_intent(&self) -> Option<&Intent> {
        self.intent.as_ref().filter(|intent| intent.code_line_count == 0 && intent.origin != IntentOrigin::FunctionName)
    }

    /// The matches of the pending intent that are similar enough to go into the prompt.
    pub fn get_relevant_intent_matches(&self) -> &[RetrievedPassage] {
        let Some(Intent { matches, .. }) = self.pending_intent() else { return &[] };
        &matches[..matches.iter().take_while(|passage| passage.similarity >= MIN_INTENT_SIMILARITY).count()]
    }
}

impl<'a> SemanticSearch<'a> {
    fn find_similar_functions(&self, function: &Function) -> Result<Vec<RetrievedPassage>> {
        let Models { embedding_models, vocabulary, .. } = self.models;
        let language = self.request.position.document.language;
        let code = credentials::redact_code(language, &function.extract_code());
        let Some(graph) = Graph::from_snippet(language, &code) else { return Ok(Vec::new()) };
        let searcher = self.exclude_range(Searcher::for_all_languages(self.request.index, vocabulary), &function.range);
        let hits = searcher.find_similar_functions(&embedding_models.embed_graph(&graph)?, MAX_SIMILAR_FUNCTIONS)?;
        Ok(hits.iter().map(|hit| RetrievedPassage::from_hit(hit, &searcher, vocabulary)).collect())
    }

    /// Encodes `text`, and searches the hybrid database for it.
    fn encode_intent(&self, text: &IntentText, anonymizes_intent: bool) -> Result<Intent> {
        let Models { embedding_models, vocabulary, .. } = self.models;
        let (encoder, position) = (&embedding_models.sentence_encoder, self.request.position);
        let sentence = credentials::redact_comment(&text.sentence);
        let hidden_states = encoder.compute_hidden_states(&sentence, MAX_SENTENCE_TOKENS)?;
        let anonymized = comments::anonymize_quoted_spans(&sentence);
        let embedding = if anonymizes_intent && text.origin == IntentOrigin::Comment && anonymized != sentence {
            encoder.embed_text(&anonymized, MAX_SENTENCE_TOKENS)?
        } else {
            mean_pool(&hidden_states)
        };
        let searcher = Searcher::new(self.request.index, position.document.language, vocabulary);
        let searcher = self.exclude_range(searcher, &(text.start..position.line.start));
        let hits = searcher.find_by_sentence(&embedding, MAX_INTENT_MATCHES)?;
        let matches = hits.iter().map(|hit| RetrievedPassage::from_hit(hit, &searcher, vocabulary)).collect();
        Ok(Intent { sentence, origin: text.origin, code_line_count: text.code_line_count, hidden_states, matches })
    }

    /// Excludes the code being written, so that it cannot retrieve its own saved copy. `range` is a byte range of the
    /// buffer without the cursor's line.
    fn exclude_range(&self, searcher: Searcher<'a>, range: &Range<usize>) -> Searcher<'a> {
        let (position, document) = (self.request.position, &self.request.position.document);
        let text_after = position.text_below().get(range.end.saturating_sub(position.line.start)..).unwrap_or_default();
        let lines_before = lines::get_line_number(&document.text, range.start);
        let lines_after = lines::iter_line_starts(text_after.trim_end()).count() - 1;
        searcher.excluding_lines(&document.path, lines_before, lines_after).prune_segments(|| self.tokens_above)
    }
}

/// Whether the cursor's line belongs to `function`, which contains the code before that line.
fn encloses_cursor(function: &Function, position: &CursorPosition) -> bool {
    let document = &position.document;
    if !document.language.spec().lexer.is_indentation_sensitive {
        return function.range.end > position.line.start;
    }
    let header = &document.text[document.get_line_range(function.range.start)];
    lines::get_indentation(position.line_prefix()).len() > lines::get_indentation(header).len()
}
