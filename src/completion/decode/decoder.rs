//! Next-token prediction with the backbone, retrieval and the RETROcode layers.

use std::rc::Rc;

use anyhow::Result;

use super::hypothesis::{ForwardPass, Hypothesis, Predictor, TokenEffect};
use crate::completion::ablation::TokenScorer;
use crate::completion::retrieval::{Candidates, NextTokenDistribution, Retriever, redaction};
use crate::completion::source_location::SourceLocation;
use crate::completion::tokens::PromptTokens;
use crate::completion::trace::{Stage, Trace};
use crate::model::retrocode::{CrossAttentionInputs, EncodedNeighbours};
use crate::model::{CancellationToken, KvCache, Models, Token};

/// The minimum probability of a token on which all long matches agree. The pointer cannot learn this, because a
/// confident backbone that contradicts such a token is too rare in the training data.
const CONSENSUS_PROBABILITY: f32 = 0.95;

#[derive(Clone, Copy)]
pub struct DecoderConfig {
    pub scorer: TokenScorer,
    pub uses_drafts: bool,
    pub attends_to_neighbours: bool,
    pub attends_to_intent: bool,
}

/// The state for decoding one line.
pub struct Decoder<'a> {
    pub config: DecoderConfig,
    pub retriever: Retriever<'a>,
    pub models: &'a mut Models,
    pub kv_cache: &'a mut KvCache,
    pub cancellation: &'a CancellationToken,
    pub trace: &'a mut Trace,
    /// The encoder's latest output, which is reused for all tokens of a chunk.
    pub encoded_neighbours: Option<EncodedNeighbours>,
}

impl Predictor for Decoder<'_> {
    fn rank_next_tokens(&mut self, hypothesis: &mut Hypothesis) -> Result<Vec<(Token, f32)>> {
        self.cancellation.check()?;
        let pass = self.ensure_forward_pass(hypothesis)?;
        let (prompt, vocabulary) = (&hypothesis.prompt, self.retriever.sources.vocabulary);
        let accepted_draft_len = prompt.tokens.len() - pass.prompt_len;

        let (candidates, neighbour_tokens) = self.trace.measure(Stage::Retrieval, || {
            let distribution =
                NextTokenDistribution::new(&pass.logits[accepted_draft_len], &prompt.healing_prefix, vocabulary);
            let candidates = self.retriever.collect_candidates(prompt, &distribution)?;
            anyhow::Ok((candidates, self.retriever.fetch_neighbour_tokens(prompt)?))
        })?;

        let unaccepted_len = (pass.draft.len() - accepted_draft_len) * self.models.backbone.embeddings.hidden_size;
        let hidden_states = &pass.hidden_states[..pass.hidden_states.len() - unaccepted_len];
        let probabilities = self.score_candidates(&candidates, neighbour_tokens, hidden_states)?;
        let mut ranked: Vec<_> = candidates.tokens.iter().copied().zip(probabilities).collect();

        self.retriever.apply_arity_penalty(prompt, &mut ranked);
        if let Some(token) = candidates.consensus_token.filter(|_| self.config.scorer != TokenScorer::Backbone) {
            enforce_consensus(&mut ranked, token);
        }
        // An empty line is useless as a suggestion. The other probabilities are not renormalized, so an automatic
        // trigger shows nothing where an empty line is probable.
        if ranked.len() > 1 && prompt.decode_last_line(vocabulary).is_empty() {
            ranked.retain(|&(token, _)| vocabulary.canonicalize(token) != vocabulary.newline_token);
        }
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        redaction::force_gap_token(&mut ranked, prompt, candidates.is_credential_next, vocabulary);
        Ok(ranked)
    }

    fn push_token(&self, prompt: &mut PromptTokens, token: Token) -> TokenEffect<'_> {
        let vocabulary = &self.models.vocabulary;
        if vocabulary.canonicalize(token) == vocabulary.newline_token {
            return TokenEffect::LineBreak;
        }
        let bytes = prompt.push(token, vocabulary);
        if !vocabulary.has_line_break(token) {
            return TokenEffect::Text(bytes);
        }
        // `find_source` reads the prompt's last line, which must remain the generated one.
        prompt.tokens.pop();
        TokenEffect::TextAndLineBreak(bytes)
    }

    fn count_line_characters(&self, prompt: &PromptTokens) -> usize {
        String::from_utf8_lossy(&prompt.decode_last_line(&self.models.vocabulary)).chars().count()
    }

    fn capacity(&self) -> usize {
        self.models.backbone.capacity()
    }

    fn find_fallback_line(&mut self, root: &mut Hypothesis) -> Result<Option<(Vec<u8>, SourceLocation)>> {
        let Some(fallback) = self.retriever.find_fallback_line(&root.prompt)? else { return Ok(None) };
        // The fallback line and the decoded line share this pass.
        self.ensure_forward_pass(root)?;
        Ok(Some(fallback))
    }

    fn find_source(&self, prompt: &PromptTokens) -> Option<SourceLocation> {
        self.retriever.find_source(prompt)
    }
}

