//! Thread scheduling.

/// Permanently gives the calling thread the lowest scheduling priority. Does nothing outside Linux.
pub fn lower_thread_priority() {
    // SAFETY: `nice` takes no pointers. On Linux it affects only the calling thread.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::nice(19);
    }
}
