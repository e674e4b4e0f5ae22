//! The names and order of the pointer's input features, shared with the Python code through `feature_schema.json`.
//!
//! A unit test in `completion::retrieval::features` generates that file from the feature structs. Training copies it
//! into the metadata of the ONNX files, so that layers trained on other features are rejected when they are loaded.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// The key of the schema in an ONNX file's metadata.
pub const METADATA_KEY: &str = "feature_schema";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureSchema {
    /// The features of each candidate token.
    pub candidate: Vec<String>,
    /// The features that all candidates at one position share.
    pub position: Vec<String>,
}

impl FeatureSchema {
    /// The features that this build computes.
    pub fn built_in() -> Self {
        serde_json::from_str(include_str!("feature_schema.json")).expect("feature_schema.json is valid")
    }

    /// Checks the value of [`METADATA_KEY`] against `self`. The error names the first feature that differs.
    pub fn verify_metadata(&self, metadata: Option<&str>) -> Result<()> {
        let metadata = metadata.context("the model's metadata has no feature schema")?;
        let trained: Self = serde_json::from_str(metadata).context("the model's feature schema is malformed")?;
        compare_names("candidate", &self.candidate, &trained.candidate)?;
        compare_names("position", &self.position, &trained.position)
    }
}

fn compare_names(group: &str, expected: &[String], trained: &[String]) -> Result<()> {
    for (index, (expected, trained)) in expected.iter().zip(trained).enumerate() {
        ensure!(expected == trained, "{group} feature {index} is `{trained}`, expected `{expected}`");
    }
    let (expected_count, trained_count) = (expected.len(), trained.len());
    ensure!(
        expected_count == trained_count,
        "the model has {trained_count} {group} features, expected {expected_count}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verify(metadata: Option<&str>) -> Result<(), String> {
        let schema = FeatureSchema { candidate: vec!["a".into(), "b".into()], position: vec!["c".into()] };
        schema.verify_metadata(metadata).map_err(|error| error.to_string())
    }

    #[test]
    fn identical_schema_is_accepted() {
        assert_eq!(verify(Some(r#"{"position": ["c"], "candidate": ["a", "b"]}"#)), Ok(()));
    }

    #[test]
    fn different_schema_is_rejected_with_the_first_difference() {
        for (metadata, expected) in [
            (Some(r#"{"candidate": ["b", "a"], "position": ["c"]}"#), "candidate feature 0 is `b`, expected `a`"),
            (Some(r#"{"candidate": ["a", "b"], "position": ["d"]}"#), "position feature 0 is `d`, expected `c`"),
            (Some(r#"{"candidate": ["a"], "position": ["c"]}"#), "the model has 1 candidate features, expected 2"),
            (Some("[]"), "the model's feature schema is malformed"),
            (None, "the model's metadata has no feature schema"),
        ] {
            assert_eq!(verify(metadata), Err(expected.to_owned()));
        }
    }
}
