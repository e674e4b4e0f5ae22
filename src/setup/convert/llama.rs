//! Builds the ONNX graphs of a Llama or Qwen2 decoder.
//!
//! A value in the graph is referred to by its name: each `add_*` method returns the name of its output.

use anyhow::{Result, ensure};
use half::f16;

use super::onnx_builder::{GraphBuilder, MICROSOFT_DOMAIN, ONNX_DOMAIN};
use super::onnx_proto::{Attribute, TensorElement};
use super::quantize::{QuantizedActivations, QuantizedWeights};
use crate::model::assets::CONFIG_FILE;
use crate::model::config::{ModelConfig, get_kv_buffer_names};
use crate::model::{Adapter, Device};
use crate::progress::ProgressTask;
use crate::setup::checkpoint::Checkpoint;

/// A matrix with one row per token is read in chunks of this many rows, to bound memory.
pub const VOCABULARY_CHUNK_ROWS: usize = 1024;

pub struct LlamaExporter<'a> {
    pub graph: GraphBuilder,
    pub checkpoint: &'a Checkpoint,
    pub config: &'a ModelConfig,
    pub adapter: Option<&'a Adapter>,
    pub device: Device,
}

/// The input of one or more linear layers, in the precision that the device multiplies in.
enum LinearInput {
    Int8 { activations: QuantizedActivations, in_features: usize },
    F16 { activations: String, in_features: usize },
}

/// The tables of the rotary position embedding, each `[max_sequence_length, head_dim / 2]`.
struct RopeTables {
    cos: String,
    sin: String,
}

