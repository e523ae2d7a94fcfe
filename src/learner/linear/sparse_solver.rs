//! The sparse linear model, fitted to the surrogate losses by dual coordinate descent, whose
//! time is linear in the nonzero values.
//!
//! One model is fitted per validation fold, and the ridge decreases while their loss improves. The
//! exported model is fitted to all rows, since a rare column may be nonzero in only one fold.

use std::sync::Arc;

use itertools::{iproduct, izip};
use ndarray::Array2;

use super::dual_descent::{DualRow, DualSolver, N_LANES, NO_FOLD, Problem};
use super::params::{COST_PATH, EPOCHS_PER_COST, MIN_SPARSE_IMPROVEMENT};
use super::predictor::LinearPredictor;
use super::sparse_design::SparseDesign;
use crate::data::RowSample;
use crate::error::{Result, check_memory};
use crate::learner::base::{InitialModel, TrainingSet};
use crate::learner::fold_fit::calibrate_margins;
use crate::learner::stacking_model::StackingModel;
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::rng::Rng;
use crate::validation::Folds;

/// `rows` has all columns of the sample's rows, and of further rows of a subsampled table.
pub fn fit_sparse_linear(
    data: &TrainingSet,
    rows: &RowSample,
    levels: &[u32],
    seed: u64,
    runner: &Runner,
) -> Result<InitialModel> {
    let (sample, scaled_sample) = (data.sample, data.scaled_sample);
    let (surrogates, n_folds) = (sample.objective.make_surrogates(), sample.folds.n_folds);
    let (design, n_outputs) = (SparseDesign::new(rows, levels, surrogates.len()), surrogates.len());
    let (sample_rows, training_rows) = list_rows(data, rows, &design);
    let (n_rows, n_terms) = (training_rows.len(), design.terms.n_terms);
    // Problem `fold * n_outputs + output` holds out `fold`. The last `n_outputs` hold out no row.
    let n_problems = (n_folds + 1) * n_outputs;
    let n_solvers = n_problems.div_ceil(N_LANES);
    check_memory(
        "the sparse linear model",
        n_solvers * DualSolver::estimate_bytes(n_terms, n_rows)
            + 4 * n_outputs * (2 * n_terms + (n_folds + 3) * sample.n_rows()),
    )?;
    let estimated_nanoseconds = 2 * n_solvers * design.n_entries();
    let mut solvers = Vec::from_iter((0..n_solvers).map(|solver| {
        let problems = std::array::from_fn(|lane| {
            let problem = (solver * N_LANES + lane).min(n_problems - 1);
            let held_out_fold = (problem / n_outputs) as u8;
            Problem { surrogate: surrogates[problem % n_outputs], held_out_fold }
        });
        let rng = Rng::new(seed, u64::MAX - 1 - solver as u64);
        DualSolver::new(problems, n_terms + 1, n_rows, rng)
    }));
    let mean_squared_norm =
        training_rows.iter().map(|row| f64::from(row.squared_norm)).sum::<f64>() / n_rows as f64;

    let mut best = None::<(StackingModel, Block<f32>, Vec<f32>)>;
    for cost in COST_PATH {
        let tasks = solvers.iter_mut().enumerate();
        let margins =
            runner.map(tasks, EPOCHS_PER_COST * estimated_nanoseconds, |(index, solver)| {
                for _ in 0..EPOCHS_PER_COST {
                    solver.run_epoch(&design, &training_rows, cost / mean_squared_norm as f32);
                    runner.check_cancelled()?;
                }
                let folds = index * N_LANES / n_outputs..=((index + 1) * N_LANES - 1) / n_outputs;
                Ok(Vec::from_iter(sample_rows.iter().enumerate().map(|(row, &design_row)| {
                    let is_held_out = folds.contains(&sample.folds.fold_of_row(row));
                    solver.compute_margins(if is_held_out { design.row(design_row) } else { &[] })
                })))
            })?;
        let get_margin = |output: usize, row: usize| {
            let problem = sample.folds.fold_of_row(row) * n_outputs + output;
            margins[problem / N_LANES][row][problem % N_LANES]
        };
        let margins = scaled_sample
            .gather_scores(|output, row| get_margin(output, row.sample_index as usize));
        let calibration = calibrate_margins(&margins, scaled_sample, runner)?;
        let (loss, best_loss) =
            (calibration.loss, best.as_ref().map_or(f64::INFINITY, |best| best.0.loss));
        if loss < best_loss || best.is_none() {
            let problems = iproduct!(0..=n_terms, n_folds * n_outputs..n_problems);
            let weights = problems.map(|(term, problem)| {
                solvers[problem / N_LANES].get_weight(term, problem % N_LANES)
            });
            let scores = Block::from_fn(n_outputs, sample.n_rows(), get_margin);
            best = Some((calibration, scores, weights.collect()));
        }
        if loss > (1.0 - MIN_SPARSE_IMPROVEMENT) * best_loss {
            break;
        }
    }

    let (StackingModel { weights: scale, mut bias, .. }, mut scores, mut weights) =
        best.expect("the path is not empty");
    for (scores, bias) in izip!(scores.view_mut().iter(), &bias) {
        scores.iter_mut().for_each(|score| *score = scale[0] * *score + bias);
    }
    weights.iter_mut().for_each(|weight| *weight *= scale[0]);
    izip!(&mut bias, weights.split_off(n_terms * n_outputs)).for_each(|(bias, own)| *bias += own);
    let weights =
        Array2::from_shape_vec((n_terms, n_outputs), weights).expect("one per term and output");
    Ok(InitialModel {
        predictor: Arc::new(LinearPredictor::new(
            design.terms,
            weights * design.gains,
            design.moments,
        )),
        bias,
        scores,
    })
}

/// Each sample row's index in `rows`, and the rows to train on, with weights that average 1.
fn list_rows(
    data: &TrainingSet,
    rows: &RowSample,
    design: &SparseDesign,
) -> (Vec<usize>, Vec<DualRow>) {
    let sample = data.sample;
    let indices = Vec::from_iter(sample.table_rows.iter().map(|&index| rows.find_row(index)));
    let make_row = |index: usize, weight: f32, fold: usize| {
        let target = sample.link.encode_target(rows.records[index].target);
        let is_held_out = sample.folds.is_class_held_out(sample.objective.class_index(target));
        let squared_norm = design.row(index).iter().map(|entry| entry.1 * entry.1).sum();
        DualRow {
            index,
            squared_norm,
            target,
            weight,
            fold: if is_held_out { fold as u8 } else { NO_FOLD },
        }
    };
    let mut training: Vec<_> = if data.is_subsampled {
        let get_fold =
            |group| Folds::fold_of_subfold(sample.fold_plan.assign_subfold(group).into());
        let mut folds = Vec::from_iter(rows.records.iter().map(|record| get_fold(record.group)));
        indices
            .iter()
            .enumerate()
            .for_each(|(row, &index)| folds[index] = sample.folds.fold_of_row(row));
        izip!(0.., &rows.records, folds)
            .map(|(index, record, fold)| make_row(index, record.weight as f32, fold))
            .collect()
    } else {
        izip!(0.., &indices, &sample.weights)
            .map(|(row, &index, &weight)| make_row(index, weight, sample.folds.fold_of_row(row)))
            .collect()
    };
    training.retain(|row| row.weight > 0.0);
    let mean =
        training.iter().map(|row| f64::from(row.weight)).sum::<f64>() / training.len() as f64;
    training.iter_mut().for_each(|row| row.weight = (row.weight / mean as f32).max(1e-12));
    (indices, training)
}
