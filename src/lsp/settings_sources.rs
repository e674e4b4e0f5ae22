//! The inputs from which a session's settings are resolved.

use std::path::PathBuf;

use serde_json::Value;

use crate::settings::Settings;

#[derive(Clone, PartialEq)]
pub struct SettingsSources {
    /// `.retrograph.toml` is read from the first one.
    pub workspace_folders: Vec<PathBuf>,
    /// From `initializationOptions` or `workspace/didChangeConfiguration`.
    pub client_settings: Value,
}

#[derive(PartialEq)]
pub struct LoadedSettings {
    pub settings: Settings,
    /// One message for each invalid value or file.
    pub problems: Vec<String>,
}

impl SettingsSources {
    /// Reads the settings files, so the caller must not hold a lock that the protocol thread needs.
    pub fn load_settings(&self) -> LoadedSettings {
        let project_root = self.workspace_folders.first().map(PathBuf::as_path);
        let (settings, problems) = Settings::resolve(project_root, &self.client_settings);
        LoadedSettings { settings, problems }
    }
}
