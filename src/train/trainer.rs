//! One fit of the learners to the sampled rows, with or without constructed columns.

use std::sync::Arc;

use super::assembly::{build_background, build_network};
use super::config::TrainingConfig;
use super::conformal::{ScaleTrainer, calibrate_intervals, calibrate_sets};
use super::ensemble::Ensemble;
use super::loading::{LoadedData, SparseRowReader, absorb_offsets};
use super::oob_predictions::collect_oob_predictions;
use super::out_of_fold::{
    compute_balancing_shift, compute_metrics, list_validated_rows, match_total,
};
use super::params::MAX_ROWS_PER_RARE_CATEGORY;
use super::plan::TrainingPlan;
use crate::data::{ColumnSelection, RowSample, Source};
use crate::error::{Result, check_memory};
use crate::feature_search::{BaselineFit, Losses, SearchResult, search_features};
use crate::learner::{
    BaseLearner, GbdtLearner, InitialModel, KernelRidgeLearner, LinearLearner, SparseLinearLearner,
    TrainingSet, fit_sparse_linear,
};
use crate::model::{FitResult, Network, Validation};
use crate::objective::{InverseLink, Link};
use crate::parallel::Runner;
use crate::preprocess::params::MAX_ONE_HOT_CATEGORIES;
use crate::preprocess::{
    ColumnStatistics, SampleRow, ScaledSample, Scores, TrainingSample, build_layout, count_inputs,
    fit_preprocessor, fit_target_encodings,
};
use crate::rng::Rng;
use crate::validation::ValidatedRow;

/// The dense columns of one fit.
pub struct TrainingTable<'a> {
    pub source: Source<'a>,
    pub sample: &'a TrainingSample<'a>,
    pub statistics: &'a ColumnStatistics,
    pub selection: Option<Arc<ColumnSelection>>,
    /// How many of the last columns are constructed.
    pub n_constructed: usize,
}

pub struct TableFit {
    /// Without a history.
    pub result: FitResult,
    pub losses: Losses,
    /// A regression's out-of-fold predictions.
    pub validated_rows: Vec<ValidatedRow>,
}

/// Its fits score the same rows, so that their losses are comparable.
pub struct Trainer<'a> {
    pub loaded: &'a LoadedData<'a>,
    pub sparse_reader: &'a SparseRowReader<'a>,
    pub config: &'a TrainingConfig,
    pub seed: u64,
    pub rng: Rng,
    pub runner: &'a Runner<'a>,
    /// `None` if this is itself the scale model of a fit, which gets only a few trees.
    pub train_scale: Option<ScaleTrainer<'a>>,
    /// The first fit sets these, and the second reuses them.
    pub plan: Option<TrainingPlan>,
    pub sparse: Option<InitialModel>,
}

