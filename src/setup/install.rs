//! Selects the device, and finds or installs each asset for it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ort::session::builder::GraphOptimizationLevel;

use super::asset_cache::{AssetCache, FetchPolicy};
use super::asset_source::AssetSource;
use super::checkpoint_source::CheckpointSource;
use super::convert::convert_checkpoint;
use super::prepack::prepack_models;
use super::runtime_package::{RuntimePackage, find_bundled_library};
use super::{cuda, manifest};
use crate::model::assets::{DECODER_FILE, LM_HEAD_FILE, SENTENCE_ENCODER_FILE, TOKENIZER_FILE};
use crate::model::{Adapter, Assets, Device, Runtime, TrainedWeights};
use crate::platform::runtime::LIBRARY_FILE_NAME;
use crate::progress::Progress;
use crate::settings::{DeviceChoice, Settings};

/// Part of a converted backbone's directory name. Increment it whenever the output of the conversion changes.
const CONVERSION_VERSION: u64 = 3;
const DEFAULT_BACKBONE_PREFIX: &str = "smollm2-135m";

impl Assets {
    /// Installs the assets that are missing or corrupt. If there are none, this neither uses the network nor writes.
    pub fn ensure_installed(settings: &Settings, progress: &dyn Progress) -> Result<Self> {
        Self::resolve(settings, FetchPolicy::OnDemand, progress)
    }

    /// Finds the assets for `settings`. `policy` determines what happens if one is missing or corrupt.
    pub fn resolve(settings: &Settings, policy: FetchPolicy, progress: &dyn Progress) -> Result<Self> {
        let trained_weights = TrainedWeights::load(settings)?;
        let cache = AssetCache::open(policy, progress)?;
        let runtime = select_runtime(settings, &cache)?;
        Ok(Self {
            backbone_directory: install_backbone(settings, trained_weights.adapter.as_ref(), &runtime, &cache)?,
            sentence_encoder_directory: install_sentence_encoder(&runtime, &cache)?,
            trained_weights,
            runtime_library: runtime.library_path,
            device: runtime.device,
            cpu_fallback_reason: runtime.cpu_fallback_reason,
        })
    }

    /// Downloads the unconverted files into `output_directory`, for [`AssetSource::Directory`] on an offline machine.
    pub fn download_originals(settings: &Settings, output_directory: &Path, progress: &dyn Progress) -> Result<()> {
        let create_subdirectory = |name: &str| {
            let path = output_directory.join(name);
            fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display())).map(|()| path)
        };
        let (device, package) = match settings.device {
            DeviceChoice::Cuda => (Device::Cuda, &RuntimePackage::CUDA),
            DeviceChoice::Cpu | DeviceChoice::Auto => (Device::Cpu, &RuntimePackage::CPU),
        };
        let source = AssetSource::Network;
        package.download(&create_subdirectory("runtime")?, progress)?;
        CheckpointSource::from_settings(settings).fetch(source, &create_subdirectory("backbone")?, progress)?;
        source.fetch(manifest::get_sentence_encoder(device), &create_subdirectory("sentences")?, progress)
    }
}

struct SelectedRuntime {
    library_path: PathBuf,
    device: Device,
    cpu_fallback_reason: Option<String>,
}

impl SelectedRuntime {
    /// Only the CPU provider uses prepacked weights.
    fn prepack_if_cpu(&self, directory: &Path, file_names: &[&str], level: GraphOptimizationLevel) -> Result<()> {
        if self.device != Device::Cpu {
            return Ok(());
        }
        prepack_models(&Runtime::start(&self.library_path, self.device)?, directory, file_names, level)
    }
}

fn select_runtime(settings: &Settings, cache: &AssetCache) -> Result<SelectedRuntime> {
    let cpu_fallback_reason = match settings.device {
        DeviceChoice::Cpu => None,
        DeviceChoice::Cuda => return start_cuda(settings, cache).context("`device` is \"cuda\""),
        DeviceChoice::Auto => match start_cuda(settings, cache) {
            Ok(runtime) => return Ok(runtime),
            Err(error) => Some(format!("{error:#}")),
        },
    };
    let library_path = match settings.runtime_library.clone().or_else(find_bundled_library) {
        Some(path) => path,
        None => install_runtime(&RuntimePackage::CPU, cache)?,
    };
    Ok(SelectedRuntime { library_path, device: Device::Cpu, cpu_fallback_reason })
}

