//! Accepting a suggestion never damages the buffer.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{fs, iter};

use fastrand::Rng;
use retrograph::completion::{CursorPosition, postprocess_prefix};
use retrograph::graph::FunctionFinder;
use retrograph::syntax::{Document, Language};

use crate::support::{SAMPLE_CALL, Sandbox, TestClient, get_repository_root, make_python_source, run_successfully};

/// A function in which the rest of one statement is masked, except for its closing brackets and quotes.
struct MaskedFunction {
    language: Language,
    before: String,
    removed: String,
    after: String,
}

/// The closers that are pending at the end of `text`, with the offsets of their openers, or `None` if `text` has an
/// unmatched closer. It shares no code with the product's lexer.
fn find_pending_closers(language: Language, text: &str) -> Option<Vec<(usize, &'static str)>> {
    let comment = if language == Language::Python { "#" } else { "//" };
    let (mut pending, mut offset) = (Vec::<(usize, &str)>::new(), 0);
    while let Some(character) = text[offset..].chars().next() {
        let (rest, top) = (&text[offset..], pending.last().map_or("", |&(_, closer)| closer));
        let mut length = character.len_utf8();
        if !top.is_empty() && rest.starts_with(top) {
            length = pending.pop()?.1.len();
        } else if top.starts_with(['"', '\'']) {
            length += if character == '\\' { rest[1..].chars().next().map_or(0, char::len_utf8) } else { 0 };
        } else if rest.starts_with(comment) {
            length = rest.find('\n').unwrap_or(rest.len());
        } else if let Some(quote) = ["\"\"\"", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote)) {
            pending.push((offset, quote));
            length = quote.len();
        } else if let Some(index) = "([{".find(character) {
            pending.push((offset, [")", "]", "}"][index]));
        } else if ")]}".contains(character) {
            // A suggestion may open a bracket that is closed on a line which is not written yet.
            pending.truncate(pending.iter().rposition(|&(_, closer)| rest.starts_with(closer))?);
        }
        offset += length;
    }
    Some(pending)
}

/// Loads the functions of this repository's Python code, or of the compiler's C++ standard library.
fn load_functions(language: Language) -> Vec<String> {
    let sources = if language == Language::Python {
        let entries =
            walkdir::WalkDir::new(get_repository_root().join("models")).sort_by_file_name().into_iter().flatten();
        let scripts = entries.filter(|entry| Language::from_path(entry.path()) == Some(language));
        scripts.map(|entry| fs::read_to_string(entry.path()).unwrap()).collect()
    } else {
        let arguments = ["-E", "-P", "-x", "c++", "-include", "algorithm", "-include", "stdexcept", "-"];
        vec![run_successfully(Command::new("c++").args(arguments).stdin(Stdio::null()))]
    };
    let extract_functions = |text: String| {
        let document = Document::new("source".into(), language, text);
        FunctionFinder::new(&document)
            .find_all()
            .iter()
            .map(|function| function.extract_code() + "\n")
            .collect::<Vec<_>>()
    };
    let is_usable = |code: &String| code.len() < 3000 && find_pending_closers(language, code) == Some(Vec::new());
    let functions: Vec<_> = sources.into_iter().flat_map(extract_functions).filter(is_usable).collect();
    assert!(functions.len() > 50, "{} functions", functions.len());
    functions
}

/// Removes the text from a random offset to the end of the brackets that are open there, and leaves their closers.
fn mask_function(language: Language, code: &str, rng: &mut Rng) -> Option<MaskedFunction> {
    let cursor = code.floor_char_boundary(rng.usize(..code.len()));
    let (before, line_start) = (&code[..cursor], code[..cursor].rfind('\n').map_or(0, |offset| offset + 1));
    let pending = find_pending_closers(language, before)?;
    let is_block = |&(_, closer): &(usize, &str)| language == Language::Cpp && closer == "}";
    let statement_closers = &pending[pending.iter().rposition(is_block).map_or(0, |index| index + 1)..];
    let is_in_comment = find_pending_closers(language, &format!("{before}(")).is_some_and(|probe| probe == pending)
        && !statement_closers.last().is_some_and(|(_, closer)| closer.starts_with(['"', '\'']));
    if statement_closers.is_empty() || is_in_comment || before.ends_with(['\\', '"', '\'']) {
        return None;
    }
    let is_closed = |&end: &usize| {
        code.is_char_boundary(end)
            && find_pending_closers(language, &code[..end]).is_some_and(|rest| !rest.contains(&statement_closers[0]))
    };
    let end = (cursor..=code.len()).find(is_closed)?;
    let indentation = &before[line_start..before.len() - before[line_start..].trim_start().len()];
    let mut after = String::new();
    for (_, closer) in statement_closers.iter().rev() {
        let may_move = !matches!(*closer, "\"" | "'");
        after += &if may_move && rng.bool() { format!("\n{indentation}{closer}") } else { (*closer).to_owned() };
    }
    let removed = code[cursor..].lines().next()?.to_owned();
    Some(MaskedFunction { language, before: before.to_owned(), removed, after: after + &code[end..] })
}

