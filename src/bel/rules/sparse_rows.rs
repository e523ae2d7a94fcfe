//! Scaled sparse rows, stored as differences from a baseline row.

use pulp::Simd;

use super::update::WeightPair;

/// Each row is `baseline` plus sparse deltas.
pub struct SparseRows<'a> {
    pub baseline: &'a [f64],
    inputs: Vec<u32>,
    deltas: Vec<f64>,
    /// Each row's start and end offsets, and the dot product of its deltas with `baseline`.
    rows: Vec<(usize, usize, f64)>,
}

pub struct Row<'a> {
    pub inputs: &'a [u32],
    pub deltas: &'a [f64],
    pub dot: f64,
}

impl<'a> SparseRows<'a> {
    pub fn new(baseline: &'a [f64]) -> Self {
        Self { baseline, inputs: Vec::new(), deltas: Vec::new(), rows: Vec::new() }
    }

    pub fn push(&mut self, deltas: &[(usize, f64)]) {
        let dot = deltas.iter().map(|&(input, delta)| delta * self.baseline[input]).sum();
        self.rows.push((self.deltas.len(), self.deltas.len() + deltas.len(), dot));
        self.inputs.extend(deltas.iter().map(|&(input, _)| input as u32));
        self.deltas.extend(deltas.iter().map(|&(_, delta)| delta));
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> Row<'_> {
        let (start, end, dot) = self.rows[row as usize];
        Row { inputs: &self.inputs[start..end], deltas: &self.deltas[start..end], dot }
    }

    #[inline(always)]
    pub fn dot_baseline<S: Simd>(&self, weights: &[WeightPair]) -> WeightPair {
        let mut sum = WeightPair::default();
        for (pair, &input) in weights.iter().zip(self.baseline) {
            sum = sum.add_scaled::<S>(*pair, input);
        }
        sum
    }
}

impl Row<'_> {
    #[inline(always)]
    pub fn dot_deltas<S: Simd>(&self, weights: &[WeightPair]) -> WeightPair {
        let mut sum = WeightPair::default();
        for (&input, &delta) in self.inputs.iter().zip(self.deltas) {
            sum = sum.add_scaled::<S>(weights[input as usize], delta);
        }
        sum
    }
}
