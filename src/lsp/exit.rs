//! Exits the server process with the status that the protocol specifies.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::platform::process::{exit_immediately, watch_process_exit};

static IS_SHUTDOWN_REQUESTED: AtomicBool = AtomicBool::new(false);

pub fn mark_shutdown_requested() {
    IS_SHUTDOWN_REQUESTED.store(true, Ordering::SeqCst);
}

/// Exits with status 0 after a `shutdown` request, and 1 otherwise. Other threads need no cleanup, because all cache
/// writes are atomic.
pub fn exit_process() -> ! {
    exit_immediately(if IS_SHUTDOWN_REQUESTED.load(Ordering::SeqCst) { 0 } else { 1 })
}

/// Exits when the client's process does, even if another of its children keeps the server's standard input open.
pub fn exit_with_client(client_process_id: i32) {
    watch_process_exit(client_process_id, || exit_process());
}
