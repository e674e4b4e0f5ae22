//! Compares a backbone's logits with those of Hugging Face Transformers, on any device.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use retrograph::model::{Device, Models, Token};
use retrograph::progress::NoProgress;
use retrograph::settings::Settings;
use retrograph::setup::Assets;
use retrograph::setup::convert::convert_checkpoint;
use retrograph::setup::manifest::BACKBONE;
use safetensors::SafeTensors;

use super::process::{find_tool, get_repository_root, run_successfully};
use super::sandbox::Sandbox;

fn create_python_command(script_name: &str) -> Command {
    let mut command = Command::new(find_tool("python"));
    command.arg(get_repository_root().join("tests/support").join(script_name));
    command
}

/// Writes a tiny checkpoint with random weights, and its reference logits. Returns its directory.
pub fn create_checkpoint(model_type: &str, sandbox: &Sandbox) -> PathBuf {
    let directory = sandbox.get_home_directory().join(model_type);
    run_successfully(create_python_command("tiny_checkpoint.py").arg(model_type).arg(&directory));
    directory
}

/// Converts the checkpoint for `target_device`, and loads the result on `assets.device`.
pub fn convert_and_load(checkpoint_directory: &Path, target_device: Device, mut assets: Assets) -> Models {
    let output_directory = checkpoint_directory.with_extension(target_device.to_string());
    fs::create_dir(&output_directory).unwrap();
    convert_checkpoint(checkpoint_directory, &output_directory, None, target_device, &NoProgress).unwrap();
    assets.backbone_directory = output_directory;
    assets.trained_weights = Default::default();
    Models::load(&assets, &Settings::default()).unwrap()
}

#[track_caller]
pub fn assert_checkpoint_matches_reference(checkpoint_directory: &Path, models: &mut Models, max_divergence: f32) {
    let tokens: Vec<Token> = (10..210).collect();
    let expected = read_logits(&checkpoint_directory.join("reference"));
    let actual = compute_logits_incrementally(models, &tokens);
    let divergences = compute_row_divergences(&expected, &actual);
    assert!(divergences.iter().all(|&divergence| divergence < max_divergence), "{divergences:?}");
    // The comparison is meaningful only if different positions have different distributions.
    assert!(compute_kl_divergence(&expected[0], &actual[1]) > 0.1);
}

#[track_caller]
pub fn assert_default_backbone_matches_reference(models: &mut Models, max_mean_divergence: f32) {
    let source_path = get_repository_root().join("sample/bookshop/stock.py");
    let reference_file = tempfile::NamedTempFile::new().unwrap();
    run_successfully(
        create_python_command("reference_logits.py")
            .args([BACKBONE.repository, BACKBONE.revision])
            .arg(get_repository_root().join("models/trained/adapter.safetensors"))
            .arg(reference_file.path())
            .stdin(File::open(&source_path).unwrap()),
    );
    let bytes = fs::read(reference_file.path()).unwrap();
    let reference = SafeTensors::deserialize(&bytes).unwrap();
    let tokens = models.vocabulary.encode(&fs::read_to_string(source_path).unwrap());
    assert_eq!(tokens, bytemuck::pod_collect_to_vec::<u8, Token>(reference.tensor("tokens").unwrap().data()));
    assert!(tokens.len() > 120, "the source has only {} tokens", tokens.len());

    let (expected, actual) = (read_logits(reference_file.path()), compute_logits_incrementally(models, &tokens));
    // Position 0 has outlier activations that quantize badly, but its logits are never used.
    let divergences = &compute_row_divergences(&expected, &actual)[1..];
    let mean = divergences.iter().sum::<f32>() / tokens.len() as f32;
    assert!(mean < max_mean_divergence, "mean {mean}: {divergences:?}");
    assert!(divergences.iter().all(|&divergence| divergence < 10.0 * max_mean_divergence), "{divergences:?}");
}

/// Uses the KV cache as a request does: a batched prefill, the rollback of a rejected draft, and single-token steps.
fn compute_logits_incrementally(models: &mut Models, tokens: &[Token]) -> Vec<Vec<f32>> {
    let backbone = &mut models.backbone;
    let mut cache = backbone.create_cache().unwrap();
    backbone.prefill(&mut cache, &[&tokens[..100], &[77, 78, 79]].concat(), None).unwrap();
    for length in 110..=tokens.len() {
        backbone.prefill(&mut cache, &tokens[..length], None).unwrap();
    }
    backbone.compute_logits(cache.hidden_states(0..tokens.len())).unwrap().iter().map(|row| row.to_vec()).collect()
}

fn read_logits(path: &Path) -> Vec<Vec<f32>> {
    let bytes = fs::read(path).unwrap();
    let logits = SafeTensors::deserialize(&bytes).unwrap().tensor("logits").unwrap();
    logits.data().chunks(size_of::<f32>() * logits.shape()[1]).map(bytemuck::pod_collect_to_vec).collect()
}

#[track_caller]
fn compute_row_divergences(expected: &[Vec<f32>], actual: &[Vec<f32>]) -> Vec<f32> {
    assert_eq!(expected.len(), actual.len());
    expected.iter().zip(actual).map(|(expected, actual)| compute_kl_divergence(expected, actual)).collect()
}

fn compute_kl_divergence(expected_logits: &[f32], actual_logits: &[f32]) -> f32 {
    let log_probabilities = log_softmax(expected_logits).into_iter().zip(log_softmax(actual_logits));
    log_probabilities.map(|(expected, actual)| expected.exp() * (expected - actual)).sum()
}

fn log_softmax(logits: &[f32]) -> Vec<f32> {
    let max_logit = logits.iter().copied().fold(f32::MIN, f32::max);
    let log_sum = logits.iter().map(|logit| (logit - max_logit).exp()).sum::<f32>().ln();
    logits.iter().map(|logit| logit - max_logit - log_sum).collect()
}
