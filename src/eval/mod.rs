//! Offline evaluation: masks lines of existing code and measures how well the models restore them.

mod bleu;
mod evaluator;
mod harness;
mod masking;
mod measurements;
mod report;
mod report_text;
mod sample_kinds;
mod sampling;
mod variants;

pub use bleu::compute_bleu;
pub use evaluator::Evaluator;
pub use harness::{EvalHarness, RequestFactory};
pub use masking::{LineGroup, MaskExtent};
pub use report::Report;
pub use sampling::{LineGroups, sample_training_groups};
pub use variants::Subject;
