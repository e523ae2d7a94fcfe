//! Fit time of each trainer with default parameters, on every core: `cargo bench --bench fits`.

mod support;

use belrs::bel::rules::{self, Activation, Rule};
use belrs::bel::weights;
use belrs::{Dataset, FitResult, Result, Runner, Thalamic, train};
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use ndarray::{ArrayView1, s};
use support::{Problem, configure_criterion};

type Trainer = fn(&Dataset, &Runner) -> Result<FitResult>;

const SIZES: [[usize; 3]; 4] = [[150, 4, 3], [700, 9, 2], [200, 60, 2], [6000, 36, 6]];
const BELPR: rules::RuleConfig = rules::RuleConfig {
    rule: Rule::Belpr,
    alpha: None,
    beta: None,
    gamma: 0.001,
    n_epochs: 100,
    activation: Activation::Tanh,
    thalamic: Thalamic::Max,
};
const BELC: rules::RuleConfig = rules::RuleConfig { rule: Rule::Belc, gamma: 0.0, ..BELPR };
const TRAINERS: [(&str, Trainer); 4] = [
    ("cortex", |data, runner| {
        train::fit(data.into(), &train::TrainingConfig::default(), 0, runner)
    }),
    ("published", |data, runner| {
        weights::fit(
            data.into(),
            weights::SearchAlgorithm::Published,
            &weights::DEFAULT_CONFIG,
            0,
            runner,
        )
        .map(|result| result.fit)
    }),
    ("belpr", |data, runner| rules::fit(data, &BELPR, 0, runner)),
    ("belc", |data, runner| rules::fit(data, &BELC, 0, runner)),
];

fn bench_classifiers(criterion: &mut Criterion) {
    let problems = SIZES.map(Problem::new);
    for (name, fit) in TRAINERS {
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        for problem in &problems {
            let data = problem.dataset();
            group.bench_function(problem.name(), |bench| {
                bench.iter(|| fit(&data, &Runner::default()).unwrap());
            });
        }
    }
}

/// The target is a smooth function of the first columns, with the last as noise.
fn bench_regressor(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("regressor");
    group.sampling_mode(SamplingMode::Flat);
    for Problem { table, .. } in SIZES.map(Problem::new) {
        let target =
            |row: ArrayView1<f64>| (3.0 * row[0]).sin() + row[1] * row[2] + row[row.len() - 1];
        let targets = Vec::from_iter(table.outer_iter().map(target));
        let columns = table.slice(s![.., ..-1]);
        let data = &Dataset::numeric(&columns, &targets, None).unwrap();
        let name = format!("{} rows, {} columns", columns.nrows(), columns.ncols());
        let config = &train::TrainingConfig::default();
        let fit = || train::fit(data.into(), config, 0, &Runner::default()).unwrap();
        group.bench_function(name, |bench| bench.iter(fit));
    }
}

criterion_group!(name = benches; config = configure_criterion(); targets = bench_classifiers, bench_regressor);
criterion_main!(benches);
