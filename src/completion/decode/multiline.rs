//! Continues a suggestion past its first line, to the end of a statement, a paragraph or a block.

use std::time::Instant;

use anyhow::Result;

use super::generator::Generator;
use super::line::GeneratedLine;
use super::line_start::LineStart;
use crate::completion::position::{CursorPosition, measure_indentation};
use crate::completion::postprocess::postprocess_line;
use crate::completion::retrieval::IntentOrigin;
use crate::syntax::tokens::{self, TokenKind};
use crate::syntax::{comments, lines};

// A first line that reaches both limits probably starts a paragraph that the project repeats.
const BOILERPLATE_MIN_PROBABILITY: f32 = 0.8;
const BOILERPLATE_MIN_TOKENS: usize = 8;
// A continuation line must be half as probable as the first line, clamped to this range. An improbable line then stops
// at its first uncertain token, and does not delay a confident first line.
const MIN_LINE_THRESHOLD: f32 = 0.03;
const MAX_LINE_THRESHOLD: f32 = 0.4;
/// Scales the probability of a second statement in the middle of existing code. Usually only one statement is missing
/// there, which the models do not account for.
const INSERTION_PENALTY: f32 = 0.5;
/// How often the same line may occur in a continuation.
const MAX_LINE_OCCURRENCES: usize = 2;

#[derive(Clone, Copy)]
pub struct ContinuationLimits {
    /// Includes the first line.
    pub max_lines: usize,
    pub deadline: Option<Instant>,
    /// For evaluation: continue to the end of the enclosing block, whatever the probability.
    pub is_forced: bool,
}

#[derive(Clone)]
pub struct ContinuationLine {
    /// Starts with line breaks and indentation in the file's style.
    pub text: String,
    pub probability: f32,
    /// Whether a suggestion may end with this line.
    pub completes_statement: bool,
}

/// The single-line operations from which a continuation is built.
pub trait LineGenerator {
    /// The origin of the comment or docstring at `position` that has no code yet.
    fn find_pending_intent(&mut self, position: &CursorPosition) -> Result<Option<IntentOrigin>>;

    fn predict_line_start(&mut self, line_end: &CursorPosition) -> Result<Option<LineStart>>;

    fn generate_next_line(
        &mut self,
        position: &CursorPosition,
        should_continue: impl FnMut(&GeneratedLine) -> bool,
    ) -> Result<GeneratedLine>;
}

impl LineGenerator for Generator<'_> {
    fn find_pending_intent(&mut self, position: &CursorPosition) -> Result<Option<IntentOrigin>> {
        Ok(self.get_line_context(position)?.semantic.pending_intent().map(|intent| intent.origin))
    }

    fn predict_line_start(&mut self, line_end: &CursorPosition) -> Result<Option<LineStart>> {
        Ok(self.predict_line_starts(line_end)?.first().copied())
    }

    fn generate_next_line(
        &mut self,
        position: &CursorPosition,
        should_continue: impl FnMut(&GeneratedLine) -> bool,
    ) -> Result<GeneratedLine> {
        self.generate_line(position, should_continue)
    }
}

#[derive(Clone, Copy)]
enum StopBoundary {
    /// The end of the statement that the first line starts, including its body.
    Statement,
    /// The next blank line or comment.
    Paragraph,
    /// The end of the enclosing block.
    Block,
}

impl StopBoundary {
    /// Whether a new statement that begins with `start` lies beyond the boundary.
    fn is_crossed_by(self, start: LineStart, base_indentation: usize) -> bool {
        match self {
            Self::Statement => start.indentation == base_indentation,
            Self::Paragraph => start.blank_lines > 0 && start.indentation == base_indentation,
            Self::Block => false,
        }
    }
}

