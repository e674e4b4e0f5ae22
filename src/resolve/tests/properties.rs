//! Properties that hold in both languages.

use std::sync::Arc;

use super::fixture::{Fixture, check};
use crate::graph::tests::FIXTURES;
use crate::resolve::ArgumentCount;
use crate::syntax::{Document, Language, lines};

fn create_empty_fixture(language: Language) -> Fixture {
    Fixture::new(&[(&format!("a.{}", language.spec().extensions[0]), "$0")])
}

#[test]
fn argument_count_is_compared_with_the_signature() {
    use ArgumentCount::{Complete, TooFew, Unconstrained};
    let python = "class A:\n  def f(self, a, b=1): pass\n  def g(self, *more): pass\n  def h(self): pass\nA().";
    let cpp = "struct A { void f(int a, int b = 1); void g(int a, ...); void h(); };\nvoid run(A a) {\n  a.";
    let common_cases =
        [("f(", TooFew), ("f(1,", Unconstrained), ("f(1, 2,", Complete), ("g(1, 2,", Unconstrained), ("h(", Complete)];
    for (path, source, unpacking_cases) in [
        ("a.py", python, [("f(1, *x,", Unconstrained), ("f(**x,", Unconstrained)]),
        ("a.cpp", cpp, [("f(1, *x,", Complete), ("f(1, x...,", Unconstrained)]),
    ] {
        for (call, expected) in common_cases.into_iter().chain(unpacking_cases) {
            let fixture = Fixture::new(&[(path, &format!("{source}{call}$0"))]);
            assert_eq!(
                fixture.find_candidates(&mut fixture.create_resolver()).argument_count,
                expected,
                "{path}: {call}"
            );
        }
    }
}

#[test]
fn candidates_do_not_depend_on_the_replaced_line() {
    for (language, source) in FIXTURES {
        let fixture = create_empty_fixture(language);
        let find_candidates = |text: &str, line_start, line_prefix| {
            let document = Arc::new(Document::new(fixture.project_paths[0].clone(), language, text.to_owned()));
            fixture.create_resolver().find_definitions(&fixture, &document, line_start + 1);
            fixture.create_resolver().find_name_candidates(&fixture, &document, line_start, line_prefix)
        };
        let mut rng = fastrand::Rng::with_seed(2);
        let mut non_empty_count = 0;
        for _ in 0..100 {
            let cursor = source.floor_char_boundary(rng.usize(..source.len()));
            let line = lines::get_line_range(source, cursor);
            let altered_source = [&source[..line.start], "} ) secret = \"", &source[line.end..]].concat();
            let line_prefix = &source[line.start..cursor];
            let expected = find_candidates(source, line.start, line_prefix);
            assert_eq!(find_candidates(&altered_source, line.start, line_prefix), expected, "{line_prefix}");
            non_empty_count += usize::from(!expected.names.is_empty());
        }
        assert!(non_empty_count >= 30, "{language:?}: only {non_empty_count} of 100 positions have candidates");
    }
}

#[test]
fn every_prefix_of_a_file_gives_valid_results() {
    for (language, source) in FIXTURES {
        let fixture = create_empty_fixture(language);
        let mut resolver = fixture.create_resolver();
        let (mut prefix_match_count, mut definition_match_count) = (0, 0);
        for (end, _) in source.char_indices() {
            let document =
                Arc::new(Document::new(fixture.project_paths[0].clone(), language, source[..end].to_owned()));
            let line = document.get_line_range(end);
            let candidates = resolver.find_name_candidates(&fixture, &document, line.start, &source[line.clone()]);
            let name_prefix = &source[end - candidates.prefix_len..end];
            assert!(candidates.names.iter().all(|name| name.text.starts_with(name_prefix)), "{candidates:?}");
            prefix_match_count += usize::from(!name_prefix.is_empty() && !candidates.names.is_empty());

            let definitions = resolver.find_definitions(&fixture, &document, end);
            assert!(definitions.iter().all(|definition| !definition.outline.is_empty()), "{definitions:?}");
            definition_match_count += usize::from(!definitions.is_empty());
        }
        // The assertions above also hold for empty results.
        assert!(prefix_match_count >= 50, "{language:?}: only {prefix_match_count} partial names have candidates");
        assert!(
            definition_match_count >= 150,
            "{language:?}: only {definition_match_count} positions have definitions"
        );
    }
}

#[test]
fn cycles_and_deep_nesting_terminate_on_a_small_stack() {
    let repeat_line = |format_line: fn(usize) -> String| (0..500).map(format_line).collect::<String>();
    let sources = [
        ("a.py", "class A(B): pass\nclass B(A): pass\nx = y\ny = x\nx.$0".to_owned()),
        ("a.py", repeat_line(|n| format!("v{n} = v{}.a\n", n + 1)) + "v0.$0"),
        ("a.py", "def f():\n".to_owned() + &repeat_line(|n| format!("  v{} = (v{n})\n", n + 1)) + "  v500.$0"),
        ("a.py", format!("{}x{}.$0", "(".repeat(5000), ")".repeat(5000))),
        ("a.cpp", repeat_line(|_| "namespace n { struct S {".to_owned()) + "void f() {\n x.$0"),
        ("a.cpp", "#include \"a.cpp\"\nusing A = B;\nusing B = A;\nvoid f(A a) {\n a.$0".to_owned()),
    ];
    let check_all = move || sources.iter().for_each(|(path, source)| check(&[(path, source)], ""));
    std::thread::Builder::new().stack_size(2 << 20).spawn(check_all).unwrap().join().unwrap();
}
