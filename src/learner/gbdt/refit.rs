//! Refits the leaf values by one pass over all rows.

use std::ops::Range;

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::boosting::GbdtModel;
use super::monotonic::{list_feature_directions, project_leaf_values};
use super::params::{LEAF_LEARNING_RATE, LEAF_RIDGE};
use super::predictor::Forest;
use super::trees::Trees;
use crate::data::{Dataset, Pass, split_range};
use crate::error::Result;
use crate::learner::base::TrainingSet;
use crate::learner::gradient_pass::{BATCH_ROWS, GradientSums, LossContext, add_transposed};
use crate::learner::predictor::Predictor;
use crate::linalg::Block;
use crate::objective::Targets;
use crate::parallel::Runner;
use crate::preprocess::BinnedFeature;
use crate::simd::{TILE_ROWS, add_leaf_values, route_rows};

/// One pass computes each leaf's gradient. The trees are correlated, so they are updated in
/// sequence (Gauss-Seidel), and the sample estimates how earlier updates changed each gradient.
pub fn refit_leaves(model: &mut GbdtModel, data: &TrainingSet, runner: &Runner) -> Result<()> {
    let (forest, intercepts) = (&mut model.forest, &data.sample.intercepts);
    let n_inputs = data.preprocessor.n_inputs();
    let pass = LeafGradientPass {
        loss_context: LossContext::new(data.sample),
        trees: forest.trees.clone(),
        features: std::mem::take(&mut model.features_by_subfold),
        base_scores: intercepts.clone(),
        row_nanoseconds: 2
            * (20 + n_inputs + n_inputs / 32 + forest.estimated_nanoseconds_per_row()),
    };
    let sums = data.source.run(&pass, runner)?;

    let (sample, n_outputs) = (data.sample, intercepts.len());
    let (stride, width) = (sample.n_rows().next_multiple_of(TILE_ROWS), forest.features.len());
    let mut bins = Block::zeros(stride / TILE_ROWS * width, TILE_ROWS);
    let bins = bins.view_mut().into_slice().as_chunks_mut::<TILE_ROWS>().0;
    let tiles = split_range(0..sample.n_rows(), TILE_ROWS).zip(bins.chunks_mut(width));
    runner.map(tiles, 3 * stride * width, |(rows, bins)| {
        BinnedFeature::find_bins(&forest.features, sample.table, rows, bins);
        Ok(())
    })?;
    let mut leaves = vec![[0; TILE_ROWS]; stride / TILE_ROWS];
    let mut scores: Vec<_> =
        intercepts.iter().flat_map(|&score| std::iter::repeat_n(score, stride)).collect();
    let mut values = [0.0; 256];
    for (splits, leaf_range) in forest.trees.iter() {
        route_rows(splits, bins, &mut leaves);
        for (output, scores) in scores.chunks_mut(stride).enumerate() {
            for (value, leaf) in values.iter_mut().zip(leaf_range.clone()) {
                *value = forest.trees.leaf_values[leaf * n_outputs + output];
            }
            add_leaf_values(&values, leaves.as_flattened(), scores);
        }
    }
    let sample_weight: f64 = sample.weights.iter().map(|&weight| f64::from(weight)).sum();
    let scale = (sums.weight / sample_weight) as f32;
    let mut targets = sample.targets.clone();
    let mut weights: Vec<_> = sample.weights.iter().map(|weight| weight * scale).collect();
    targets.resize(stride, 0.0);
    weights.resize(stride, 0.0);
    let (mut deltas, mut hessians) = (scores.clone(), scores.clone());
    let targets = Targets { values: &targets, weights: &weights };
    sample.objective.compute_derivatives(&scores, targets, &mut deltas, &mut hessians);
    deltas.fill(0.0);
    let mut trees = forest.trees.clone();
    let (rate, ridge) = (LEAF_LEARNING_RATE, LEAF_RIDGE);
    let (directions, mut curvatures) = (
        list_feature_directions(&forest.features, &|column| {
            sample.constraints.get_direction(column)
        }),
        [0.0; 256],
    );
    for (splits, leaf_range) in forest.trees.iter() {
        route_rows(splits, bins, &mut leaves);
        for (output, deltas, hessians) in
            izip!(0.., deltas.chunks_mut(stride), hessians.chunks(stride))
        {
            let mut leaf_sums = [[[0.0f32; 2]; 256]; 4];
            let rows = izip!(leaves.as_flattened(), &*deltas, hessians);
            for (row, (leaf, delta, hessian)) in rows.enumerate() {
                let leaf_sums = &mut leaf_sums[row % 4][usize::from(*leaf)];
                *leaf_sums = [leaf_sums[0] + hessian * delta, leaf_sums[1] + hessian];
            }
            for (leaf, first) in leaf_range.clone().enumerate() {
                let index = first * n_outputs + output;
                let [correction, hessian] =
                    [0, 1].map(|i| leaf_sums.iter().map(|lane| lane[leaf][i]).sum::<f32>());
                let remaining = sums.negative_gradients[index] as f32 - correction;
                curvatures[leaf] = hessian + ridge * scale;
                values[leaf] = trees.leaf_values[index]
                    + (rate * remaining / curvatures[leaf]).clamp(-rate, rate);
            }
            project_leaf_values(splits, &directions, &curvatures, &mut values[..leaf_range.len()]);
            for (value, leaf) in izip!(&mut values, leaf_range.clone()) {
                *value -=
                    std::mem::replace(&mut trees.leaf_values[leaf * n_outputs + output], *value);
            }
            add_leaf_values(&values, leaves.as_flattened(), deltas);
        }
        runner.check_cancelled()?;
    }
    *forest = Forest::new(forest.features.clone(), trees, n_outputs);
    for (chunk, scores) in data.scaled_sample.chunks.iter().zip(&mut model.scores) {
        for (scores, deltas) in scores.view_mut().iter().zip(deltas.chunks(stride)) {
            for (score, row) in izip!(scores, &data.scaled_sample.rows[chunk.rows.clone()]) {
                *score += deltas[row.sample_index as usize];
            }
        }
    }
    Ok(())
}

