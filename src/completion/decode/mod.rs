//! Text generation. [`Generator`] is the entry point.
//!
//! `greedy` and `beam` search for one line through the `Predictor` trait, which `decoder` implements with the models.
//! `multiline` and `lookahead` generate further lines from those.

mod beam;
mod decoder;
mod generator;
mod greedy;
mod hypothesis;
mod line;
mod line_start;
mod lookahead;
mod multiline;
#[cfg(test)]
mod tests;

pub use decoder::DecoderConfig;
pub use generator::Generator;
pub use line::GeneratedLine;
pub use lookahead::predict_next_positions;
pub use multiline::{ContinuationLimits, ContinuationLine, generate_continuation};
