//! Exact matches of the prompt's suffix in the buffer and in the project.

use std::path::{MAIN_SEPARATOR, Path};

use super::features::{ContextSignature, MatchOrigin, TokenMatch};
use super::sources::RetrievalSources;
use crate::completion::tokens::PromptTokens;
use crate::index::{MAX_MATCH_TOKENS, SuffixMatch, TokenPosition};

/// A line is attributed to a match that covers this many of its tokens, or half of it if that is more.
const MIN_ATTRIBUTED_TOKENS: usize = 6;

/// The longest matches whose continuation agrees with the healing prefix.
pub struct ExactMatches<'a> {
    buffer: Vec<SuffixMatch<'a>>,
    project: Vec<SuffixMatch<'a>>,
}

impl<'a> ExactMatches<'a> {
    /// Finds at most `limit` matches in the buffer, and as many in the project.
    pub fn find(sources: &RetrievalSources<'a>, prompt: &PromptTokens, limit: usize) -> Self {
        let [buffer, project] = [&sources.buffer, &sources.project].map(|searcher| {
            let is_compatible = |continuation: &[_]| prompt.is_compatible_with(continuation, sources.vocabulary);
            let mut matches = searcher.find_longest_matches(&prompt.tokens, limit, is_compatible);
            // A match of length 0 is informative only if it regenerates a partial word.
            matches.retain(|suffix_match| suffix_match.length > 0 || prompt.healing_prefix.len() > 1);
            matches
        });
        Self { buffer, project }
    }

    pub fn iter(&self) -> impl Iterator<Item = &SuffixMatch<'a>> {
        self.buffer.iter().chain(&self.project)
    }

    pub fn find_longest(&self) -> Option<&SuffixMatch<'a>> {
        self.iter().max_by_key(|suffix_match| suffix_match.length)
    }

    /// The next token of each match, indexed by [`MatchOrigin`]. `line_token_count` is the length of the prompt's last
    /// line, and `cursor_signature` describes the lines around it.
    pub fn predict_next_tokens(
        &self,
        sources: &RetrievalSources,
        line_token_count: usize,
        cursor_signature: &ContextSignature,
    ) -> [Vec<TokenMatch>; 3] {
        let (path, vocabulary) = (&sources.position.document.path, sources.vocabulary);
        let in_buffer = self.buffer.iter().map(|suffix_match| (suffix_match, locate_in_buffer(sources, suffix_match)));
        let in_project = self.project.iter().map(|suffix_match| {
            (suffix_match, (MatchOrigin::Project, compute_path_similarity(&suffix_match.position.file.path, path)))
        });
        let mut by_origin = [Vec::new(), Vec::new(), Vec::new()];
        for (SuffixMatch { position, length }, (origin, proximity)) in in_buffer.chain(in_project) {
            let is_recent_edit = origin == MatchOrigin::Above && !position.file.has_path(path);
            let similarity =
                cursor_signature.compute_similarity(&ContextSignature::from_position(position, vocabulary));
            by_origin[origin as usize].push(TokenMatch {
                strength: *length as f32,
                proximity,
                is_anchored: *length > line_token_count,
                edit_rank: is_recent_edit.then_some(position.file.tokens.start),
                ..TokenMatch::new(position.tokens_after()[0], similarity, vocabulary)
            });
        }
        by_origin
    }
}

/// The end of the longest match, if it covers enough of the last line of `prompt` to count as its source.
pub fn find_copied_line<'a>(sources: &RetrievalSources<'a>, prompt: &PromptTokens) -> Option<TokenPosition<'a>> {
    let line_len = prompt.get_last_line(sources.vocabulary).len();
    let min_length = MIN_ATTRIBUTED_TOKENS.min(line_len).max(line_len / 2).clamp(2, MAX_MATCH_TOKENS);
    let matches = ExactMatches::find(sources, prompt, 1);
    let longest = matches.find_longest()?;
    (longest.length.min(line_len) >= min_length).then_some(longest.position)
}

/// The side of the cursor that a buffer match is on, and its proximity. Recent edits count as above.
fn locate_in_buffer(sources: &RetrievalSources, suffix_match: &SuffixMatch) -> (MatchOrigin, f32) {
    let (position, cursor) = (&suffix_match.position, sources.position);
    let is_above = position.file.line_offset <= cursor.line_number || !position.file.has_path(&cursor.document.path);
    let (origin, token_distance) = if is_above {
        (MatchOrigin::Above, position.tokens_after().len())
    } else {
        (MatchOrigin::Below, position.token_index)
    };
    (origin, 1.0 - (token_distance as f32).ln_1p() / 9.0)
}

/// Ranks two paths: equal, then the same stem (a header and its source), then the same directory, then unrelated.
fn compute_path_similarity(a: &Path, b: &Path) -> f32 {
    let (a, b) = (a.as_os_str().as_encoded_bytes(), b.as_os_str().as_encoded_bytes());
    let common_len = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let differs_before = |delimiter| a[common_len..].contains(&delimiter) || b[common_len..].contains(&delimiter);
    if a == b {
        1.0
    } else if differs_before(MAIN_SEPARATOR as u8) {
        0.2
    } else if differs_before(b'.') {
        0.5
    } else {
        0.8
    }
}
