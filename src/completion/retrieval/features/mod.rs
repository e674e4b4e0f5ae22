//! The pointer's input features.

mod arity;
mod candidates;
mod distribution;
mod line_structure;
mod members;
mod name_usage;
mod rename;
mod rename_propagation;
mod scaling;
#[cfg(test)]
mod schema_tests;
mod scope;
mod semantic;
mod similarity;
mod subwords;
mod weighted_names;

pub use arity::apply_arity_penalty;
pub use candidates::{
    CandidateFeatures, Candidates, ExactMatchFeatures, MAX_CANDIDATES, MatchOrigin, MatchStatistics, PositionFeatures,
    TokenMatch, find_consensus_token,
};
pub use distribution::NextTokenDistribution;
pub use line_structure::{LinePrefixAnalysis, LineStructure};
pub use members::MemberCache;
pub use name_usage::NameUsage;
pub use rename::{RenameContext, rename_identifiers};
pub use rename_propagation::propagate_renames;
pub use scaling::scale_count;
pub use scope::ScopeCandidates;
pub use semantic::SemanticStatistics;
pub use similarity::{ContextSignature, ContextSimilarity};
pub use subwords::{SubwordContext, SubwordFeatures};
pub use weighted_names::WeightedNames;
