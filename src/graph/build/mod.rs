//! Builds a function's graph in one pass over its IR, in evaluation order.
//!
//! `builder` holds the state and the primitive operations. `expressions`, `assignments`, `conditions`, `loops`,
//! `switches` and `jumps` each add the rules for one family of constructs, and `traversal` dispatches to them.

mod assignments;
mod builder;
mod conditions;
mod expressions;
mod jumps;
mod locals;
mod loops;
mod reaching_definitions;
mod switches;
mod traversal;
mod variables;

pub use locals::{Local, Locals};
pub use traversal::build_graph;
pub use variables::WriteSource;
