//! Checks that CUDA is usable, and reports the cause if it is not.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use libloading::Library;

use crate::model::{Device, Runtime};
use crate::platform::runtime::IS_CUDA_SUPPORTED;

const DRIVER_LIBRARY: &str = "libcuda.so.1";
/// Encoded as `1000 * major + 10 * minor`.
const MIN_CUDA_VERSION: i32 = 13_000;
/// In dependency order. Once they are loaded, the CUDA provider resolves them by name.
const CUDA_LIBRARIES: [&str; 6] =
    ["libcudart.so.13", "libnvrtc.so.13", "libcublasLt.so.13", "libcublas.so.13", "libcurand.so.10", "libcudnn.so.9"];

/// Succeeds if the NVIDIA driver is recent enough and detects a GPU.
pub fn check_driver() -> Result<()> {
    ensure!(IS_CUDA_SUPPORTED, "CUDA is supported on Linux only");
    let (mut gpu_count, mut version) = (0, 0);
    // SAFETY: the library is the NVIDIA driver, whose functions have these signatures. It is never unloaded.
    let status = unsafe {
        let driver = load_library(DRIVER_LIBRARY.as_ref())
            .map_err(|_| anyhow!("no NVIDIA driver is installed ({DRIVER_LIBRARY} cannot be loaded)"))?;
        let status = driver.get::<extern "C" fn(u32) -> i32>("cuInit")?(0);
        driver.get::<extern "C" fn(&mut i32) -> i32>("cuDeviceGetCount")?(&mut gpu_count);
        driver.get::<extern "C" fn(&mut i32) -> i32>("cuDriverGetVersion")?(&mut version);
        status
    };
    ensure!(status == 0 && gpu_count > 0, "the NVIDIA driver detects no GPU (cuInit returned {status})");
    let (major, minor) = (version / 1000, version % 1000 / 10);
    ensure!(
        version >= MIN_CUDA_VERSION,
        "the NVIDIA driver supports CUDA {major}.{minor}, but CUDA 13 is required: update the driver"
    );
    Ok(())
}

/// Loads `runtime_library` and the CUDA libraries in its directory, and starts the CUDA execution provider.
pub fn start_provider(runtime_library: &Path) -> Result<()> {
    for path in CUDA_LIBRARIES.map(|name| runtime_library.with_file_name(name)).iter().filter(|path| path.exists()) {
        // SAFETY: these are NVIDIA's libraries, from the asset cache or the directory of the `runtime_library` setting.
        unsafe { load_library(path) }.with_context(|| format!("cannot load {}", path.display()))?;
    }
    let builder = Runtime::start(runtime_library, Device::Cuda)?.small_model_session_builder();
    builder.map(drop).context("cannot start the CUDA provider; if the server started on the CPU, restart it")
}

/// Loads a shared library for the lifetime of the process.
unsafe fn load_library(path: &Path) -> Result<&'static Library> {
    // SAFETY: the caller guarantees that the library's initializers are safe to run.
    Ok(Box::leak(Box::new(unsafe { Library::new(path) }?)))
}
