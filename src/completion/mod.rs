//! Inline completion. Start reading at [`Engine::complete`], which calls the stages of a request in order.
//!
//! - `context` builds the inputs of every stage, and `retrieval` searches the buffer and the project for them.
//! - `prompt` lays out the backbone's input and reuses KV caches between keystrokes.
//! - `decode` generates lines, and `postprocess` truncates them to what can be inserted.
//! - `cache` stores generated lines, `display` decides how much of one to show, and `rejections` records the text that
//!   the user has declined.

mod ablation;
mod cache;
mod context;
mod decode;
mod display;
mod elision;
mod engine;
mod outcome;
mod position;
mod postprocess;
mod prompt;
mod rejections;
mod request;
pub mod retrieval;
mod source_location;
mod tokens;
mod trace;

pub use ablation::{AblationConfig, TokenScorer};
pub use cache::Prediction;
pub use context::ContextProvider;
pub use decode::{ContinuationLimits, GeneratedLine, Generator, generate_continuation};
pub use display::select_suggestion;
pub use engine::{Engine, PrefetchStatus};
pub use outcome::{CompletionOutcome, NoSuggestionReason, Suggestion};
pub use position::{CursorPosition, MAX_LINE_BYTES};
pub use postprocess::{postprocess_line, postprocess_prefix};
pub use prompt::{Prompt, PromptContext, PromptSlot, TokenBudget, encode_meta_graph};
pub use rejections::RejectionList;
pub use request::{CompletionRequest, ReadDeadline, Trigger};
pub use retrieval::Snippet;
pub use source_location::SourceLocation;
pub use tokens::{PromptTokens, split_token_runs};
pub use trace::{Stage, Trace};
