//! Credentials from the index to the editor. Detection itself is tested in `src/syntax/credentials`.

#[path = "../support/credential_cases.rs"]
mod credential_cases;

use std::sync::Arc;

use retrograph::completion::{CursorPosition, PromptTokens};
use retrograph::model::Vocabulary;
use retrograph::syntax::{Document, Language};

use crate::support::{ASSETS, Sandbox, TestClient};
use credential_cases::{CredentialCase, parse_cases};

const CASES_PER_RUN: usize = 24;

/// Each case has its own preceding line, so that retrieval finds that case's copies.
fn build_file(case: &CredentialCase, case_index: usize, name: &str, line: &str) -> (String, String) {
    let stage = format!("stage_{}_{case_index}", ["alpha", "bravo", "delta"][case_index % 3]);
    let text = match case.extension.as_str() {
        "py" => format!("def configure_{name}(app):\n    app.{stage}()\n    {line}\n"),
        _ => format!("void configure_{name}();\nvoid {stage}();\n{line}\n"),
    };
    (format!("{stage}/{name}.{}", case.extension), text)
}

#[test]
fn copied_line_stops_before_its_credential() {
    let mut cases = parse_cases(include_str!("../fixtures/credentials.txt"));
    cases.retain(|case| !case.source.contains('\n') && case.credentials[0].start > 12);
    fastrand::Rng::with_seed(0).shuffle(&mut cases);
    cases.truncate(CASES_PER_RUN);
    let sandbox = Sandbox::new();
    for (case_index, case) in cases.iter().enumerate() {
        for name in ["north", "south", "east"] {
            let (path, text) = build_file(case, case_index, name, &case.source);
            sandbox.write_file(&path, text);
        }
    }
    let mut client = TestClient::start(&sandbox);
    client.wait_for_index();
    let mut extended_count = 0;
    for (case_index, case) in cases.iter().enumerate() {
        let (path, fixture) = build_file(case, case_index, "west", &format!("{}$0", &case.source[..4]));
        let accepted = client.complete_and_accept(&path, &fixture, true);
        let line = accepted.lines().nth(2).unwrap().trim_start();
        assert!(case.source[..case.credentials[0].start].starts_with(line), "{line:?} for {:?}", case.source);
        extended_count += usize::from(line.len() > 4);
    }
    assert!(extended_count > CASES_PER_RUN / 2, "only {extended_count} lines were completed");
}

#[test]
fn prompt_is_redacted_even_if_it_starts_inside_a_literal() {
    let vocabulary = Vocabulary::load(&ASSETS).unwrap();
    let text = "PASSPHRASE = '''first\nwalnut tree'''\nconnect(password='hazel', ".to_owned();
    let (start, cursor) = (text.find("walnut").unwrap(), text.len());
    let position = CursorPosition::new(Arc::new(Document::new("a.py".into(), Language::Python, text)), cursor);
    let prompt = vocabulary.decode(&PromptTokens::from_buffer(&position, start, &vocabulary).into_tokens(&vocabulary));
    assert_eq!(prompt, "\n\u{1a}'''\nconnect(password='\u{1a}', ");
}
