//! The weight update of one row, for a group of classes.

use pulp::Simd;

use super::config::{Activation, Rule, RuleConfig};
use crate::math::{fma, max, tanh};

/// Maximum classes in a group.
pub const GROUP_SIZE: usize = 4;

/// One value for each class of a group.
pub type PerClass = [f64; GROUP_SIZE];

/// An amygdala value and an orbitofrontal value for each class.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct WeightPair {
    pub amygdala: PerClass,
    pub orbitofrontal: PerClass,
}

impl WeightPair {
    #[inline(always)]
    pub fn add_scaled<S: Simd>(self, other: Self, factor: f64) -> Self {
        Self {
            amygdala: mul_add::<S>(self.amygdala, other.amygdala, factor),
            orbitofrontal: mul_add::<S>(self.orbitofrontal, other.orbitofrontal, factor),
        }
    }

    /// Only the amygdala decays.
    #[inline(always)]
    pub fn decay(self, retention: f64) -> Self {
        Self { amygdala: per_class(|c| retention * self.amygdala[c]), ..self }
    }
}

/// Unlike `array::from_fn`, this is always inlined into a kernel.
#[inline(always)]
pub fn per_class(value: impl Fn(usize) -> f64) -> PerClass {
    [value(0), value(1), value(2), value(3)]
}

#[inline(always)]
pub fn mul_add<S: Simd>(mut sum: PerClass, values: PerClass, factor: f64) -> PerClass {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum = fma::<S, _>(value, factor, *sum);
    }
    sum
}

#[inline(always)]
pub fn activate<S: Simd>(activation: Activation, values: &mut [f64]) {
    let input_scale = match activation {
        Activation::Identity => return,
        Activation::Tanh => 1.0,
        Activation::Sigmoid => 0.5,
    };
    for value in values {
        *value = tanh::<S>(input_scale * *value);
    }
}

/// The configuration, resolved for the inner loops.
pub struct UpdateRule {
    alpha: f64,
    beta: f64,
    /// The fraction of `v` that remains after one row's decay.
    pub retention: f64,
    /// 1 for BELPR; 0 for BELC, whose orbitofrontal error omits the thalamic term.
    a_th_factor: f64,
    activation: Activation,
}

impl UpdateRule {
    #[inline(always)]
    pub fn new(config: &RuleConfig, n_inputs: usize) -> Self {
        let [alpha, beta] = config.resolve_rates(n_inputs);
        let a_th_factor = f64::from(config.rule == Rule::Belpr);
        let RuleConfig { gamma, activation, .. } = *config;
        Self { alpha, beta, retention: 1.0 - gamma, a_th_factor, activation }
    }

    /// Eq. 3 for a row whose weighted input sums are `sums`. Updates `v_thalamic`, and returns the
    /// steps: the other weights increase by the step times the input.
    #[inline(always)]
    pub fn compute_step<S: Simd>(
        &self,
        sums: WeightPair,
        a_th: f64,
        targets: PerClass,
        v_thalamic: &mut PerClass,
        score: Option<&mut PerClass>,
    ) -> WeightPair {
        let thalamic = per_class(|c| v_thalamic[c] * a_th);
        if let Some(score) = score {
            *score = per_class(|c| sums.amygdala[c] + thalamic[c] - sums.orbitofrontal[c]);
        }
        let v_step =
            per_class(|c| self.alpha * max(targets[c] - (sums.amygdala[c] + thalamic[c]), 0.0));
        let mut outputs = per_class(|c| {
            sums.amygdala[c] + self.a_th_factor * thalamic[c] - sums.orbitofrontal[c]
        });
        activate::<S>(self.activation, &mut outputs);
        *v_thalamic = mul_add::<S>(per_class(|c| self.retention * v_thalamic[c]), v_step, a_th);
        let w_step = per_class(|c| self.beta * (outputs[c] - targets[c]));
        WeightPair { amygdala: v_step, orbitofrontal: w_step }
    }
}
