//! Adapts a checkpoint's `tokenizer.json` to encoding fragments of source files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

pub fn convert_tokenizer(input_path: &Path, output_path: &Path) -> Result<()> {
    let describe_error = || format!("cannot read {}", input_path.display());
    let bytes = fs::read(input_path).with_context(describe_error)?;
    let mut tokenizer: Value = serde_json::from_slice(&bytes).with_context(describe_error)?;
    disable_prefix_space(&mut tokenizer);
    mark_control_tokens_as_special(&mut tokenizer);
    Ok(fs::write(output_path, tokenizer.to_string())?)
}

/// Some tokenizers prepend a space to every text, which would change a fragment of a file.
fn disable_prefix_space(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(disable_prefix_space),
        Value::Object(fields) => {
            for (key, value) in fields {
                match key.as_str() {
                    "model" | "added_tokens" | "decoder" | "post_processor" => {}
                    "prepend" => *value = "".into(),
                    "prepend_scheme" => *value = "never".into(),
                    "add_prefix_space" => *value = false.into(),
                    _ => disable_prefix_space(value),
                }
            }
        }
        _ => {}
    }
}

/// Some tokenizers do not flag tokens such as `<|fim_middle|>` as special, and would encode them from the user's text.
fn mark_control_tokens_as_special(tokenizer: &mut Value) {
    for token in tokenizer.get_mut("added_tokens").and_then(Value::as_array_mut).into_iter().flatten() {
        if token["content"].as_str().is_some_and(|content| content.ends_with('>')) {
            token["special"] = true.into();
        }
    }
}
