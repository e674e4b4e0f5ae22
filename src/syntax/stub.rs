//! Replaces the statement that is being typed with a stub, so that the rest of the document parses without errors.

use super::document::Document;
use super::lines;
use super::tokens::{self, LexerSpec, Token, TokenKind};

/// An incomplete statement that starts further above the current line is treated as an unrelated syntax error.
const MAX_STATEMENT_PREFIX_BYTES: usize = 8 << 10;

pub struct StubbedStatement {
    /// The document with an empty statement in place of the incomplete one.
    pub document: Document,
    /// The offset of the stub in `document`.
    pub offset: usize,
    /// The part of the incomplete statement that precedes the current line.
    pub statement_prefix: String,
}

impl StubbedStatement {
    /// Stubs the statement that contains the line at `line_start`. That line is not read, and is assumed to have the
    /// given `indentation`. Returns `None` if the line is inside a multi-line comment or string.
    pub fn new(document: &Document, line_start: usize, indentation: &str) -> Option<Self> {
        let (language, text) = (document.language, &document.text);
        let lexer = &language.spec().lexer;
        let mut tokens_above: Vec<_> = tokens::tokenize(language, text.get(..line_start)?).collect();
        if tokens_above.last().is_some_and(|last| last.end() == line_start) {
            return None;
        }
        tokens_above.retain(|token| token.kind != TokenKind::Comment);
        let has_line_continuation = text[..line_start].trim_end().ends_with('\\');
        let statement_start = find_statement_start(&tokens_above, lexer, has_line_continuation);
        let first_token =
            statement_start.first_token.filter(|first| line_start - first.start <= MAX_STATEMENT_PREFIX_BYTES);
        let start = first_token.map_or(line_start, |first| first.start);

        let line_end = lines::get_line_range(text, line_start).end;
        let tokens_below: Vec<_> = tokens::tokenize_code(language, &text[line_end..]).collect();
        let statement_end = find_statement_end(&tokens_below, lexer, &statement_start.enclosing_brackets);
        let end = line_end + tokens_below[..statement_end.token_count].last().map_or(0, Token::end);

        let indentation = if first_token.is_some() { "" } else { indentation };
        let stub = if lexer.is_indentation_sensitive {
            let width = first_token.map_or(Some(indentation.len()), |first| first.indentation);
            let has_body = tokens_below.get(statement_end.token_count).is_some_and(|next| next.indentation > width);
            String::from(if has_body { "if 1:" } else { "pass" })
        } else {
            statement_end.format_balancing_stub()
        };
        Some(Self {
            document: document.apply_edit(start..end, &format!("{indentation}{stub}")),
            offset: start + indentation.len(),
            statement_prefix: text[start..line_start].to_owned(),
        })
    }
}

struct StatementStart<'a> {
    /// `None` if the last statement above the current line is complete.
    first_token: Option<Token<'a>>,
    /// The closing brackets for the brackets that enclose the statement, outermost first.
    enclosing_brackets: Vec<&'static str>,
}

struct StatementEnd<'a> {
    /// The number of tokens below the current line that belong to the statement.
    token_count: usize,
    /// The closing brackets of enclosing brackets that are missing below the statement, outermost first.
    missing_closing_brackets: &'a [&'static str],
    /// The number of unmatched closing braces after the statement.
    missing_opening_brace_count: usize,
}

impl StatementEnd<'_> {
    /// Returns an empty statement that also balances the document's brackets.
    fn format_balancing_stub(&self) -> String {
        let innermost_first = self.missing_closing_brackets.iter().rev();
        let closing_brackets: String =
            innermost_first.map(|&bracket| if bracket == "}" { ";}" } else { bracket }).collect();
        format!(";{closing_brackets};{}", "{".repeat(self.missing_opening_brace_count))
    }
}

struct OpenBracket<'a> {
    closing_bracket: &'static str,
    is_block: bool,
    /// The first token of the statement that contains the bracket.
    first_token: Option<Token<'a>>,
}

fn find_statement_start<'a>(
    tokens_above: &[Token<'a>],
    lexer: &LexerSpec,
    has_line_continuation: bool,
) -> StatementStart<'a> {
    let uses_braces = !lexer.is_indentation_sensitive;
    let mut stack: Vec<OpenBracket> = Vec::new();
    let (mut first_token, mut previous) = (None::<Token>, "");
    for &token in tokens_above {
        let is_in_block = stack.last().is_none_or(|bracket| bracket.is_block);
        if first_token.is_none() || (!uses_braces && is_in_block && token.indentation.is_some()) {
            first_token = Some(token);
        }
        let is_block_header = first_token.is_some_and(|first| lexer.block_keywords.contains(&first.text));
        let is_terminator = token.text == ";" || (is_block_header && matches!(token.text, ":" | "else"));
        if let Some(closing_bracket) = token.get_closing_bracket() {
            let is_initializer = matches!(previous, "=" | "(" | "," | "return") || (!is_in_block && previous == "{");
            let is_block = uses_braces && closing_bracket == "}" && !is_initializer;
            stack.push(OpenBracket { closing_bracket, is_block, first_token });
            if is_block {
                first_token = None;
            }
        } else if token.is_closing_bracket()
            && let Some(bracket) = stack.pop()
        {
            let returns_to_block = stack.last().is_none_or(|outer| outer.is_block);
            let ends_statement = uses_braces && returns_to_block && (bracket.is_block || is_block_header);
            first_token = if ends_statement { None } else { bracket.first_token };
        } else if uses_braces && is_in_block && is_terminator {
            first_token = None;
        }
        previous = token.text;
    }
    if !uses_braces && stack.is_empty() && !has_line_continuation {
        first_token = None;
    }
    let enclosing_count = stack.iter().rposition(|bracket| bracket.is_block).map_or(0, |index| index + 1);
    let enclosing_brackets = stack[..enclosing_count].iter().map(|bracket| bracket.closing_bracket).collect();
    StatementStart { first_token, enclosing_brackets }
}

fn find_statement_end<'a>(
    tokens_below: &[Token],
    lexer: &LexerSpec,
    enclosing_brackets: &'a [&'static str],
) -> StatementEnd<'a> {
    // The last unmatched closing brackets close the enclosing brackets. The others belong to the statement.
    let (_, mut unmatched) = tokens::find_unmatched_brackets(tokens_below);
    let mut missing_closing_brackets = enclosing_brackets;
    while let [outermost, inner @ ..] = missing_closing_brackets
        && unmatched.pop_if(|index| tokens_below[*index].text == *outermost).is_some()
    {
        missing_closing_brackets = inner;
    }
    let last_bracket_index =
        unmatched.iter().rfind(|&&index| lexer.is_indentation_sensitive || tokens_below[index].text != "}");
    let token_count =
        last_bracket_index.map_or(0, |index| index + 1 + count_remaining_tokens(&tokens_below[index + 1..], lexer));
    let missing_opening_brace_count = unmatched.iter().filter(|&&index| index >= token_count).count();
    StatementEnd { token_count, missing_closing_brackets, missing_opening_brace_count }
}

/// Counts the leading `tokens` that belong to the statement before them.
fn count_remaining_tokens(tokens: &[Token], lexer: &LexerSpec) -> usize {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        let is_boundary = if lexer.is_indentation_sensitive {
            token.indentation.is_some()
        } else {
            matches!(token.text, ";" | "{" | "}")
        };
        if depth == 0 && is_boundary {
            return index;
        }
        depth = token.get_depth_after(depth);
    }
    tokens.len()
}
