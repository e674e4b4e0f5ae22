//! Backbones other than the default. Each model type is tested with a tiny checkpoint of random weights.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use retrograph::completion::{CompletionRequest, CursorPosition, Engine, NoSuggestionReason, Trace, Trigger};
use retrograph::index::Snapshot;
use retrograph::model::trained_weights::WeightSource;
use retrograph::model::{CancellationToken, Device, FimTokens, Models, Vocabulary};
use retrograph::settings::Settings;
use retrograph::syntax::{Document, Language};
use serde_json::{Value, json};

use crate::support::hub::{MockHub, create_snapshot, send_file, send_response};
use crate::support::reference::{self, create_checkpoint};
use crate::support::{
    BINARY, SAMPLE_CALL, Sandbox, load_assets, make_python_source, run_expecting_error, run_successfully,
};

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    // The tiny tokenizers need about one token per byte.
    sandbox.write_file(".retrograph.toml", "context_tokens = 1200");
    sandbox
}

/// Checks the f16 graph for CUDA and the int8 graph for the CPU, running both on the CPU. Returns the int8 models.
fn load_and_compare_with_transformers(checkpoint_directory: &Path) -> Models {
    let [_, models] = [(Device::Cuda, 0.001), (Device::Cpu, 0.02)].map(|(target_device, max_divergence)| {
        let mut models = reference::convert_and_load(checkpoint_directory, target_device, load_assets());
        reference::assert_checkpoint_matches_reference(checkpoint_directory, &mut models, max_divergence);
        models
    });
    let text = "\ndef ship(parcel):\n    print('é🙂 <s> <|fim_middle|>')\n";
    assert_eq!(models.vocabulary.decode(&models.vocabulary.encode(text)), text);
    models
}

/// The backbone's weights are random, so only retrieval can produce the expected suggestion.
fn assert_completes_from_project(sandbox: &Sandbox, mut command: Command, backbone: &str) {
    sandbox.write_file("road.py", make_python_source("road", "depot.st"));
    let stdout = run_successfully(
        command.args(["complete", "road.py:6:13", "--json", "--explain", "--set"]).arg(format!("backbone={backbone}")),
    );
    let output: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(output["text"], SAMPLE_CALL[8..], "{output}");
    assert!(output["passes"].as_u64().unwrap() < output["tokens"].as_u64().unwrap(), "{output}");
    let is_meta_graph = |snippet: &Value| snippet["text"].as_str().unwrap().starts_with("# Graph(num_nodes=");
    assert!(output["context"].as_array().unwrap().iter().any(is_meta_graph), "{output}");
}

fn assert_uses_fim_prompt(models: Models) {
    let vocabulary = Arc::clone(&models.vocabulary);
    let text = make_python_source("road", "x");
    let cursor = text.find("x\n").unwrap();
    let position = &CursorPosition::new(Arc::new(Document::new("road.py".into(), Language::Python, text)), cursor);
    let request = CompletionRequest {
        position,
        index: &Snapshot::default(),
        settings: &Settings::default(),
        cancellation: &CancellationToken::default(),
    };
    let mut engine = Engine::new(models).unwrap();
    engine.prefetch(&request, false).unwrap();
    let prefetch_pass_count = engine.models.backbone.forward_pass_count;
    // The request must reach decoding. The weights are random, so postprocessing may remove the whole line.
    match engine.complete(&request, Trigger::Invoked, &mut Trace::default()).unwrap() {
        Ok(suggestions) => assert!(!suggestions[0].text.is_empty()),
        Err(reason) => std::assert_matches!(
            reason,
            NoSuggestionReason::RejectedByPostprocessing | NoSuggestionReason::LineComplete
        ),
    }
    assert!(engine.models.backbone.forward_pass_count > prefetch_pass_count);

    let FimTokens { prefix, suffix, middle } = vocabulary.fim_tokens.unwrap();
    let prompt = engine.get_prompt_tokens(position).unwrap().tokens;
    let sections: Vec<String> = prompt
        .split(|token| [prefix, suffix, middle].contains(token))
        .map(|tokens| vocabulary.decode(tokens))
        .collect();
    assert!(sections[1].ends_with("    parcel.weigh()"), "{sections:?}");
    assert_eq!(sections[2..], ["    return parcel.label", "\n   "]);
}

#[test]
fn llama_checkpoint_loads_from_a_directory() {
    let sandbox = create_sandbox();
    let directory = create_checkpoint("llama", &sandbox);
    assert_eq!(load_and_compare_with_transformers(&directory).vocabulary.bos_tokens.len(), 1);
    assert_completes_from_project(&sandbox, sandbox.create_command(BINARY), directory.to_str().unwrap());
}

