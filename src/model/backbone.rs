//! The pretrained decoder and its KV cache.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use half::f16;
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, Session};
use ort::value::{DynTensor, Tensor, TensorElementType, TensorRef};

use super::assets::{DECODER_FILE, LM_HEAD_FILE, TOKEN_EMBEDDINGS_FILE};
use super::cancellation::CancellationToken;
use super::config::{ModelConfig, get_kv_buffer_names};
use super::embeddings::TokenEmbeddings;
use super::runtime::{Device, Runtime};
use super::soft_prompt::SoftToken;
use super::vocabulary::Token;
use crate::platform::memory::DiscardableRegion;

/// Logits are cached because each keystroke within a word needs those at the start of the word again.
const LOGITS_CACHE_CAPACITY: usize = 4;

/// Truncating a KV cache by more tokens than this returns their memory to the operating system.
const MEMORY_RELEASE_THRESHOLD_TOKENS: usize = 256;

pub struct Backbone {
    decoder: Session,
    lm_head: Session,
    config: ModelConfig,
    pub embeddings: Arc<TokenEmbeddings>,
    pub(super) device: Device,
    pub forward_pass_count: usize,
}

/// The keys, values and final hidden states of one token sequence.
pub struct KvCache {
    /// Owns the key and value buffers. Each is bound as both input and output, so the decoder updates it in place and
    /// a rollback only has to truncate `tokens`.
    binding: IoBinding,
    /// One `[capacity, head_dim]` region for each attention head of each buffer. Empty for half-precision buffers.
    head_regions: Vec<DiscardableRegion>,
    head_dim: usize,
    hidden_size: usize,
    tokens: Vec<Token>,
    /// `[tokens.len(), hidden_size]`
    hidden_states: Vec<f32>,
    /// Pairs of a position and its logits, oldest first.
    logits_cache: Vec<(usize, Arc<[f32]>)>,
    /// Supplies the embedding of a soft token in the input of [`Backbone::prefill`].
    pub soft_token: Option<SoftToken>,
}

impl Backbone {
    pub(super) fn load(runtime: &Runtime, directory: &Path, thread_count: usize) -> Result<Self> {
        let config = ModelConfig::read(directory)?;
        Ok(Self {
            lm_head: runtime.session_builder(thread_count)?.commit_from_file(directory.join(LM_HEAD_FILE))?,
            decoder: runtime.session_builder(thread_count)?.commit_from_file(directory.join(DECODER_FILE))?,
            embeddings: Arc::new(TokenEmbeddings::open(&directory.join(TOKEN_EMBEDDINGS_FILE), config.hidden_size)?),
            config,
            device: runtime.device,
            forward_pass_count: 0,
        })
    }

    /// The maximum number of tokens in a KV cache.
    pub fn capacity(&self) -> usize {
        self.device.max_sequence_length()
    }

    pub fn create_cache(&self) -> Result<KvCache> {
        let mut binding = self.decoder.create_binding()?;
        let mut head_regions = Vec::new();
        let head_dim = self.config.head_dim();
        for names in (0..self.config.num_hidden_layers).flat_map(get_kv_buffer_names) {
            let mut buffer = self.allocate_kv_buffer(&names.past)?;
            if let Ok((_, values)) = buffer.try_extract_tensor_mut::<f32>() {
                for mut region in values.chunks_mut(self.capacity() * head_dim).map(DiscardableRegion::new) {
                    // SAFETY: `buffer` is alive, and nothing else refers to it yet.
                    unsafe { region.discard_from(0) };
                    head_regions.push(region);
                }
            }
            binding.bind_input(names.past, &buffer)?;
            binding.bind_output(names.present, buffer)?;
        }
        Ok(KvCache {
            binding,
            head_regions,
            head_dim,
            hidden_size: self.config.hidden_size,
            tokens: Vec::new(),
            hidden_states: Vec::new(),
            logits_cache: Vec::new(),
            soft_token: None,
        })
    }

    fn allocate_kv_buffer(&self, input_name: &str) -> Result<DynTensor> {
        let shape = [1, self.config.num_key_value_heads(), self.capacity(), self.config.head_dim()];
        let input = self.decoder.inputs().iter().find(|input| input.name() == input_name);
        let is_f16 = input.and_then(|input| input.dtype().tensor_type()) == Some(TensorElementType::Float16);
        Ok(match self.device {
            Device::Cuda => {
                let memory = MemoryInfo::new(AllocationDevice::CUDA, 0, AllocatorType::Device, MemoryType::Default)?;
                Tensor::<f16>::new(&Allocator::new(&self.decoder, memory)?, shape)?.upcast()
            }
            Device::Cpu if is_f16 => Tensor::<f16>::new(self.decoder.allocator(), shape)?.upcast(),
            Device::Cpu => Tensor::<f32>::new(self.decoder.allocator(), shape)?.upcast(),
        })
    }

