//! The GBDT learner: histogram gradient boosting, with one booster per validation fold.
//!
//! The boosters run in lockstep and stop early on their total validation loss. The model is their
//! average. Each leaf holds one value per output.

use super::binned_sample::BinnedSample;
use super::booster::Booster;
use super::boosting_data::{SharedBoostingState, count_boosters};
use super::config::BoostingConfig;
use super::forest_builder::{ForestBuilder, compute_leaf_fractions};
use super::params::{
    EARLY_SCORES_CHECKS, EARLY_STOPPING_CHECKS, KEPT_ROUNDS_FACTOR, MIN_LOG_LOSS_IMPROVEMENT,
    MIN_RELATIVE_IMPROVEMENT,
};
use super::predictor::Forest;
use crate::error::Result;
use crate::learner::base::{InitialModel, TrainingSet};
use crate::parallel::Runner;
use crate::preprocess::{BinnedFeature, Scores};
use crate::rng::Rng;
use crate::simd::histogram::PackedGradient;

/// The mean of the boosters. Its outputs are added to the initial scores.
pub struct GbdtModel {
    pub forest: Forest,
    /// For a subsampled table, the forest's features with encodings that omit each subfold.
    pub features_by_subfold: Vec<Vec<BinnedFeature>>,
    pub scores: Scores,
    /// The scores after [`EARLY_SCORES_CHECKS`], if later rounds improved on them.
    pub early_scores: Option<Scores>,
}

/// Returns `None` if no tree lowers the validation loss.
pub fn fit_boosters(
    data: &TrainingSet,
    initial: Option<&InitialModel>,
    config: &BoostingConfig,
    seed: u64,
    runner: &Runner,
) -> Result<Option<GbdtModel>> {
    let bins =
        BinnedSample::new(data.sample, data.column_ranges, data.target_encodings, config, runner)?;
    if bins.features.is_empty() {
        return Ok(None);
    }
    let run_boosting = match data.sample.objective.n_outputs().min(config.max_outputs) {
        1 => run_boosting::<[i64; 1]>,
        2 | 3 => run_boosting::<[i64; 2]>,
        _ => run_boosting::<[i64; 4]>,
    };
    run_boosting(data, initial, &bins, config, seed, runner)
}

fn run_boosting<T: PackedGradient>(
    data: &TrainingSet,
    initial: Option<&InitialModel>,
    bins: &BinnedSample,
    config: &BoostingConfig,
    seed: u64,
    runner: &Runner,
) -> Result<Option<GbdtModel>> {
    let sample = data.sample;
    let (shared, n_folds) = (
        &SharedBoostingState::new(data, &bins.features, initial, &mut Rng::new(seed, 0)),
        count_boosters(data),
    );
    let round_nanoseconds =
        n_folds * (2000 + sample.n_rows() * (2 + 2 * shared.n_outputs + bins.features.len() / 8));
    let mut boosters = runner.map(0..n_folds, round_nanoseconds, |fold| {
        // A subsampled table's encodings use so many rows that one fold's leakage is negligible.
        let matrix = bins.cross_fit((!data.is_subsampled).then_some(fold), &sample.folds.subfolds);
        let rng = Rng::new(seed, 1 + fold as u64);
        Ok(Booster::<T>::new(shared, (matrix, &bins.feature_kinds), config, fold, rng))
    })?;
    let mut best_loss: f64 = boosters.iter().map(Booster::compute_validation_loss).sum();
    let total_weight: f64 = boosters.iter().map(Booster::validation_weight).sum();
    let min_improvement = if !sample.objective.is_classification() {
        0.0
    } else {
        MIN_LOG_LOSS_IMPROVEMENT * total_weight
    };
    let validation_interval = (1.0 / config.learning_rate).round().max(1.0) as usize;
    let interval_nanoseconds = validation_interval * round_nanoseconds;
    let (mut best_rounds, mut n_rounds, mut n_failed_checks) = (0, 0, 0);
    let gather_scores = |scores: Vec<&[f32]>| {
        data.scaled_sample.gather_scores(|output, row| {
            scores[usize::from(row.fold) % n_folds]
                [output * shared.targets.len() + row.sample_index as usize]
        })
    };
    let (early_rounds, mut early_scores) = (EARLY_SCORES_CHECKS * validation_interval, None);
    while n_rounds < config.max_rounds && n_failed_checks < EARLY_STOPPING_CHECKS {
        let losses = runner.map(boosters.iter_mut(), interval_nanoseconds, |booster| {
            booster.save_scores_if(best_rounds == n_rounds);
            for _ in 0..validation_interval {
                booster.add_tree();
                runner.check_cancelled()?;
            }
            Ok(booster.compute_validation_loss())
        })?;
        n_rounds += validation_interval;
        if n_rounds == early_rounds {
            early_scores =
                Some(gather_scores(boosters.iter().map(|each| &each.updater.scores[..]).collect()));
        }
        let loss: f64 = losses.iter().sum();
        let has_improved = loss < best_loss * (1.0 - MIN_RELATIVE_IMPROVEMENT) - min_improvement;
        n_failed_checks = if has_improved { 0 } else { n_failed_checks + 1 };
        if loss < best_loss {
            (best_loss, best_rounds) = (loss, n_rounds);
        }
    }
    boosters.iter_mut().for_each(|booster| booster.save_scores_if(best_rounds == n_rounds));
    let scores = gather_scores(boosters.iter().map(|each| &each.best_scores[..]).collect());
    let early_scores = early_scores.filter(|_| best_rounds > early_rounds);
    let n_trees = ((best_rounds as f32 * KEPT_ROUNDS_FACTOR) as usize).min(n_rounds);
    runner.map(boosters.iter_mut(), n_trees * n_folds * sample.n_rows().min(1024), |booster| {
        if config.refits_leaves {
            booster.refit_leaves(n_trees, runner)?;
        }
        let tiles = booster.matrix.tiles();
        compute_leaf_fractions(&mut booster.trees, n_trees, tiles, sample.n_rows());
        Ok(())
    })?;
    let mut builder = ForestBuilder::default();
    for booster in &boosters {
        builder.add_trees(&booster.trees, n_trees, &bins.features, 1.0 / n_folds as f32);
    }
    let Some(forest) = builder.build(shared.n_outputs) else { return Ok(None) };
    let features_by_subfold =
        if data.is_subsampled { bins.cross_fit_features(&forest.features) } else { Vec::new() };
    Ok(Some(GbdtModel { forest, features_by_subfold, scores, early_scores }))
}
