//! Selects the retrieved context of a prompt within its token budget.

use super::budget::{
    GENERATION_RESERVE_TOKENS, SHORT_WINDOW_TOKENS, TokenBudget, encode_text_below, find_window_start,
    truncate_snippets,
};
use super::template::{Prompt, PromptContext};
use crate::completion::position::CursorPosition;
use crate::completion::retrieval::{LineContext, Renamer, RetrievedPassage, Snippet, find_similar_snippets};
use crate::completion::tokens::PromptTokens;
use crate::graph::Graph;
use crate::index::file::TokenizedFile;
use crate::index::{Searcher, Snapshot};
use crate::model::{Models, Token, Vocabulary};
use crate::resolve::Definition;
use crate::syntax::Language;

/// The budget for the one snippet in a short prompt.
const SHORT_CONTEXT_TOKENS: usize = 76;
/// KV cache capacity reserved for the lines that the user types before the context is selected again.
const TYPING_RESERVE_TOKENS: usize = 192;
// Each source gets at most the context budget divided by its divisor. Similar snippets get the remainder.
const INTENT_MATCHES_DIVISOR: usize = 2;
const DEFINITIONS_DIVISOR: usize = 3;
const RECENT_EDIT_DIVISOR: usize = 4;
const TEXT_BELOW_DIVISOR: usize = 7;
/// With all edge types, even a small function's meta-graph exceeds the context budget.
const MAX_META_GRAPH_EDGE_TYPES: usize = 8;

/// The candidates for a prompt's context.
pub struct PromptSources<'a> {
    /// Most relevant first.
    pub definitions: Vec<Definition>,
    /// The user's latest edit in another file.
    pub recent_edit: Option<&'a TokenizedFile>,
    /// The code below comments that are similar to the pending intent.
    pub intent_matches: &'a [RetrievedPassage],
    pub similar_function: Option<&'a RetrievedPassage>,
    /// The index to search for code that resembles the window.
    pub project_index: Option<&'a Snapshot>,
    pub renamer: Option<Renamer<'a>>,
}

/// The buffer lines above the cursor that go into the prompt.
struct Window {
    first_line: usize,
    tokens: Vec<Token>,
}

impl Window {
    fn new(position: &CursorPosition, max_tokens: usize, vocabulary: &Vocabulary) -> Self {
        let first_line = find_window_start(position, max_tokens, vocabulary);
        let encoded = PromptTokens::from_buffer(position, position.find_line_start(first_line), vocabulary);
        Self { first_line, tokens: encoded.into_tokens(vocabulary) }
    }
}

/// A prompt that a request can prefill itself: a short window and, directly below a comment or docstring, the start of
/// the best intent match.
pub fn build_short_prompt(position: &CursorPosition, line_context: &LineContext, models: &Models) -> Prompt {
    let vocabulary = &*models.vocabulary;
    let intent_match = line_context.semantic.get_relevant_intent_matches().first().map(|passage| {
        let window = Window::new(position, SHORT_WINDOW_TOKENS, vocabulary);
        Renamer::new(line_context, vocabulary).rename_passage(passage, &window.tokens)
    });
    let snippets = truncate_snippets(intent_match, SHORT_CONTEXT_TOKENS, vocabulary);
    Prompt::new(position, SHORT_WINDOW_TOKENS, PromptContext { snippets, ..PromptContext::default() }, models)
}

