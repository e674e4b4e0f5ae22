//! The settings and their defaults.

use std::path::PathBuf;
use std::thread;

use serde::Deserialize;

pub const DEFAULT_BACKBONE: &str = "HuggingFaceTB/SmolLM2-135M";

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// A Hugging Face repository name or an absolute directory. `None` selects [`DEFAULT_BACKBONE`].
    pub backbone: Option<String>,
    /// On an automatic trigger, only the prefix of a suggestion with at least this probability is shown.
    pub confidence: f32,
    /// The prompt's token budget for retrieved code. The default depends on the device.
    pub context_tokens: Option<usize>,
    pub device: DeviceChoice,
    /// The `folders` key: directories that are indexed in addition to the project.
    pub directories: Vec<PathBuf>,
    /// The user's patterns, in `.gitignore` syntax, for files that must not be indexed.
    pub exclude: Vec<String>,
    /// Whether the user's patterns could not be read. If so, `exclude` matches everything.
    pub is_exclude_invalid: bool,
    /// A directory of weights trained for the backbone, which replace the built-in ones.
    pub layers: Option<PathBuf>,
    /// The maximum number of lines in a suggestion. The default depends on the device.
    pub lines: Option<usize>,
    /// Whether the next line is prefetched while the cursor is idle at the end of a complete line.
    pub lookahead: bool,
    pub menu: MenuMode,
    /// Files of intent and snippet pairs that are indexed in addition to the project.
    pub pairs: Vec<PathBuf>,
    /// An ONNX Runtime library to load instead of the pinned one.
    pub runtime_library: Option<PathBuf>,
    /// The number of inference threads. The server's indexer uses one additional thread.
    pub threads: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceChoice {
    /// CUDA if it is usable, and otherwise the CPU.
    Auto,
    Cpu,
    Cuda,
}

/// When suggestions appear in the completion menu.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MenuMode {
    /// Only in editors without ghost text, because an open menu hides ghost text.
    Auto,
    Always,
    Never,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            backbone: None,
            confidence: 0.6,
            context_tokens: None,
            device: DeviceChoice::Auto,
            directories: Vec::new(),
            exclude: Vec::new(),
            is_exclude_invalid: false,
            layers: None,
            lines: None,
            lookahead: true,
            menu: MenuMode::Auto,
            pairs: Vec::new(),
            runtime_library: None,
            // Inference with a model this small is limited by memory bandwidth, so more threads gain little.
            threads: thread::available_parallelism().map_or(1, usize::from).min(4),
        }
    }
}

impl Settings {
    /// Whether switching to `other` requires reloading the models.
    pub fn needs_reload(&self, other: &Self) -> bool {
        (&self.backbone, self.device, &self.layers, self.threads)
            != (&other.backbone, other.device, &other.layers, other.threads)
    }

    /// The directories and pairs files that are indexed in addition to the project.
    pub fn additional_roots(&self) -> impl Iterator<Item = PathBuf> {
        self.directories.iter().chain(&self.pairs).cloned()
    }
}
