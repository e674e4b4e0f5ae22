//! Case-insensitive overlap with the subwords of nearby identifiers: `maxSize` predicts `MAX_SIZE` and `set_max_size`.

use bytemuck::{Pod, Zeroable};

use crate::completion::position::CursorPosition;
use crate::syntax::{comments, lines};

const ADJACENT_LINES: usize = 2;
const NEARBY_LINES: usize = 20;
/// Long enough for two subwords of an identifier.
const TAIL_BYTES: usize = 32;

/// One row per region: the line prefix, the adjacent lines, the nearby lines, and the enclosing block headers with the
/// file name. The columns are whether the token continues a subword of the region, completes one, and continues a pair
/// of consecutive subwords.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[cfg_attr(test, derive(serde::Serialize))]
#[repr(C)]
pub struct SubwordFeatures([[f32; 3]; 4]);

/// The regions of [`SubwordFeatures`] other than the line prefix, as lower-case subwords separated by spaces.
pub struct SubwordContext([String; 3]);

impl SubwordContext {
    pub fn new(position: &CursorPosition, [above, below]: [&str; 2]) -> Self {
        let is_non_blank = |line: &&str| !line.trim().is_empty();
        let join_nearest_lines = |count| {
            let lines_above = lines::iter_lines_reversed(above).filter(is_non_blank).take(count);
            join_subwords(lines_above.chain(lines::iter_lines(below).filter(is_non_blank).take(count)))
        };
        let mut enclosing_indentation = position.indentation();
        let headers = lines::iter_lines_reversed(above).filter(is_non_blank).filter(|line| {
            let indentation = lines::get_indentation(line).len();
            let is_header = indentation < enclosing_indentation && line[indentation..].starts_with(lines::is_word_char);
            enclosing_indentation = if is_header { indentation } else { enclosing_indentation };
            is_header
        });
        let file_stem = position.document.path.file_stem().unwrap_or_default().to_string_lossy();
        Self([
            join_nearest_lines(ADJACENT_LINES),
            join_nearest_lines(NEARBY_LINES),
            join_subwords(headers.chain([&*file_stem])),
        ])
    }

    /// Returns a function that computes the features of a token's text after `line`.
    pub fn create_extractor(&self, line: &str) -> impl Fn(&str) -> SubwordFeatures {
        let line_subwords = join_subwords([line.trim_end_matches(lines::is_word_char)]);
        let tail = &line[line.ceil_char_boundary(line.len().saturating_sub(TAIL_BYTES))..];
        move |token_text| {
            if !token_text.ends_with(char::is_alphanumeric) {
                return SubwordFeatures::default();
            }
            let text = join_subwords([[tail, token_text].concat().as_str()]);
            let mut spaces = text.rmatch_indices(' ').skip(1).map(|(offset, _)| offset);
            let (word, pair) =
                (spaces.next().map(|offset| &text[offset..]), spaces.next().map(|offset| &text[offset..]));
            let patterns = [word.map(str::trim_end), word, pair.map(str::trim_end)];
            let [adjacent, nearby, headers] = &self.0;
            let match_region = |region: &String| {
                patterns.map(|pattern| f32::from(pattern.is_some_and(|pattern| region.contains(pattern))))
            };
            SubwordFeatures([&line_subwords, adjacent, nearby, headers].map(match_region))
        }
    }
}

fn join_subwords<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let words =
        lines.into_iter().flat_map(comments::split_identifier).filter(|word| word.starts_with(char::is_alphanumeric));
    words.fold(" ".to_owned(), |text, word| text + &word + " ")
}
