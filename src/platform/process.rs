//! Process start-up, exit and monitoring.

use super::memory::configure_allocator;

/// Disables ONNX Runtime's telemetry, makes new files private to the user, and configures the allocator.
///
/// # Safety
///
/// No other thread may be running, since this modifies the environment.
pub unsafe fn initialize_process() {
    // SAFETY: guaranteed by the caller.
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    // SAFETY: `umask` takes no pointers.
    #[cfg(unix)]
    unsafe {
        libc::umask(0o077)
    };
    configure_allocator();
}

/// Exits without running destructors, which would free ONNX Runtime while another thread is still using it.
pub fn exit_immediately(status: i32) -> ! {
    // SAFETY: `_exit` takes no pointers and does not return.
    unsafe { libc::_exit(status) }
}

/// Calls `callback` on a new thread when the process `process_id` exits. Does nothing if that process is not visible,
/// as from another container, or on systems other than Linux.
pub fn watch_process_exit(process_id: i32, callback: impl FnOnce() + Send + 'static) {
    cfg_select! {
        target_os = "linux" => {
            // SAFETY: `pidfd_open` takes no pointers.
            let fd = unsafe { libc::syscall(libc::SYS_pidfd_open, process_id, 0) } as i32;
            if fd >= 0 {
                std::thread::spawn(move || {
                    let mut poll_fd = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
                    // SAFETY: the pointer is to one `pollfd`, which outlives the call.
                    while unsafe { libc::poll(&mut poll_fd, 1, -1) } < 1 {}
                    callback();
                });
            }
        }
        _ => { drop((process_id, callback)) }
    }
}
