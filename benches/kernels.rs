//! Each hot kernel on one thread, at every SIMD level:
//! `cargo bench --features probes --bench kernels`.
//!
//! An element is one floating-point operation, so `Gelem/s` equals GFLOP/s. `peak` is faer's large
//! f32 matrix product at the highest SIMD level. Only f32 multiply-adds can match it: a distance
//! instruction does fewer operations, and f64 has half the lanes. For the tree and loss kernels,
//! the benchmark name ends with the unit of an element.

use std::hint::black_box;

use belrs::linalg::{Block, Cholesky};
use belrs::simd::histogram::{self, GROUP_WIDTH, PackedGradient, RowMajorBins, SplitScanConfig};
use belrs::simd::{
    self, BinEdges, Centers, CoefficientView, Metric, RowRouter, SparseCenters, Split, TILE_ROWS,
};
use belrs::{LogLoss, Loss, SquaredError, Targets};
use criterion::measurement::WallTime;
use criterion::{
    BatchSize, BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main,
};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use timing::configure_criterion;

#[path = "support/timing.rs"]
mod timing;

type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// A typical number of kernel centers, and one chunk of rows.
const CENTERS: usize = 384;
const ROWS: usize = 752;

fn measure<T>(group: &mut Group, name: &str, n_elements: usize, mut run: impl FnMut() -> T) {
    group.throughput(Throughput::Elements(n_elements as u64));
    group.bench_function(name, |bench| bench.iter(&mut run));
}

fn hash_f32(row: usize, column: usize) -> f32 {
    ((row * 7919 + column * column) as f32).sin()
}

fn bench_peak(criterion: &mut Criterion) {
    const N: usize = 1024;
    let (factor, mut product) = (Mat::from_fn(N, N, hash_f32), Mat::zeros(N, N));
    measure(&mut criterion.benchmark_group("peak"), "faer matmul", 2 * N * N * N, || {
        matmul(black_box(&mut product), Accum::Replace, &factor, &factor, 1.0, Par::Seq)
    });
}

fn bench_distances(group: &mut Group) {
    for n_inputs in [8, 64] {
        let points = Block::from_fn(ROWS, n_inputs, hash_f32);
        let centers = Centers::new(n_inputs, points.rows(0..CENTERS).iter());
        let mut out = Block::zeros(ROWS, CENTERS);
        // A subtraction and a multiply-add; a maximum and an addition.
        for (metric, flops) in [(Metric::SquaredEuclidean, 3), (Metric::Manhattan, 2)] {
            let name = format!("distances, {metric:?}, {n_inputs} inputs");
            measure(group, &name, flops * ROWS * CENTERS * n_inputs, || {
                simd::compute_distances(metric, points.view(), &centers, out.view_mut())
            });
        }
    }
}

/// Only the nonzero inputs count toward the throughput.
fn bench_sparse_distances(group: &mut Group) {
    const INPUTS: usize = 512;
    const NONZERO_INTERVAL: usize = 32;
    let element = |row, input| {
        hash_f32(row, input) * f32::from(row % NONZERO_INTERVAL == input % NONZERO_INTERVAL)
    };
    let points = Block::from_fn(ROWS, INPUTS, element);
    let centers = Centers::new(INPUTS, points.rows(0..CENTERS).iter());
    let mut out = Block::zeros(ROWS, CENTERS);
    for (metric, flops) in [(Metric::SquaredEuclidean, 3), (Metric::Manhattan, 4)] {
        let sparse = SparseCenters::new(metric, &centers).unwrap();
        let name = format!("sparse distances, {metric:?}");
        measure(group, &name, flops * ROWS * CENTERS * INPUTS / NONZERO_INTERVAL, || {
            sparse.compute_distances(points.view(), out.view_mut())
        });
    }
}