/// Generates the lines after `first_line`, which was generated at `position`. The last one completes a statement.
pub fn generate_continuation(
    generator: &mut impl LineGenerator,
    position: &CursorPosition,
    first_line: &GeneratedLine,
    limits: ContinuationLimits,
) -> Result<Vec<ContinuationLine>> {
    let Some(mut line_end) = insert_line(position, first_line) else { return Ok(Vec::new()) };
    if limits.max_lines <= 1 || !has_space_below(position) {
        return Ok(Vec::new());
    }
    let intent = generator.find_pending_intent(position)?;
    let (boundary, min_probability) = if limits.is_forced {
        (StopBoundary::Block, 0.0)
    } else if let Some(boundary) = select_boundary(intent, position, &line_end, first_line) {
        (boundary, (first_line.probability() / 2.0).clamp(MIN_LINE_THRESHOLD, MAX_LINE_THRESHOLD))
    } else {
        return Ok(Vec::new());
    };
    let is_before_deadline = || limits.deadline.is_none_or(|deadline| Instant::now() < deadline);
    let existing_next_line = lines::iter_lines(position.text_below()).map(str::trim_end).find(|line| !line.is_empty());
    let mut pending_penalty = (intent.is_none() && has_code_below(position)).then_some(INSERTION_PENALTY);

    let mut continuation: Vec<ContinuationLine> = Vec::new();
    while continuation.len() + 1 < limits.max_lines && is_before_deadline() {
        let Some(mut start) = generator.predict_line_start(&line_end)? else { break };
        let starts_statement = is_statement_complete(position, &line_end);
        if starts_statement && let Some(penalty) = pending_penalty.take() {
            start.probability *= penalty;
        }
        let leaves_block = start.indentation < position.indentation();
        let crosses_boundary = starts_statement && boundary.is_crossed_by(start, position.indentation());
        if leaves_block || crosses_boundary || start.probability < min_probability {
            break;
        }

        let line_start = line_end.with_line_break(start.blank_lines.min(1), start.indentation);
        let line = generator.generate_next_line(&line_start, |line| {
            start.probability * line.confidence() >= min_probability && is_before_deadline()
        })?;
        let Some(next_end) = insert_line(&line_start, &line) else { break };

        let (text, code) = (&next_end.document.text[line_end.cursor..next_end.cursor], next_end.line_prefix());
        let starts_new_intent =
            starts_statement && !limits.is_forced && comments::starts_with_comment(position.document.language, code);
        let is_repeated = code == line_end.line_prefix()
            || continuation.iter().filter(|earlier| earlier.text == text).count() >= MAX_LINE_OCCURRENCES;
        if starts_new_intent || is_repeated || Some(code) == existing_next_line {
            break;
        }
        continuation.push(ContinuationLine {
            text: text.to_owned(),
            probability: start.probability * line.probability(),
            completes_statement: is_statement_complete(position, &next_end),
        });
        line_end = next_end;
    }
    continuation.truncate(continuation.iter().rposition(|line| line.completes_statement).map_or(0, |index| index + 1));
    Ok(continuation)
}

/// Selects where the continuation of `first_line` stops, or returns `None` if the suggestion is a single line.
fn select_boundary(
    intent: Option<IntentOrigin>,
    position: &CursorPosition,
    line_end: &CursorPosition,
    first_line: &GeneratedLine,
) -> Option<StopBoundary> {
    let starts_block_body = position.text_above().trim_end().ends_with([':', '{']);
    let is_boilerplate =
        first_line.probability() >= BOILERPLATE_MIN_PROBABILITY && first_line.steps.len() >= BOILERPLATE_MIN_TOKENS;
    match intent {
        Some(IntentOrigin::Documentation) => Some(StopBoundary::Block),
        Some(_) => Some(StopBoundary::Paragraph),
        None if starts_block_body || is_boilerplate => Some(StopBoundary::Paragraph),
        None => (!is_statement_complete(position, line_end)).then_some(StopBoundary::Statement),
    }
}

/// The position after inserting `line`, or `None` if it is incomplete, is empty, or post-processing would truncate it.
fn insert_line(position: &CursorPosition, line: &GeneratedLine) -> Option<CursorPosition> {
    let text = line.text().trim_end();
    let is_insertable = line.is_complete() && !text.is_empty() && postprocess_line(position, text) == text;
    is_insertable.then(|| position.with_inserted_text(text))
}

