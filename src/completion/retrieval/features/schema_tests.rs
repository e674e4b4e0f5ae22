//! Checks `feature_schema.json` against the memory layout of the feature structs.

use std::{env, fs};

use bytemuck::Pod;
use serde::Serialize;
use serde_json::Value;

use super::candidates::{CandidateFeatures, PositionFeatures};
use crate::model::feature_schema::FeatureSchema;

const SCHEMA_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/model/feature_schema.json");

/// Returns the path of each `f32` in `T`, in memory order, by serializing a `T` whose fields hold their own offsets.
fn list_feature_names<T: Pod + Serialize>() -> Vec<String> {
    let offsets: Vec<f32> = (0..size_of::<T>() / size_of::<f32>()).map(|offset| offset as f32).collect();
    let features: T = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&offsets));
    let mut names = vec![String::new(); offsets.len()];
    let mut pending = vec![(String::new(), serde_json::to_value(features).unwrap())];
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(fields) => {
                pending.extend(fields.into_iter().map(|(name, field)| (format!("{path}.{name}"), field)));
            }
            Value::Array(items) => {
                pending.extend(items.into_iter().enumerate().map(|(index, item)| (format!("{path}[{index}]"), item)));
            }
            offset => names[offset.as_f64().unwrap() as usize] = path.trim_start_matches('.').to_owned(),
        }
    }
    names
}

#[test]
fn feature_schema_matches_the_struct_layout() {
    let actual = FeatureSchema {
        candidate: list_feature_names::<CandidateFeatures>(),
        position: list_feature_names::<PositionFeatures>(),
    };
    let json = serde_json::to_string_pretty(&actual).unwrap() + "\n";
    if env::var_os("UPDATE_FEATURE_SCHEMA").is_some() {
        fs::write(SCHEMA_PATH, json).unwrap();
    } else if let Err(error) = actual.verify_metadata(Some(&fs::read_to_string(SCHEMA_PATH).unwrap())) {
        panic!("{SCHEMA_PATH} is outdated: {error}. Rerun with UPDATE_FEATURE_SCHEMA=1, then run scripts/train");
    }
}
