//! The rules' inner loop on sparse rows, in time proportional to the stored values.

use super::config::RuleConfig;
use super::group::Group;
use super::rows::RowInfo;
use super::sparse_rows::SparseRows;
use super::update::{PerClass, UpdateRule, WeightPair, activate, mul_add, per_class};
use crate::simd::kernel;

/// The lazy decay factor is applied to the weights below this value, before it can underflow.
const MIN_DECAY: f64 = 1e-100;

kernel! {
    /// Dense updates are lazy: the true weights are the stored ones, with `v` times `v_scale`, plus
    /// `pending` times the baseline.
    pub fn train_rows[_simd: S](
        group: &'a mut Group,
        rows: &'a SparseRows<'a>,
        row_info: &'a [RowInfo],
        order: &'a [u32],
        config: &'a RuleConfig,
        scores: &'a mut [PerClass],
    ) {
        let rates = UpdateRule::new(config, group.n_inputs);
        let norm_squared: f64 = rows.baseline.iter().map(|input| input * input).sum();
        let (mut v_scale, mut pending) = (1.0, WeightPair::default());
        let mut base = rows.dot_baseline::<S>(&group.weights);
        let mut v_thalamic = group.v_thalamic;
        for (index, &row) in order.iter().enumerate() {
            let (RowInfo { a_th, label, .. }, row) = (row_info[row as usize], rows.row(row));
            let stored = row.dot_deltas::<S>(&group.weights).decay(v_scale);
            let sums = base.add_scaled::<S>(pending, row.dot).add_scaled::<S>(stored, 1.0);
            let (targets, score) = (group.targets(label), scores.get_mut(index));
            let steps = rates.compute_step::<S>(sums, a_th, targets, &mut v_thalamic, score);

            pending = pending.decay(rates.retention).add_scaled::<S>(steps, 1.0);
            base = base.decay(rates.retention).add_scaled::<S>(steps, norm_squared + row.dot);
            v_scale *= rates.retention;
            if v_scale < MIN_DECAY {
                group.weights.iter_mut().for_each(|pair| *pair = pair.decay(v_scale));
                v_scale = 1.0;
            }
            let (steps, weights) = (steps.decay(1.0 / v_scale), &mut group.weights[..]);
            for (&input, &delta) in row.inputs.iter().zip(row.deltas) {
                weights[input as usize] = weights[input as usize].add_scaled::<S>(steps, delta);
            }
        }
        for (pair, &input) in group.weights.iter_mut().zip(rows.baseline) {
            *pair = pair.decay(v_scale).add_scaled::<S>(pending, input);
        }
        group.v_thalamic = v_thalamic;
    }
}

kernel! {
    pub fn accumulate_errors[_simd: S](
        group: &'a Group,
        rows: &'a SparseRows<'a>,
        row_info: &'a [RowInfo],
        order: &'a [u32],
        config: &'a RuleConfig,
        errors: &'a mut PerClass,
    ) {
        let (base, mut totals) = (rows.dot_baseline::<S>(&group.weights), *errors);
        for &row in order {
            let RowInfo { a_th, label, weight } = row_info[row as usize];
            let sums = base.add_scaled::<S>(rows.row(row).dot_deltas::<S>(&group.weights), 1.0);
            let net = per_class(|c| sums.amygdala[c] - sums.orbitofrontal[c]);
            let mut outputs = mul_add::<S>(net, group.v_thalamic, a_th);
            activate::<S>(config.activation, &mut outputs);
            totals = mul_add::<S>(totals, group.squared_errors(outputs, label), weight);
        }
        *errors = totals;
    }
}
