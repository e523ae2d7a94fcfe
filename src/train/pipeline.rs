//! The steps of a fit.

use std::sync::Arc;

use super::column_storage::ColumnStorage;
use super::config::{Pathways, Task, TrainingConfig};
use super::extension::Extension;
use super::loading::{LoadedData, SparseRowReader};
use super::params::SCALE_TWEEDIE_POWER;
use super::trainer::{TableFit, Trainer, TrainingTable};
use crate::bel::solve_least_squares;
use crate::data::{Dataset, MonotonicConstraints, Source, Table};
use crate::error::{Result, check_range, check_size};
use crate::feature_search::SearchResult;
use crate::model::{FitResult, Network, stack_histories};
use crate::objective::{ObjectiveConfig, Tweedie};
use crate::parallel::Runner;
use crate::preprocess::{ExtendedTable, TrainingSample, build_layout};
use crate::rng::Rng;
use crate::validation::ValidatedRow;

/// The maximum number of kernel centers.
const MAX_UNITS: usize = 4096;
/// With more classes, the kernel weights of a given `n_units` would take minutes to fit.
const MAX_CLASSES_WITH_UNITS: usize = 512;

/// What one run of the learners fits.
struct Problem {
    objective: ObjectiveConfig,
    /// By column of the table.
    constraints: MonotonicConstraints,
    /// Whether it is the scale of another model's residuals, which gets only a few trees.
    is_scale_model: bool,
}

/// Fits a classifier, or a regressor by squared error if the targets are numeric.
pub fn fit(
    source: Source,
    config: &TrainingConfig,
    seed: u64,
    runner: &Runner,
) -> Result<FitResult> {
    fit_task(source, &Task::default(), config, seed, runner)
}

/// Like [`fit`], with the loss and the constraints of `task`.
pub fn fit_task(
    source: Source,
    task: &Task,
    config: &TrainingConfig,
    seed: u64,
    runner: &Runner,
) -> Result<FitResult> {
    check_range("effort", config.effort, 0.01..=1000.0)?;
    config.search.validate()?;
    let objective = match source.is_regression() {
        true => ObjectiveConfig::from_parameters(&task.loss)?,
        false => ObjectiveConfig::from_source(source),
    };
    let constraints = MonotonicConstraints::new(task.monotonic_directions, source)?;
    check_range(
        "n_units",
        config.n_units.unwrap_or(1),
        usize::from(!constraints.is_empty())..=MAX_UNITS,
    )?;
    if config.n_units == Some(0) {
        return solve_least_squares(source, seed, runner);
    }
    build_layout(source.levels()).validate(source)?;
    if config.n_units.is_some() {
        let what = "the number of classes with n_units set";
        check_size(
            what,
            source.n_classes(),
            MAX_CLASSES_WITH_UNITS,
            "leave n_units at its default",
        )?;
    }
    runner.begin_stage("reading", 1);
    let storage =
        &ColumnStorage::select(source, objective, &constraints, config.effort as f32, runner)?;
    let problem = &Problem { objective, constraints, is_scale_model: false };
    let fit_learners =
        |dense: Source| fit_learners((source, dense), storage, problem, config, seed, runner);
    let (fit, _) = match &storage.selection {
        Some(selection) => source.with_columns(selection, fit_learners),
        None => fit_learners(source),
    }?;
    fit.network.verify_monotonicity(&problem.constraints)?;
    Ok(fit)
}

/// Fits trees to the absolute residuals in `data`.
fn fit_scale_model(
    data: &Dataset,
    seed: u64,
    runner: &Runner,
) -> Result<(Network, Vec<ValidatedRow>)> {
    let objective = ObjectiveConfig::Tweedie(Tweedie::new(SCALE_TWEEDIE_POWER));
    let problem = &Problem { objective, constraints: Default::default(), is_scale_model: true };
    let storage = &ColumnStorage { selection: None, nonzeros_per_row: data.n_columns() };
    let pathways = Pathways { direct: false, radial: false, trees: true };
    let config = &TrainingConfig { pathways, detects_clusters: false, ..TrainingConfig::default() };
    let (fit, rows) =
        fit_learners((data.into(), data.into()), storage, problem, config, seed, runner)?;
    Ok((fit.network, rows))
}

/// `source` has the columns of `all_columns` that `storage` selects. A regression also returns
/// its out-of-fold predictions.
fn fit_learners(
    (all_columns, source): (Source, Source),
    storage: &ColumnStorage,
    problem: &Problem,
    config: &TrainingConfig,
    seed: u64,
    runner: &Runner,
) -> Result<(FitResult, Vec<ValidatedRow>)> {
    // Sample the rows and assign folds.
    let (objective, mut rng) = (problem.objective, Rng::new(seed, 0));
    let constraints = &problem.constraints;
    let sparse_reader =
        &SparseRowReader { source: all_columns, storage, objective, constraints, seed };
    let loaded = LoadedData::new(source, sparse_reader, config, runner)?;
    let statistics = &loaded.statistics;
    let mut raw_sample = loaded.to_raw_sample();
    // The rows of a scale model are distinct already.
    raw_sample.merges_duplicates &= !problem.is_scale_model;
    let fold_plan = config.make_fold_plan(raw_sample.groups.is_some(), seed);
    let sample =
        &TrainingSample::new(raw_sample, source, statistics, (objective, fold_plan), &mut rng)?
            .with_constraints(problem.constraints.select_columns(storage.selection.as_deref()));

    // Fit without constructed features, and search for those that predict the errors.
    let train_scale = &|data: &Dataset| fit_scale_model(data, seed, runner);
    let mut trainer = Trainer {
        loaded: &loaded,
        sparse_reader,
        config,
        seed,
        rng,
        runner,
        train_scale: (!problem.is_scale_model).then_some(train_scale as _),
        plan: None,
        sparse: None,
    };
    let selection = storage.selection.clone();
    let table = TrainingTable { source, sample, statistics, selection, n_constructed: 0 };
    let (mut fit, SearchResult { expressions, histories }) = trainer.fit_table(&table)?;
    if !expressions.is_empty() {
        let extended = fit_extended(&mut trainer, &table, Extension { expressions, fold_plan })?;
        if extended.losses.improves_on(&fit.losses) {
            fit = extended;
        }
    }
    let history = stack_histories(&Vec::from_iter(histories.iter().map(Vec::as_slice)));
    Ok((FitResult { history, ..fit.result }, fit.validated_rows))
}

/// Fits the rows and folds of `table` again, with the constructed columns of `extension`.
fn fit_extended(
    trainer: &mut Trainer,
    table: &TrainingTable,
    extension: Extension,
) -> Result<TableFit> {
    let TrainingTable { sample, selection, .. } = table;
    let (expressions, n_constructed) = (&extension.expressions, extension.expressions.len());
    let get_subfold = &|row: usize| sample.folds.subfolds[row];
    let rows = &ExtendedTable { table: sample.table, expressions, get_subfold: Some(get_subfold) };
    let (mut fit, _) = extension.extend_source(table.source, |source| {
        let statistics = &source.run(&trainer.loaded.statistics_pass, trainer.runner)?;
        let sample = &sample.with_table(rows, source.levels());
        let selection = selection.as_ref().map(|each| Arc::new(each.extend(n_constructed)));
        trainer.fit_table(&TrainingTable { source, sample, statistics, selection, n_constructed })
    })?;
    let mut expressions = extension.expressions;
    if let Some(selection) = selection {
        expressions
            .iter_mut()
            .for_each(|each| each.remap_columns(&|column| selection.columns[column]));
    }
    fit.result.network.expressions = expressions.into();
    Ok(fit)
}
