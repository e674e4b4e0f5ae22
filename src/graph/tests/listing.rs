//! A compact text format for snapshots.

use crate::graph::{EdgeKind, Graph, NodeKind};

/// Formats one line per CFG node: its number, its label, the operands that it reads and writes, and its successors.
///
/// `x@2,5` is a use of `x` that the writes at nodes 2 and 5 reach. `t3` is the temporary that node 3 writes.
pub fn format_listing(graph: &Graph) -> String {
    let mut cfg_nodes = vec![0];
    for edge in graph.edges.iter().filter(|edge| edge.kind.is_control()) {
        for node in [edge.from, edge.to] {
            if !cfg_nodes.contains(&node) {
                cfg_nodes.push(node);
            }
        }
    }
    let listing = Listing { graph, cfg_nodes: &cfg_nodes };
    cfg_nodes.iter().map(|&node| listing.format_line(node)).collect::<Vec<_>>().join("\n")
}

struct Listing<'a> {
    graph: &'a Graph,
    /// In the order of their numbers.
    cfg_nodes: &'a [usize],
}

impl Listing<'_> {
    fn format_line(&self, cfg_node: usize) -> String {
        let Graph { nodes, edges, .. } = self.graph;
        let reads: Vec<_> = self.find_sources(cfg_node, EdgeKind::Read).map(|node| self.format_operand(node)).collect();
        let mut operation =
            format!("{:>2} {} ({})", self.format_number(cfg_node), nodes[cfg_node].text, reads.join(", "));
        let mut successors = Vec::new();
        for edge in edges.iter().filter(|edge| edge.from == cfg_node) {
            if edge.kind.is_control() {
                successors.push(format!("{} {}", edge.text, self.format_number(edge.to)));
            } else if edge.kind == EdgeKind::Write && nodes[edge.to].kind != NodeKind::Temp {
                operation.extend([" => ", &nodes[edge.to].text]);
            }
        }
        format!("{operation:44} {}", successors.join(", ")).trim_end().to_owned()
    }

    fn format_operand(&self, operand: usize) -> String {
        let node = &self.graph.nodes[operand];
        if node.kind == NodeKind::Temp {
            return format!("t{}", self.format_writer(operand));
        }
        let mut writers: Vec<_> =
            self.find_sources(operand, EdgeKind::Reach).map(|write| self.format_writer(write)).collect();
        writers.reverse();
        if writers.is_empty() { node.text.clone() } else { format!("{}@{}", node.text, writers.join(",")) }
    }

    fn format_writer(&self, operand: usize) -> String {
        self.find_sources(operand, EdgeKind::Write).map(|cfg_node| self.format_number(cfg_node)).collect()
    }

    fn format_number(&self, cfg_node: usize) -> String {
        self.cfg_nodes.iter().position(|&node| node == cfg_node).map_or("?".to_owned(), |index| index.to_string())
    }

    /// Yields the source nodes of the edges of `kind` that lead to `node`.
    fn find_sources(&self, node: usize, kind: EdgeKind) -> impl Iterator<Item = usize> {
        self.graph.edges.iter().filter(move |edge| edge.to == node && edge.kind == kind).map(|edge| edge.from)
    }
}
