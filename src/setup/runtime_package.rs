//! Extracts ONNX Runtime's shared libraries from Microsoft's and NVIDIA's Python wheels.
//!
//! The wheels are downloaded with pip, so that the user's index and mirror settings apply. `scripts/bundle` reads the
//! version and the checksum of the CPU package from this file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, anyhow, ensure};

use super::asset_source::{AssetSource, walk_files};
use super::hub::compute_sha256;
use crate::platform::runtime::{HAS_PINNED_WHEEL_CHECKSUMS, LIBRARY_FILE_NAME, PYTHON_EXECUTABLE};
use crate::progress::{Progress, ProgressTask};

pub struct RuntimePackage {
    pub directory_name: &'static str,
    progress_title: &'static str,
    /// pip requirement specifiers. The first is ONNX Runtime.
    requirements: &'static [&'static str],
    /// The checksum of ONNX Runtime's wheel for x86-64 Linux. pip verifies other wheels against the package index.
    sha256: &'static str,
}

impl RuntimePackage {
    /// Later versions send telemetry by default.
    pub const CPU: Self = Self {
        directory_name: "onnxruntime-1.28.0",
        progress_title: "Downloading ONNX Runtime",
        requirements: &["onnxruntime==1.28.0"],
        sha256: "0a83bdb70d143cede762b677789bf2a7acca54b3fb82565601d5c30695aa933c",
    };

    /// Uses the oldest release of CUDA 13, which has the lowest driver requirement.
    pub const CUDA: Self = Self {
        directory_name: "onnxruntime-gpu-1.28.0",
        progress_title: "Downloading ONNX Runtime for CUDA",
        requirements: &[
            "onnxruntime-gpu==1.28.0",
            "nvidia-cuda-runtime==13.0.96",
            "nvidia-cuda-nvrtc==13.0.88",
            "nvidia-cublas==13.1.0.3",
            "nvidia-curand==10.4.0.35",
            "nvidia-cudnn-cu13==9.20.0.48",
        ],
        sha256: "3b3a63cecd239d72432cd44569d047de8f4d69e471cd5f60f7ac7fc8769be5ec",
    };

    pub fn install(
        &self,
        source: AssetSource,
        download_directory: &Path,
        output_directory: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        match source {
            AssetSource::Directory(wheel_directory) => self.extract(wheel_directory, output_directory),
            AssetSource::Network => {
                let wheel_directory = tempfile::tempdir_in(download_directory)?;
                self.download(wheel_directory.path(), progress)?;
                self.extract(wheel_directory.path(), output_directory)
            }
        }
    }

    pub fn download(&self, wheel_directory: &Path, progress: &dyn Progress) -> Result<()> {
        let _task = ProgressTask::begin(progress, self.progress_title, 0);
        self.run_pip_download(wheel_directory).map_err(|cause| {
            anyhow!(
                "could not download {} with pip: {cause:#}. Check the network and run `retrograph setup`, or set \
                 `runtime_library` to an existing ONNX Runtime library",
                self.requirements[0]
            )
        })
    }

    fn run_pip_download(&self, wheel_directory: &Path) -> Result<()> {
        // Python imports from its working directory and from PYTHONPATH. An empty directory and `-E` keep it from
        // running code in the user's project.
        let working_directory = tempfile::tempdir_in(wheel_directory)?;
        let output = Command::new(PYTHON_EXECUTABLE)
            .args(["-E", "-m", "pip", "download", "--quiet", "--no-input", "--disable-pip-version-check", "--no-deps"])
            .args(["--retries", "4", "--only-binary", ":all:", "--python-version", "3.12", "--dest", ".."])
            .args(self.requirements)
            .current_dir(&working_directory)
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {PYTHON_EXECUTABLE}"))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let last_line = stderr.trim().lines().last().unwrap_or("pip failed without an error message");
        ensure!(output.status.success(), "{last_line}");
        Ok(())
    }

    fn extract(&self, wheel_directory: &Path, output_directory: &Path) -> Result<()> {
        for (index, requirement) in self.requirements.iter().enumerate() {
            let wheel_path = find_wheel(wheel_directory, requirement)?;
            if index == 0 && HAS_PINNED_WHEEL_CHECKSUMS {
                let sha256 = compute_sha256(File::open(&wheel_path)?)?;
                ensure!(sha256 == self.sha256, "the wheel of {requirement} has the wrong checksum");
            }
            extract_shared_libraries(&wheel_path, output_directory)?;
        }
        Ok(())
    }
}

/// Returns the library next to the executable, where the release archive and the VS Code extension have it.
pub fn find_bundled_library() -> Option<PathBuf> {
    let path = env::current_exe().ok()?.canonicalize().ok()?.with_file_name(LIBRARY_FILE_NAME);
    path.is_file().then_some(path)
}

fn find_wheel(directory: &Path, requirement: &str) -> Result<PathBuf> {
    let prefix = format!("{}-", requirement.replace('-', "_").replace("==", "-"));
    let has_prefix = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix));
    walk_files(directory).find(has_prefix).with_context(|| {
        format!("{} has no wheel of {requirement}: create it with `retrograph setup --save DIR`", directory.display())
    })
}

fn extract_shared_libraries(wheel_path: &Path, output_directory: &Path) -> Result<()> {
    let is_shared_library =
        |name: &String| name == LIBRARY_FILE_NAME || (name.starts_with("lib") && name.contains(".so"));
    let mut archive = zip::ZipArchive::new(File::open(wheel_path)?)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let file_name = entry.enclosed_name().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
        if let Some(file_name) = file_name.filter(is_shared_library) {
            io::copy(&mut entry, &mut File::create(output_directory.join(file_name))?)?;
        }
    }
    Ok(())
}
