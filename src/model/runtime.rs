//! Loads ONNX Runtime and configures its sessions.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::Session;
use ort::session::builder::SessionBuilder;
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Device {
    Cpu,
    Cuda,
}

impl Device {
    /// The maximum number of tokens in a prompt and its completion together.
    pub(crate) fn max_sequence_length(self) -> usize {
        match self {
            Self::Cpu => 2048,
            Self::Cuda => 4096,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        })
    }
}

#[derive(Clone)]
pub struct Runtime {
    environment: Environment,
    pub device: Device,
}

impl Runtime {
    /// A process loads ONNX Runtime once: after the first successful call, `library_path` is ignored.
    pub fn start(library_path: &Path, device: Device) -> Result<Self> {
        static ENVIRONMENT: Mutex<Option<Environment>> = Mutex::new(None);
        let mut shared_environment = ENVIRONMENT.lock();
        if let Some(environment) = shared_environment.clone() {
            return Ok(Self { environment, device });
        }
        let builder = ort::init_from(library_path)
            .with_context(|| format!("cannot load ONNX Runtime from {}", library_path.display()))?;
        let environment = builder.with_telemetry(false).build()?;
        // Errors are already returned to the caller, and the runtime would log each cancellation as an error.
        environment.set_log_level(LogLevel::Fatal);
        Ok(Self { environment: shared_environment.insert(environment).clone(), device })
    }

    /// Configures a session that runs on the calling thread only.
    pub(crate) fn small_model_session_builder(&self) -> Result<SessionBuilder> {
        // An arena would never release the memory allocated for the largest input.
        let cpu_provider = ort::ep::CPU::default().with_arena_allocator(false).build();
        self.session_builder(1)?.with_execution_providers([cpu_provider]).map_err(convert_builder_error)
    }

    pub(super) fn session_builder(&self, thread_count: usize) -> Result<SessionBuilder> {
        // Without `error_on_failure`, the session would silently fall back to the CPU.
        let cuda_provider = (self.device == Device::Cuda).then(|| ort::ep::CUDA::default().build().error_on_failure());
        let mut builder = Session::builder(&self.environment)?;
        builder = builder.with_execution_providers(cuda_provider.as_slice()).map_err(convert_builder_error)?;
        builder = builder.with_intra_threads(thread_count).map_err(convert_builder_error)?;
        // Each session has its own thread pool, which must not spin while another session runs.
        builder = builder.with_config_entry("session.force_spinning_stop", "1").map_err(convert_builder_error)?;
        // Input shapes change with every run, so memory patterns would accumulate without being reused.
        builder.with_memory_pattern(false).map_err(convert_builder_error)
    }
}

/// The error contains the builder, which is not `Sync`, so `?` cannot convert it.
pub(crate) fn convert_builder_error(error: ort::Error<SessionBuilder>) -> anyhow::Error {
    anyhow!("{error}")
}
