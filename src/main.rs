use std::process::ExitCode;

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet.
    unsafe { retrograph::platform::process::initialize_process() };
    retrograph::cli::run()
}
