//! Documents, tokens and syntax trees, and everything that differs between the supported languages.
//!
//! The `python` and `cpp` modules each fill in one [`LanguageSpec`]. Code outside this module reads that table through
//! [`Language::spec`] and does not test for a particular language.

pub mod comments;
mod cpp;
pub mod credentials;
mod deletions;
mod document;
pub mod elision;
pub mod ir;
mod language;
mod lexer;
pub mod lines;
pub mod nodes;
pub mod occurrences;
pub mod outline;
mod python;
pub mod repair;
mod spec;
pub mod stub;
mod token;
pub mod tokens;

pub use cpp::compile_database::read_compile_databases;
pub use deletions::DeletedLines;
pub use document::Document;
pub use language::Language;
pub use spec::LanguageSpec;
