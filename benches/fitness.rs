//! Throughput of the published fitness function (Eq. 9) on one thread, in individuals per second:
//! `cargo bench --bench fitness`.
//!
//! Runs many generations without crossover or mutation. The time includes selection and one pass
//! over the rows; only that pass depends on the row count.

mod support;

use belrs::Runner;
use belrs::bel::weights::{self, SearchAlgorithm::Published};
use belrs::optimize::GaConfig;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use support::{Problem, configure_criterion};

const N_CLASSES: usize = 2;
const SCORING_ONLY: GaConfig = GaConfig {
    n_generations: 1000,
    crossover_rate: 0.0,
    mutation_rate: 0.0,
    ..weights::DEFAULT_CONFIG
};

fn bench_fitness(criterion: &mut Criterion) {
    let runner = &Runner::new(Some(1)).unwrap();
    let mut group = criterion.benchmark_group("fitness");
    let n_evaluations = N_CLASSES * SCORING_ONLY.population_size * (SCORING_ONLY.n_generations + 1);
    group.throughput(Throughput::Elements(n_evaluations as u64));
    for n_columns in [4, 16, 64] {
        for n_rows in [200, 20_000] {
            let problem = Problem::new([n_rows, n_columns, N_CLASSES]);
            let data = &problem.dataset();
            let fit = || weights::fit(data.into(), Published, &SCORING_ONLY, 0, runner).unwrap();
            group.bench_function(problem.name(), |bench| bench.iter(fit));
        }
    }
}

criterion_group!(name = benches; config = configure_criterion(); targets = bench_fitness);
criterion_main!(benches);
