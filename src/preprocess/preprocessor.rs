//! The preprocessor, which transforms a table's raw rows into scaled inputs.

use serde::{Deserialize, Serialize};

use super::layout::FeatureLayout;
use crate::data::Table;
use crate::error::Result;
use crate::linalg::{Block, RowsMut};
use crate::math::{asinh, max, min};
use crate::simd::kernel;

/// Scaled inputs are clipped to this magnitude, so that every score is finite.
pub const MAX_SCALED_INPUT: f64 = 1e12;

/// Returns `(high - low) / 2` without overflow, or 0 if the difference is within rounding error.
pub fn compute_half_range(low: f64, high: f64) -> f64 {
    let half = high / 2.0 - low / 2.0;
    if half > 4.0 * f64::EPSILON * low.abs() { half } else { 0.0 }
}

/// Maps `x` to `(x - center) * scale`, elementwise.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Affine {
    pub center: Vec<f64>,
    pub scale: Vec<f64>,
}

impl Affine {
    /// Takes each input's `(center, spread)`. An input with zero spread maps to zero.
    pub fn from_spreads(inputs: impl Iterator<Item = (f64, f64)>) -> Self {
        let scale = |spread: f64| if spread >= f64::MIN_POSITIVE { 1.0 / spread } else { 0.0 };
        let (center, scale) = inputs.map(|(center, spread)| (center, scale(spread))).unzip();
        Self { center, scale }
    }
}

/// Encodes categories, imputes missing values and scales.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preprocessor {
    pub layout: FeatureLayout,
    /// The unscaled value that replaces NaN in each input.
    pub fill_values: Vec<f64>,
    /// The lower and upper bounds to which the unscaled inputs are clipped.
    pub clip_range: Option<[Vec<f64>; 2]>,
    pub scaling: Affine,
    /// If present, `asinh` and then this transform are applied to the scaled inputs.
    pub compression: Option<Affine>,
}

impl Preprocessor {
    pub fn n_inputs(&self) -> usize {
        self.fill_values.len()
    }

    pub fn allocate_inputs(&self, n_rows: usize) -> Block<f64> {
        Block::zeros(n_rows, self.n_inputs())
    }

    /// Reads the rows at `indices` as scaled inputs.
    pub fn transform_rows(
        &self,
        table: &dyn Table,
        indices: impl Iterator<Item = usize>,
        mut out: RowsMut<f64>,
    ) -> Result<()> {
        self.layout.read_inputs(table, indices, out.reborrow())?;
        self.scale_inputs(out);
        Ok(())
    }

    /// Scales the output of [`FeatureLayout::read_inputs`] in place.
    pub fn scale_inputs(&self, rows: RowsMut<f64>) {
        scale_rows(self, rows);
    }
}

/// Inputs are scaled a cache line at a time.
const LINE: usize = 8;
/// The magnitude to which the default trainer scales the nonzero value of a binary input.
const INDICATOR_VALUE: f64 = 2.0;

/// Returns cache line `line` of `values`, padded with zeros.
#[inline(always)]
fn load_line(values: &[f64], line: usize) -> [f64; LINE] {
    let rest = &values[line * LINE..];
    match rest.first_chunk() {
        Some(chunk) => *chunk,
        None => std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0)),
    }
}

kernel! {
    fn scale_rows[_simd: S](preprocessor: &'a Preprocessor, rows: RowsMut<'a, f64>) {
        let (mut rows, Preprocessor { fill_values, clip_range, scaling, compression, .. }) = (rows, preprocessor);
        let n_lines = fill_values.len().div_ceil(LINE);
        for line in 0..n_lines {
            let (low, high) = match clip_range {
                Some([low, high]) => (load_line(low, line), load_line(high, line)),
                None => ([f64::NEG_INFINITY; LINE], [f64::INFINITY; LINE]),
            };
            let [fill, center, scale] = [fill_values, &scaling.center, &scaling.scale];
            let (fill, center, scale) = (load_line(fill, line), load_line(center, line), load_line(scale, line));
            for row in rows.reborrow().iter() {
                let cells = &mut row.as_chunks_mut::<LINE>().0[line];
                let mut x = *cells;
                for lane in 0..LINE {
                    let imputed = if x[lane].is_nan() { fill[lane] } else { min(high[lane], max(low[lane], x[lane])) };
                    // Halved, because the difference of two finite numbers can overflow.
                    let half = 0.5 * imputed - 0.5 * center[lane];
                    x[lane] = min(max(half * scale[lane] * 2.0, -MAX_SCALED_INPUT), MAX_SCALED_INPUT);
                }
                *cells = x;
            }
        }
        let Some(Affine { center, scale }) = compression else { return };
        let indicator_slope = asinh::<S>(INDICATOR_VALUE) / INDICATOR_VALUE;
        for line in 0..n_lines {
            let (center, scale) = (load_line(center, line), load_line(scale, line));
            for row in rows.reborrow().iter() {
                let cells = &mut row.as_chunks_mut::<LINE>().0[line];
                let (mut x, mut is_binary) = (*cells, true);
                for x in x {
                    is_binary &= (x == 0.0) | (x.abs() == INDICATOR_VALUE);
                }
                // Both branches give bit-identical results.
                if is_binary {
                    for lane in 0..LINE {
                        x[lane] = (x[lane] * indicator_slope - center[lane]) * scale[lane];
                    }
                } else {
                    for lane in 0..LINE {
                        x[lane] = (asinh::<S>(x[lane]) - center[lane]) * scale[lane];
                    }
                }
                *cells = x;
            }
        }
    }
}
