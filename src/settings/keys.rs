//! Parses and validates one setting at a time, so that an invalid value does not affect the other keys.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::patterns::compile_patterns;
use super::values::{DEFAULT_BACKBONE, Settings};

/// The list of keys in error messages.
pub(super) const KEY_LIST: &str = "backbone, confidence, context_tokens, device, exclude, folders, layers, lines, \
                                   lookahead, menu, pairs, runtime_library, threads";
/// A project may not set these keys, because they load code or models, or read files outside the project.
const USER_ONLY_KEYS: [&str; 6] = ["backbone", "device", "folders", "layers", "pairs", "runtime_library"];
const MAX_CONTEXT_TOKENS: usize = 3072;

/// Who controls a source of settings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// The user's `config.toml`, the editor, or the command line.
    User,
    /// The project's settings file, which is untrusted.
    Project,
}

/// Sets `key` to `value`. On an error, `settings` is unchanged and the message names the key and its allowed values.
pub(super) fn set_value(settings: &mut Settings, key: &str, value: &Value, scope: Scope) -> Result<()> {
    ensure!(
        scope == Scope::User || !USER_ONLY_KEYS.contains(&key),
        "a project cannot set `{key}`; move it to your own config.toml"
    );
    let entry = Entry { key, value };
    match key {
        "backbone" => settings.backbone = entry.parse_backbone()?,
        "confidence" => settings.confidence = entry.parse_in_range("a number", 0.0..=1.0)?,
        "context_tokens" => settings.context_tokens = Some(entry.parse_in_range("an integer", 0..=MAX_CONTEXT_TOKENS)?),
        "device" => settings.device = entry.parse(r#""auto", "cpu" or "cuda""#)?,
        // The index applies a project's patterns itself, so they are only validated here.
        "exclude" if scope == Scope::Project => _ = entry.parse_patterns()?,
        "exclude" => (settings.exclude, settings.is_exclude_invalid) = (entry.parse_patterns()?, false),
        "folders" => settings.directories = entry.parse_existing_paths("directory", Path::is_dir)?,
        "layers" => settings.layers = Some(entry.parse_absolute_path()?),
        "lines" => settings.lines = Some(entry.parse_in_range("an integer", 1..=32)?),
        "lookahead" => settings.lookahead = entry.parse("true or false")?,
        "menu" => settings.menu = entry.parse(r#""auto", "always" or "never""#)?,
        "pairs" => settings.pairs = entry.parse_existing_paths("file", Path::is_file)?,
        "runtime_library" => settings.runtime_library = Some(entry.parse_absolute_path()?),
        "threads" => settings.threads = entry.parse_in_range("an integer", 1..=64)?,
        _ => bail!("there is no setting `{key}`; the settings are {KEY_LIST}"),
    }
    Ok(())
}

struct Entry<'a> {
    key: &'a str,
    value: &'a Value,
}

impl Entry<'_> {
    /// `expected` describes the allowed values in the error message.
    fn parse_with<T: DeserializeOwned>(&self, expected: &str, is_valid: impl Fn(&T) -> bool) -> Result<T> {
        let Self { key, value } = self;
        T::deserialize(*value).ok().filter(is_valid).ok_or_else(|| anyhow!("`{key}` must be {expected}, not {value}"))
    }

    fn parse<T: DeserializeOwned>(&self, expected: &str) -> Result<T> {
        self.parse_with(expected, |_| true)
    }

    fn parse_in_range<T>(&self, type_name: &str, range: RangeInclusive<T>) -> Result<T>
    where
        T: DeserializeOwned + PartialOrd + Display,
    {
        let expected = format!("{type_name} from {} to {}", range.start(), range.end());
        self.parse_with(&expected, |value| range.contains(value))
    }

    fn parse_absolute_path(&self) -> Result<PathBuf> {
        self.parse_with("an absolute path", |path: &PathBuf| path.is_absolute())
    }

    /// Returns canonical paths, which the index requires.
    fn parse_existing_paths(&self, file_type: &str, has_file_type: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
        let are_absolute = |paths: &Vec<PathBuf>| paths.iter().all(|path| path.is_absolute());
        let canonicalize = |path: &PathBuf| {
            let canonical = path.canonicalize().ok().filter(|path| has_file_type(path));
            canonical.with_context(|| format!("`{}` names {}, which is not a {file_type}", self.key, path.display()))
        };
        self.parse_with("a list of absolute paths", are_absolute)?.iter().map(canonicalize).collect()
    }

    fn parse_patterns(&self) -> Result<Vec<String>> {
        let is_valid = |patterns: &Vec<String>| compile_patterns(Path::new(""), patterns).is_ok();
        self.parse_with("a list of patterns as in .gitignore", is_valid)
    }

    /// Returns `None` for [`DEFAULT_BACKBONE`].
    fn parse_backbone(&self) -> Result<Option<String>> {
        let expected = "a Hugging Face name such as \"owner/model\", or an absolute directory";
        let is_valid = |name: &String| is_repository_name(name) || Path::new(name).is_absolute();
        Ok(Some(self.parse_with(expected, is_valid)?).filter(|name| name != DEFAULT_BACKBONE))
    }
}

fn is_repository_name(name: &str) -> bool {
    let is_valid_component = |component: &str| {
        !component.is_empty()
            && !component.starts_with('.')
            && component.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_valid_component(owner) && is_valid_component(model))
}

/// Whether an entry is `exclude`, a misspelling or synonym of it, or a table that contains such an entry.
pub(super) fn resembles_exclude(key: &str, value: &Value) -> bool {
    let key = key.to_lowercase();
    let mut unmatched = String::from("exclude");
    let mut remove_character = |character| unmatched.find(character).map(|index| unmatched.remove(index));
    let extra_count = key.chars().filter(|&character| remove_character(character).is_none()).count();
    (extra_count <= 1 && unmatched.len() <= 1)
        || ["exclu", "ignore"].iter().any(|stem| key.contains(stem))
        || value.as_object().is_some_and(|table| table.iter().any(|(key, value)| resembles_exclude(key, value)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn misspellings_of_exclude_are_distinguished_from_other_unknown_keys() {
        for key in ["exclude", "Exclude", "exlude", "exculde", "exclode", "exclude_dirs", "exclusions", "ignore"] {
            assert!(resembles_exclude(key, &json!([])), "{key}");
        }
        assert!(resembles_exclude("tool", &json!({"retrograph": {"exclude": []}})));
        for key in ["include", "thread", "folder", "device"] {
            assert!(!resembles_exclude(key, &json!([])), "{key}");
        }
    }

    #[test]
    fn every_listed_key_is_validated_and_a_rejected_value_changes_nothing() {
        for key in KEY_LIST.split(", ") {
            let mut settings = Settings::default();
            let error = set_value(&mut settings, key, &json!({}), Scope::User).unwrap_err();
            assert!(error.to_string().starts_with(&format!("`{key}` must be ")), "{error}");
            assert_eq!(settings, Settings::default());
        }
    }
}
