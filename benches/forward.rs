//! Prediction throughput on one thread, in rows per second: `cargo bench --bench forward`.

mod support;

use belrs::Runner;
use belrs::train;
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::Axis;
use support::{Problem, configure_criterion};

const SIZES: [[usize; 3]; 3] = [[2048, 4, 2], [2048, 32, 6], [2048, 256, 26]];

fn bench_forward(criterion: &mut Criterion) {
    let runner = &Runner::new(Some(1)).unwrap();
    for problem in SIZES.map(Problem::new) {
        let (data, mut group) = (&problem.dataset(), criterion.benchmark_group(problem.name()));
        for n_units in [0, 64, 512] {
            let config = train::TrainingConfig { n_units: Some(n_units), ..Default::default() };
            let network = train::fit(data.into(), &config, 0, runner).unwrap().network;
            for batch_size in [1, 2048] {
                let rows = problem.table.slice_axis(Axis(0), (..batch_size).into());
                let id = BenchmarkId::new(format!("forward, {n_units} centers"), batch_size);
                group.throughput(Throughput::Elements(batch_size as u64));
                group.bench_function(id, |bench| {
                    bench.iter(|| network.scores(&rows, runner).unwrap());
                });
            }
        }
    }
}

criterion_group!(name = benches; config = configure_criterion(); targets = bench_forward);
criterion_main!(benches);
