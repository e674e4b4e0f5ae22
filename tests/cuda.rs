//! Tests that need an NVIDIA GPU, and fail without one. `scripts/cuda` runs them.

#[expect(dead_code, reason = "the main suite uses the other helpers")]
mod support;

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use retrograph::completion::retrieval::{CandidateFeatures, PositionFeatures};
use retrograph::graph::Graph;
use retrograph::model::retrocode::{CandidateBatch, CrossAttentionInputs, NEIGHBOUR_COUNT, NEIGHBOUR_TOKENS};
use retrograph::model::sentence_encoder::{MAX_SENTENCE_TOKENS, SENTENCE_EMBEDDING_SIZE};
use retrograph::model::{CancellationToken, Cancelled, Device, Models, Token, dot_product};
use retrograph::progress::NoProgress;
use retrograph::settings::{DeviceChoice, Settings};
use retrograph::setup::Assets;
use retrograph::syntax::Language;
use support::{ASSETS, BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source, reference, run_successfully};

fn ensure_gpu_assets() -> Assets {
    Assets::ensure_installed(&Settings { device: DeviceChoice::Cuda, ..Settings::default() }, &NoProgress).unwrap()
}

fn load_models(assets: &Assets) -> Models {
    Models::load(assets, &Settings::default()).unwrap()
}

/// The GPU models are loaded first, because a process keeps the first ONNX Runtime library that it loads.
fn load_gpu_and_cpu_models() -> [Models; 2] {
    [load_models(&ensure_gpu_assets()), load_models(&ASSETS)]
}

fn compute_cosine_similarity(a: &[f32], b: &[f32]) -> f32 {
    dot_product(a, b) / (dot_product(a, a) * dot_product(b, b)).sqrt()
}

#[test]
fn each_architecture_matches_transformers() {
    let sandbox = Sandbox::with_assets(&ensure_gpu_assets());
    for directory in ["llama", "qwen2"].map(|model_type| reference::create_checkpoint(model_type, &sandbox)) {
        let mut models = reference::convert_and_load(&directory, Device::Cuda, ensure_gpu_assets());
        reference::assert_checkpoint_matches_reference(&directory, &mut models, 0.001);
    }
}

#[test]
fn default_backbone_matches_transformers() {
    reference::assert_default_backbone_matches_reference(&mut load_models(&ensure_gpu_assets()), 0.002);
}

#[test]
fn full_kv_caches_are_independent_and_survive_cancellation() {
    let (mut backbone, mut rng) = (load_models(&ensure_gpu_assets()).backbone, Rng::with_seed(0));
    let length = backbone.capacity();
    let [tokens, other_tokens]: [Vec<Token>; 2] = [(); 2].map(|()| (0..length).map(|_| rng.u32(100..9000)).collect());
    let [mut reference_cache, mut cancelled_cache] = [(); 2].map(|()| backbone.create_cache().unwrap());
    backbone.prefill(&mut reference_cache, &tokens, None).unwrap();
    let mut cancellation_count = 0;
    for delay in (0..20).map(|step| Duration::from_micros(500 * step)) {
        let cancellation = CancellationToken::default();
        cancelled_cache.truncate(0);
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(delay);
                cancellation.cancel();
            });
            if let Err(error) = backbone.prefill(&mut cancelled_cache, &tokens, Some(&cancellation)) {
                assert!(error.is::<Cancelled>(), "{error:#}");
                cancellation_count += 1;
            }
        });
        backbone.prefill(&mut cancelled_cache, &tokens, None).unwrap();
        assert!(
            cancelled_cache.hidden_states(0..length) == reference_cache.hidden_states(0..length),
            "after {delay:?}"
        );
    }
    assert!(cancellation_count > 0);

    let expected = reference_cache.hidden_states(length - 1..length).to_vec();
    backbone.prefill(&mut cancelled_cache, &other_tokens, None).unwrap();
    reference_cache.truncate(length - 1);
    backbone.prefill(&mut reference_cache, &tokens, None).unwrap();
    assert!(compute_cosine_similarity(reference_cache.hidden_states(length - 1..length), &expected) > 0.999);
}

#[test]
fn embeddings_match_the_cpu() {
    let graph = Graph::from_snippet(Language::Python, &make_python_source("road", SAMPLE_CALL)).unwrap();
    let [on_gpu, on_cpu] = load_gpu_and_cpu_models().map(|Models { embedding_models: models, .. }| {
        let sentence =
            models.sentence_encoder.embed_text("stow the parcel in the loading bay", MAX_SENTENCE_TOKENS).unwrap();
        [models.embed_graph(&graph).unwrap(), models.predict_graph_embedding(&sentence).unwrap(), sentence]
    });
    // The CPU's sentence encoder is quantized to 8 bits.
    let similarities: Vec<f32> = on_gpu.iter().zip(&on_cpu).map(|(a, b)| compute_cosine_similarity(a, b)).collect();
    assert!(similarities.iter().all(|&similarity| similarity > 0.97), "{similarities:?}");
}

#[test]
fn retrocode_probabilities_match_the_cpu() {
    let [on_gpu, on_cpu] = load_gpu_and_cpu_models().map(|models| {
        let mut rng = Rng::with_seed(0);
        let mut generate_values = |count: usize| (0..count).map(|_| rng.f32()).collect::<Vec<_>>();
        let (mut layers, hidden_size) = (models.retrocode.unwrap(), models.backbone.embeddings.hidden_size);
        let tokens: Vec<Token> = (100..).take(NEIGHBOUR_COUNT * NEIGHBOUR_TOKENS).collect();
        let candidates = CandidateBatch {
            tokens: &tokens[..9],
            candidate_features: &generate_values(9 * size_of::<CandidateFeatures>() / size_of::<f32>()),
            log_probabilities: &[-2.3; 10],
            position_features: &generate_values(size_of::<PositionFeatures>() / size_of::<f32>()),
        };
        let neighbours = &layers.encode_neighbours(tokens.clone()).unwrap();
        let intent_states = generate_values(5 * SENTENCE_EMBEDDING_SIZE);
        let inputs = CrossAttentionInputs { neighbours, use_neighbours: true, intent_states: Some(&intent_states) };
        let probabilities = layers.score_candidates(&generate_values(7 * hidden_size), &inputs, &candidates).unwrap();
        [probabilities, layers.score_with_suffix_gate(&candidates).unwrap()].concat()
    });
    assert!(on_gpu.iter().zip(&on_cpu).all(|(a, b)| (a - b).abs() < 0.01), "{on_gpu:?} {on_cpu:?}");
}

#[test]
fn default_settings_use_the_gpu_and_suggest_from_the_project() {
    let sandbox = Sandbox::with_assets(&ensure_gpu_assets());
    sandbox.write_sample_files("ship", SAMPLE_CALL);
    let report = run_successfully(sandbox.create_command(BINARY).arg("doctor"));
    assert!(report.contains("cuda;"), "{report}");
    let (source, expected) = (make_python_source("road", "depot.st$0"), make_python_source("road", SAMPLE_CALL));
    TestClient::start(&sandbox).wait_for_completion("road.py", &source, &expected);
}
