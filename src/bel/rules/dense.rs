//! The rules' inner loop on dense rows.

use pulp::Simd;

use super::config::RuleConfig;
use super::group::Group;
use super::rows::RowInfo;
use super::update::{GROUP_SIZE, PerClass, UpdateRule, WeightPair, activate, mul_add, per_class};
use crate::linalg::Block;
use crate::simd::{as_vectors, kernel};

/// Multiplies `v` by `retention`, adds `steps` times `inputs` to the weights, and returns the dot
/// products of the new weights with `next`.
#[inline(always)]
fn update_weights<S: Simd>(
    weights: &mut [WeightPair],
    retention: f64,
    steps: WeightPair,
    inputs: &[f64],
    next: &[f64],
) -> WeightPair {
    // Two accumulators hide the latency of the additions.
    let mut sums = [WeightPair::default(); 2];
    let chunks = inputs.as_chunks::<2>().0.iter().zip(next.as_chunks::<2>().0);
    for (pairs, (inputs, next)) in weights.as_chunks_mut::<2>().0.iter_mut().zip(chunks) {
        for (half, (pair, sum)) in pairs.iter_mut().zip(&mut sums).enumerate() {
            *pair = pair.decay(retention).add_scaled::<S>(steps, inputs[half]);
            *sum = sum.add_scaled::<S>(*pair, next[half]);
        }
    }
    sums[0].add_scaled::<S>(sums[1], 1.0)
}

kernel! {
    /// Software pipelining: the weights lag one update, which is applied during the next
    /// activation. The lagging update changes a row's sums by the step times the dot product of the
    /// two rows.
    pub fn train_rows[simd: S](
        group: &'a mut Group,
        rows: &'a Block<f64>,
        row_info: &'a [RowInfo],
        order: &'a [u32],
        config: &'a RuleConfig,
        scores: &'a mut [PerClass],
    ) {
        let rates = UpdateRule::new(config, group.n_inputs);
        let Some(&first) = order.first() else { return };
        let (mut inputs, mut v_thalamic) = (rows.row(first as usize), group.v_thalamic);
        let (mut old_retention, mut old_steps) = (1.0, WeightPair::default());
        let mut old_inputs = inputs;
        let mut sums =
            update_weights::<S>(&mut group.weights, old_retention, old_steps, old_inputs, inputs);
        for (index, &row) in order.iter().enumerate() {
            let RowInfo { a_th, label, .. } = row_info[row as usize];
            let (targets, score) = (group.targets(label), scores.get_mut(index));
            let steps = rates.compute_step::<S>(sums, a_th, targets, &mut v_thalamic, score);

            let next = rows.row(*order.get(index + 1).unwrap_or(&row) as usize);
            let mut dot = simd.splat_f64s(0.0);
            for (input, next) in as_vectors::<S, f64>(inputs).iter().zip(as_vectors::<S, f64>(next)) {
                dot = simd.mul_add_e_f64s(*input, *next, dot);
            }
            let stale =
                update_weights::<S>(&mut group.weights, old_retention, old_steps, old_inputs, next);
            sums = stale.decay(rates.retention).add_scaled::<S>(steps, simd.reduce_sum_f64s(dot));
            (old_retention, old_steps) = (rates.retention, steps);
            (old_inputs, inputs) = (inputs, next);
        }
        update_weights::<S>(&mut group.weights, old_retention, old_steps, old_inputs, inputs);
        group.v_thalamic = v_thalamic;
    }
}

kernel! {
    pub fn accumulate_errors[_simd: S](
        group: &'a Group,
        rows: &'a Block<f64>,
        row_info: &'a [RowInfo],
        order: &'a [u32],
        config: &'a RuleConfig,
        errors: &'a mut PerClass,
    ) {
        // Rows are independent here, so a tile of rows reuses each weight and hides latency.
        const TILE_ROWS: usize = 4;
        let mut totals = *errors;
        for order in order.chunks(TILE_ROWS) {
            let (mut inputs, mut outputs) = ([&[][..]; TILE_ROWS], [[0.0; GROUP_SIZE]; TILE_ROWS]);
            for (index, (inputs, outputs)) in inputs.iter_mut().zip(&mut outputs).enumerate() {
                let row = order[index.min(order.len() - 1)] as usize;
                *inputs = &rows.row(row)[..group.n_inputs];
                *outputs = per_class(|c| group.v_thalamic[c] * row_info[row].a_th);
            }
            for (input, pair) in group.weights[..group.n_inputs].iter().enumerate() {
                let net = per_class(|c| pair.amygdala[c] - pair.orbitofrontal[c]);
                for (outputs, inputs) in outputs.iter_mut().zip(inputs) {
                    *outputs = mul_add::<S>(*outputs, net, inputs[input]);
                }
            }
            activate::<S>(config.activation, outputs.as_flattened_mut());
            for (&row, outputs) in order.iter().zip(outputs) {
                let RowInfo { label, weight, .. } = row_info[row as usize];
                totals = mul_add::<S>(totals, group.squared_errors(outputs, label), weight);
            }
        }
        *errors = totals;
    }
}
