//! The test statistics.

use super::params::{MAX_DEVIATIONS, MIN_Z_SCORE};

pub fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

/// The clipped z-scores, with 0 for NaN, and the standard deviation.
pub fn standardize(values: &[f64]) -> (Vec<f64>, f64) {
    let present = || values.iter().copied().filter(|value| !value.is_nan());
    let mean = compute_mean(present());
    let deviation = compute_mean(present().map(|value| (value - mean).powi(2))).sqrt();
    let scale = if deviation > 1e-12 * mean.abs() { deviation.recip() } else { 0.0 };
    let to_score = |value: &f64| match (value - mean) * scale {
        score if score.is_nan() => 0.0,
        score => score.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS),
    };
    (values.iter().map(to_score).collect(), deviation)
}

#[derive(Debug, Clone, Copy)]
pub struct Correlation {
    pub value: f64,
    /// Self-normalized, so that it holds for heavy tails and rare classes.
    pub z_score: f64,
}

impl Correlation {
    /// The correlation of centered `values` over `pairs` of rows.
    pub fn from_pairs(values: &[f64], pairs: impl Iterator<Item = (usize, usize)>) -> Self {
        let [mut products, mut squared_products, mut squares] = [0.0, 1e-18, 1e-9];
        for (a, b) in pairs.map(|(a, b)| (values[a], values[b])) {
            products += a * b;
            squared_products += (a * b).powi(2);
            squares += 0.5 * (a * a + b * b);
        }
        Self { value: products / squares, z_score: products / squared_products.sqrt() }
    }

    /// Whether the correlation is significant and at least `min_value`.
    pub fn exceeds(self, min_value: f64) -> bool {
        self.value >= min_value && self.z_score >= MIN_Z_SCORE
    }
}

/// Pairs each of `rows` with the one `lag` positions later.
pub fn iter_lagged_pairs(
    rows: &[usize],
    lag: usize,
) -> impl Iterator<Item = (usize, usize)> + Clone {
    rows.iter().copied().zip(rows.iter().copied().skip(lag))
}

/// Splits `rows` into `count` nonempty chunks of equal length, or fewer if it is short.
pub fn split_evenly(rows: &[usize], count: usize) -> impl Iterator<Item = &[usize]> + Clone {
    let get_chunk =
        move |index| &rows[index * rows.len() / count..(index + 1) * rows.len() / count];
    (0..count).map(get_chunk).filter(|chunk| !chunk.is_empty())
}

/// The mean of `values` over `rows`.
pub fn average_rows(values: &[f64], rows: &[usize]) -> f64 {
    compute_mean(rows.iter().map(|&row| values[row]))
}
