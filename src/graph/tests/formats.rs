use std::path::PathBuf;

use super::build_graphs;
use crate::graph::FunctionFinder;
use crate::syntax::{Document, Language};

const EXAMPLE: &str = "def f(a):\n    return g(a + 1, key=a)\n";

#[test]
fn meta_graph_follows_the_codegrag_template() {
    insta::assert_snapshot!(build_graphs(Language::Python, EXAMPLE)[0].to_meta_graph(usize::MAX));
}

#[test]
fn dot_contains_every_node_and_edge() {
    insta::assert_snapshot!(build_graphs(Language::Python, EXAMPLE)[0].to_dot());
}

#[test]
fn json_contains_kinds_and_labels() {
    let json: serde_json::Value = serde_json::from_str(&build_graphs(Language::Python, EXAMPLE)[0].to_json()).unwrap();
    assert_eq!(json["nodes"][0], serde_json::json!({ "kind": "entry", "text": "f", "offset": 0 }));
    let edges = json["edges"].as_array().unwrap();
    assert!(edges.iter().any(|edge| edge["kind"] == "argument" && edge["text"] == "key="));
}

#[test]
fn dot_labels_are_escaped() {
    let dot = build_graphs(Language::Python, "def f():\n    return '''\"]; \\N &lt;\n'''")[0].to_dot();
    assert!(dot.contains(r#"[label="'''\"]; \\N &amp;lt; '''", "#), "{dot}");
}

#[test]
fn functions_have_qualified_names() {
    let get_names =
        |language, source| build_graphs(language, source).into_iter().map(|graph| graph.name).collect::<Vec<_>>();
    assert_eq!(get_names(Language::Python, "class A:\n  def f(s):\n    def g(): 1\ndef h(): 1"), ["A.f", "A.f.g", "h"]);
    let source = "namespace n { struct A { A() = default; operator int() {} int& operator()() {} }; A::~A() {} }";
    assert_eq!(get_names(Language::Cpp, source), ["n::A::operator int", "n::A::operator()", "n::A::~A"]);
    let source = "class API A { int f() {} };\nTEST_CASE(\"adds\", \"[a]\") { g(); }\nTEST_CASE(\"b\") {\n}";
    assert_eq!(get_names(Language::Cpp, source), ["A::f", "TEST_CASE", "TEST_CASE"]);
}

#[test]
fn incomplete_function_is_found_by_offset_and_by_name() {
    let text = "class A:\n  def f(a):\n    g(a, \n  def h(b):\n    return b\n";
    let document = Document::new(PathBuf::new(), Language::Python, text.to_owned());
    let finder = FunctionFinder::new(&document);
    assert_eq!(finder.find_before(text.find("\n  def h").unwrap()).unwrap().name, "A.f");
    let last = finder.find_before(text.len()).unwrap();
    assert_eq!(&text[last.range.clone()], "def h(b):\n    return b");
    assert!(last.matches_name("h") && last.matches_name("A.h") && !last.matches_name(".h"));
}
