//! Splits token slices into subexpressions by matching brackets.
//!
//! `has_angle_brackets` says whether `<` and `>` count as brackets, as they do in C++ template arguments.

use crate::syntax::tokens::{Token, TokenKind};

/// The trailing chain of names, calls and subscripts, such as `a.b(c)[d]`.
pub fn find_trailing_chain<'a, 'b>(tokens: &'a [Token<'b>], has_angle_brackets: bool) -> &'a [Token<'b>] {
    let mut start = tokens.len();
    while let Some(token) = tokens[..start].last() {
        let closes_type_arguments = has_angle_brackets
            && token.text == ">"
            && tokens.get(start).is_none_or(|next| matches!(next.text, "(" | "{" | "::"));
        if token.is_closing_bracket() || closes_type_arguments {
            let Some(opener) = find_matching_opener(&tokens[..start]) else { break };
            start = opener;
        } else if token.kind == TokenKind::Punctuation || start < tokens.len() && token.is_expression_keyword() {
            break;
        } else if start >= 2 && tokens[start - 2].is_member_access() {
            start -= 2;
        } else {
            return &tokens[start - 1..];
        }
    }
    &tokens[start..]
}

/// The index of the bracket that the last token closes.
fn find_matching_opener(tokens: &[Token]) -> Option<usize> {
    let has_angle_brackets = tokens.last()?.text == ">";
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth += get_depth_change(token, has_angle_brackets);
        depth == 0
    })
}

/// The index of the innermost bracket that is not closed.
pub fn find_unclosed_bracket(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth += get_depth_change(token, false);
        depth > 0
    })
}

/// Splits `tokens`, which start with a bracket, into the tokens inside the brackets and the tokens after them.
pub fn split_group<'a, 'b>(tokens: &'a [Token<'b>]) -> (&'a [Token<'b>], &'a [Token<'b>]) {
    let has_angle_brackets = tokens[0].text == "<";
    let mut depth = 0;
    let closer = tokens.iter().position(|token| {
        depth += get_depth_change(token, has_angle_brackets);
        depth == 0
    });
    closer.map_or((&tokens[1..], &[]), |closer| (&tokens[1..closer], &tokens[closer + 1..]))
}

/// Splits at the `separators` that are outside all brackets.
pub fn split_top_level<'a, 'b>(
    tokens: &'a [Token<'b>],
    separators: &[&str],
    has_angle_brackets: bool,
) -> Vec<&'a [Token<'b>]> {
    let mut depth = 0;
    let is_separator = |token: &Token| {
        depth += get_depth_change(token, has_angle_brackets);
        depth == 0 && separators.contains(&token.text)
    };
    tokens.split(is_separator).collect()
}

fn get_depth_change(token: &Token, has_angle_brackets: bool) -> i32 {
    match token.text {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        "<" if has_angle_brackets => 1,
        ">" if has_angle_brackets => -1,
        _ => 0,
    }
}
