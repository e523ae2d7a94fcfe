//! Gradient histograms over binned features, and the search for the best split.
//!
//! Sums are quantized and packed two per 64-bit word, so one addition accumulates a gradient and
//! its hessian, and histogram subtraction is exact. The kernels are vectorized over features, so
//! the scan over bins needs no horizontal sums.

use super::kernel;
use crate::math::min;

/// The number of features in one histogram.
pub const GROUP_WIDTH: usize = 8;

/// A row's hessian, then its negative gradient per output, as 32-bit halves of 64-bit words.
pub trait PackedGradient: bytemuck::Pod + Send + Sync {
    /// The number of words, from 1 to 4.
    const WORDS: usize;
    /// The words; the low half of each comes first.
    fn words(&self) -> &[i64];
    /// The words, mutably.
    fn words_mut(&mut self) -> &mut [i64];
}

impl<const N: usize> PackedGradient for [i64; N] {
    const WORDS: usize = N;
    #[inline(always)]
    fn words(&self) -> &[i64] {
        self
    }
    #[inline(always)]
    fn words_mut(&mut self) -> &mut [i64] {
        self
    }
}

/// Packs two integers into a word, so that adding words adds both.
#[inline(always)]
pub fn pack_word(low: i32, high: i32) -> i64 {
    (i64::from(high) << 32) + i64::from(low)
}

/// Unpacks `(low, high)`. `high` is 1 too small if `low` is negative.
#[inline(always)]
pub fn unpack_word(word: i64) -> (f32, f32) {
    (word as i32 as f32, (word >> 32) as i32 as f32)
}

#[inline(always)]
fn accumulate<T: PackedGradient>(sum: &mut T, gradient: &T) {
    let mut total = *sum;
    for (total, word) in total.words_mut().iter_mut().zip(gradient.words()) {
        *total = total.wrapping_add(*word);
    }
    *sum = total;
}

/// A row-major matrix of one-byte bin indices.
#[derive(Clone, Copy)]
pub struct RowMajorBins<'a> {
    /// The bin indices.
    pub indices: &'a [u8],
    /// The number of features.
    pub width: usize,
}

kernel! {
    /// Copies the bins of `features` for each of `rows`. A tree reads them once per depth level,
    /// and the compact copy stays in cache.
    pub fn gather_bins[_simd: S](bins: RowMajorBins<'a>, features: &'a [usize; GROUP_WIDTH], rows: &'a [u32], out: &'a mut [[u8; GROUP_WIDTH]]) {
        let features = *features;
        assert!(features.iter().all(|&feature| feature < bins.width));
        for (&row, out) in rows.iter().zip(out) {
            let row = &bins.indices[row as usize * bins.width..][..bins.width];
            for (out, feature) in out.iter_mut().zip(features) {
                *out = row[feature];
            }
        }
    }
}

kernel! {
    /// Adds the `gradients` of `rows` to a histogram of 256 bins x features.
    pub fn accumulate_histogram[_simd: S, T: PackedGradient](
        bins: &'a [[u8; GROUP_WIDTH]],
        rows: &'a [u32],
        gradients: &'a [T],
        histogram: &'a mut [[T; GROUP_WIDTH]; 256],
    ) {
        let gradients = &gradients[..bins.len()];
        for &row in rows {
            let gradient = gradients[row as usize];
            for (lane, bin) in bins[row as usize].iter().enumerate() {
                accumulate(&mut histogram[usize::from(*bin)][lane], &gradient);
            }
        }
    }
}

kernel! {
    /// Subtracts `child` from `parent` in place, which gives the sibling's histogram.
    pub fn subtract_histogram[_simd: S](parent: &'a mut [i64], child: &'a [i64]) {
        for (parent, child) in parent.iter_mut().zip(child) {
            *parent = parent.wrapping_sub(*child);
        }
    }
}

