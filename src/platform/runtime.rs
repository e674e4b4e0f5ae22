//! Platform differences in installing and loading ONNX Runtime.

/// The name of ONNX Runtime's shared library, in its wheel and in a release archive.
pub const LIBRARY_FILE_NAME: &str = cfg_select! {
    target_os = "windows" => { "onnxruntime.dll" }
    target_os = "macos" => { "libonnxruntime.1.28.0.dylib" }
    _ => { "libonnxruntime.so.1.28.0" }
};

pub const PYTHON_EXECUTABLE: &str = if cfg!(windows) { "python" } else { "python3" };

pub const IS_CUDA_SUPPORTED: bool = cfg!(target_os = "linux");

/// Wheels differ between platforms, and only this platform's checksums are pinned.
pub const HAS_PINNED_WHEEL_CHECKSUMS: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));