impl Trainer<'_> {
    /// Also searches for constructed features, unless `table` has some.
    pub fn fit_table(&mut self, table: &TrainingTable) -> Result<(TableFit, SearchResult)> {
        let Self { loaded, sparse_reader, config, seed, runner, .. } = *self;
        let TrainingTable { source, sample, statistics, ref selection, n_constructed } = *table;
        let (pathways, column_ranges, mut rng) =
            (config.pathways, &statistics.column_ranges, self.rng.clone());

        // Encode categories and scale the inputs.
        let layout = build_layout(source.levels());
        let target_encodings =
            &fit_target_encodings(sample, statistics, &loaded.encoded_classes, runner)?;
        let n_inputs = count_inputs(&layout, target_encodings);
        let mut plan = *self
            .plan
            .get_or_insert_with(|| TrainingPlan::new(sample, source.n_rows(), n_inputs, config));
        if self.train_scale.is_none() {
            plan.gbdt = plan.gbdt.for_scale_model();
        }
        check_memory("the learners", plan.estimated_bytes)?;
        let mut rows = sample.draw_rows(plan.n_scaled_rows, &mut rng);
        let (preprocessor, scaled) = &fit_preprocessor(
            sample,
            (layout, column_ranges),
            target_encodings,
            &mut rows,
            runner,
        )?;
        let scored_rows = select_scored_rows(&rows, plan.n_scored_rows);
        let data = TrainingSet {
            source,
            sample,
            scaled_sample: &ScaledSample::new(
                scaled,
                scored_rows,
                sample.objective,
                sample.folds.n_folds,
                runner,
            )?,
            preprocessor,
            column_ranges,
            target_encodings,
            selection: selection.as_deref(),
            is_subsampled: loaded.is_subsampled,
        };

        // The sparse linear model comes first, so that trees can start from its scores.
        let all_columns = sparse_reader.source;
        let fit_sparse =
            |rows: &RowSample| fit_sparse_linear(&data, rows, all_columns.levels(), seed, runner);
        if let (None, Some(rows), true) = (&self.sparse, &loaded.sparse_rows, pathways.direct) {
            self.sparse = Some(fit_sparse(rows)?);
        }
        let sparse = self.sparse.as_ref();
        let fit_one_hot = &|| {
            let mut rows = sparse_reader.read_rows(&sample.table_rows, runner)?;
            absorb_offsets(&mut rows.records, sparse_reader.objective, statistics);
            fit_sparse(&rows)
        };
        let mut learners = Vec::<Box<dyn BaseLearner>>::new();
        if pathways.direct {
            learners.push(Box::new(LinearLearner::new(data, &rows, plan.can_fit_scored_rows)));
        }
        if pathways.trees && plan.gbdt.base_config.max_rounds > 0 {
            learners.push(Box::new(GbdtLearner::new(data, plan.gbdt, seed, sparse)));
        }
        if let Some(model) = sparse {
            learners.push(Box::new(SparseLinearLearner::from_model(data, model)));
        } else if pathways.direct && has_rare_categories(all_columns) {
            learners.push(Box::new(SparseLinearLearner::deferred(data, fit_one_hot)));
        }
        if pathways.radial && (plan.can_fit_scored_rows || config.n_units.is_some()) {
            learners.push(Box::new(KernelRidgeLearner::new(data, plan.kernel_ridge, rng)));
        }
        runner.begin_stage("boosting", 1);
        let mut ensemble = Ensemble::fit(learners, &data, runner)?;
        if sample.objective.inverse_link() == InverseLink::Exponential {
            let scores = &ensemble.compute_scores(&data);
            ensemble.shift_scores(compute_balancing_shift(&data, statistics.targets, scores));
        }
        let scores = &ensemble.compute_scores(&data);
        let mut search = SearchResult::default();
        if self.train_scale.is_some() && n_constructed == 0 && config.search.max_features > 0 {
            let early_scores = &ensemble.compute_early_scores(&data, runner)?;
            let baseline = BaselineFit {
                sample,
                scaled_sample: data.scaled_sample,
                scores,
                early_scores,
                column_ranges,
            };
            search = search_features(baseline, &config.search, config.effort, seed, runner)?;
        }
        Ok((self.assemble_fit(table, &data, ensemble, scores)?, search))
    }

    /// Builds the network, and calibrates it on the out-of-fold `scores`.
    fn assemble_fit(
        &self,
        table: &TrainingTable,
        data: &TrainingSet,
        ensemble: Ensemble,
        scores: &Scores,
    ) -> Result<TableFit> {
        let (TrainingSet { sample, scaled_sample, preprocessor, .. }, runner) =
            (*data, self.runner);
        let oob_predictions = Some(collect_oob_predictions(sample, scaled_sample, scores));
        let [score, loss] = compute_metrics(data, scores);
        self.train_scale.inspect(|_| runner.set_best_loss(loss));
        let validation = Some(Validation {
            score,
            loss,
            pathways: ensemble.sum_pathway_weights(),
            has_clusters: sample.has_clusters,
        });
        let network =
            build_network(preprocessor.clone(), ensemble.export(preprocessor.n_inputs()), sample);
        let background = Some(build_background(sample, scaled_sample));
        let mut network =
            Network { selection: table.selection.clone(), ..network.with_background(background) };
        let (conformal, validated_rows) = match sample.link {
            Link::Softmax { .. } => (Some(calibrate_sets(scaled_sample, scores)), Vec::new()),
            Link::Regression(link) => {
                let rows = list_validated_rows(sample, scaled_sample, link, scores);
                network = match_total(data, network, &rows, runner)?;
                let n_columns = sample.levels.len() - table.n_constructed;
                let calibrate = |train| {
                    calibrate_intervals((data, n_columns), (&network, link), &rows, train, runner)
                };
                (self.train_scale.map(calibrate).transpose()?, rows)
            }
        };
        let history = Default::default();
        let result = FitResult {
            network,
            importances: None,
            history,
            validation,
            oob_predictions,
            conformal,
        };
        Ok(TableFit { result, losses: Losses::new(scaled_sample, scores), validated_rows })
    }
}

/// All `rows`, or else the last `n_rows`: the first were moved there by class, and are not random.
fn select_scored_rows(rows: &[SampleRow], n_rows: usize) -> Vec<SampleRow> {
    rows[rows.len().saturating_sub(n_rows)..].to_vec()
}

fn has_rare_categories(source: Source) -> bool {
    let min_count =
        (source.n_rows() / MAX_ROWS_PER_RARE_CATEGORY).max(MAX_ONE_HOT_CATEGORIES as usize);
    source.levels().iter().any(|&count| count as usize > min_count)
}
