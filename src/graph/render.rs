//! Formats a graph as a meta-graph, JSON or DOT.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::types::{Edge, EdgeKind, Graph, NodeKind};

impl Graph {
    /// Returns CodeGRAG's hard prompt: the number of nodes and edges of each type, without any of the code's names.
    /// Only the `max_edge_types` most frequent edge types are listed.
    pub fn to_meta_graph(&self, max_edge_types: usize) -> String {
        let node_counts = count_by_key(self.nodes.iter().map(|node| format!("'{}'", <&str>::from(node.kind))));
        let mut by_frequency = Vec::from_iter(count_by_key(self.edges.iter().map(|edge| self.format_edge_type(edge))));
        by_frequency.sort_by_key(|&(_, count)| Reverse(count));
        let edge_counts: BTreeMap<_, _> = by_frequency.into_iter().take(max_edge_types).collect();
        let edge_types = edge_counts.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let (nodes, edges) = (format_counts(&node_counts), format_counts(&edge_counts));
        format!("Graph(num_nodes={{{nodes}}},\n      num_edges={{{edges}}},\n      metagraph=[{edge_types}])")
    }

    /// Returns the function's name, with a marker if the graph is truncated.
    pub fn format_title(&self) -> String {
        format!("{}{}", self.name, if self.truncated { " (truncated)" } else { "" })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a graph contains only strings, numbers and lists")
    }

    /// Returns the graph in Graphviz's DOT language.
    pub fn to_dot(&self) -> String {
        let mut lines = vec![format!("digraph {} {{", quote_for_dot(&self.name))];
        if self.truncated {
            lines.push(format!("  label={}; labelloc=t;", quote_for_dot(&self.format_title())));
        }
        for (index, node) in self.nodes.iter().enumerate() {
            lines.push(format!("  {index} [label={}, {}];", quote_for_dot(&node.text), get_node_style(node.kind)));
        }
        for Edge { from, to, kind, text } in &self.edges {
            let (label, color) = (quote_for_dot(text), get_edge_color(*kind));
            lines.push(format!("  {from} -> {to} [label={label}, color={color}, fontcolor={color}];"));
        }
        lines.join("\n") + "\n}"
    }

    fn format_edge_type(&self, edge: &Edge) -> String {
        let [from, to] = [edge.from, edge.to].map(|node| <&str>::from(self.nodes[node].kind));
        let is_keyword_argument = edge.kind == EdgeKind::Argument && edge.text.ends_with('=');
        format!("('{from}', '{}', '{to}')", if is_keyword_argument { "keyword" } else { &edge.text })
    }
}

fn count_by_key(keys: impl Iterator<Item = String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

fn format_counts(counts: &BTreeMap<String, usize>) -> String {
    counts.iter().map(|(key, count)| format!("{key}: {count}")).collect::<Vec<_>>().join(", ")
}

fn get_node_style(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::Entry | NodeKind::Exit => "shape=box, style=bold",
        NodeKind::Operation | NodeKind::Call => "shape=box",
        NodeKind::Syntax => "shape=plaintext, fontcolor=gray40",
        NodeKind::Variable | NodeKind::Constant => "shape=oval",
        NodeKind::Temp => "shape=oval, style=dashed",
    }
}

fn get_edge_color(kind: EdgeKind) -> &'static str {
    match kind {
        EdgeKind::Child => "gray70",
        EdgeKind::Read | EdgeKind::Write => "darkgreen",
        _ if kind.is_control() => "firebrick",
        _ => "royalblue",
    }
}

/// Graphviz expands backslash escapes and HTML entities inside quoted strings.
fn quote_for_dot(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ");
    format!("\"{escaped}\"")
}