impl LlamaExporter<'_> {
    /// Maps `embeddings` to the final hidden `states`, both `[1, token_count, hidden_size]`, and updates the KV cache.
    pub fn export_decoder(mut self, task: &ProgressTask) -> Result<()> {
        let mut residual = self.add_float_input("embeddings");
        self.graph.add_input::<i32>("last_position");
        self.graph.add_input::<i32>("length");
        let rope = self.add_rope_tables()?;
        let mut normed = self.add_rms_norm(&residual, "layers.0.input_layernorm")?;
        let layer_count = self.config.num_hidden_layers;
        for layer_index in 0..layer_count {
            let attention_output = self.add_attention(layer_index, &normed, &rope)?;
            let norm_module = format!("layers.{layer_index}.post_attention_layernorm");
            (normed, residual) = self.add_residual_rms_norm(&attention_output, &residual, &norm_module)?;

            let mlp_output = self.add_mlp(layer_index, &normed)?;
            // The residual addition is fused with the norm that follows this layer.
            let next_index = layer_index + 1;
            let norm_module =
                if next_index < layer_count { &format!("layers.{next_index}.input_layernorm") } else { "norm" };
            (normed, residual) = self.add_residual_rms_norm(&mlp_output, &residual, norm_module)?;
            task.set_position(next_index as u64);
        }
        self.finish_with_output(&normed, "states")
    }

    /// Maps `states`, `[token_count, hidden_size]`, to `logits`.
    pub fn export_lm_head(mut self) -> Result<()> {
        let hidden_states = self.add_float_input("states");
        let module = if self.config.tie_word_embeddings { "model.embed_tokens" } else { "lm_head" };
        let input = self.add_linear_input(&hidden_states, self.config.hidden_size)?;
        let logits = self.add_linear(&input, &[module.to_owned()])?;
        self.finish_with_output(&logits, "logits")
    }

    fn add_attention(&mut self, layer_index: usize, input: &str, rope: &RopeTables) -> Result<String> {
        let config = self.config;
        let format_module = |projection| format!("model.layers.{layer_index}.self_attn.{projection}_proj");
        let input = self.add_linear_input(input, config.hidden_size)?;
        let packed_qkv = self.add_linear(&input, &["q", "k", "v"].map(format_module))?;
        let [keys, values] = get_kv_buffer_names(layer_index);
        for names in [&keys, &values] {
            match self.device {
                Device::Cpu => self.graph.add_input_and_output::<f32>(&names.past, &names.present),
                Device::Cuda => self.graph.add_input_and_output::<f16>(&names.past, &names.present),
            }
        }
        let output = self.graph.make_value_name("attended");
        self.graph.add_node(
            (MICROSOFT_DOMAIN, "GroupQueryAttention"),
            &[&packed_qkv, "", "", &keys.past, &values.past, "last_position", "length", &rope.cos, &rope.sin],
            &[&output, &keys.present, &values.present],
            &[
                ("num_heads", Attribute::Int(config.num_attention_heads)),
                ("kv_num_heads", Attribute::Int(config.num_key_value_heads())),
                ("do_rotary", Attribute::Int(1)),
            ],
        );
        let output = self.add_linear_input(&output, config.num_attention_heads * config.head_dim())?;
        self.add_linear(&output, &[format_module("o")])
    }

    /// `down_proj(silu(gate_proj(input)) * up_proj(input))`
    fn add_mlp(&mut self, layer_index: usize, input: &str) -> Result<String> {
        let format_module = |projection| format!("model.layers.{layer_index}.mlp.{projection}_proj");
        let input = self.add_linear_input(input, self.config.hidden_size)?;
        let gate = self.add_linear(&input, &[format_module("gate")])?;
        let up = self.add_linear(&input, &[format_module("up")])?;
        // QuickGelu with `alpha = 1` is SiLU.
        let gate = self.graph.add_op((MICROSOFT_DOMAIN, "QuickGelu"), &[&gate], &[("alpha", Attribute::Float(1.0))]);
        let product = self.graph.add_op((ONNX_DOMAIN, "Mul"), &[&gate, &up], &[]);
        let product = self.add_linear_input(&product, self.config.intermediate_size)?;
        self.add_linear(&product, &[format_module("down")])
    }

    fn add_rms_norm(&mut self, input: &str, module: &str) -> Result<String> {
        let norm_weight = self.add_checkpoint_vector(&[format!("model.{module}.weight")])?;
        let normed = self.graph.make_value_name("normed");
        self.graph.add_node(
            (ONNX_DOMAIN, "SimplifiedLayerNormalization"),
            &[input, &norm_weight],
            &[&normed],
            &[("epsilon", Attribute::Float(self.config.rms_norm_eps))],
        );
        Ok(normed)
    }

    /// Returns `(rms_norm(input + residual), input + residual)`.
    fn add_residual_rms_norm(&mut self, input: &str, residual: &str, module: &str) -> Result<(String, String)> {
        let norm_weight = self.add_checkpoint_vector(&[format!("model.{module}.weight")])?;
        let (normed, sum) = (self.graph.make_value_name("normed"), self.graph.make_value_name("sum"));
        self.graph.add_node(
            (MICROSOFT_DOMAIN, "SkipSimplifiedLayerNormalization"),
            &[input, residual, &norm_weight],
            &[&normed, "", "", &sum],
            &[("epsilon", Attribute::Float(self.config.rms_norm_eps))],
        );
        Ok((normed, sum))
    }

    fn add_linear_input(&mut self, input: &str, in_features: usize) -> Result<LinearInput> {
        Ok(match self.device {
            Device::Cpu => {
                let activations = QuantizedActivations::quantize(&mut self.graph, input, in_features)?;
                LinearInput::Int8 { activations, in_features }
            }
            Device::Cuda => LinearInput::F16 { activations: input.to_owned(), in_features },
        })
    }

    /// Adds one linear layer whose output is the concatenation of the outputs of `modules`.
    fn add_linear(&mut self, input: &LinearInput, modules: &[String]) -> Result<String> {
        let product = match input {
            LinearInput::Int8 { activations, in_features } => {
                self.add_int8_matmul(activations, *in_features, modules)?
            }
            LinearInput::F16 { activations, in_features } => self.add_f16_matmul(activations, *in_features, modules)?,
        };
        let bias_names: Vec<String> = modules.iter().map(|module| format!("{module}.bias")).collect();
        if !self.checkpoint.has_tensor(&bias_names[0]) {
            return Ok(product);
        }
        let bias = self.add_checkpoint_vector(&bias_names)?;
        Ok(self.graph.add_op((ONNX_DOMAIN, "Add"), &[&product, &bias], &[]))
    }

    fn add_int8_matmul(
        &mut self,
        input: &QuantizedActivations,
        in_features: usize,
        modules: &[String],
    ) -> Result<String> {
        let mut weights = QuantizedWeights::new(in_features)?;
        self.for_each_weight_row(modules, in_features, |row| weights.push_row(row))?;
        weights.add_matmul(&mut self.graph, input)
    }

    fn add_f16_matmul(&mut self, input: &str, in_features: usize, modules: &[String]) -> Result<String> {
        let mut weights = Vec::new();
        self.for_each_weight_row(modules, in_features, |row| weights.extend(row.iter().copied().map(f16::from_f32)))?;
        let weights = self.graph.add_weights(&[weights.len() / in_features, in_features], &weights)?;
        Ok(self.graph.add_op((MICROSOFT_DOMAIN, "FusedMatMul"), &[input, &weights], &[("transB", Attribute::Int(1))]))
    }

    /// The adapter is merged into the rows, so it has no cost at inference time.
    fn for_each_weight_row(
        &self,
        modules: &[String],
        in_features: usize,
        mut visit_row: impl FnMut(&mut [f32]),
    ) -> Result<()> {
        for module in modules {
            // The adapter applies to decoder layers only, and merging needs the whole matrix.
            let chunk_len = if module.contains(".layers.") { usize::MAX } else { VOCABULARY_CHUNK_ROWS * in_features };
            for weights in self.checkpoint.read_tensor_chunks(&format!("{module}.weight"), chunk_len)? {
                let mut weights = weights?;
                ensure!(
                    weights.len().is_multiple_of(in_features),
                    "{module} does not have the {in_features} input features that {CONFIG_FILE} specifies"
                );
                if let Some(adapter) = self.adapter {
                    adapter.merge_into(module, &mut weights, in_features)?;
                }
                weights.chunks_mut(in_features).for_each(&mut visit_row);
            }
        }
        Ok(())
    }

    /// Adds the concatenation of the checkpoint's one-dimensional tensors `names`.
    fn add_checkpoint_vector(&mut self, names: &[String]) -> Result<String> {
        let values = names.iter().map(|name| self.checkpoint.read_tensor(name)).collect::<Result<Vec<_>>>()?.concat();
        self.add_float_weights(&[values.len()], values)
    }

    fn add_rope_tables(&mut self) -> Result<RopeTables> {
        let inv_freq = self.config.compute_rope_inv_freq()?;
        let position_count = self.device.max_sequence_length();
        let angles =
            (0..position_count).flat_map(|position| inv_freq.iter().map(move |frequency| position as f64 * frequency));
        let shape = [position_count, inv_freq.len()];
        Ok(RopeTables {
            cos: self.add_float_weights(&shape, angles.clone().map(|angle| angle.cos() as f32).collect())?,
            sin: self.add_float_weights(&shape, angles.map(|angle| angle.sin() as f32).collect())?,
        })
    }

    fn add_float_weights(&mut self, shape: &[usize], values: Vec<f32>) -> Result<String> {
        match self.device {
            Device::Cpu => self.graph.add_weights(shape, &values),
            Device::Cuda => self.graph.add_weights(shape, &values.into_iter().map(f16::from_f32).collect::<Vec<_>>()),
        }
    }

    /// Declares an f32 input, and casts it to the precision of the device.
    fn add_float_input(&mut self, name: &str) -> String {
        self.graph.add_input::<f32>(name);
        match self.device {
            Device::Cpu => name.to_owned(),
            Device::Cuda => {
                self.graph.add_op((ONNX_DOMAIN, "Cast"), &[name], &[("to", Attribute::Int(f16::DATA_TYPE as usize))])
            }
        }
    }

    /// Casts `value` to the f32 output `output_name`, and writes the model.
    fn finish_with_output(mut self, value: &str, output_name: &str) -> Result<()> {
        let attributes = [("to", Attribute::Int(f32::DATA_TYPE as usize))];
        self.graph.add_node((ONNX_DOMAIN, "Cast"), &[value], &[output_name], &attributes);
        self.graph.add_output::<f32>(output_name);
        self.graph.finish()
    }
}
