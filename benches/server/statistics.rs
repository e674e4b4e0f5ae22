//! Timing and summary statistics.

use std::time::Instant;

/// Returns the result of `operation` and its wall time in milliseconds.
pub fn measure_ms<T>(operation: impl FnOnce() -> T) -> (T, f64) {
    let start_time = Instant::now();
    (operation(), 1e3 * start_time.elapsed().as_secs_f64())
}

pub fn compute_percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() * percent / 100).copied().unwrap_or(f64::NAN)
}

pub fn compute_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The percentage of `outcomes` that are true.
pub fn compute_percentage(outcomes: impl IntoIterator<Item = bool>) -> f64 {
    100.0 * compute_mean(outcomes.into_iter().map(f64::from))
}

pub fn format_latencies(latencies_ms: &[f64]) -> String {
    let mean = compute_mean(latencies_ms.iter().copied());
    let [median, p95] = [50, 95].map(|percent| compute_percentile(latencies_ms.iter().copied(), percent));
    format!("mean {mean:.1}, median {median:.1}, 95th percentile {p95:.0} ms")
}
