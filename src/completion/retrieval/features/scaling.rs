//! Normalization shared by the feature extractors.

/// Scales `count` logarithmically, to roughly the range of the other features.
pub fn scale_count(count: usize) -> f32 {
    (count as f32).ln_1p() / 3.0
}
