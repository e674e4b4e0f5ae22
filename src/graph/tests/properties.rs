use super::{FIXTURES, build_graphs};
use crate::graph::{EdgeKind, Graph, NodeKind};
use crate::syntax::Language;

pub fn assert_invariants(graph: &Graph, source: &str) {
    assert_eq!([graph.nodes[0].kind, graph.nodes[1].kind], [NodeKind::Entry, NodeKind::Exit]);
    let mut parent_counts = vec![0; graph.nodes.len()];
    let mut writer_counts = parent_counts.clone();
    let mut successor_counts = parent_counts.clone();
    for edge in &graph.edges {
        let (from, to) = (graph.nodes[edge.from].kind, graph.nodes[edge.to].kind);
        let is_valid = match edge.kind {
            EdgeKind::Child => edge.from < edge.to && !from.is_operand(),
            EdgeKind::Read => from.is_operand() && to.is_cfg_node(),
            EdgeKind::Write => from.is_cfg_node() && matches!(to, NodeKind::Variable | NodeKind::Temp),
            EdgeKind::Return => from.is_operand() && to == NodeKind::Exit,
            EdgeKind::Reach => from == NodeKind::Variable && to == from && writer_counts[edge.from] == 1,
            EdgeKind::Operator | EdgeKind::Argument | EdgeKind::Call => from.is_operand() && to.is_operand(),
            _ => from.is_cfg_node() && to.is_cfg_node() && edge.from != 1 && edge.to != 0,
        };
        assert!(is_valid && !edge.text.is_empty(), "{edge:?} connects {from:?} to {to:?} in\n{source}");
        parent_counts[edge.to] += usize::from(edge.kind == EdgeKind::Child);
        writer_counts[edge.to] += usize::from(edge.kind == EdgeKind::Write);
        successor_counts[edge.from] += usize::from(edge.kind.is_control());
    }
    for (index, node) in graph.nodes.iter().enumerate() {
        let is_temp = node.kind == NodeKind::Temp;
        assert_eq!(parent_counts[index], usize::from(index > 0 && !is_temp), "parents of {node:?} in\n{source}");
        assert!((usize::from(is_temp)..=1).contains(&writer_counts[index]), "writers of {node:?} in\n{source}");
        assert_eq!(
            successor_counts[index] > 0,
            node.kind.is_cfg_node() && index != 1,
            "successors of {node:?} in\n{source}"
        );
        assert!(source.is_char_boundary(node.offset), "offset of {node:?} in\n{source}");
    }
}

/// Returns the number of functions in `source`.
fn check_all_graphs(language: Language, source: &str) -> usize {
    build_graphs(language, source).iter().inspect(|graph| assert_invariants(graph, source)).count()
}

#[test]
fn every_prefix_has_valid_graphs_and_few_lose_a_function() {
    for (language, source) in FIXTURES {
        let (mut max_function_count, mut loss_count) = (0, 0);
        for (end, _) in source.char_indices() {
            let function_count = check_all_graphs(language, &source[..end]);
            max_function_count = max_function_count.max(function_count);
            loss_count += usize::from(function_count < max_function_count);
        }
        assert!(
            max_function_count >= 4 && loss_count * 20 < source.len(),
            "{loss_count} prefixes of {language:?} lose a function"
        );
    }
}

#[test]
fn randomly_mutated_files_have_valid_graphs() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (language, source) in FIXTURES {
        let words: Vec<_> = source.split_inclusive([' ', '(', '.']).collect();
        let check_mutation = |_| {
            let mutate_word = |&word| if rng.u8(..40) == 0 { words[rng.usize(..words.len())] } else { word };
            check_all_graphs(language, &words.iter().map(mutate_word).collect::<String>())
        };
        assert!((0..100).map(check_mutation).sum::<usize>() > 100);
    }
}

#[test]
fn deep_nesting_is_truncated_without_stack_overflow() {
    let nest = |open: &str, close: &str| format!("{}x{}", open.repeat(1000), close.repeat(1000));
    let python = [("(", ")"), ("g(", ")"), ("lambda: ", ""), ("[x for x in ", "]"), ("", ".a"), ("x and ", "")];
    let cpp = [("{", ";}"), ("if (x) ", ";"), ("for (a b : c) ", ";"), ("try {", ";} catch (...) {}"), ("x = ", "")];
    let python = python.map(|(open, close)| (Language::Python, format!("def f(x):\n  {}", nest(open, close))));
    let cpp = cpp.map(|(open, close)| (Language::Cpp, format!("void f() {{ {}; }}", nest(open, close))));
    let check_all = move || {
        for (language, source) in python.into_iter().chain(cpp) {
            let graph = &build_graphs(language, &source)[0];
            assert_invariants(graph, &source);
            assert!(graph.truncated, "{}", &source[..40]);
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check_all).unwrap().join().unwrap();
}

#[test]
fn edge_count_is_linear_when_every_write_reaches_every_use() {
    let count_edges = |line_count| {
        build_graphs(Language::Python, &format!("def f(x):\n{}", "  if x: x = 1\n".repeat(line_count)))[0].edges.len()
    };
    assert!(count_edges(2000) < count_edges(200) * 11);
}
