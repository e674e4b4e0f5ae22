use super::*;
use crate::syntax::Language::{self, Cpp, Python};

#[track_caller]
fn check(language: Language, source: &str, generated: &str, expected: &str) {
    assert_eq!(postprocess_line(&CursorPosition::from_fixture(language, source), generated), expected);
}

#[test]
fn auto_inserted_closing_brackets_are_not_duplicated() {
    check(Python, "f($0)", "a, g(b))", "a, g(b)");
    check(Python, "if f($0)", "a):", "a");
    check(Python, "f($0)", "g(b)", "g(b)");
    check(Python, "f($0)", "a, g(b", "a, g");
    check(Python, "d[f($0)]", "')')] = 1", "')'");
    check(Cpp, "log(\"vo$0\");", "lume (\\\"a\\\")\");", "lume (\\\"a\\\")");
    check(Cpp, "log(\"vo$0\");", "lume\", n);", "lume");
    check(Cpp, "f($0);", "1'000, ')');", "1'000, ')'");
}

#[test]
fn suggestion_stops_where_it_duplicates_the_line_suffix() {
    check(Python, "f(e$0, period)", "ntry, period)", "ntry");
    check(Python, "f(e$0, period)", "ntry, x, period)", "ntry, x");
    check(Python, "f($0period)", "entry, period)", "entry, ");
    check(Python, "x = $0 + 1", "y * 2 + 1", "y * 2");
    check(Python, "x = $0  # why", "compute(y)", "compute(y)");
    check(Cpp, "int x = $0;", "size(y);", "size(y)");
}

#[test]
fn suggestion_that_conflicts_with_the_line_suffix_is_dropped() {
    check(Python, "tot$0al = 1", "al = 1", "");
    check(Python, "tot$0al = 1", "em.carve()", "");
    check(Python, "$0total = 1", "import os", "");
}

#[test]
fn unmatched_closing_brackets_are_truncated() {
    check(Python, "x = [f($0", "a]", "a");
    check(Python, "x = f(\n    $0\n)\n", "a, b)", "a, b");
    check(Python, "x = f(\n    $0\ny = 1\n", "a, b)", "a, b)");
    check(Cpp, "void f() {\n  if (a) {\n  $0\n    b();\n  }\n}\n", "} else {", "} else {");
    check(Cpp, "void f() {\n  if (a) {\n    $0\n  }\n}\n", "b(); }", "b();");
    check(Cpp, "template <class T>\nvoid f(\n  $0\nvoid g(int b);\n", "int a);", "int a);");
}

#[test]
fn syntax_errors_are_truncated_but_incomplete_code_is_kept() {
    check(Python, "a = 1\nx = $0\n", "f(a, , b)", "f(a");
    check(Cpp, "void f() {\n  int x = $0\n}\n", "g(a b);", "g(a");
    for unfinished in ["f(a,", "[y for y in", "a +", "lambda y:"] {
        check(Python, "a = 1\nx = $0\nb = 2\n", unfinished, unfinished);
    }
    check(Cpp, "void f() {\n  $0\n}\n", "for (auto& x : xs) {", "for (auto& x : xs) {");
}

#[test]
fn special_tokens_repetitions_and_credentials_are_truncated() {
    check(Python, "x = $0", "1\u{fffd}2", "1");
    check(Python, "x = $0", "1<|endoftext|>", "1");
    check(Python, "x = $0", &format!("[{}", "ab, ".repeat(20)), "[ab,");
    check(Python, "x = $0", "[0, 0, 0, 0, 0, 0, 0, 0]", "[0, 0, 0, 0, 0, 0, 0, 0]");
    check(Python, "API_TOKEN = $0", "str(\"x4Tq9Lm2Vb7Rk1Zp8Wc3\")", "str(");
}

#[test]
fn closing_brackets_on_later_lines_are_not_duplicated() {
    check(Python, "f($0\n)\n", "a, b)", "a, b");
    check(Python, "if f(g($0\n    )\n):\n    pass\n", "a), b):", "a");
    check(Python, "f(\n    g($0\n)\n", "a), b)", "a), b");
    check(Python, "f($0\n    # why\n    b,\n)\n", "a)", "a");
    check(Python, "f(\"vo$0\n)\n", "lume\")", "lume\"");
    check(Python, "f($0\n)\n", "a).g(", "a).g(");
    check(Cpp, "void f() {\n  g({$0\n  });\n}\n", "1, 2});", "1, 2");
    check(Cpp, "#define CALL(a) g($0\n)\n", "a)", "a");
}

#[test]
fn incomplete_statement_above_does_not_hide_a_duplicate_closing_bracket() {
    check(Python, "x = g(\ny = f($0\n)\n", "a)", "a");
    check(Cpp, "void f() {\n  g(\n  h($0\n  );\n}\n", "a);", "a");
    check(Python, "x = g(\ny = f($0\n", "a)", "a)");
}

#[test]
fn multi_line_literal_is_terminated_exactly_once() {
    check(Python, "x = f(\"\"\"a $0\n\"\"\")\n", "b\"\"\")", "b");
    check(Python, "x = f(\"\"\"a $0\n", "b\"\"\")", "b\"\"\")");
    check(Python, "def f():\n    \"\"\"A $0\n\ndef g():\n    \"\"\"G.\"\"\"\n", "b.\"\"\"", "b.\"\"\"");
    check(Python, "\"\"\"A $0\ndef g():\n    \"\"\"Don't.\"\"\"\n", "b.\"\"\"", "b.\"\"\"");
    check(Cpp, "/* a $0\n */\nint x;\n", "b (c */", "b (c");
    check(Cpp, "/* a $0\nint x; /* c */\n", "b */", "b */");
    check(Cpp, "auto x = LR\"q(a $0\n)q\";\n", "b)q\";", "b");
    check(Python, "x = $0\n", "\"\"\"", "\"\"\"");
}

#[test]
fn suggestion_never_ends_inside_a_literal() {
    let postprocess_fragment = |source: &str, text: &str, max_length: usize| {
        postprocess_prefix(&CursorPosition::from_fixture(Python, source), text, max_length, false).to_owned()
    };
    assert_eq!(postprocess_fragment("x = $0", "g(a, f\"Basic {t}\")", 12), "g(a,");
    assert_eq!(postprocess_fragment("x = $0", "g(a, 0.125)", 7), "g(a,");
    assert_eq!(postprocess_fragment("x = $0", "g(a, 0.12", 9), "g(a,");
    assert_eq!(postprocess_fragment("x = $0", "g(a, \"\"\"first", 13), "g(a,");
    assert_eq!(postprocess_fragment("x = \"un$0", "closed text\"", 6), "");
    assert_eq!(postprocess_fragment("x = \"cl$0\"", "osed text\"", 4), "osed");
    assert_eq!(postprocess_fragment("x = f\"a$0\"", "b {name}\"", 6), "b ");
    check(Python, "x = $0", "g(a, \"never closed)", "g(a,");
}

#[test]
fn suggestion_stops_before_a_gap_or_a_credential() {
    check(Python, "DB_$0", "PASS = \"\u{1a}\"", "PASS =");
    check(Python, "url = $0", "open(\"ftp://app:\u{1a}@host\")", "open(");
    check(Python, "smtp.login(\n    user,\n    $0\n)", "\"invented\"", "");
    check(Python, "password = \"$0\"", "invented\"", "");
    check(Cpp, "int x; $0", "/* password: \u{1a} */", "");
}