fn generate_samples(language: Language, seed: u64) -> impl Iterator<Item = MaskedFunction> {
    let (functions, mut rng) = (load_functions(language), Rng::with_seed(seed));
    iter::repeat_with(move || mask_function(language, &functions[rng.usize(..functions.len())], &mut rng)).flatten()
}

impl MaskedFunction {
    #[track_caller]
    fn assert_intact(&self, inserted: &str) {
        let Self { language, before, after, .. } = self;
        let pending = find_pending_closers(*language, &[before, inserted, after].concat());
        let has_open_literal =
            |pending: Vec<(usize, &str)>| pending.iter().any(|&(_, closer)| matches!(closer, "\"" | "'"));
        assert!(pending.is_some_and(|pending| !has_open_literal(pending)), "{before}«{inserted}»{after}");
    }
}

#[test]
fn no_postprocessed_text_leaves_an_unmatched_closer() {
    for language in Language::ALL {
        let (mut rng, mut inserted_count) = (Rng::with_seed(1), 0);
        let samples: Vec<_> = generate_samples(language, 0).take(600).collect();
        for sample in &samples {
            let document = Document::new("masked".into(), language, [&*sample.before, &sample.after].concat());
            let position = CursorPosition::new(Arc::new(document), sample.before.len());
            let inserted = postprocess_prefix(&position, &sample.removed, sample.removed.len(), true);
            sample.assert_intact(inserted);
            inserted_count += usize::from(!inserted.is_empty());
            sample.assert_intact(postprocess_prefix(
                &position,
                &sample.removed,
                rng.usize(..=sample.removed.len()),
                rng.bool(),
            ));
            // A wrong prediction: the rest of some other statement.
            let unrelated_text = &samples[rng.usize(..samples.len())].removed;
            sample.assert_intact(postprocess_prefix(&position, unrelated_text, unrelated_text.len(), false));
        }
        assert!(inserted_count > samples.len() * 3 / 4, "{language:?}: {inserted_count} of {}", samples.len());
    }
}

#[test]
fn no_suggestion_of_the_server_leaves_an_unmatched_closer() {
    let sandbox = Sandbox::new();
    let cases = [(Language::Python, "py"), (Language::Cpp, "cpp")];
    for (language, extension) in cases {
        sandbox.write_file(&format!("original.{extension}"), load_functions(language).join("\n"));
    }
    let mut client = TestClient::start(&sandbox);
    client.wait_for_index();
    let mut suggestion_count = 0;
    for (language, extension) in cases {
        for (index, sample) in generate_samples(language, 2).take(16).enumerate() {
            let fixture = [&*sample.before, "$0", &sample.after].concat();
            let accepted = client.complete_and_accept(&format!("masked.{extension}"), &fixture, index % 4 != 0);
            let inserted = &accepted[sample.before.len()..accepted.len() - sample.after.len()];
            sample.assert_intact(inserted);
            suggestion_count += usize::from(!inserted.is_empty());
        }
    }
    assert!(suggestion_count >= 16, "{suggestion_count} suggestions");
}

#[test]
fn lines_of_200_characters_are_completed() {
    let mut rng = Rng::with_seed(0);
    let numbers: Vec<_> = (0..26).map(|_| format!("{}.{}", rng.u8(1..10), rng.u16(100..1000))).collect();
    let text = "Überfüllte Bucht: größere Pakete müssen zurückgestellt werden. ".repeat(2);
    for line in [format!("depot.calibrate([{}])", numbers.join(", ")), format!("depot.warn({text:?}, parcel.label)")] {
        assert!((150..=200).contains(&line.chars().count()));
        let sandbox = Sandbox::with_sample_files("ship", &line);
        TestClient::start(&sandbox).wait_for_completion(
            "road.py",
            &make_python_source("road", &format!("{}$0", &line[..8])),
            &make_python_source("road", &line),
        );
    }
}

#[test]
fn deleted_text_is_suggested_again_only_on_a_manual_trigger() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = TestClient::start(&sandbox);
    let (kept, deleted) = SAMPLE_CALL.split_at(8);
    client.wait_for_completion(
        "road.py",
        &make_python_source("road", &format!("{kept}$0")),
        &make_python_source("road", SAMPLE_CALL),
    );
    assert_eq!(
        client.complete_and_accept("road.py", &make_python_source("road", &format!("{kept}$0")), false),
        make_python_source("road", SAMPLE_CALL)
    );

    client.open_document("road.py", &make_python_source("road", SAMPLE_CALL));
    for column in (4 + kept.len()..4 + SAMPLE_CALL.len()).rev() {
        client.replace_range("road.py", [(5, column), (5, column + 1)], "");
    }
    let cursor = (5, 4 + kept.len());
    assert_eq!(client.request_ghost_text("road.py", cursor, false), "");
    assert_eq!(client.request_ghost_text("road.py", cursor, true), deleted);
}
