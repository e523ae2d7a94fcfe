//! Builds the network from the stacked learners.

use itertools::chain;
use ndarray::{Array2, Axis, array, concatenate};

use crate::learner::ReadoutBuilder;
use crate::model::{Background, BackgroundCandidate, Network, Weights};
use crate::preprocess::{Preprocessor, ScaledSample, Thalamic, TrainingSample};

pub fn build_background(sample: &TrainingSample, scaled_sample: &ScaledSample) -> Background {
    let candidates = scaled_sample.rows.iter().map(|row| BackgroundCandidate {
        row: row.sample_index,
        class: scaled_sample.objective.class_index(row.target),
        target: row.target,
        weight: row.weight,
    });
    Background::new(sample.table, sample.levels, candidates)
}

pub fn build_network(
    preprocessor: Preprocessor,
    mut readout: ReadoutBuilder,
    sample: &TrainingSample,
) -> Network {
    readout.predictors.sort_by_key(|(predictor, _)| predictor.input());
    let (predictors, weights): (Vec<_>, Vec<_>) = readout.predictors.into_iter().unzip();
    // The thalamic term A_th, between the predictors' outputs and the bias, has weight 0.
    let last = Array2::from(Vec::from_iter(readout.bias.iter().map(|&bias| [0.0, bias])));
    let blocks = chain!([&readout.input_weights], &weights, [&last]).map(|block| block.view());
    let mut net = concatenate(Axis(1), &Vec::from_iter(blocks)).expect("each has a row per output");
    // Binary classes split one output, so that the difference of their scores is the log-odds.
    if sample.objective.is_classification() && net.nrows() == 1 {
        net = array![[-0.5], [0.5]] * net;
    }
    let weights = Weights::from_net_weights(net.as_standard_layout().view());
    Network::new(preprocessor.into(), predictors, weights, Thalamic::Max).with_link(sample.link)
}