/// Whether the user has not written a continuation already: the cursor ends its line, and the next code is indented
/// less, or equally and after a blank line.
fn has_space_below(position: &CursorPosition) -> bool {
    if !position.line_suffix().trim().is_empty() {
        return false;
    }
    let mut lines_below = lines::iter_lines(position.text_below()).skip(1).enumerate();
    lines_below.find(|(_, line)| !line.trim().is_empty()).is_none_or(|(blank_lines, line)| {
        measure_indentation(line) < position.indentation() + usize::from(blank_lines > 0)
    })
}

/// Whether the enclosing function has more code below the cursor. Outside functions, the same for the enclosing block.
fn has_code_below(position: &CursorPosition) -> bool {
    let document = &position.document;
    let mut tokens_below = tokens::tokenize_code(document.language, position.text_below());
    let Some(next_word) = tokens_below.find(|token| token.kind == TokenKind::Word) else { return false };
    let next_offset = position.line.end + next_word.start;
    let previous_code_end = position.text_above().trim_end().len();
    if let Some(function) = document.find_function_before(next_offset + 1) {
        return function.start_byte() < previous_code_end;
    }
    document.find_function_before(previous_code_end).is_none()
        && measure_indentation(&document.text[document.get_line_range(next_offset)]) >= position.indentation()
}

