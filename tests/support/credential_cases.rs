//! Reads `tests/fixtures/credentials.txt`, whose header describes the format.

use std::ops::Range;

pub struct CredentialCase {
    pub extension: String,
    pub source: String,
    pub credentials: Vec<Range<usize>>,
}

pub fn parse_cases(fixture: &str) -> Vec<CredentialCase> {
    fixture.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(parse_case).collect()
}

fn parse_case(line: &str) -> CredentialCase {
    let (extension, marked_source) = line.split_once(' ').unwrap();
    let (mut source, mut credentials) = (String::new(), Vec::new());
    for (index, part) in marked_source.replace('⏎', "\n").replace('¦', "").split(['«', '»']).enumerate() {
        credentials.extend((index % 2 == 1).then(|| source.len()..source.len() + part.len()));
        source += part;
    }
    CredentialCase { extension: extension.to_owned(), source, credentials }
}
