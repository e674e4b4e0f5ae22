//! The composed graph of a function: its syntax tree, control-flow graph (CFG) and data-flow graph.
//!
//! Node 0 is the entry and node 1 is the exit. `child` edges form a tree from the entry over all nodes except
//! temporaries. Control-flow edges connect CFG nodes, data-flow edges connect operands, and only `read`, `write` and
//! `return` edges connect a CFG node to an operand.

pub(crate) mod build;
mod functions;
mod render;
#[cfg(test)]
pub(crate) mod tests;
mod types;

pub use build::{Local, Locals, WriteSource};
pub use functions::{Function, FunctionFinder};
pub use types::{Edge, EdgeKind, Graph, Node, NodeKind};