impl Decoder<'_> {
    fn ensure_forward_pass(&mut self, hypothesis: &mut Hypothesis) -> Result<Rc<ForwardPass>> {
        let pass = match &hypothesis.forward_pass {
            Some(pass) => pass,
            None => hypothesis.forward_pass.insert(Rc::new(self.run_forward_pass(&hypothesis.prompt)?)),
        };
        Ok(Rc::clone(pass))
    }

    /// Runs the backbone on `prompt` and a retrieved draft, so that one pass can verify several tokens.
    fn run_forward_pass(&mut self, prompt: &PromptTokens) -> Result<ForwardPass> {
        let prompt_len = prompt.tokens.len();
        // If the KV cache has the whole prompt, a draft would cost a pass instead of extending one.
        let uses_draft = self.config.uses_drafts && self.kv_cache.common_prefix_len(&prompt.tokens) < prompt_len;
        let mut draft = self
            .trace
            .measure(Stage::Retrieval, || if uses_draft { self.retriever.propose_draft(prompt) } else { Vec::new() });
        draft.truncate(self.capacity().saturating_sub(prompt_len));

        let tokens = [prompt.tokens.as_slice(), &draft].concat();
        let logits = self.trace.measure(Stage::Backbone, || {
            self.models.backbone.prefill(self.kv_cache, &tokens, None)?;
            self.models.backbone.get_or_compute_logits(self.kv_cache, prompt_len - 1..tokens.len())
        })?;
        let line_break_index = prompt.find_line_start(&self.models.vocabulary).saturating_sub(1);
        let hidden_states = self.kv_cache.hidden_states(line_break_index..tokens.len()).to_vec();
        Ok(ForwardPass { prompt_len, draft, hidden_states, logits })
    }

    /// The probability of each candidate according to the configured scorer.
    fn score_candidates(
        &mut self,
        candidates: &Candidates,
        neighbour_tokens: Vec<Token>,
        hidden_states: &[f32],
    ) -> Result<Vec<f32>> {
        let config = self.config;
        self.trace.measure(Stage::Retrocode, || match (config.scorer, &mut self.models.retrocode) {
            (TokenScorer::Backbone, _) | (_, None) => {
                Ok(candidates.log_probabilities.iter().map(|log_probability| log_probability.exp()).collect())
            }
            (TokenScorer::SuffixGate, Some(layers)) => layers.score_with_suffix_gate(&candidates.as_batch()),
            (TokenScorer::Retrocode, Some(layers)) => {
                let neighbours = match &mut self.encoded_neighbours {
                    Some(encoded) if encoded.tokens == neighbour_tokens => encoded,
                    stale => stale.insert(layers.encode_neighbours(neighbour_tokens)?),
                };
                let inputs = CrossAttentionInputs {
                    neighbours,
                    use_neighbours: config.attends_to_neighbours,
                    intent_states: self.retriever.intent_states().filter(|_| config.attends_to_intent),
                };
                layers.score_candidates(hidden_states, &inputs, &candidates.as_batch())
            }
        })
    }
}

fn enforce_consensus(choices: &mut [(Token, f32)], consensus_token: Token) {
    for (token, probability) in choices {
        *probability = if *token == consensus_token {
            probability.max(CONSENSUS_PROBABILITY)
        } else {
            probability.min(1.0 - CONSENSUS_PROBABILITY)
        };
    }
}
