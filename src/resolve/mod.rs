//! Name resolution and type inference at the cursor.
//!
//! The resolver follows the writes that reach a variable to classes, members and signatures in other files. It never
//! executes project code, and opens only source files through [`SourceProvider`].

mod brackets;
mod calls;
mod candidates;
mod definitions;
mod files;
mod inference;
mod line_scope;
mod names;
mod query;
mod resolver;
mod statement;
mod symbol;
#[cfg(test)]
mod tests;
mod types;

pub use candidates::{ArgumentCount, NameCandidate, NameCandidates, NamePosition, NameRole};
pub use definitions::Definition;
pub use files::SourceProvider;
pub use resolver::Resolver;
