//! A temporary project with its own cache and home directory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use retrograph::model::Models;
use retrograph::progress::NoProgress;
use retrograph::settings::{DeviceChoice, Settings};
use retrograph::setup::{Assets, FetchPolicy};
use tempfile::TempDir;

use super::process::{BINARY, find_editor_tool, run_successfully};

/// A call that the backbone cannot predict without retrieving it from the project.
pub const SAMPLE_CALL: &str = "depot.stow_parcel(parcel, bay=route.loading_bay)";

/// The real models for the CPU. They are downloaded into the user's cache if they are missing.
pub static ASSETS: LazyLock<Assets> = LazyLock::new(load_assets);

/// Downloads in a child process, because this process's environment may contain the user's Hugging Face token.
pub fn load_assets() -> Assets {
    let find_assets = || Assets::resolve(&make_cpu_settings(), FetchPolicy::Never, &NoProgress);
    find_assets().unwrap_or_else(|_| {
        let home_directory = tempfile::tempdir().unwrap();
        let mut command = Command::new(BINARY);
        isolate_hub_environment(&mut command, home_directory.path());
        run_successfully(command.env("XDG_CONFIG_HOME", home_directory.path()).args(["setup", "--set", "device=cpu"]));
        find_assets().unwrap()
    })
}

pub fn load_models() -> Models {
    Models::load(&ASSETS, &Settings::default()).unwrap()
}

fn isolate_hub_environment(command: &mut Command, hub_home: &Path) {
    let tokens = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"];
    let paths = ["HF_TOKEN_PATH", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"];
    let flags = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN"];
    for variable in tokens.into_iter().chain(paths).chain(flags) {
        command.env_remove(variable);
    }
    command.env("HF_HOME", hub_home);
}

pub fn make_cpu_settings() -> Settings {
    Settings { device: DeviceChoice::Cpu, ..Settings::default() }
}

/// Returns a module with the function `ship_{name}`. `statement` is on line 6, at column 5.
pub fn make_python_source(name: &str, statement: &str) -> String {
    format!(
        "import depot\n\n\ndef ship_{name}(parcel, route):\n    parcel.weigh()\n    {statement}\n    return parcel.label\n"
    )
}

pub struct Sandbox {
    root: TempDir,
    pub project: PathBuf,
    pub cache: PathBuf,
}

impl Sandbox {
    /// Creates an empty project, and a cache that contains only the models.
    pub fn new() -> Self {
        Self::with_assets(&ASSETS)
    }

    pub fn with_assets(assets: &Assets) -> Self {
        let root = tempfile::tempdir().unwrap();
        let root_path = root.path().canonicalize().unwrap();
        // The project's name needs percent-encoding in a URI.
        let (project, cache) = (root_path.join("mon projét #1"), root_path.join("cache"));
        let models_directory = cache.join("models");
        for directory in [&project, &models_directory, &root_path.join("home")] {
            fs::create_dir_all(directory).unwrap();
        }
        let runtime_directory = assets.runtime_library.parent().unwrap();
        for directory in [&assets.backbone_directory, &assets.sentence_encoder_directory, runtime_directory] {
            std::os::unix::fs::symlink(directory, models_directory.join(directory.file_name().unwrap())).unwrap();
        }
        Self { root, project, cache }
    }

    pub fn with_sample_files(directory: &str, call: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write_sample_files(directory, call);
        sandbox
    }

    /// Writes three Python files that contain `call` into `directory` of the project.
    pub fn write_sample_files(&self, directory: &str, call: &str) {
        for name in ["air", "rail", "sea"] {
            self.write_file(&format!("{directory}/{name}.py"), make_python_source(name, call));
        }
    }

    /// `path` is relative to the project root.
    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn get_home_directory(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn get_hub_home(&self) -> PathBuf {
        self.get_home_directory().join("huggingface")
    }

    /// The command runs in the project, with the sandbox's cache and without the user's settings.
    pub fn create_command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.project);
        command.env("RETROGRAPH_CACHE", &self.cache).env("XDG_CONFIG_HOME", self.get_home_directory());
        isolate_hub_environment(&mut command, &self.get_hub_home());
        command
    }

    /// Also puts the server on `PATH`, and redirects the editor's state files into the sandbox.
    pub fn create_editor_command(&self, program: impl AsRef<Path>) -> Command {
        let mut search_path = vec![Path::new(BINARY).parent().unwrap().to_owned(), find_editor_tool("bin")];
        search_path.extend(env::split_paths(&env::var_os("PATH").unwrap()));
        let mut command = self.create_command(program);
        command.env("PATH", env::join_paths(search_path).unwrap());
        for variable in ["XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"] {
            command.env(variable, self.get_home_directory().join("state"));
        }
        command
    }
}