fn bench_products(group: &mut Group) {
    let design = Block::from_fn(CENTERS, ROWS, hash_f32);
    // One output, a few classes, and a slice of the Gram matrix.
    for count in [1, 6, 96] {
        let flops = 2 * CENTERS * ROWS * count;
        let mut dots = vec![0.0; CENTERS * count];
        measure(group, &format!("add_dot_products, {count} rows"), flops, || {
            simd::add_dot_products(design.view(), design.rows(0..count), &mut dots, count)
        });
        let (matrix, mut sums) =
            (Block::from_fn(count, CENTERS, hash_f32), Block::zeros(count, ROWS));
        let coefficients = CoefficientView::from_sum_major(matrix.view());
        measure(group, &format!("add_matrix_product, {count} sums"), flops, || {
            simd::add_matrix_product(coefficients, design.view(), sums.view_mut())
        });
    }

    let terms: Vec<_> = (0..64).map(|row| (row, hash_f32(row, 1))).collect();
    let mut sum = Block::zeros(1, ROWS);
    measure(group, "add_scaled_rows", 2 * terms.len() * ROWS, || {
        simd::add_scaled_rows(design.view(), &terms, sum.row_mut(0))
    });

    // A linear model's output layer: 64 rows, 256 inputs and 12 classes.
    let inputs = Block::from_fn(64, 256, |row, input| f64::from(hash_f32(row, input)));
    let mut scores = vec![0.0; 64 * 12];
    measure(group, "add_dot_products, f64", 2 * 256 * scores.len(), || {
        simd::add_dot_products(inputs.view(), inputs.rows(0..12), &mut scores, 12)
    });
}

fn bench_cholesky(group: &mut Group) {
    let matrix = Block::from_fn(CENTERS, CENTERS, |a, b| 1.0 / (1 + a.abs_diff(b)) as f32);
    let factorize = || {
        let mut factor = Cholesky::default();
        factor.extend(&matrix).unwrap();
        factor
    };
    measure(group, "factorize", CENTERS.pow(3) / 3, factorize);

    let factor = factorize();
    let (columns, vectors) =
        (Block::from_fn(CENTERS, ROWS, hash_f32), Block::from_fn(6, CENTERS, hash_f32));
    group.throughput(Throughput::Elements((CENTERS * CENTERS * ROWS) as u64));
    group.bench_function("solve_lower_columns", |bench| {
        let solve = |columns: &mut Block<f32>| factor.solve_lower_columns(columns.view_mut());
        bench.iter_batched_ref(|| columns.clone(), solve, BatchSize::PerIteration);
    });
    group.throughput(Throughput::Elements((2 * CENTERS * CENTERS * vectors.n_rows()) as u64));
    group.bench_function("solve", |bench| {
        let solve = |vectors: &mut Block<f32>| factor.solve(vectors.view_mut());
        bench.iter_batched_ref(|| vectors.clone(), solve, BatchSize::PerIteration);
    });
}

fn hash_u8(row: usize, column: usize) -> u8 {
    (hash_f32(row, column).to_bits() >> 3) as u8
}

fn bench_binning(group: &mut Group) {
    let values = Vec::from_iter((0..TILE_ROWS).map(|row| hash_f32(row, 1).into()));
    let mut bins = [0; TILE_ROWS];
    for count in [1, 15, 60, BinEdges::MAX_COUNT] {
        let edges = Vec::from_iter((0..count).map(|edge| 2.0 * edge as f64 / count as f64 - 1.0));
        let edges = BinEdges::new(&edges, 0);
        let name = format!("find_bins, {count} edges, values");
        measure(group, &name, TILE_ROWS, || simd::find_bins(&edges, black_box(&values), &mut bins));
    }
}

fn bench_routing(group: &mut Group) {
    const FEATURES: usize = 32;
    let split = |index: usize| Split {
        feature: u32::from(hash_u8(index, 1)) % FEATURES as u32,
        leaf: index as u8 / 2,
        low: hash_u8(index, 2),
        high: u8::MAX,
    };
    let splits = Vec::from_iter((0..31).map(split));
    for n_tiles in [1, 4] {
        let bins = Block::from_fn(n_tiles * FEATURES, TILE_ROWS, hash_u8);
        let mut leaves = vec![[0; TILE_ROWS]; n_tiles];
        let name = format!("route_rows, {n_tiles} tiles, splits x rows");
        measure(group, &name, splits.len() * n_tiles * TILE_ROWS, || {
            simd::route_rows(&splits, bins.view().as_slice().as_chunks().0, &mut leaves)
        });
    }
    let router = RowRouter::new(&[&splits[..]; 256], FEATURES);
    let bins = Vec::from_iter((0..FEATURES).map(|feature| hash_u8(feature, 3)));
    let mut leaves = vec![0; router.n_leaves()];
    measure(group, "find_leaves, one row, trees", leaves.len(), || {
        router.find_leaves(black_box(&bins), &mut leaves)
    });
}