/// A prompt with all kinds of retrieved context, to be prefilled between keystrokes.
pub fn build_full_prompt(
    position: &CursorPosition,
    sources: &PromptSources,
    budget: TokenBudget,
    models: &Models,
) -> Prompt {
    let (document, vocabulary) = (&position.document, &*models.vocabulary);
    let window = Window::new(position, budget.window, vocabulary);
    let reserved_tokens = window.tokens.len() + GENERATION_RESERVE_TOKENS + TYPING_RESERVE_TOKENS;
    let context_tokens = budget.context.min(models.backbone.capacity().saturating_sub(reserved_tokens));

    let definitions = select_definitions(position, sources, &window, context_tokens / DEFINITIONS_DIVISOR, vocabulary);
    let mut snippets = select_intent_matches(sources, &window, context_tokens / INTENT_MATCHES_DIVISOR, vocabulary);
    let recent_edit = sources.recent_edit.map(|edit| Snippet::from_edit(edit, vocabulary));
    snippets.extend(truncate_snippets(recent_edit, context_tokens / RECENT_EDIT_DIVISOR, vocabulary));
    let mut remaining_tokens =
        context_tokens.saturating_sub(snippets.iter().chain(&definitions).map(Snippet::token_cost).sum());

    let mut below = Vec::new();
    // Only a tuned backbone or one with FIM tokens was trained on the text below the cursor.
    if models.soft_prompt.is_some() || vocabulary.fim_tokens.is_some() {
        below = encode_text_below(position, remaining_tokens.min(context_tokens / TEXT_BELOW_DIVISOR), vocabulary);
        remaining_tokens -= below.len();
    }

    // The similar function enters as a soft prompt if the backbone has one, and otherwise as a meta-graph.
    let similar_function = sources.similar_function.filter(|_| context_tokens > 0);
    let graph_embedding = similar_function.and_then(|function| function.graph_embedding.clone());
    let meta_graph = similar_function
        .filter(|_| models.soft_prompt.is_none())
        .and_then(|function| build_meta_graph_snippet(function, document.language, vocabulary))
        .filter(|snippet| snippet.token_cost() <= remaining_tokens);
    remaining_tokens -= meta_graph.as_ref().map_or(0, Snippet::token_cost);

    if let Some(index) = sources.project_index {
        // The rest of this file is excluded: it shifts as the user types, and the pointer reads it from the buffer.
        let searcher = Searcher::new(index, document.language, vocabulary)
            .excluding_lines(&document.path, window.first_line, 0)
            .prune_segments(|| &window.tokens);
        snippets.extend(find_similar_snippets(&searcher, &window.tokens, remaining_tokens, vocabulary));
    }
    snippets.extend(definitions.into_iter().chain(meta_graph));
    Prompt::new(position, budget.window, PromptContext { snippets, graph_embedding, below }, models)
}

/// Encodes CodeGRAG's hard prompt for `graph` as line comments in `language`.
pub fn encode_meta_graph(graph: &Graph, language: Language, vocabulary: &Vocabulary) -> Vec<Token> {
    let (meta_graph, comment) = (graph.to_meta_graph(MAX_META_GRAPH_EDGE_TYPES), language.spec().line_comment);
    vocabulary.encode(&meta_graph.lines().map(|line| format!("\n{comment} {line}")).collect::<String>())
}

/// Selects the outlines of the definitions that `window` does not already contain.
fn select_definitions(
    position: &CursorPosition,
    sources: &PromptSources,
    window: &Window,
    max_tokens: usize,
    vocabulary: &Vocabulary,
) -> Vec<Snippet> {
    let (document, window_lines) = (&position.document, window.first_line..=position.line_number);
    let snippets = sources
        .definitions
        .iter()
        .filter(|definition| definition.path != document.path || !window_lines.contains(&definition.line))
        .map(|definition| Snippet::from_definition(definition, document.language, vocabulary));
    truncate_snippets(snippets, max_tokens, vocabulary)
}

fn select_intent_matches(
    sources: &PromptSources,
    window: &Window,
    max_tokens: usize,
    vocabulary: &Vocabulary,
) -> Vec<Snippet> {
    let snippets = sources.intent_matches.iter().map(|passage| match &sources.renamer {
        Some(renamer) => renamer.rename_passage(passage, &window.tokens),
        None => Snippet::from_passage(passage, vocabulary),
    });
    truncate_snippets(snippets, max_tokens, vocabulary)
}

fn build_meta_graph_snippet(
    function: &RetrievedPassage,
    language: Language,
    vocabulary: &Vocabulary,
) -> Option<Snippet> {
    let code = Snippet::from_passage(function, vocabulary);
    let graph = Graph::from_snippet(function.file.language, &vocabulary.decode(&code.tokens))?;
    Some(Snippet { tokens: encode_meta_graph(&graph, language, vocabulary), ..code })
}
