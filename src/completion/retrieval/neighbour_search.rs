//! The searches that produce neighbours: similar chunks, lines of similar passages, sibling lines and definitions.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::features::{ContextSignature, WeightedNames};
use super::neighbour::Neighbour;
use super::passage::RetrievedPassage;
use super::sources::RetrievalSources;
use crate::index::TokenPosition;
use crate::model::{Token, Vocabulary};

const CHUNKS_PER_QUERY: usize = 12;
const MAX_CHUNKS: usize = 8;
const MAX_PASSAGE_LINES: usize = 4;
const MAX_SIBLINGS_ABOVE: usize = 4;
const MAX_SIBLINGS_BELOW: usize = 2;
const MAX_SIBLING_DISTANCE_TOKENS: usize = 320;
const OCCURRENCES_PER_PATTERN: usize = 6;
const MAX_DEFINITION_LINES: usize = 4;

/// Searches for the neighbours of the position after `preceding_tokens`. Each method returns them best first.
pub struct NeighbourSearch<'a, 'q> {
    sources: &'q RetrievalSources<'a>,
    preceding_tokens: &'q [Token],
    signature: ContextSignature,
}

/// A neighbour before selection and renaming.
struct SearchHit<'a> {
    neighbour: Neighbour<'a>,
    /// For a line of an intent match, the names that its comment quotes.
    quoted_names: Option<&'a [Box<str>]>,
}

impl<'a> From<Neighbour<'a>> for SearchHit<'a> {
    fn from(neighbour: Neighbour<'a>) -> Self {
        Self { neighbour, quoted_names: None }
    }
}

impl<'a, 'q> NeighbourSearch<'a, 'q> {
    pub fn new(sources: &'q RetrievalSources<'a>, preceding_tokens: &'q [Token]) -> Self {
        let below = &sources.line_context.local.below;
        let signature = ContextSignature::from_tokens(preceding_tokens, below, sources.vocabulary);
        Self { sources, preceding_tokens, signature }
    }

