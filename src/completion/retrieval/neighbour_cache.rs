//! The neighbours of the line being generated, fetched on demand.

use anyhow::Result;

use super::features::TokenMatch;
use super::neighbour::Neighbour;
use super::neighbour_search::NeighbourSearch;
use super::sources::RetrievalSources;
use crate::completion::tokens::PromptTokens;
use crate::index::TokenPosition;
use crate::model::retrocode::NEIGHBOUR_COUNT;
use crate::model::{Token, Vocabulary};

/// A line is attributed to a neighbour only if their alignment has at least this quality.
const MIN_ATTRIBUTED_QUALITY: f32 = 0.6;

#[derive(Default)]
pub struct NeighbourCache<'a> {
    /// Indexed by the chunk's position in the line.
    chunks: Vec<Option<ChunkNeighbours<'a>>>,
    lines: Option<LineNeighbours<'a>>,
}

struct ChunkNeighbours<'a> {
    /// The line's tokens before the chunk. They differ between the hypotheses of a beam.
    line_prefix: Vec<Token>,
    neighbours: Vec<Neighbour<'a>>,
}

/// The neighbours that are fetched once, at the start of the line.
struct LineNeighbours<'a> {
    similar_functions: Vec<Neighbour<'a>>,
    intent_matches: Vec<Neighbour<'a>>,
    siblings: Vec<Neighbour<'a>>,
    definitions: Vec<Neighbour<'a>>,
}

impl<'a> NeighbourCache<'a> {
    /// Fetches the neighbours for the token after `prompt`, which must be in source order. Returns its chunk index.
    pub(super) fn fetch(&mut self, sources: &RetrievalSources<'a>, prompt: &PromptTokens) -> Result<usize> {
        let line_start = prompt.find_line_start(sources.vocabulary);
        self.lines.get_or_insert_with(|| LineNeighbours::fetch(sources, &prompt.tokens[..line_start]));
        let current_index = (prompt.tokens.len() - line_start) / sources.chunk_tokens;
        self.chunks.resize_with(self.chunks.len().max(current_index + 1), || None);
        if !sources.searches_chunks {
            return Ok(current_index);
        }
        for chunk_index in [0, current_index] {
            let preceding_tokens = &prompt.tokens[..line_start + chunk_index * sources.chunk_tokens];
            let line_prefix = &preceding_tokens[line_start..];
            if self.chunks[chunk_index].as_ref().is_none_or(|chunk| chunk.line_prefix != line_prefix) {
                let neighbours = NeighbourSearch::new(sources, preceding_tokens).find_similar_chunks()?;
                self.chunks[chunk_index] = Some(ChunkNeighbours { line_prefix: line_prefix.to_vec(), neighbours });
            }
        }
        Ok(current_index)
    }

    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    pub(super) fn intent_match_lines(&self) -> &[Neighbour<'a>] {
        self.lines.as_ref().map_or(&[], |lines| &lines.intent_matches)
    }

    /// The neighbours that a chunk attends to, best first. Directly below an intent, the hybrid database supplies half
    /// of those for the first chunk.
    pub fn iter_attended(
        &self,
        sources: &RetrievalSources,
        chunk_index: usize,
    ) -> impl Iterator<Item = &Neighbour<'a>> {
        let follows_intent = chunk_index == 0 && sources.line_context.semantic.pending_intent().is_some();
        let intent_match_count = if follows_intent { NEIGHBOUR_COUNT / 2 } else { 0 };
        self.intent_match_lines().iter().take(intent_match_count).chain(self.get_chunk(chunk_index))
    }

    /// The token with which each neighbour continues `prompt`, grouped in the pointer's feature order: chunks, similar
    /// functions, intent matches, siblings, definitions.
    pub(super) fn predict_next_tokens(
        &self,
        sources: &RetrievalSources,
        chunk_index: usize,
        prompt: &PromptTokens,
    ) -> [Vec<TokenMatch>; 5] {
        let vocabulary = sources.vocabulary;
        let line = prompt.get_last_line(vocabulary);
        let line_text = vocabulary.decode(line);
        let predict = |neighbour: &Neighbour| {
            let alignment = match sources.renamer {
                Some(_) => neighbour.align_with_renames(line, &line_text, vocabulary),
                None => neighbour.align(line, vocabulary),
            };
            let &token = alignment.continuation.first()?;
            prompt.is_compatible_with(&alignment.continuation, vocabulary).then(|| TokenMatch {
                strength: alignment.quality,
                proximity: neighbour.score,
                is_anchored: alignment.last_token_matches,
                passage_similarity: neighbour.passage_similarity,
                is_line_aligned: neighbour.is_aligned,
                is_renamed: neighbour.is_renamed_token(token, vocabulary),
                ..TokenMatch::new(token, neighbour.context_similarity, vocabulary)
            })
        };
        // The first chunk's neighbours remain useful for the whole line.
        let first_chunk = if chunk_index > 0 { self.get_chunk(0) } else { &[] };
        let chunks = self.get_chunk(chunk_index).iter().chain(first_chunk).filter_map(predict).collect();
        let [similar_functions, intent_matches, siblings, definitions] =
            self.get_line_groups().map(|group| group.iter().filter_map(predict).collect());
        [chunks, similar_functions, intent_matches, siblings, definitions]
    }

    /// The neighbour that aligns best with `line`, if it is similar enough to count as its source.
    pub(super) fn find_best_aligned(&self, line: &[Token], vocabulary: &Vocabulary) -> Option<TokenPosition<'a>> {
        if line.is_empty() {
            return None;
        }
        let neighbours = self.get_line_groups().into_iter().flatten().chain(self.get_chunk(0));
        neighbours
            .map(|neighbour| (neighbour.position, neighbour.align(line, vocabulary).quality))
            .filter(|&(_, quality)| quality >= MIN_ATTRIBUTED_QUALITY)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(position, _)| position)
    }

    fn get_chunk(&self, chunk_index: usize) -> &[Neighbour<'a>] {
        self.chunks.get(chunk_index).and_then(Option::as_ref).map_or(&[], |chunk| &chunk.neighbours)
    }

    fn get_line_groups(&self) -> [&[Neighbour<'a>]; 4] {
        let Some(lines) = &self.lines else { return [&[]; 4] };
        [&lines.similar_functions, &lines.intent_matches, &lines.siblings, &lines.definitions]
    }
}

impl<'a> LineNeighbours<'a> {
    fn fetch(sources: &RetrievalSources<'a>, preceding_tokens: &[Token]) -> Self {
        let search = NeighbourSearch::new(sources, preceding_tokens);
        let code_line_count = sources.line_context.semantic.intent.as_ref().map(|intent| intent.code_line_count);
        Self {
            similar_functions: search.find_passage_lines(sources.similar_functions, None),
            intent_matches: search.find_passage_lines(sources.intent_matches, code_line_count),
            siblings: search.find_sibling_lines(),
            definitions: search.find_definition_lines(),
        }
    }
}