/// Whether the code from the start of `position`'s line to `end` consists of whole statements.
fn is_statement_complete(position: &CursorPosition, end: &CursorPosition) -> bool {
    let (language, text) = (position.document.language, &end.document.text[position.line.start..end.cursor]);
    let code: Vec<_> = tokens::tokenize_code(language, text).collect();
    let (unclosed_brackets, _) = tokens::find_unmatched_brackets(&code);
    if !unclosed_brackets.is_empty() || text.ends_with('\\') || tokens::ends_in_unterminated_block(language, text) {
        return false;
    }
    let Some(last_token) = code.last() else { return true };
    let lexer = &language.spec().lexer;
    let first_token = tokens::tokenize_code(language, end.line_prefix()).find(|token| token.text != "}");
    let is_header_without_brace = !lexer.is_indentation_sensitive
        && !matches!(last_token.text, ";" | "}")
        && first_token.is_some_and(|token| lexer.block_keywords.contains(&token.text));
    last_token.text != ":" && !is_header_without_brace
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Language::{self, Cpp, Python};

    const LIMITS: ContinuationLimits = ContinuationLimits { max_lines: 8, deadline: None, is_forced: false };

    /// Generates the lines of `script` in order, each with `probability`.
    struct ScriptedGenerator {
        script: std::str::Lines<'static>,
        next_code: &'static str,
        intent: Option<IntentOrigin>,
        probability: f32,
    }

    impl ScriptedGenerator {
        fn new(script: &'static str) -> Self {
            Self { script: script.lines(), next_code: "", intent: None, probability: 0.9 }
        }

        fn with_intent(script: &'static str, origin: IntentOrigin) -> Self {
            Self { intent: Some(origin), ..Self::new(script) }
        }

        /// The suggestion at `$0` in `source`, whose first line is that of the script.
        fn generate_text(mut self, language: Language, source: &str, limits: ContinuationLimits) -> String {
            let first_line = GeneratedLine::from_tokens(&[(self.script.next().unwrap(), 0.9)]);
            let position = CursorPosition::from_fixture(language, source);
            let continuation = generate_continuation(&mut self, &position, &first_line, limits).unwrap();
            continuation.iter().fold(first_line.text().to_owned(), |text, line| text + &line.text)
        }

        #[track_caller]
        fn check(self, source: &str, expected: &str) {
            assert_eq!(self.generate_text(Python, source, LIMITS), expected);
        }
    }

    impl LineGenerator for ScriptedGenerator {
        fn find_pending_intent(&mut self, _: &CursorPosition) -> Result<Option<IntentOrigin>> {
            Ok(self.intent)
        }

        fn predict_line_start(&mut self, _: &CursorPosition) -> Result<Option<LineStart>> {
            let next_line = self.script.by_ref().enumerate().find(|(_, line)| !line.is_empty());
            let Some((blank_lines, line)) = next_line else { return Ok(None) };
            self.next_code = line.trim_start();
            Ok(Some(LineStart { blank_lines, indentation: measure_indentation(line), probability: 1.0 }))
        }

        fn generate_next_line(
            &mut self,
            _: &CursorPosition,
            mut should_continue: impl FnMut(&GeneratedLine) -> bool,
        ) -> Result<GeneratedLine> {
            let mut line = GeneratedLine::from_tokens(&[(self.next_code, self.probability)]);
            if !should_continue(&line) {
                line.end_probability = None;
            }
            Ok(line)
        }
    }

    #[test]
    fn complete_statement_is_not_continued() {
        ScriptedGenerator::new("a = 1\nb = 2").check("x = 0\n$0", "a = 1");
    }

    #[test]
    fn incomplete_statement_is_continued_to_its_end() {
        ScriptedGenerator::new("if x:\n    a()\n    b()\nc()").check("x = 0\n$0", "if x:\n    a()\n    b()");
        ScriptedGenerator::new("f(\n    a,\n)\nc()").check("x = 0\n$0", "f(\n    a,\n)");
    }

    #[test]
    fn cpp_block_is_continued_to_its_closing_brace() {
        let generator = ScriptedGenerator::new("if (x) {\n    a();\n  }\n  b();");
        assert_eq!(generator.generate_text(Cpp, "void f() {\n  g();\n  $0\n}\n", LIMITS), "if (x) {\n    a();\n  }");
    }

    #[test]
    fn comment_intent_is_continued_to_a_blank_line_or_the_next_comment() {
        for script in ["a()\nb()\n\nc()", "a()\nb()\n# next step\nc()"] {
            ScriptedGenerator::with_intent(script, IntentOrigin::Comment).check("# call both\n$0", "a()\nb()");
        }
    }

    #[test]
    fn docstring_intent_is_continued_to_the_end_of_the_block() {
        ScriptedGenerator::with_intent("a()\n\n    b()\nc()", IntentOrigin::Documentation)
            .check("def f():\n    \"\"\"Calls both.\"\"\"\n    $0", "a()\n\n    b()");
    }

    #[test]
    fn existing_code_below_prevents_or_ends_the_continuation() {
        ScriptedGenerator::new("if x:\n    a()").check("x = 0\n$0\n    b()\n", "if x:");
        ScriptedGenerator::with_intent("a()\nb()\nc()", IntentOrigin::Comment).check("# run\n$0\n\nc()\n", "a()\nb()");
    }

    #[test]
    fn repeated_line_ends_the_continuation() {
        ScriptedGenerator::with_intent("a()\nb()\nb()\nc()", IntentOrigin::Comment).check("# run\n$0", "a()\nb()");
    }

    #[test]
    fn improbable_line_is_generated_only_when_forced() {
        let create_generator = || ScriptedGenerator { probability: 0.3, ..ScriptedGenerator::new("if x:\n    a()") };
        create_generator().check("x = 0\n$0", "if x:");
        let forced = ContinuationLimits { is_forced: true, ..LIMITS };
        assert_eq!(create_generator().generate_text(Python, "x = 0\n$0", forced), "if x:\n    a()");
    }

    #[test]
    fn limits_truncate_at_the_last_complete_statement() {
        let generate = |limits| {
            ScriptedGenerator::new("if x:\n    a()\n    f(\n        b,\n    )")
                .generate_text(Python, "x = 0\n$0", limits)
        };
        assert_eq!(generate(ContinuationLimits { max_lines: 4, ..LIMITS }), "if x:\n    a()");
        assert_eq!(generate(ContinuationLimits { deadline: Some(Instant::now()), ..LIMITS }), "if x:");
    }

    #[test]
    fn continuation_uses_the_line_endings_and_tabs_of_the_file() {
        ScriptedGenerator::new("if x:\n        a()").check("def f():\r\n\tg()\r\n\t$0\r\n", "if x:\r\n\t\ta()");
    }
}
