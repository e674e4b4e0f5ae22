//! Code that depends on the operating system.

pub mod files;
pub mod memory;
pub mod process;
pub mod runtime;
pub mod thread;
