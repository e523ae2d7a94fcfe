//! The weights of a group of classes, one class per SIMD lane.

use std::ops::Range;

use super::update::{GROUP_SIZE, PerClass, WeightPair, per_class};
use crate::model::Weights;

/// The weights of a few consecutive classes.
#[derive(Clone)]
pub struct Group {
    classes: Range<usize>,
    pub n_inputs: usize,
    /// `[v, w]` for each input, padded with zeros to an even length.
    pub weights: Vec<WeightPair>,
    pub v_thalamic: PerClass,
}

impl Group {
    pub fn new(classes: Range<usize>, n_inputs: usize) -> Self {
        let weights = vec![WeightPair::default(); n_inputs.next_multiple_of(2)];
        Self { classes, n_inputs, weights, v_thalamic: [0.0; GROUP_SIZE] }
    }

    pub fn n_classes(&self) -> usize {
        self.classes.len()
    }

    /// Moves the weights of the class in `lane` by `fraction` of the distance to `other`'s.
    pub fn move_toward(&mut self, other: &Self, lane: usize, fraction: f64) {
        let interpolate = |value: &mut PerClass, other: &PerClass| {
            value[lane] = other[lane] + (1.0 - fraction) * (value[lane] - other[lane]);
        };
        for (value, other) in self.weights.iter_mut().zip(&other.weights) {
            interpolate(&mut value.amygdala, &other.amygdala);
            interpolate(&mut value.orbitofrontal, &other.orbitofrontal);
        }
        interpolate(&mut self.v_thalamic, &other.v_thalamic);
    }

    pub fn is_within(&self, limit: f64) -> bool {
        let all = self.weights.iter().flat_map(|pair| [&pair.amygdala, &pair.orbitofrontal]);
        all.chain([&self.v_thalamic])
            .flat_map(|lanes| &lanes[..self.classes.len()])
            .all(|weight| weight.abs() <= limit)
    }

    /// Copies this group's weights into `weights`.
    pub fn export_weights(&self, weights: &mut Weights) {
        for (lane, class) in self.classes.clone().enumerate() {
            for (input, pair) in self.weights[..self.n_inputs].iter().enumerate() {
                weights.amygdala[[class, input]] = pair.amygdala[lane];
                weights.orbitofrontal[[class, input]] = pair.orbitofrontal[lane];
            }
            weights.amygdala[[class, self.n_inputs]] = self.v_thalamic[lane];
        }
    }

    /// Copies each input's weights from index `source(input)` of `weights`, unless that is `None`.
    pub fn import_weights(&mut self, weights: &Weights, source: impl Fn(usize) -> Option<usize>) {
        for (lane, class) in self.classes.clone().enumerate() {
            for (input, pair) in self.weights[..self.n_inputs].iter_mut().enumerate() {
                let Some(source) = source(input) else { continue };
                pair.amygdala[lane] = weights.amygdala[[class, source]];
                pair.orbitofrontal[lane] = weights.orbitofrontal[[class, source]];
            }
            self.v_thalamic[lane] = weights.amygdala[[class, weights.orbitofrontal.ncols()]];
        }
    }

    #[inline(always)]
    pub fn squared_errors(&self, outputs: PerClass, label: usize) -> PerClass {
        let targets = self.targets(label);
        per_class(|c| (outputs[c] - targets[c]).powi(2))
    }

    #[inline(always)]
    pub fn targets(&self, label: usize) -> PerClass {
        // A lookup table, since comparisons would compile to unpredictable branches.
        const TARGETS: [PerClass; GROUP_SIZE + 1] = [
            [1., -1., -1., -1.],
            [-1., 1., -1., -1.],
            [-1., -1., 1., -1.],
            [-1., -1., -1., 1.],
            [-1.; GROUP_SIZE],
        ];
        TARGETS[label.wrapping_sub(self.classes.start).min(GROUP_SIZE)]
    }
}
