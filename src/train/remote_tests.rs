//! The statistics and sampling passes, on one partition and on several.

use ndarray::{Array2, s};

use super::merge;
use crate::Runner;
use crate::data::*;
use crate::preprocess::*;
use crate::rng::Rng;
use crate::validation::*;

const N_ROWS: usize = 40_000;
const LEVELS: [u32; 2] = [0, 6];
const CLASS_ROWS: [usize; 3] = [N_ROWS / 2 - 4, N_ROWS / 2, 4];

/// A numeric column with missing values, and a categorical column. The third class is rare.
struct Fixture {
    values: Array2<f64>,
    labels: Vec<u32>,
}

impl Fixture {
    fn new() -> Self {
        let rng = &mut Rng::new(0, 0);
        let values = Array2::from_shape_fn((N_ROWS, 2), |(row, column)| match column {
            0 if row % 100 == 99 => f64::NAN,
            0 => row as f64,
            _ => rng.next_index(6) as f64,
        });
        let labels = (0..N_ROWS as u32).map(|row| if row % 10_000 == 8 { 2 } else { row % 2 });
        Self { values, labels: labels.collect() }
    }

    /// Runs a pass on partitions that end at `ends`.
    fn run<P: Pass>(&self, ends: &[usize], pass: impl Fn(Source) -> P) -> P::Statistic {
        let runner = &Runner::default();
        let run = &|request: &[u8]| {
            let mut responses = Vec::new();
            for (&start, &end) in [0].iter().chain(ends).zip(ends) {
                let values = self.values.slice(s![start..end, ..]);
                let data = Dataset::new(&values, &self.labels[start..end], 3, None)?;
                let data = data.with_levels(LEVELS.to_vec())?.starting_at(start as u64);
                responses.push(data.answer(request, runner)?);
            }
            merge(&Vec::from_iter(responses.iter().map(Vec::as_slice)))
        };
        let source = Source::Remote(&Partitions { run, levels: &LEVELS, class_rows: &CLASS_ROWS });
        source.run(&pass(source), runner).unwrap()
    }
}

const PARTITION_ENDS: [&[usize]; 2] = [&[N_ROWS], &[0, 1, 9, 9, 25_001, N_ROWS]];

#[test]
fn column_statistics_count_each_row_once() {
    let rows = Fixture::new();
    let [whole, partitioned] = PARTITION_ENDS.map(|ends| {
        rows.run(ends, |source| ColumnStatisticsPass {
            objective: crate::objective::ObjectiveConfig::from_source(source),
            encoded_classes: Some(EncodedClasses(vec![2])),
            fold_plan: FoldPlanConfig::new(false, 0),
        })
    });
    assert_eq!(whole.category_sums[1].values, partitioned.category_sums[1].values);
    for ColumnStatistics { column_ranges, category_sums, .. } in [whole, partitioned] {
        let ColumnRange { low, high, n_missing, n_zeros, .. } = column_ranges[0];
        assert_eq!((low, high, n_missing, n_zeros), (0.0, (N_ROWS - 2) as f64, N_ROWS / 100, 1));
        let total =
            |offset: usize| category_sums[1].values[offset..].iter().step_by(2).sum::<f64>();
        assert_eq!((total(0), total(1)), (N_ROWS as f64, 4.0));
    }
}

#[test]
fn sample_preserves_class_weights_for_any_partitioning() {
    let rows = Fixture::new();
    let [whole, partitioned] =
        PARTITION_ENDS.map(|ends| rows.run(ends, |source| SamplingPass::new(source, 4000, 0)));
    assert_eq!(whole.records, partitioned.records);
    assert!(whole.records.len().abs_diff(4000) < 300);
    for (class, n_rows) in (0..).zip(CLASS_ROWS) {
        let class_rows = whole.records.iter().filter(|record| record.label == class);
        let weight: f64 = class_rows.map(|record| record.weight).sum();
        assert!((weight / n_rows as f64 - 1.0).abs() < 0.08, "class {class} has weight {weight}");
    }
}

#[test]
fn sample_keeps_rare_values_with_original_weight() {
    let rules = || vec![(0, RareValueRule::Numeric { mode: 0.0, other: 0.0, missing: 1.0 })];
    let sample = Fixture::new()
        .run(PARTITION_ENDS[1], |source| SamplingPass::new(source, 4000, 0).with_rules(rules()));
    let rows = sample.values.chunks(2).zip(&sample.records);
    let weights: Vec<_> =
        rows.filter(|(values, _)| values[0].is_nan()).map(|row| row.1.weight).collect();
    assert_eq!(weights, [1.0; N_ROWS / 100]);
}
