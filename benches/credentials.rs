//! Measures both error rates of credential detection: `cargo bench --bench credentials -- [--list] PATH...`
//!
//! A directory is a project, whose altered lines are counted. A file holds cases in the format of
//! `tests/fixtures/credentials.txt`. `--list` prints each altered line and each failed case.

#[path = "../tests/support/credential_cases.rs"]
mod credential_cases;

use std::path::Path;
use std::time::Duration;

use cpu_time::ThreadTime;
use retrograph::syntax::credentials::find_credentials;
use retrograph::syntax::{Document, Language, lines};

fn main() {
    let (options, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    let lists_errors = options.iter().any(|option| option == "--list");
    for path in paths.iter().map(Path::new) {
        if path.is_dir() { measure_project(path, lists_errors) } else { measure_cases(path, lists_errors) }
    }
}

fn measure_project(directory: &Path, lists_errors: bool) {
    let (mut line_count, mut altered_count, mut byte_count, mut duration) = (0, 0, 0, Duration::ZERO);
    for entry in walkdir::WalkDir::new(directory).sort_by_file_name().into_iter().flatten() {
        let Some(Ok(document)) =
            Language::from_path(entry.path()).map(|language| Document::read(entry.path(), language))
        else {
            continue;
        };
        let start_time = ThreadTime::now();
        let redacted = document.redact(0..document.text.len());
        (duration, byte_count) = (duration + start_time.elapsed(), byte_count + document.text.len());
        for (original, line) in lines::iter_lines(&document.text).zip(lines::iter_lines(&redacted)) {
            line_count += usize::from(!original.trim().is_empty());
            altered_count += usize::from(original != line);
            if lists_errors && original != line {
                println!("  {}: {:.200}", entry.file_name().display(), original.trim());
            }
        }
    }
    let (percentage, speed) =
        (100.0 * altered_count as f64 / line_count as f64, byte_count as f64 / 1e6 / duration.as_secs_f64());
    println!(
        "{}: {altered_count} of {line_count} non-blank lines altered ({percentage:.3}%), {speed:.0} MB/s",
        directory.display()
    );
}

fn measure_cases(file: &Path, lists_errors: bool) {
    let cases = credential_cases::parse_cases(&std::fs::read_to_string(file).unwrap());
    let is_correct = |case: &&credential_cases::CredentialCase| {
        let language = Language::from_path(&Path::new("case").with_extension(&case.extension)).unwrap();
        let spans = find_credentials(language, &case.source);
        let is_removed = |offset: usize| spans.iter().any(|span| span.contains(&offset));
        let mut secret_offsets = case.credentials.iter().cloned().flatten();
        let is_correct = spans.is_empty() == case.credentials.is_empty()
            && secret_offsets.all(|offset| is_removed(offset) || case.source.as_bytes()[offset] == b'\n');
        if lists_errors && !is_correct {
            println!("  {}", case.source.replace('\n', "⏎"));
        }
        is_correct
    };
    println!("{}: {} of {} cases correct", file.display(), cases.iter().filter(is_correct).count(), cases.len());
}
