//! The language server. No other layer depends on the protocol's types.
//!
//! `transport` reads messages and calls the handlers in `server`. These update the `session` and submit completion
//! requests to the `worker`, which runs on the thread that `loading` starts. `notifier` reports back to the client.

mod capabilities;
mod commands;
mod documents;
mod edits;
mod exit;
mod framing;
mod history;
mod items;
mod loading;
mod message;
mod notebook;
mod notifier;
mod positions;
mod server;
mod session;
mod settings_sources;
mod status;
mod transport;
mod unicode;
mod worker;

pub use message::read_messages;
pub use positions::PositionEncoding;
pub use server::serve;