    /// Ensures that `cache` starts with `tokens`, running the decoder only on those after the common prefix.
    ///
    /// Cancellation returns the error [`Cancelled`](super::Cancelled), and leaves the completed batches in `cache`.
    pub fn prefill(
        &mut self,
        cache: &mut KvCache,
        tokens: &[Token],
        cancellation: Option<&CancellationToken>,
    ) -> Result<()> {
        let capacity = self.capacity();
        ensure!(tokens.len() <= capacity, "{} tokens exceed the KV cache capacity of {capacity}", tokens.len());
        let cached_len = cache.common_prefix_len(tokens);
        if cached_len < tokens.len() {
            cache.truncate(cached_len);
        }
        // A cancelled batch is discarded, so a batch must be short enough to finish between two keystrokes.
        let batch_size = if self.device == Device::Cuda { 1024 } else { 64 };
        tokens[cached_len..].chunks(batch_size).try_for_each(|batch| self.run_forward_pass(cache, batch, cancellation))
    }

    /// Returns one row of logits for each row of `hidden_states`. Padding may make a row longer than the vocabulary.
    pub fn compute_logits(&mut self, hidden_states: &[f32]) -> Result<Vec<Arc<[f32]>>> {
        let shape = [hidden_states.len() / self.config.hidden_size, self.config.hidden_size];
        let outputs = self.lm_head.run(ort::inputs![TensorRef::from_array_view((shape, hidden_states))?])?;
        let (logits_shape, logits) = outputs[0].try_extract_tensor::<f32>()?;
        Ok(logits.chunks(logits_shape[logits_shape.len() - 1] as usize).map(Arc::from).collect())
    }

    /// Returns the logits at `positions` of `cache`. Only the first row is cached.
    pub fn get_or_compute_logits(&mut self, cache: &mut KvCache, positions: Range<usize>) -> Result<Vec<Arc<[f32]>>> {
        if let Some((_, row)) = cache.logits_cache.iter().find(|&&(position, _)| (position..position + 1) == positions)
        {
            return Ok(vec![Arc::clone(row)]);
        }
        let rows = self.compute_logits(cache.hidden_states(positions.clone()))?;
        if cache.logits_cache.len() == LOGITS_CACHE_CAPACITY {
            cache.logits_cache.remove(0);
        }
        cache.logits_cache.push((positions.start, Arc::clone(&rows[0])));
        Ok(rows)
    }

    /// Runs the decoder on `tokens` and appends them to `cache`.
    fn run_forward_pass(
        &mut self,
        cache: &mut KvCache,
        tokens: &[Token],
        cancellation: Option<&CancellationToken>,
    ) -> Result<()> {
        let total_length = (cache.tokens.len() + tokens.len()) as i32;
        let shape = [1, tokens.len(), cache.hidden_size];
        let embed_token = |token: &Token| match &cache.soft_token {
            Some(soft_token) if soft_token.token == *token => Ok(soft_token.embedding.clone()),
            _ => self.embeddings.read_rows(&[*token]),
        };
        let embeddings = tokens.iter().map(embed_token).collect::<Result<Vec<_>>>()?.concat();
        let binding = &mut cache.binding;
        binding.bind_input("embeddings", &Tensor::from_array((shape, embeddings))?)?;
        binding.bind_input("last_position", &Tensor::from_array(([1], vec![total_length - 1]))?)?;
        binding.bind_input("length", &Tensor::from_array(((), vec![total_length]))?)?;
        binding.bind_output("states", Tensor::<f32>::new(self.decoder.allocator(), shape)?)?;
        let outputs = match cancellation {
            Some(cancellation) => self
                .decoder
                .run_binding_with_options(binding, cancellation.get_run_options()?)
                .map_err(|error| cancellation.convert_run_error(error))?,
            None => self.decoder.run_binding(binding)?,
        };
        cache.hidden_states.extend_from_slice(outputs["states"].try_extract_tensor::<f32>()?.1);
        cache.tokens.extend_from_slice(tokens);
        self.forward_pass_count += 1;
        Ok(())
    }
}

impl KvCache {
    pub fn common_prefix_len(&self, tokens: &[Token]) -> usize {
        self.tokens.iter().zip(tokens).take_while(|(cached, token)| cached == token).count()
    }

    /// `[positions.len(), hidden_size]`
    pub fn hidden_states(&self, positions: Range<usize>) -> &[f32] {
        &self.hidden_states[positions.start * self.hidden_size..positions.end * self.hidden_size]
    }

    pub fn truncate(&mut self, length: usize) {
        if self.tokens.len() > length + MEMORY_RELEASE_THRESHOLD_TOKENS {
            for region in &mut self.head_regions {
                // SAFETY: `binding` keeps the buffers alive, and `&mut self` excludes a concurrent forward pass.
                unsafe { region.discard_from(length * self.head_dim) };
            }
            self.hidden_states = self.hidden_states(0..length).to_vec();
        }
        self.tokens.truncate(length);
        self.logits_cache.retain(|&(position, _)| position < length);
        self.hidden_states.truncate(length * self.hidden_size);
    }
}
