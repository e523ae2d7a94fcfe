//! End-to-end fits on a table that needs every base learner.

use std::ops::ControlFlow;

use ndarray::{Array2, s};

use super::config::{Pathways, TrainingConfig};
use super::pipeline::fit;
use super::remote::merge;
use crate::data::{Dataset, Partitions, Source, State};
use crate::error::Error;
use crate::model::PathwayWeights;
use crate::parallel::Runner;
use crate::rng::Rng;

const LEVELS: [u32; 5] = [0, 0, 0, 0, 40];

/// Features, and targets that sum a linear, a sinusoidal, a step and a categorical effect.
fn make_table(n_rows: usize, seed: u64) -> (Array2<f64>, Vec<f64>) {
    let rng = &mut Rng::new(seed, 0);
    let values = Array2::from_shape_fn((n_rows, 5), |(_, column)| match LEVELS[column] {
        0 => rng.next_signed(),
        levels => rng.next_index(levels as usize) as f64,
    });
    let targets = values.outer_iter().map(|row| {
        row[0] + (3.0 * (row[1] + row[2])).sin() + f64::from(row[3] > 0.0) + row[4] % 2.0
    });
    let targets = targets.collect();
    (values, targets)
}

fn make_labels(targets: &[f64]) -> Vec<u32> {
    targets.iter().map(|&target| u32::from(target > 0.5) + u32::from(target > 1.5)).collect()
}

fn with_levels(data: crate::error::Result<Dataset>) -> Dataset {
    data.unwrap().with_levels(LEVELS.to_vec()).unwrap()
}

#[test]
fn validation_score_estimates_test_accuracy() {
    let ((values, targets), (test_values, test_targets)) =
        (make_table(2000, 0), make_table(4000, 1));
    let runner = &Runner::default();
    let classes = make_labels(&targets);
    let data = with_levels(Dataset::new(&values, &classes, 3, None));
    let fitted = fit((&data).into(), &TrainingConfig::default(), 0, runner).unwrap();
    let predicted = fitted.network.predict(&test_values, runner).unwrap();
    let n_correct = predicted
        .iter()
        .zip(make_labels(&test_targets))
        .filter(|(a, b)| **a == *b as usize)
        .count();
    let accuracy = n_correct as f64 / 4000.0;
    assert!(accuracy > 0.8, "{accuracy}");
    assert!((fitted.validation.unwrap().score - accuracy).abs() < 0.05);
}

#[test]
fn stacking_is_no_worse_than_any_single_learner() {
    let (values, targets) = make_table(2000, 0);
    let data = with_levels(Dataset::numeric(&values, &targets, None));
    let validate = |[direct, radial, trees]: [bool; 3]| {
        let config =
            TrainingConfig { pathways: Pathways { direct, radial, trees }, ..Default::default() };
        fit((&data).into(), &config, 0, &Runner::default()).unwrap().validation.unwrap()
    };
    let stacking = validate([true; 3]);
    assert!(stacking.score > 0.95, "{stacking:?}");
    for learner in 0..3 {
        let single = validate(std::array::from_fn(|other| other == learner));
        let PathwayWeights { direct, radial, trees } = single.pathways;
        assert_eq!([direct, radial, trees][learner], 1.0);
        // Stacking may select a single learner, with the same optimum up to rounding.
        assert!(stacking.loss <= single.loss * 1.0001, "{stacking:?} {single:?}");
    }
}

#[test]
fn model_is_independent_of_threads_and_partitions() {
    let (values, targets) = make_table(3000, 0);
    let fit_state = |source: Source, threads| {
        let runner = &Runner::new(Some(threads)).unwrap();
        State::from(fit(source, &TrainingConfig::default(), 7, runner).unwrap().network)
    };
    let run = &|request: &[u8]| {
        let responses = [0..1, 1..1, 1..1234, 1234..3000].map(|rows| {
            let partition = values.slice(s![rows.clone(), ..]);
            let data = with_levels(Dataset::numeric(&partition, &targets[rows.clone()], None));
            data.starting_at(rows.start as u64).answer(request, &Runner::default()).unwrap()
        });
        merge(&responses.each_ref().map(Vec::as_slice))
    };
    let whole = with_levels(Dataset::numeric(&values, &targets, None));
    let partitions = Partitions { run, levels: &LEVELS, class_rows: &[3000] };
    let expected = fit_state((&whole).into(), 1);
    assert!(fit_state((&whole).into(), 3) == expected);
    assert!(fit_state(Source::Remote(&partitions), 2) == expected);
}

#[test]
fn callback_cancels_long_search() {
    let (values, targets) = make_table(2000, 0);
    let data = with_levels(Dataset::numeric(&values, &targets, None));
    let runner = &Runner::default().reporting_to(&|_| ControlFlow::Break(()));
    let result = fit((&data).into(), &TrainingConfig::with_effort(1000.0), 0, runner);
    assert_eq!(result.err(), Some(Error::Cancelled));
}
