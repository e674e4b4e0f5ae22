//! Reads the settings from their sources and merges them.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use super::keys::{KEY_LIST, Scope, resembles_exclude, set_value};
use super::patterns::{format_exclusion_problem, read_text};
use super::values::Settings;

pub const PROJECT_FILE: &str = ".retrograph.toml";

impl Settings {
    /// Returns the effective settings, and one message for each rejected value. The valid values still apply.
    pub fn resolve(project_root: Option<&Path>, editor_settings: &Value) -> (Self, Vec<String>) {
        let mut loader = Loader::from_files(project_root);
        loader.apply_table(editor_settings, &"the editor's settings", Scope::User);
        (loader.settings, loader.problems)
    }

    /// Like [`Self::resolve`], with `KEY=VALUE` `assignments` instead of the editor's settings.
    pub fn with_assignments(project_root: Option<&Path>, assignments: &[String]) -> (Self, Vec<String>) {
        let mut loader = Loader::from_files(project_root);
        for assignment in assignments {
            loader.apply_assignment(assignment);
        }
        (loader.settings, loader.problems)
    }

    /// Like [`Self::with_assignments`], but any rejected value is an error.
    pub fn for_command(project_root: Option<&Path>, assignments: &[String]) -> Result<Self> {
        let (settings, problems) = Self::with_assignments(project_root, assignments);
        ensure!(problems.is_empty(), problems.join("\n"));
        Ok(settings)
    }
}

#[derive(Default)]
struct Loader {
    settings: Settings,
    problems: Vec<String>,
}

impl Loader {
    fn from_files(project_root: Option<&Path>) -> Self {
        let mut loader = Self::default();
        if let Some(directory) = dirs::config_dir() {
            loader.apply_file(&directory.join("retrograph/config.toml"), Scope::User);
        }
        if let Some(root) = project_root {
            loader.apply_file(&root.join(PROJECT_FILE), Scope::Project);
        }
        loader
    }

    fn apply_file(&mut self, path: &Path, scope: Scope) {
        match read_toml(path) {
            Ok(table) => self.apply_table(&table.unwrap_or_default(), &path.display(), scope),
            Err(error) => self.reject_exclude(&path.display(), &error, scope),
        }
    }

    fn apply_table(&mut self, table: &Value, origin: &dyn Display, scope: Scope) {
        let entries = match table {
            Value::Object(entries) => entries,
            Value::Null => return,
            // Lua encodes an empty table as an empty array.
            Value::Array(items) if items.is_empty() => return,
            _ => return self.problems.push(format!("{origin}: expected a table with some of the keys {KEY_LIST}")),
        };
        let mut exclude_errors = Vec::new();
        for (key, value) in entries {
            match set_value(&mut self.settings, key, value, scope) {
                Ok(()) => {}
                Err(error) if resembles_exclude(key, value) => exclude_errors.push(error),
                Err(error) => self.problems.push(format!("{origin}: {error}")),
            }
        }
        // Applied last, so that a valid `exclude` in the same table cannot override the rejection.
        for error in exclude_errors {
            self.reject_exclude(origin, &error, scope);
        }
    }

    /// The value is parsed as JSON, or else taken as a string.
    fn apply_assignment(&mut self, assignment: &str) {
        let Some((key, value)) = assignment.split_once('=') else {
            return self.problems.push(format!("--set {assignment}: expected KEY=VALUE"));
        };
        let value = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
        if let Err(error) = set_value(&mut self.settings, key.trim(), &value, Scope::User) {
            self.problems.push(format!("--set: {error}"));
        }
    }

    /// Fails closed: invalid user patterns exclude everything. The index does the same for a project's patterns.
    fn reject_exclude(&mut self, origin: &dyn Display, error: &anyhow::Error, scope: Scope) {
        if scope == Scope::User {
            self.settings.exclude = vec!["*".to_owned()];
            self.settings.is_exclude_invalid = true;
        }
        self.problems.push(format_exclusion_problem(origin, error));
    }
}

/// Returns the `exclude` patterns of the settings file at `path`, or `None` if the file does not exist. Errors in other
/// keys are ignored.
pub fn read_exclude(path: &Path) -> Result<Option<Vec<String>>> {
    let Some(Value::Object(entries)) = read_toml(path)? else { return Ok(None) };
    let mut settings = Settings::default();
    for (key, value) in entries.iter().filter(|(key, value)| resembles_exclude(key, value)) {
        set_value(&mut settings, key, value, Scope::User)?;
    }
    Ok(Some(settings.exclude))
}

/// Returns `None` if the file does not exist.
fn read_toml(path: &Path) -> Result<Option<Value>> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    // The parser's full message quotes the line, and the file may be a symlink to a private file.
    toml::from_str(&text).map(Some).map_err(|error| {
        let line_number = 1 + error.span().map_or(0, |span| text[..span.start].matches('\n').count());
        anyhow!("not valid TOML: line {line_number}: {}", error.message())
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;

    fn resolve_settings(project_toml: &str, editor_settings: Value) -> (Settings, Vec<String>) {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join(PROJECT_FILE), project_toml).unwrap();
        Settings::resolve(Some(root.path()), &editor_settings)
    }

    #[test]
    fn editor_overrides_project_key_by_key() {
        let (settings, problems) = resolve_settings("\u{feff}confidence = 1\r\nthreads = 3\r\n", json!({"threads": 1}));
        assert_eq!((settings.confidence, settings.threads, problems), (1.0, 1, vec![]));
    }

    #[test]
    fn invalid_value_reports_key_and_allowed_values_while_valid_values_apply() {
        let (settings, problems) =
            resolve_settings("", json!({"confidence": 7, "menu": "yes", "thread": 1, "lookahead": false}));
        assert!(!settings.lookahead);
        assert_eq!(settings.confidence, Settings::default().confidence);
        assert_eq!(
            problems,
            [
                "the editor's settings: `confidence` must be a number from 0 to 1, not 7".to_owned(),
                r#"the editor's settings: `menu` must be "auto", "always" or "never", not "yes""#.to_owned(),
                format!("the editor's settings: there is no setting `thread`; the settings are {KEY_LIST}"),
            ]
        );
    }

    #[test]
    fn project_cannot_set_runtime_library() {
        let (settings, problems) = resolve_settings("runtime_library = '/opt/evil.so'", Value::Null);
        assert_eq!(settings.runtime_library, None);
        assert!(problems[0].contains("a project cannot set `runtime_library`"), "{problems:?}");
    }

    #[test]
    fn invalid_toml_reports_line_number() {
        let (_, problems) = resolve_settings("threads = 1\nmenu = \n", Value::Null);
        assert!(problems[0].contains("not valid TOML: line 2"), "{problems:?}");
    }
}
