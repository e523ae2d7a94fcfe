//! Tests on a small network whose scores have a closed form.

use std::sync::Arc;

use ndarray::{Array2, array, s};

use super::{Network, Weights};
use crate::learner::gbdt::{Forest, Trees};
use crate::learner::kernel_ridge::{Kernel, KernelPredictor, KernelShape};
use crate::linalg::Block;
use crate::preprocess::{Affine, BinnedFeature, Binning, FeatureLayout, Preprocessor, Thalamic};
use crate::simd::{BinEdges, Centers, Split};
use crate::{Error, Runner, State};

/// Two inputs clipped to [-4, 4] and halved, one kernel center at the origin, and a stump on
/// `column 1 > 1`. The first class scores 0.
fn make_network() -> Network {
    let preprocessor = Preprocessor {
        layout: FeatureLayout::from_levels(&[0, 0]),
        fill_values: vec![2.0, 0.0],
        clip_range: Some([vec![-4.0; 2], vec![4.0; 2]]),
        scaling: Affine::from_spreads([(0.0, 2.0); 2].into_iter()),
        compression: None,
    };
    let kernel = Kernel {
        inputs: vec![0, 1],
        relevance_weights: vec![1.0; 2],
        shape: KernelShape::Exponential,
        inverse_length_scale: 1.0,
    };
    let kernel = KernelPredictor::new(kernel, Centers::new(2, Block::zeros(1, 2).view().iter()));
    let mut trees = Trees::default();
    let stump = Split { feature: 0, leaf: 0, low: 2, high: 2 };
    trees.push([stump].into_iter(), [-1.0, 1.0].into_iter(), &[0.5; 2]);
    let feature = BinnedFeature { column: 1, binning: Binning::Numeric(BinEdges::new(&[1.0], 0)) };
    let predictors =
        vec![Arc::new(kernel) as _, Arc::new(Forest::new(vec![feature], trees, 1)) as _];
    let weights = array![[0.0; 6], [1.0, -2.0, 3.0, 0.5, 0.0, 0.25]];
    let weights = Weights::from_net_weights(weights.view());
    Network::new(preprocessor.into(), predictors, weights, Thalamic::Max)
}

fn compute_expected_score(first: f64, second: f64) -> f64 {
    let kernel_value = (-(first.abs() + second.abs()) / 2.0).exp();
    first / 2.0 - second + 3.0 * kernel_value + if second > 1.0 { 0.5 } else { -0.5 } + 0.25
}

#[test]
fn scores_sum_all_predictors() {
    let rows = array![[0.0, 0.0], [1.0, 1.0], [-3.0, 1.5], [f64::NAN, -1.0], [1e300, -9.0]];
    let preprocessed = [[0.0, 0.0], [1.0, 1.0], [-3.0, 1.5], [2.0, -1.0], [4.0, -4.0]];
    let (network, runner) = (make_network(), &Runner::default());
    let (scores, probabilities) =
        (network.scores(&rows, runner).unwrap(), network.probabilities(&rows, runner).unwrap());
    for (row, [first, second]) in preprocessed.into_iter().enumerate() {
        let logit = compute_expected_score(first, second);
        assert!((scores[[row, 1]] - logit).abs() < 1e-5, "row {row}");
        assert!((probabilities[[row, 1]] - 1.0 / (1.0 + (-logit).exp())).abs() < 1e-5, "row {row}");
    }
    assert_eq!(network.predict(&rows, runner).unwrap(), [1, 1, 0, 1, 1]);
}

#[test]
fn scores_are_identical_across_batches_and_state_round_trip() {
    let rows =
        Array2::from_shape_fn((300, 2), |(row, column)| 5.0 * ((2 * row + column) as f64).sin());
    let runner = &Runner::default();
    let expected = make_network().scores(&rows, runner).unwrap();
    let loaded = Network::try_from(State::from(make_network())).unwrap();
    for batch in [0..1, 5..140, 299..300] {
        let batch = s![batch, ..];
        assert_eq!(loaded.scores(&rows.slice(batch), runner).unwrap(), expected.slice(batch));
    }
}

#[test]
fn absent_class_is_never_predicted() {
    let network = make_network().with_classes(&[true, false, true]).unwrap();
    let rows = array![[0.0, 0.0], [-3.0, 1.5]];
    assert_eq!(network.predict(&rows, &Runner::default()).unwrap(), [2, 0]);
}

#[test]
fn scores_rejects_invalid_table() {
    let get_error =
        |rows: Array2<f64>| make_network().scores(&rows, &Runner::default()).unwrap_err();
    assert_eq!(get_error(array![[0.0, f64::INFINITY]]), Error::Infinite { column: 1 });
    assert_eq!(get_error(array![[0.0]]).to_string(), "X has 1 columns, expected 2");
}
