//! Scaling makes a sparse row dense, but it differs from the scaled all-zero row (the baseline) in
//! only a few inputs. Linear operations run once on the baseline, then on each row's deltas.

use super::preprocessor::{Affine, Preprocessor};
use super::thalamic::Thalamic;
use crate::data::Table;
use crate::error::Result;
use crate::math::{asinh, max, min};

#[derive(Debug)]
pub struct SparseBaseline {
    /// The scaled all-zero row.
    pub inputs: Vec<f64>,
    /// Each input's fill value, bounds, center and scale, interleaved for random access.
    scalings: Vec<[f64; 5]>,
    compression: Option<Affine>,
    thalamic: Thalamic,
    limit: f64,
    sum: f64,
    /// Input indices, most extreme first according to `thalamic`.
    sorted_inputs: Vec<usize>,
}

impl SparseBaseline {
    /// Requires numeric columns. Missing indicators stay 0, and inputs are clipped to `±limit`.
    pub fn new(preprocessor: &Preprocessor, thalamic: Thalamic, limit: f64) -> Self {
        let Preprocessor { fill_values, clip_range, scaling, compression, .. } = preprocessor;
        let scaling = |input: usize| {
            let bounds = |[low, high]: &[Vec<f64>; 2]| (low[input], high[input]);
            let (low, high) = clip_range.as_ref().map_or((f64::MIN, f64::MAX), bounds);
            [fill_values[input], low, high, scaling.center[input], scaling.scale[input]]
        };
        let scalings: Vec<_> = (0..fill_values.len()).map(scaling).collect();
        let at_zero = |(input, &scaling)| {
            compress_value(scale_value(0.0, scaling, limit), input, compression)
        };
        let inputs: Vec<_> = scalings.iter().enumerate().map(at_zero).collect();
        let mut sorted_inputs: Vec<_> = (0..inputs.len()).collect();
        if thalamic != Thalamic::Mean {
            sorted_inputs.sort_unstable_by(|&a, &b| inputs[a].total_cmp(&inputs[b]));
        }
        if thalamic == Thalamic::Max {
            sorted_inputs.reverse();
        }
        let (sum, compression) = (inputs.iter().sum(), compression.clone());
        Self { inputs, scalings, compression, thalamic, limit, sum, sorted_inputs }
    }

    /// Writes `(input, scaled value - baseline)` for each stored entry of `row` to `deltas`, and
    /// returns the row's [`Thalamic`] value.
    pub fn read_deltas(
        &self,
        table: &dyn Table,
        row: usize,
        deltas: &mut Vec<(usize, f64)>,
    ) -> Result<f64> {
        table.read_stored(row, deltas)?;
        let (mut low, mut high, mut sum) = (f64::INFINITY, f64::NEG_INFINITY, self.sum);
        for (input, value) in deltas.iter_mut() {
            let scaled = scale_value(*value, self.scalings[*input], self.limit);
            let scaled = compress_value(scaled, *input, &self.compression);
            *value = scaled - self.inputs[*input];
            (low, high, sum) = (min(scaled, low), max(scaled, high), sum + *value);
        }
        // An implicit zero may be more extreme, after scaling, than every stored entry.
        let find_extremum = |stored: f64, sign: f64| {
            let candidates = self
                .sorted_inputs
                .iter()
                .take_while(|&&input| sign * self.inputs[input] > sign * stored);
            let mut implicit = candidates
                .filter(|&input| deltas.binary_search_by_key(input, |entry| entry.0).is_err());
            implicit.next().map_or(stored, |&input| self.inputs[input])
        };
        Ok(match self.thalamic {
            Thalamic::Max => find_extremum(high, 1.0),
            Thalamic::Min => find_extremum(low, -1.0),
            Thalamic::Mean => sum / self.inputs.len() as f64,
        })
    }
}

#[inline(always)]
fn scale_value(value: f64, [fill, low, high, center, scale]: [f64; 5], limit: f64) -> f64 {
    let half = 0.5 * if value.is_nan() { fill } else { min(max(value, low), high) } - 0.5 * center;
    min(max(half * scale * 2.0, -limit), limit)
}

#[inline(always)]
fn compress_value(scaled: f64, input: usize, compression: &Option<Affine>) -> f64 {
    let Some(Affine { center, scale }) = compression else { return scaled };
    (asinh::<pulp::Scalar>(scaled) - center[input]) * scale[input]
}
