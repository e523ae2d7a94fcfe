//! The online learning rules BELPR and BELC, which update the weights after each row.

use std::ops::Range;

use super::config::{DIVERGENCE_LIMIT, MAX_HISTORY, Rule, RuleConfig};
use super::dispatch::{accumulate_errors, train_rows};
use super::group::Group;
use super::rows::{RowReader, ScaledRows};
use super::update::GROUP_SIZE;
use crate::bel::linear_network::{calibrate_network, fit_scaling};
use crate::data::{Dataset, Source, Table, split_range};
use crate::error::{Error, Result, check_range, check_size};
use crate::model::{FitResult, Weights, stack_histories};
use crate::parallel::Runner;
use crate::preprocess::FeatureLayout;
use crate::rng::Rng;

/// A table of up to this many values is scaled once; a larger one is read again in every epoch.
const MAX_CACHED_VALUES: usize = 1 << 24;

/// Trains each class's pair of units from zero weights. The classes are independent.
pub fn fit(data: &Dataset, config: &RuleConfig, seed: u64, runner: &Runner) -> Result<FitResult> {
    let source = Source::from(data);
    let layout = FeatureLayout::from_levels(source.levels()).validate(source)?;
    let (n_rows, n_inputs, n_classes) = (data.n_rows(), layout.n_inputs(), data.n_classes());
    config.validate_rates(n_inputs)?;
    check_range("n_epochs", config.n_epochs, 1..=MAX_HISTORY / n_classes)?;
    check_size("the number of rows", n_rows, u32::MAX as usize, "use GABEL")?;

    let thalamus = fit_scaling(source, layout, runner)?;
    let reader = &RowReader::new(data, &thalamus, config.thalamic);
    let is_small = n_rows * reader.values_per_row() <= MAX_CACHED_VALUES;
    let cache = is_small.then(|| reader.read(0..n_rows)).transpose()?;
    let trainer = Trainer { data, n_inputs, reader, config, cache, seed, runner };
    runner.begin_stage("learning", n_classes * config.n_epochs);
    let row_nanoseconds = 30 + n_classes * reader.values_per_row() / 8;
    let estimated_nanoseconds = (n_rows * config.n_epochs).saturating_mul(row_nanoseconds);
    let groups = split_classes(n_classes);
    let trained =
        runner.map(groups, estimated_nanoseconds, |classes| trainer.train_group(classes))?;

    let mut weights = Weights::zeros(n_classes, n_inputs);
    trained.iter().for_each(|(group, _)| group.export_weights(&mut weights));
    let curves: Vec<_> = trained.iter().flat_map(|(_, curves)| curves).map(Vec::as_slice).collect();
    let parts = (thalamus, weights, config.thalamic);
    calibrate_network(source, parts, stack_histories(&curves), seed, runner)
}

pub fn split_classes(n_classes: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    split_range(0..n_classes, n_classes.div_ceil(n_classes.div_ceil(GROUP_SIZE)))
}

/// Writes one epoch's shuffled row indices. Each row is repeated `weight * scale` times on average,
/// since scaling the step instead would diverge on rows with large weights.
pub fn sample_row_order(order: &mut Vec<u32>, data: &Dataset, scale: f64, rng: &mut Rng) {
    let (n_rows, mut cumulative) = (data.n_rows(), rng.next_f64());
    order.clear();
    if data.is_weighted() || scale != 1.0 {
        for row in 0..n_rows {
            cumulative += data.weight(row) * scale;
            order.resize(cumulative as usize, row as u32);
        }
    } else {
        order.extend(0..n_rows as u32);
    }
    rng.shuffle(order);
}

/// One class's mean squared error after each epoch.
type LossCurve = Vec<[f64; 1]>;

struct Trainer<'a> {
    data: &'a Dataset<'a>,
    n_inputs: usize,
    reader: &'a RowReader<'a>,
    config: &'a RuleConfig,
    cache: Option<ScaledRows<'a>>,
    seed: u64,
    runner: &'a Runner<'a>,
}

impl Trainer<'_> {
    fn train_group(&self, classes: Range<usize>) -> Result<(Group, Vec<LossCurve>)> {
        let (n_rows, n_inputs) = (self.data.n_rows(), self.n_inputs);
        let [alpha, beta] = self.config.resolve_rates(n_inputs);
        let total_weight: f64 = (0..n_rows).map(|row| self.data.weight(row)).sum();
        // All groups share the row order from RNG stream 0; each class also has its own stream.
        let mut shuffle_rng = Rng::new(self.seed, 0);
        let mut class_rngs: Vec<_> =
            classes.clone().map(|c| Rng::new(self.seed, c as u64 + 1)).collect();
        let mut group = Group::new(classes.clone(), n_inputs);
        let (mut best, mut min_errors) = (group.clone(), [f64::INFINITY; GROUP_SIZE]);
        let (mut order, mut curves) = (Vec::new(), vec![LossCurve::new(); classes.len()]);
        for epoch in 1..=self.config.n_epochs {
            sample_row_order(&mut order, self.data, n_rows as f64 / total_weight, &mut shuffle_rng);
            self.for_each_block(&order, |rows, order| {
                train_rows(&mut group, rows, order, self.config, &mut [])
            })?;
            if !group.is_within(DIVERGENCE_LIMIT) {
                return Err(Error::Diverged { epoch, alpha, beta });
            }
            order.clear();
            order.extend(0..n_rows as u32);
            let mut errors = [0.0; GROUP_SIZE];
            self.for_each_block(&order, |rows, order| {
                accumulate_errors(&group, rows, order, self.config, &mut errors)
            })?;
            for (lane, curve) in curves.iter_mut().enumerate() {
                curve.push([errors[lane] / total_weight]);
                if self.config.rule == Rule::Belc {
                    if errors[lane] < min_errors[lane] {
                        min_errors[lane] = errors[lane];
                        best.move_toward(&group, lane, 1.0);
                    }
                    group.move_toward(&best, lane, class_rngs[lane].next_f64());
                }
            }
            self.runner.add_progress(classes.len())?;
        }
        Ok((if self.config.rule == Rule::Belc { best } else { group }, curves))
    }

    /// Calls `visit` with scaled rows and indices into them, for each block of `order`.
    fn for_each_block(
        &self,
        order: &[u32],
        mut visit: impl FnMut(&ScaledRows, &[u32]),
    ) -> Result<()> {
        let size = self.reader.block_rows();
        if let Some(cache) = &self.cache {
            return order.chunks(64 * size).try_for_each(|order| {
                visit(cache, order);
                self.runner.check_cancelled()
            });
        }
        let positions: Vec<_> = (0..size as u32).collect();
        order.chunks(size).try_for_each(|order| {
            let scaled = self.reader.read(order.iter().map(|&row| row as usize))?;
            visit(&scaled, &positions[..order.len()]);
            self.runner.check_cancelled()
        })
    }
}