/// The split constraints for the features of a histogram. Each mask is all ones or zero.
#[derive(Clone, Copy)]
pub struct SplitScanConfig {
    /// All ones for a threshold split; zero for a split of one bin against the rest.
    pub ordered_mask: [i64; GROUP_WIDTH],
    /// Zero if bin 0 is on the side of the high bins.
    pub first_bin_mask: [i64; GROUP_WIDTH],
    /// For one output: 1 if the high bins may not have the lower value, -1 for the reverse, or 0.
    pub directions: Option<[f32; GROUP_WIDTH]>,
    /// Added to each child's hessian sum.
    pub l2_penalty: f32,
    /// The minimum hessian sum of a child.
    pub min_hessian: f32,
}

kernel! {
    /// Returns each feature's maximum split gain (the increase in squared gradient sum over hessian
    /// sum; zero if no split increases it) and the last bin of the low side of that split.
    pub fn find_best_splits[_simd: S, T: PackedGradient](
        histogram: &'a [[T; GROUP_WIDTH]],
        total: T,
        config: &'a SplitScanConfig,
    ) -> ([f32; GROUP_WIDTH], [u32; GROUP_WIDTH]) {
        let config = *config;
        let (total_hessian, total_gradient) = unpack_word(total.words()[0]);
        let mut parent_score = total_gradient * total_gradient;
        for (low, high) in total.words()[1..].iter().map(|&word| unpack_word(word)) {
            parent_score += low * low + high * high;
        }
        let parent_score = parent_score / (total_hessian + config.l2_penalty);
        // The bin replaces the low byte of the gain, so one integer maximum finds both.
        let (mut best, mut sums, mut bin_mask) = ([0i32; GROUP_WIDTH], [[0i64; GROUP_WIDTH]; 4], config.first_bin_mask);
        for (bin, entries) in histogram.iter().enumerate() {
            let [mut left, mut right, mut hessians] = [[0.0f32; GROUP_WIDTH]; 3];
            for (index, sums) in sums[..T::WORDS].iter_mut().enumerate() {
                let (total_low, total_high) = unpack_word(total.words()[index]);
                for lane in 0..GROUP_WIDTH {
                    sums[lane] = (sums[lane] & config.ordered_mask[lane]) + (entries[lane].words()[index] & bin_mask[lane]);
                    let (low, high) = unpack_word(sums[lane]);
                    left[lane] += high * high;
                    right[lane] += (total_high - high) * (total_high - high);
                    if index == 0 {
                        hessians[lane] = low;
                    } else {
                        left[lane] += low * low;
                        right[lane] += (total_low - low) * (total_low - low);
                    }
                }
            }
            bin_mask = [-1; GROUP_WIDTH];
            // Bin 0 alone is the missing values, which have no order.
            if let Some(directions) = config.directions && bin > 0 {
                for lane in 0..GROUP_WIDTH {
                    let gradient = unpack_word(sums[0][lane]).1;
                    let (a, b) = (hessians[lane] + config.l2_penalty, total_hessian - hessians[lane] + config.l2_penalty);
                    let violation = directions[lane] * (gradient * b - (total_gradient - gradient) * a);
                    hessians[lane] = if violation > 0.0 { 0.0 } else { hessians[lane] };
                }
            }
            for lane in 0..GROUP_WIDTH {
                let (left_hessian, right_hessian) = (hessians[lane], total_hessian - hessians[lane]);
                let (a, b) = (left_hessian + config.l2_penalty, right_hessian + config.l2_penalty);
                let gain = (left[lane] * b + right[lane] * a) / (a * b) - parent_score;
                let packed = gain.to_bits() as i32 & !255 | (255 - bin as i32);
                best[lane] = best[lane].max(if min(left_hessian, right_hessian) >= config.min_hessian { packed } else { 0 });
            }
        }
        let (mut gains, mut bins) = ([0.0; GROUP_WIDTH], [0; GROUP_WIDTH]);
        for lane in 0..GROUP_WIDTH {
            (gains[lane], bins[lane]) = (f32::from_bits(best[lane] as u32 & !255), !best[lane] as u32 & 255);
        }
        (gains, bins)
    }
}
