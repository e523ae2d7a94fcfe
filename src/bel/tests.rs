//! Tests of the published algorithms, through the crate's public interface.

use ndarray::Array2;

use super::rules::{self, Activation, Rule, RuleConfig, Stream};
use super::weights::{self, SearchAlgorithm};
use crate::data::{Dataset, Table, TestData};
use crate::error::Error;
use crate::model::Network;
use crate::parallel::Runner;
use crate::preprocess::Thalamic;

const BELPR: RuleConfig = RuleConfig {
    rule: Rule::Belpr,
    alpha: None,
    beta: None,
    gamma: 0.001,
    n_epochs: 20,
    activation: Activation::Tanh,
    thalamic: Thalamic::Max,
};

fn predict(network: &Network, table: &dyn Table) -> Array2<f64> {
    network.scores(table, &Runner::default()).unwrap()
}

fn assert_close(actual: Array2<f64>, expected: Array2<f64>) {
    let max_error = (actual - expected).fold(0.0, |max: f64, error| max.max(error.abs()));
    assert!(max_error < 1e-9, "{max_error}");
}

fn compute_accuracy(network: &Network, example: &TestData) -> f64 {
    let predicted = network.predict(&example.dense, &Runner::default()).unwrap();
    let correct = predicted.iter().zip(&example.labels).filter(|(a, b)| **a == **b as usize);
    correct.count() as f64 / predicted.len() as f64
}

#[test]
fn swarm_converges_closer_than_published_ga() {
    let (example, runner) = (TestData::new(400, 70), &Runner::default());
    let data = &example.make_dataset(&example.dense);
    let [published, swarm] = [SearchAlgorithm::Published, SearchAlgorithm::Swarm].map(|search| {
        weights::fit(data.into(), search, &weights::DEFAULT_CONFIG, 0, runner).unwrap()
    });
    assert!(published.excess_error > 1.0 && (0.0..0.1).contains(&swarm.excess_error));
    let exact = weights::solve_least_squares(data.into(), 0, runner).unwrap();
    for class in 0..3 {
        assert!(exact.history[[class, 0, 0]] <= swarm.fit.history[[class, 99, 0]]);
    }
    assert!(compute_accuracy(&swarm.fit.network, &example) > 0.95);
}

#[test]
fn rules_match_on_sparse_and_dense_rows() {
    let (example, runner) = (TestData::new(400, 70), &Runner::default());
    let sparse = example.as_sparse();
    for (rule, thalamic) in [(Rule::Belpr, Thalamic::Max), (Rule::Belc, Thalamic::Min)] {
        let config = RuleConfig { rule, thalamic, ..BELPR };
        let fit =
            |table| rules::fit(&example.make_dataset(table), &config, 0, runner).unwrap().network;
        let dense = fit(&example.dense);
        assert!(compute_accuracy(&dense, &example) > 0.9);
        assert_close(predict(&fit(&sparse), &sparse), predict(&dense, &example.dense));
    }
}

#[test]
fn stream_matches_one_epoch_and_resumes_exactly() {
    let (example, runner) = (TestData::new(200, 9), &Runner::default());
    let (data, table) = (&example.make_dataset(&example.dense), &example.dense);
    let first = Stream::new(&[0; 9], 3, 7).unwrap().partial_fit(data, &BELPR, runner).unwrap();
    let epoch = rules::fit(data, &RuleConfig { n_epochs: 1, ..BELPR }, 7, runner).unwrap();
    assert_close(predict(&first.to_network(), table), predict(&epoch.network, table));

    let resumed = Stream::resume(&first.to_network(), Some(first.export_state()), 7).unwrap();
    let [a, b] = [first, resumed].map(|stream| stream.partial_fit(data, &BELPR, runner).unwrap());
    assert_eq!(
        (predict(&a.to_network(), table), a.export_state()),
        (predict(&b.to_network(), table), b.export_state())
    );
}

#[test]
fn stream_rejects_mismatched_data_and_invalid_state() {
    let (example, runner) = (TestData::new(50, 9), &Runner::default());
    let stream = Stream::new(&[0; 9], 3, 0).unwrap();
    let other_classes = Dataset::new(&example.dense, &example.labels, 4, None).unwrap();
    assert!(matches!(stream.partial_fit(&other_classes, &BELPR, runner), Err(Error::Data(_))));
    assert!(stream.with_inputs(&[0], &[Some(9)]).is_err());
    let mut state = stream.export_state();
    state.inputs[[0, 0]] = f64::NAN;
    assert!(matches!(
        Stream::resume(&stream.to_network(), Some(state), 0),
        Err(Error::InvalidNetwork(_))
    ));
}