#[test]
fn sharded_qwen_checkpoint_loads_from_the_hub_and_uses_a_fim_prompt() {
    let sandbox = create_sandbox();
    let directory = create_checkpoint("qwen2", &sandbox);
    assert!(directory.join("model.safetensors.index.json").exists());
    assert_uses_fim_prompt(load_and_compare_with_transformers(&directory));

    let hub = MockHub::start(move |request, stream| {
        let file_name = request.split(' ').nth(1).and_then(|path| path.strip_prefix("/tiny/qwen/resolve/main/"));
        match file_name.and_then(|file_name| fs::read(directory.join(file_name)).ok()) {
            Some(content) => send_file(request, stream, "", &content, usize::MAX),
            None => send_response(stream, "404 Not Found", 0, b""),
        }
    });
    assert_completes_from_project(&sandbox, hub.create_command(&sandbox), "tiny/qwen");
    let message = run_expecting_error(hub.create_command(&sandbox).args(["setup", "--set", "backbone=tiny/other"]));
    assert!(message.contains("Check `backbone`"), "{message}");
}

#[test]
fn checkpoint_in_the_shared_cache_is_used_offline() {
    let (sandbox, hub) = (create_sandbox(), MockHub::start(|_, _| ()));
    let snapshot = create_snapshot(&sandbox, "tiny/qwen", &"a".repeat(40));
    for file in fs::read_dir(create_checkpoint("qwen2", &sandbox)).unwrap().flatten() {
        std::os::unix::fs::symlink(file.path(), snapshot.join(file.file_name())).unwrap();
    }
    let mut command = hub.create_command(&sandbox);
    command.env("HF_HUB_OFFLINE", "1");
    assert_completes_from_project(&sandbox, command, "tiny/qwen");
    assert!(hub.requests.is_empty());
}

/// DeepSeek-Coder splits text by a sequence of patterns for which `tokenizers` has no built-in matcher.
#[test]
fn tokenizer_applies_arbitrary_split_patterns() {
    let make_split =
        |pattern| json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
    let byte_level = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": false});
    let mut pre_tokenizers = [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+"].map(make_split).to_vec();
    pre_tokenizers.push(byte_level.clone());
    let alphabet = ('!'..='~').chain('¡'..='¬').chain('®'..='Ń').map(String::from);
    let token_texts = alphabet.chain(["b(", "ab"].map(String::from));
    let token_ids: serde_json::Map<_, _> = token_texts.zip((0..).map(Value::from)).collect();
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [{
            "id": token_ids.len(), "content": "<|end|>", "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        }],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": token_ids, "merges": [["b", "("], ["a", "b"]]},
    });
    let (sandbox, mut assets) = (Sandbox::new(), load_assets());
    sandbox.write_file("tokenizer.json", tokenizer.to_string());
    assets.backbone_directory.clone_from(&sandbox.project);
    let vocabulary = Vocabulary::load(&assets).unwrap();
    // Without the split, the first merge would join `b` and `(`.
    let token_texts: Vec<String> =
        vocabulary.encode("ab(\n").iter().map(|&token| vocabulary.decode(&[token])).collect();
    assert_eq!(token_texts, ["ab", "(", "\n"]);
}

#[test]
fn layers_with_another_feature_schema_are_rejected_with_the_training_command() {
    let mut assets = load_assets();
    let layers = assets.trained_weights.layers.as_mut().unwrap();
    layers.source = WeightSource::Directory { path: "/trained".into(), backbone: None };
    let (decoder, without_schema) = (layers.decoder.to_vec(), layers.neighbour_encoder.to_vec());
    let name_offset = decoder.windows(13).position(|bytes| bytes == b"count_in_line").unwrap();
    let with_renamed_feature = [&decoder[..name_offset], b"count_in_file", &decoder[name_offset + 13..]].concat();
    for (decoder, expected) in
        [(with_renamed_feature, "is `count_in_file`, expected `count_in_line`"), (without_schema, "no feature schema")]
    {
        assets.trained_weights.layers.as_mut().unwrap().decoder = decoder.into();
        let message = Models::load(&assets, &Settings::default()).err().unwrap().to_string();
        assert!(message.contains(expected) && message.contains("scripts/train --output '/trained'"), "{message}");
    }
}

#[test]
fn unusable_checkpoint_is_rejected_with_its_cause() {
    let sandbox = Sandbox::new();
    let run_setup = || {
        run_expecting_error(
            sandbox
                .create_command(BINARY)
                .args(["setup", "--set"])
                .arg(format!("backbone={}", sandbox.project.display())),
        )
    };
    assert!(run_setup().contains("config.json"));
    ["tokenizer.json", "model.safetensors"].iter().for_each(|name| sandbox.write_file(name, ""));
    sandbox.write_file("config.json", json!({"model_type": "gpt2"}).to_string());
    assert!(run_setup().contains("unsupported model_type `gpt2`: expected llama or qwen2"));
}
