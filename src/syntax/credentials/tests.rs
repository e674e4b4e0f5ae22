use super::*;

#[path = "../../../tests/support/credential_cases.rs"]
mod cases;

#[track_caller]
fn check_cases(file: &str) {
    let find_mismatch = |case: cases::CredentialCase| {
        let language = Language::from_path(format!("a.{}", case.extension).as_ref()).unwrap();
        let expected = redact_range(&case.source, 0..case.source.len(), &case.credentials);
        let actual = redact_code(language, &case.source);
        (actual != expected).then(|| format!("{:?} became {actual:?}", case.source))
    };
    let mismatches: Vec<_> = cases::parse_cases(file).into_iter().filter_map(find_mismatch).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn only_the_credential_is_redacted() {
    let file = include_str!("../../../tests/fixtures/credentials.txt");
    assert!(cases::parse_cases(file).iter().filter(|case| !case.credentials.is_empty()).count() >= 100);
    check_cases(file);
    check_cases(&file.replace('⏎', "\r⏎"));
}

#[test]
fn ordinary_code_is_unchanged() {
    check_cases(include_str!("../../../tests/fixtures/ordinary.txt"));
}

#[test]
fn redaction_preserves_line_numbers() {
    assert_eq!(redact_code(Language::Python, "secret = '''one\r\n\r\ntwo'''"), "secret = '''\u{1a}\r\n\r\n\u{1a}'''");
}

#[test]
fn a_range_that_starts_inside_a_statement_is_redacted() {
    let (document, start) =
        crate::syntax::Document::from_fixture(Language::Python, "login(\n    user,\n$0    'walnut',\n)");
    assert_eq!(document.redact(start..document.text.len()), "    '\u{1a}',\n)");
}

#[test]
fn an_unterminated_literal_is_redacted() {
    assert_eq!(redact_code(Language::Cpp, "auto password = \"waln\nint x;"), "auto password = \"\u{1a}\nint x;");
}

#[test]
fn a_credential_is_found_anywhere_in_a_long_literal() {
    for padding in (0..1200).step_by(37) {
        let source = format!("url = '{}&password=walnut&{}'", "é".repeat(padding), "key=1&".repeat(300));
        assert_eq!(redact_code(Language::Python, &source), source.replace("walnut", "\u{1a}"), "{padding}");
    }
}

#[test]
fn oversized_line_is_redacted_entirely_and_later_lines_are_analyzed() {
    let source = format!("a = 1\nb = [{}dict(password='walnut')]\npw = 'hazel'\n", "(1, 2), ".repeat(5000));
    assert_eq!(redact_code(Language::Python, &source), "a = 1\n\u{1a}\npw = '\u{1a}'\n");
}