/// Computes the negative gradients of the loss with respect to a forest's leaf values.
#[derive(Serialize, Deserialize)]
pub struct LeafGradientPass {
    pub loss_context: LossContext,
    pub trees: Trees,
    /// By subfold.
    pub features: Vec<Vec<BinnedFeature>>,
    pub base_scores: Vec<f32>,
    pub row_nanoseconds: usize,
}

impl Pass for LeafGradientPass {
    const NAME: &str = "LeafGradient";
    type Statistic = GradientSums;

    fn estimate_cost(&self, _: &Dataset) -> (usize, usize) {
        (self.row_nanoseconds, 2 * self.trees.leaf_values.len())
    }

    fn summarize(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        runner: &Runner,
    ) -> Result<GradientSums> {
        let trees = &self.trees;
        let (n_outputs, n_leaves) = (self.base_scores.len(), trees.leaf_fractions.len());
        // Outputs x leaves, padded so that 256 values can be read from any leaf.
        let values = Block::from_fn(n_outputs, n_leaves + 256, |output, leaf| {
            trees.leaf_values.get(leaf * n_outputs + output).copied().unwrap_or(0.0)
        });
        let (mut leaf_sums, mut weight) = (Block::<f32>::zeros(n_outputs, n_leaves + 256), 0.0);
        let mut leaves = vec![[0; TILE_ROWS]; trees.split_ends.len() * BATCH_ROWS / TILE_ROWS];
        self.loss_context.for_each_batch(data, rows, &self.features, |batch, features| {
            let (stride, n_tiles) = (batch.targets.len(), batch.targets.len() / TILE_ROWS);
            let mut bins = Block::zeros(n_tiles * features.len(), TILE_ROWS);
            let bins = bins.view_mut().into_slice().as_chunks_mut::<TILE_ROWS>().0;
            let tiles = split_range(0..batch.rows.len(), TILE_ROWS);
            for (rows, bins) in tiles.zip(bins.chunks_mut(features.len())) {
                BinnedFeature::find_bins(features, batch, rows, bins);
            }
            let repeat = |&base: &f32| std::iter::repeat_n(base, stride);
            let mut scores: Vec<_> = self.base_scores.iter().flat_map(repeat).collect();
            for ((splits, leaf_range), leaves) in trees.iter().zip(leaves.chunks_mut(n_tiles)) {
                route_rows(splits, bins, leaves);
                for (scores, values) in scores.chunks_mut(stride).zip(values.view().iter()) {
                    let values =
                        values[leaf_range.start..].first_chunk().expect("values are padded");
                    add_leaf_values(values, leaves.as_flattened(), scores);
                }
            }
            let [mut neg_gradients, mut hessians] = [(); 2].map(|()| vec![0.0; scores.len()]);
            let (objective, targets) = (self.loss_context.objective, batch.get_targets(0..stride));
            objective.compute_derivatives(&scores, targets, &mut neg_gradients, &mut hessians);
            let starts = trees.iter().map(|(_, leaf_range)| leaf_range.start);
            let windows: Vec<_> = starts.zip(leaves.chunks(n_tiles)).collect();
            for (neg_gradients, leaf_sums) in
                neg_gradients.chunks(stride).zip(leaf_sums.view_mut().iter())
            {
                // Interleave four trees, to break the dependency between additions to the same
                // leaf.
                for trees in windows.chunks(4) {
                    let trees: [_; 4] = std::array::from_fn(|tree| match trees.get(tree) {
                        Some((start, leaves)) => (*start, &leaves.as_flattened()[..stride]),
                        None => (n_leaves, &trees[0].1.as_flattened()[..stride]),
                    });
                    for (row, value) in neg_gradients.iter().enumerate() {
                        for (start, leaves) in &trees {
                            leaf_sums[start + usize::from(leaves[row])] += value;
                        }
                    }
                }
            }
            weight += f64::from(crate::math::sum(&batch.weights));
            runner.check_cancelled()
        })?;
        let mut negative_gradients = vec![0.0; trees.leaf_values.len()];
        add_transposed(leaf_sums.view(), &mut negative_gradients);
        Ok(GradientSums { weight, losses: Vec::new(), negative_gradients })
    }
}
