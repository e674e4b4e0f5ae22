//! The backbone's prompt: its token budget, its content and layout, and the reuse of KV caches between requests.

mod budget;
mod builder;
mod cache;
mod slot;
mod template;

pub use budget::TokenBudget;
pub use builder::{PromptSources, build_full_prompt, encode_meta_graph};
pub use cache::PromptCache;
pub use slot::PromptSlot;
pub use template::{Prompt, PromptContext};
