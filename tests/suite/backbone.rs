//! Inference with the default backbone.

use retrograph::model::embedding_models::GRAPH_EMBEDDING_SIZE;
use retrograph::model::{CancellationToken, Cancelled};

use crate::support::{load_models, reference};

#[test]
fn tokens_and_logits_match_transformers() {
    reference::assert_default_backbone_matches_reference(&mut load_models(), 0.02);
}

#[test]
fn prefill_reuses_the_cached_prefix_and_resumes_after_cancellation() {
    let models = load_models();
    let tokens = models.vocabulary.encode(&"total = total + price\n".repeat(30));
    let mut backbone = models.backbone;
    let mut cache = backbone.create_cache().unwrap();
    let cancellation = CancellationToken::default();
    backbone.prefill(&mut cache, &tokens[..64], Some(&cancellation)).unwrap();
    cancellation.cancel();
    let error = backbone.prefill(&mut cache, &tokens, Some(&cancellation)).unwrap_err();
    assert!(error.is::<Cancelled>(), "{error}");
    assert_eq!(cache.common_prefix_len(&tokens), 64);

    cancellation.reset();
    backbone.prefill(&mut cache, &tokens, Some(&cancellation)).unwrap();
    let forward_pass_count = backbone.forward_pass_count;
    backbone.prefill(&mut cache, &tokens[..100], None).unwrap();
    assert_eq!(backbone.forward_pass_count, forward_pass_count);

    let mut expected_cache = backbone.create_cache().unwrap();
    backbone.prefill(&mut expected_cache, &tokens, None).unwrap();
    assert_eq!(cache.hidden_states(0..tokens.len()), expected_cache.hidden_states(0..tokens.len()));
}

#[test]
fn special_token_names_are_encoded_as_ordinary_text() {
    let vocabulary = load_models().vocabulary;
    let text = "eos = '<|endoftext|>' + '<file_sep>'  # é🙂";
    assert_eq!(vocabulary.decode(&vocabulary.encode(text)), text);
}

#[test]
fn changing_the_soft_prompt_invalidates_the_kv_cache() {
    let mut models = load_models();
    let mut cache = models.backbone.create_cache().unwrap();
    let text_tokens = models.vocabulary.encode("\ndef total(prices):");
    let [first_state, second_state] = [1.0, -1.0].map(|sign| {
        let soft_token = models.soft_prompt.as_ref().unwrap().create_token(&[sign / 16.0; GRAPH_EMBEDDING_SIZE]);
        let tokens = [&[text_tokens[0], soft_token.token], text_tokens.as_slice()].concat();
        cache.soft_token = Some(soft_token);
        models.backbone.prefill(&mut cache, &tokens, None).unwrap();
        cache.hidden_states(tokens.len() - 1..tokens.len()).to_vec()
    });
    assert_ne!(first_state, second_state);
}