fn bench_histograms<T: PackedGradient>(group: &mut Group, gradient: T) {
    const N_ROWS: usize = 4096;
    let (table, rows) = (Block::from_fn(N_ROWS, 64, hash_u8), Vec::from_iter(0..N_ROWS as u32));
    let table = RowMajorBins { indices: table.view().as_slice(), width: 64 };
    let (features, mut bins) =
        (std::array::from_fn(|lane| 7 * lane), vec![[0; GROUP_WIDTH]; N_ROWS]);
    histogram::gather_bins(table, &features, &rows, &mut bins);
    if T::WORDS == 1 {
        measure(group, "gather_bins, bins", N_ROWS * GROUP_WIDTH, || {
            histogram::gather_bins(table, &features, &rows, &mut bins)
        });
    }
    let (gradients, mut sums) = (vec![gradient; N_ROWS], [[T::zeroed(); GROUP_WIDTH]; 256]);
    let name = format!("accumulate_histogram, {} words, rows x features", T::WORDS);
    measure(group, &name, N_ROWS * GROUP_WIDTH, || {
        histogram::accumulate_histogram(&bins, &rows, &gradients, &mut sums)
    });
    let config = SplitScanConfig {
        ordered_mask: [-1; GROUP_WIDTH],
        first_bin_mask: [-1; GROUP_WIDTH],
        directions: None,
        l2_penalty: 1.0,
        min_hessian: 1.0,
    };
    let (uniform, mut total) = ([[gradient; GROUP_WIDTH]; 256], gradient);
    total.words_mut().iter_mut().for_each(|word| *word *= 256);
    let name = format!("find_best_splits, {} words, bins", T::WORDS);
    measure(group, &name, 256 * GROUP_WIDTH, || {
        histogram::find_best_splits(black_box(&uniform), total, &config)
    });
}

fn bench_losses(group: &mut Group) {
    for (n_classes, n_outputs) in [(1, 1), (2, 1), (6, 6)] {
        let (scores, weights) = (Block::from_fn(n_outputs, ROWS, hash_f32), vec![1.0; ROWS]);
        let scores = scores.view().as_slice();
        let targets = Vec::from_iter((0..ROWS).map(|row| (row % n_classes) as f32));
        let (mut negative_gradients, mut hessians) = (scores.to_vec(), scores.to_vec());
        measure(group, &format!("loss, {n_classes} classes, scores"), scores.len(), || {
            let targets = Targets { values: &targets, weights: &weights };
            let loss: &dyn Loss =
                if n_classes == 1 { &SquaredError } else { &LogLoss { n_classes } };
            loss.compute_derivatives(scores, targets, &mut negative_gradients, &mut hessians);
            loss.compute_loss(scores, targets)
        });
    }
}

fn bench_kernels(criterion: &mut Criterion) {
    for level in simd::available_levels() {
        simd::set_level(level).unwrap();
        let group = &mut criterion.benchmark_group(level);
        bench_distances(group);
        bench_sparse_distances(group);
        bench_products(group);
        bench_cholesky(group);
        bench_binning(group);
        bench_routing(group);
        let word = histogram::pack_word(3, -2);
        bench_histograms(group, [word; 1]);
        bench_histograms(group, [word; 2]);
        bench_histograms(group, [word; 4]);
        bench_losses(group);
    }
}

criterion_group!(name = benches; config = configure_criterion(); targets = bench_peak, bench_kernels);
criterion_main!(benches);