fn start_cuda(settings: &Settings, cache: &AssetCache) -> Result<SelectedRuntime> {
    cuda::check_driver()?;
    // The CUDA libraries take gigabytes, so they are installed only on request, and repaired once they exist.
    let may_install = matches!(settings.device, DeviceChoice::Cuda)
        || matches!(cache.policy, FetchPolicy::Setup(_))
        || cache.directory.join(RuntimePackage::CUDA.directory_name).exists();
    let library_path = match &settings.runtime_library {
        Some(path) => path.clone(),
        None if may_install => install_runtime(&RuntimePackage::CUDA, cache)?,
        None => bail!("a GPU is available, but ONNX Runtime for CUDA is not installed: run `retrograph setup`"),
    };
    cuda::start_provider(&library_path)?;
    Ok(SelectedRuntime { library_path, device: Device::Cuda, cpu_fallback_reason: None })
}

/// Returns the path of the shared library.
fn install_runtime(package: &RuntimePackage, cache: &AssetCache) -> Result<PathBuf> {
    let directory = cache.get_or_install(package.directory_name, |source, download_directory, staging_directory| {
        package.install(source, download_directory, staging_directory, cache.progress)
    })?;
    Ok(directory.join(LIBRARY_FILE_NAME))
}

fn install_backbone(
    settings: &Settings,
    adapter: Option<&Adapter>,
    runtime: &SelectedRuntime,
    cache: &AssetCache,
) -> Result<PathBuf> {
    let checkpoint_source = CheckpointSource::from_settings(settings);
    let adapter_bytes: &[u8] = adapter.map_or(&[], |adapter| &adapter.bytes);
    let cache_key = [checkpoint_source.compute_cache_key()?.as_bytes(), adapter_bytes].concat();
    let is_default = settings.backbone.is_none() && settings.layers.is_none();
    let prefix = if is_default { DEFAULT_BACKBONE_PREFIX } else { "backbone" };
    let versioned_name =
        format!("{prefix}-{:016x}", xxhash_rust::xxh3::xxh3_64_with_seed(&cache_key, CONVERSION_VERSION));

    let device = runtime.device;
    cache.get_or_install(&format!("{versioned_name}-{device}"), |source, download_directory, staging_directory| {
        let checkpoint_directory = checkpoint_source.fetch(source, download_directory, cache.progress)?;
        convert_checkpoint(&checkpoint_directory, staging_directory, adapter, device, cache.progress)
            .and_then(|()| {
                runtime.prepack_if_cpu(
                    staging_directory,
                    &[DECODER_FILE, LM_HEAD_FILE],
                    GraphOptimizationLevel::Disable,
                )
            })
            .with_context(|| format!("cannot convert the model into {}", cache.directory.display()))?;
        if is_default {
            cache.remove_outdated(|name| name.starts_with(prefix) && !name.starts_with(&versioned_name));
        }
        Ok(())
    })
}

fn install_sentence_encoder(runtime: &SelectedRuntime, cache: &AssetCache) -> Result<PathBuf> {
    let manifest = manifest::get_sentence_encoder(runtime.device);
    let directory_name = format!("all-minilm-l6-v2-{}", runtime.device);
    cache.get_or_install(&directory_name, |source, download_directory, staging_directory| {
        source.fetch(manifest, download_directory, cache.progress)?;
        for (file, installed_name) in manifest.files.iter().zip([TOKENIZER_FILE, SENTENCE_ENCODER_FILE]) {
            fs::rename(download_directory.join(file.file_name()), staging_directory.join(installed_name))?;
        }
        // This model's matrix multiplications are prepacked only after operator fusion, which needs level 2.
        runtime.prepack_if_cpu(staging_directory, &[SENTENCE_ENCODER_FILE], GraphOptimizationLevel::Level2)
    })
}