    /// Finds the chunks whose preceding tokens are similar, in the buffer and in the project.
    pub fn find_similar_chunks(&self) -> Result<Vec<Neighbour<'a>>> {
        let (sources, next_line_query) = (self.sources, self.build_next_line_query());
        let mut chunks = Vec::new();
        for searcher in [&sources.buffer, &sources.project] {
            chunks.extend(searcher.find_nearest_chunks(self.preceding_tokens, CHUNKS_PER_QUERY)?);
            let Some(query) = &next_line_query else { continue };
            // A hit ends after a line like our next one, so the line before that one may be what is missing here.
            for (position, similarity) in searcher.find_nearest_chunks(query, CHUNKS_PER_QUERY)? {
                chunks.extend(move_up_two_lines(position, sources.vocabulary).map(|position| (position, similarity)));
            }
        }
        let hits = chunks.into_iter().map(|(position, chunk_similarity)| {
            let mut neighbour = self.create_neighbour(position);
            let function = sources.similar_functions.iter().find(|function| function.contains(&position));
            neighbour.passage_similarity = function.map_or(0.0, |function| function.similarity);
            neighbour.score = 0.27 * chunk_similarity
                + 0.63 * neighbour.context_similarity.overall_score()
                + 0.1 * neighbour.passage_similarity;
            neighbour.into()
        });
        Ok(self.select_best(hits.collect(), MAX_CHUNKS))
    }

    /// Finds the best lines of `passages`. For intent matches, `code_line_count` is the number of code lines between
    /// the intent and the cursor.
    pub fn find_passage_lines(
        &self,
        passages: &'a [RetrievedPassage],
        code_line_count: Option<usize>,
    ) -> Vec<Neighbour<'a>> {
        let (language, vocabulary) = (self.sources.position.document.language, self.sources.vocabulary);
        let mut hits = Vec::new();
        for passage in passages.iter().filter(|passage| passage.file.language == language) {
            let code_range = passage.code_start.max(1)..passage.tokens.len();
            let line_starts = code_range.filter(|&index| is_line_start(&passage.tokens, index, vocabulary));
            for (line_index, token_index) in line_starts.enumerate() {
                let mut neighbour = self.create_neighbour(passage.get_position(token_index));
                neighbour.passage_similarity = passage.similarity;
                neighbour.is_aligned = code_line_count == Some(line_index);
                neighbour.score = 0.4 * (passage.similarity + neighbour.context_similarity.overall_score())
                    + 0.2 * f32::from(neighbour.is_aligned);
                hits.push(SearchHit { neighbour, quoted_names: code_line_count.map(|_| &*passage.quoted_names) });
            }
        }
        self.select_best(hits, MAX_PASSAGE_LINES)
    }

    /// Finds the nearest lines above and below the cursor that have its indentation.
    pub fn find_sibling_lines(&self) -> Vec<Neighbour<'a>> {
        let (local, vocabulary) = (&self.sources.line_context.local, self.sources.vocabulary);
        let get_indentation = |tokens: &[Token]| tokens.last().map(|&token| vocabulary.count_trailing_spaces(token));
        let indentation = get_indentation(self.preceding_tokens);
        let sides = [(&local.above, true, MAX_SIBLINGS_ABOVE), (&local.below, false, MAX_SIBLINGS_BELOW)];
        let mut hits = Vec::new();
        for (file, (tokens, is_above, max_count)) in local.snapshot.files().zip(sides) {
            let siblings = (1..tokens.len())
                .take(MAX_SIBLING_DISTANCE_TOKENS)
                .map(|token_distance| if is_above { tokens.len() - token_distance } else { token_distance })
                .filter(|&token_index| is_line_start(tokens, token_index, vocabulary))
                .enumerate()
                .filter(|&(_, token_index)| get_indentation(&tokens[..token_index]) == indentation);
            for (line_distance, token_index) in siblings.take(max_count) {
                let mut neighbour = self.create_neighbour(TokenPosition { file, tokens, token_index });
                neighbour.passage_similarity = WeightedNames::rank_to_weight(line_distance);
                neighbour.is_aligned = is_above;
                neighbour.score = 0.4 * (neighbour.passage_similarity + neighbour.context_similarity.overall_score());
                hits.push(neighbour.into());
            }
        }
        self.select_best(hits, usize::MAX)
    }

    /// Finds the project's lines that define or import a name which the buffer uses without defining it.
    pub fn find_definition_lines(&self) -> Vec<Neighbour<'a>> {
        let RetrievalSources { position, line_context, project, vocabulary, .. } = self.sources;
        let mut hits = Vec::new();
        for &(ref name, weight) in &line_context.local.name_usage.search_targets {
            for (prefix, suffix) in position.document.language.spec().binding_keywords.binding_patterns {
                let pattern = vocabulary.encode(&format!("{prefix} {name}{suffix}"));
                let occurrences = project.iter_occurrences(&pattern).take(OCCURRENCES_PER_PATTERN);
                hits.extend(occurrences.filter_map(|occurrence| self.create_definition_hit(occurrence, weight)));
            }
        }
        self.select_best(hits, MAX_DEFINITION_LINES)
    }

    fn create_definition_hit(&self, occurrence: TokenPosition<'a>, name_weight: f32) -> Option<SearchHit<'a>> {
        let RetrievalSources { project, vocabulary, .. } = self.sources;
        let line_start = (1..occurrence.token_index)
            .rfind(|&index| vocabulary.has_line_break(occurrence.tokens[index - 1]))
            .filter(|index| project.get_visible_range(&occurrence).contains(index))?;
        let mut neighbour = self.create_neighbour(TokenPosition { token_index: line_start, ..occurrence });
        neighbour.passage_similarity = name_weight;
        neighbour.is_aligned = self.preceding_tokens.last() == Some(&occurrence.tokens[line_start - 1]);
        neighbour.score = 0.3 * name_weight
            + 0.6 * neighbour.context_similarity.overall_score()
            + 0.1 * f32::from(neighbour.is_aligned);
        Some(neighbour.into())
    }

    fn create_neighbour(&self, position: TokenPosition<'a>) -> Neighbour<'a> {
        Neighbour::new(position, &self.signature, self.sources.vocabulary)
    }

    /// At the start of a line, the preceding tokens followed by the line below the cursor.
    fn build_next_line_query(&self) -> Option<Vec<Token>> {
        let is_line_break = |&token: &Token| self.sources.vocabulary.has_line_break(token);
        if !self.preceding_tokens.last().is_some_and(is_line_break) {
            return None;
        }
        let below = &self.sources.line_context.local.below;
        let next_line_end = (2..below.len()).find(|&index| is_line_break(&below[index]))?;
        Some([self.preceding_tokens, &below[1..=next_line_end]].concat())
    }

    /// Keeps the `max_count` best distinct `hits`, and fills in their renamed lines.
    fn select_best(&self, mut hits: Vec<SearchHit<'a>>, max_count: usize) -> Vec<Neighbour<'a>> {
        let (language, vocabulary) = (self.sources.position.document.language, self.sources.vocabulary);
        hits.sort_by(|a, b| b.neighbour.score.total_cmp(&a.neighbour.score));
        let mut seen_positions = FxHashSet::default();
        hits.retain(|hit| seen_positions.insert(hit.neighbour.position.tokens_after().as_ptr()));
        hits.truncate(max_count);

        let target = self.sources.renamer.map(|renamer| renamer.create_target(self.preceding_tokens, language));
        let fill_line = |SearchHit { neighbour, quoted_names }: SearchHit<'a>| {
            let (line, line_break) = neighbour.get_original_line(vocabulary);
            let renamed = target
                .as_ref()
                .and_then(|target| target.rename(line, neighbour.position.tokens_before(), quoted_names));
            let line = renamed.unwrap_or_else(|| line.to_vec());
            Neighbour { line: line.into_iter().chain(line_break).collect(), ..neighbour }
        };
        hits.into_iter().map(fill_line).collect()
    }
}

/// Whether `tokens[index]` is the first token of a non-blank line.
fn is_line_start(tokens: &[Token], index: usize, vocabulary: &Vocabulary) -> bool {
    vocabulary.has_line_break(tokens[index - 1]) && !vocabulary.has_line_break(tokens[index])
}

fn move_up_two_lines<'a>(position: TokenPosition<'a>, vocabulary: &Vocabulary) -> Option<TokenPosition<'a>> {
    let token_index =
        (1..=position.token_index).rev().filter(|&index| is_line_start(position.tokens, index, vocabulary)).nth(2)?;
    Some(TokenPosition { token_index, ..position })
}
