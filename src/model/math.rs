//! Vector arithmetic.

pub fn dot_product(a: &[f32], b: &[f32]) -> f32 {
    // `algebraic_add` allows reordering, so the compiler can vectorize the sum.
    a.iter().zip(b).map(|(a, b)| a * b).fold(0.0, f32::algebraic_add)
}
