//! int8 matrix multiplication, with one scale per token and one per row of weights.
//!
//! ONNX Runtime runs this more than twice as fast as block-wise quantization, but one outlier activation would reduce
//! the precision of all others of its token. Both operands are therefore multiplied by a block-diagonal Hadamard matrix
//! first. It spreads an outlier over its block and, being orthogonal, does not change the product.

use anyhow::{Context, Result};

use super::onnx_builder::{GraphBuilder, MICROSOFT_DOMAIN, ONNX_DOMAIN};

/// The Hadamard transform uses the first size that divides `in_features`.
const BLOCK_SIZES: [usize; 3] = [64, 32, 16];
const MAX_QUANTIZED: f32 = 127.0;
/// The fast kernels require unsigned activations.
const ZERO_POINT: u8 = 128;

/// The names of two values in the graph.
pub struct QuantizedActivations {
    /// `[1, token_count, in_features]`, as u8.
    quantized: String,
    /// `[1, token_count, 1]`: the largest magnitude of each token's activations before quantization.
    abs_max: String,
}

impl QuantizedActivations {
    /// Adds the nodes that transform and quantize `input` at inference time.
    pub fn quantize(graph: &mut GraphBuilder, input: &str, in_features: usize) -> Result<Self> {
        let block_size = select_block_size(in_features)?;
        let hadamard_matrix = graph.add_constant(&[block_size, block_size], &build_hadamard_matrix(block_size));
        let block_shape = graph.add_constant(&[2], &[-1, block_size as i64]);
        let token_shape = graph.add_constant(&[3], &[1, -1, in_features as i64]);
        let last_axis = graph.add_constant(&[1], &[-1_i64]);
        let scale = graph.add_constant(&[], &[1.0 / MAX_QUANTIZED]);
        let zero_point = graph.add_constant(&[], &[ZERO_POINT]);

        let mut add_op = |op_type, inputs: &[&str]| graph.add_op((ONNX_DOMAIN, op_type), inputs, &[]);
        let blocks = add_op("Reshape", &[input, &block_shape]);
        let blocks = add_op("MatMul", &[&blocks, &hadamard_matrix]);
        let transformed = add_op("Reshape", &[&blocks, &token_shape]);
        let magnitudes = add_op("Abs", &[&transformed]);
        let abs_max = add_op("ReduceMax", &[&magnitudes, &last_axis]);
        let normalized = add_op("Div", &[&transformed, &abs_max]);
        Ok(Self { quantized: add_op("QuantizeLinear", &[&normalized, &scale, &zero_point]), abs_max })
    }
}

pub struct QuantizedWeights {
    block_size: usize,
    /// `[out_features, in_features]`
    quantized: Vec<i8>,
    /// `[out_features]`. Includes the activations' factor of `1 / MAX_QUANTIZED`.
    scales: Vec<f32>,
}

impl QuantizedWeights {
    pub fn new(in_features: usize) -> Result<Self> {
        Ok(Self { block_size: select_block_size(in_features)?, quantized: Vec::new(), scales: Vec::new() })
    }

    /// Transforms `row` in place, and appends its quantized values.
    pub fn push_row(&mut self, row: &mut [f32]) {
        row.chunks_mut(self.block_size).for_each(apply_hadamard_transform);
        // Without VNNI, the kernel adds the products of two adjacent weights in 16 bits, so their sum is bounded too.
        let get_pair_magnitude = |&[a, b]: &[f32; 2]| a.abs().max(b.abs()).max((a + b).abs());
        let scale = row.as_chunks().0.iter().map(get_pair_magnitude).fold(f32::MIN_POSITIVE, f32::max) / MAX_QUANTIZED;
        self.quantized.extend(row.iter().map(|weight| (weight / scale).round() as i8));
        self.scales.push(scale / MAX_QUANTIZED);
    }

    /// Adds the product of `input` and the transposed weights to `graph`, and returns its name.
    pub fn add_matmul(self, graph: &mut GraphBuilder, input: &QuantizedActivations) -> Result<String> {
        let out_features = self.scales.len();
        let in_features = self.quantized.len() / out_features;
        let mut transposed = vec![0; self.quantized.len()];
        for (row_index, row) in self.quantized.chunks(in_features).enumerate() {
            let column = transposed[row_index..].iter_mut().step_by(out_features);
            column.zip(row).for_each(|(element, &weight)| *element = weight);
        }
        let weights = graph.add_weights(&[in_features, out_features], &transposed)?;
        let scales = graph.add_weights(&[out_features], &self.scales)?;
        let zero_point = graph.add_constant(&[], &[ZERO_POINT]);
        let inputs: [&str; _] = [&input.quantized, &weights, &input.abs_max, &scales, &zero_point];
        Ok(graph.add_op((MICROSOFT_DOMAIN, "MatMulIntegerToFloat"), &inputs, &[]))
    }
}

fn select_block_size(in_features: usize) -> Result<usize> {
    let block_size = BLOCK_SIZES.into_iter().find(|&size| in_features.is_multiple_of(size));
    block_size.with_context(|| {
        format!("cannot quantize a layer with {in_features} input features: expected a multiple of 16")
    })
}

fn build_hadamard_matrix(size: usize) -> Vec<f32> {
    let mut matrix: Vec<f32> = (0..size * size).map(|index| f32::from(index / size == index % size)).collect();
    matrix.chunks_mut(size).for_each(apply_hadamard_transform);
    matrix
}

/// The normalized Walsh-Hadamard transform, which is orthogonal and its own inverse.
fn apply_hadamard_transform(block: &mut [f32]) {
    for stride in (0..block.len().ilog2()).map(|stage| 1 << stage) {
        for (left, right) in block.chunks_mut(2 * stride).map(|pair| pair.split_at_mut(stride)) {
            left.iter_mut().zip(right).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
        }
    }
    let scale = (block.len() as f32).sqrt().recip();
    block.iter_mut().for_each(|value| *value *= scale);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_of_adjacent_weights_do_not_overflow_16_bits() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut weights = QuantizedWeights::new(96).unwrap();
        for exponent in (1..400).map(|row_index| row_index % 9) {
            weights.push_row(&mut [(); 96].map(|()| (2.0 * rng.f32() - 1.0).powi(exponent)));
        }
        let compute_max_sum = |&[a, b]: &[i8; 2]| 255 * (i32::from(a) + i32::from(b)).abs();
        let max_sum = weights.quantized.as_chunks().0.iter().map(compute_max_sum).max().unwrap();
        assert!((32_000..=32_767).contains(&max_sum), "{max_sum}");
    }
}
