//! Reaching definitions, solved for batches of 64 writes so that memory stays linear in the function's size.

use super::variables::{Variables, WriteExtent};
use crate::graph::types::Graph;

/// Bit `i` stands for write `i` of the current batch.
type WriteSet = u64;

const BATCH_SIZE: usize = WriteSet::BITS as usize;
/// A use keeps only the last writes that reach it. Otherwise the number of edges could be quadratic.
const MAX_WRITES_PER_USE: usize = 32;
/// Each iteration propagates the writes across one more consecutive back edge.
const MAX_ITERATIONS: usize = 32;

/// Sets `reaching_writes` for each use in `variables`.
pub fn compute_reaching_writes(graph: &Graph, variables: &mut Variables) {
    let cfg = ControlFlowGraph::new(graph);
    let writes = &variables.writes;
    let mut writes_by_variable: Vec<WriteSet> = vec![0; variables.declarations.len()];
    for batch_start in (0..writes.len()).step_by(BATCH_SIZE).rev() {
        writes_by_variable.fill(0);
        let mut transfers = vec![Transfer::default(); cfg.node_count];
        for (bit, write) in writes[batch_start..].iter().take(BATCH_SIZE).enumerate() {
            writes_by_variable[write.variable] |= 1 << bit;
            transfers[cfg.dense_indices[write.cfg_node]].gen_set |= 1 << bit;
        }
        for write in writes.iter().filter(|write| write.extent == WriteExtent::Full) {
            transfers[cfg.dense_indices[write.cfg_node]].kill_set |= writes_by_variable[write.variable];
        }
        let out_sets = cfg.compute_out_sets(&transfers);

        for usage in variables.uses.iter_mut().filter(|usage| writes_by_variable[usage.variable] != 0) {
            let later_writes = usage
                .first_later_write
                .and_then(|first_index| WriteSet::MAX.checked_shl(first_index.saturating_sub(batch_start) as u32))
                .unwrap_or(0);
            let in_set = usage.predecessors.iter().fold(0, |set, &node| set | out_sets[cfg.dense_indices[node]]);
            let mut reaching = (in_set | later_writes) & writes_by_variable[usage.variable];
            while reaching != 0 && usage.reaching_writes.len() < MAX_WRITES_PER_USE {
                let highest_bit = reaching.ilog2();
                usage.reaching_writes.push(batch_start + highest_bit as usize);
                reaching ^= 1 << highest_bit;
            }
        }
    }
}

/// The transfer function of one CFG node.
#[derive(Clone, Default)]
struct Transfer {
    gen_set: WriteSet,
    kill_set: WriteSet,
}

/// The CFG nodes and control-flow edges of a [`Graph`], renumbered densely.
struct ControlFlowGraph {
    /// Maps the index of a CFG node in the full graph to its index here.
    dense_indices: Vec<usize>,
    node_count: usize,
    /// In creation order, which is execution order except for loops and `goto`.
    edges: Vec<(usize, usize)>,
}

impl ControlFlowGraph {
    fn new(graph: &Graph) -> Self {
        let mut node_count = 0;
        let mut dense_indices = Vec::new();
        for node in &graph.nodes {
            dense_indices.push(node_count);
            node_count += usize::from(node.kind.is_cfg_node());
        }
        let control_edges = graph.edges.iter().filter(|edge| edge.kind.is_control());
        let edges = control_edges.map(|edge| (dense_indices[edge.from], dense_indices[edge.to])).collect();
        Self { dense_indices, node_count, edges }
    }

    /// Returns the writes that reach the end of each node.
    fn compute_out_sets(&self, transfers: &[Transfer]) -> Vec<WriteSet> {
        let mut out_sets: Vec<_> = transfers.iter().map(|transfer| transfer.gen_set).collect();
        for _ in 0..MAX_ITERATIONS {
            let mut changed = 0;
            for &(from, to) in &self.edges {
                let added = out_sets[from] & !transfers[to].kill_set & !out_sets[to];
                out_sets[to] |= added;
                changed |= added;
            }
            if changed == 0 {
                break;
            }
        }
        out_sets
    }
}
