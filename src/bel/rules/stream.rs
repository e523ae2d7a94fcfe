//! Incremental training of a learning rule, one batch at a time.

use ndarray::{Array1, Array2, Array3};
use pulp::Scalar;

use super::config::{DIVERGENCE_LIMIT, RuleConfig};
use super::dispatch::train_rows;
use super::group::Group;
use super::rows::RowReader;
use super::running_stats::{RunningStats, add_batch, build_preprocessor, compute_moments};
use super::trainer::{sample_row_order, split_classes};
use super::update::{GROUP_SIZE, activate};
use crate::bel::linear_network::{build_network, build_result};
use crate::bel::temperature::TemperatureEstimator;
use crate::data::{Dataset, Table};
use crate::error::{Error, Result, check_size};
use crate::model::{FitResult, Network, Weights};
use crate::objective::Link;
use crate::parallel::Runner;
use crate::preprocess::{Affine, FeatureLayout, Preprocessor, Thalamic, validate_layout_size};
use crate::rng::Rng;

/// The effective window, in rows, of the running errors and the temperature.
const RECENT_ROWS: f64 = 1000.0;
/// Maximum updates in a batch beyond its row count, whatever its sample weights.
const MAX_EXTRA_UPDATES: f64 = 1000.0;

/// The immutable state of a rule between batches, so a failed batch leaves it unchanged.
///
/// BELC's move toward its best weights is omitted, since it needs the error on all rows.
#[derive(Clone)]
pub struct Stream {
    layout: FeatureLayout,
    stats: Vec<RunningStats>,
    groups: Vec<Group>,
    thalamic: Thalamic,
    /// Classes without training rows, and the biases that suppress them until their first row.
    unseen_classes: Vec<(usize, f64)>,
    /// Each class's mean squared error on the recent rows, each measured before its update.
    errors: Vec<f64>,
    calibrator: TemperatureEstimator,
    seed: u64,
    n_rows: f64,
    total_weight: f64,
    n_updates: f64,
}

/// The state of a [`Stream`] that its network does not store.
#[derive(Debug, Clone, PartialEq)]
pub struct StreamState {
    /// For each input: minimum, maximum, mean, scaled variance, total weight and nonzero count.
    pub inputs: Array2<f64>,
    /// Each class's running mean squared error.
    pub errors: Array1<f64>,
    /// The row count, total weight, update count, and Fisher information of the temperature.
    pub totals: [f64; 4],
}

impl Stream {
    /// Zero weights. `levels` is as for [`Dataset::with_levels`].
    pub fn new(levels: &[u32], n_classes: usize, seed: u64) -> Result<Self> {
        if n_classes < 2 {
            return Err(Error::Data(format!("expected two or more classes, got {n_classes}")));
        }
        let layout = validate_layout_size(FeatureLayout::from_levels(levels), n_classes)?;
        let n_inputs = layout.n_inputs();
        Ok(Self {
            stats: vec![RunningStats::default(); n_inputs],
            groups: split_classes(n_classes).map(|range| Group::new(range, n_inputs)).collect(),
            layout,
            thalamic: Thalamic::Max,
            unseen_classes: Vec::new(),
            errors: vec![0.0; n_classes],
            calibrator: TemperatureEstimator::default(),
            seed,
            n_rows: 0.0,
            total_weight: 0.0,
            n_updates: 0.0,
        })
    }

    /// Resumes from a rule's network: exactly if `state` is given, and otherwise with statistics
    /// estimated from the network.
    pub fn resume(network: &Network, state: Option<StreamState>, seed: u64) -> Result<Self> {
        let invalid = || Error::InvalidNetwork("not a valid learning rule state".into());
        let mut stream = Self::new(&network.layout().levels, network.n_classes(), seed)?;
        if network.weights().orbitofrontal.ncols() != stream.stats.len() {
            return Err(invalid());
        }
        stream.groups.iter_mut().for_each(|group| group.import_weights(network.weights(), Some));
        let biases = network.weights().orbitofrontal_bias.iter().copied().enumerate();
        stream.unseen_classes = biases.filter(|&(_, bias)| bias != 0.0).collect();
        let Link::Softmax { temperature } = network.link else { return Err(invalid()) };
        (stream.thalamic, stream.calibrator) =
            (network.readout.thalamic, TemperatureEstimator::from_fitted(temperature));
        let Some(StreamState { inputs, errors, totals }) = state else {
            let Preprocessor {
                fill_values: fill, scaling: Affine { center: centre, scale }, ..
            } = &*network.preprocessor;
            for (input, column) in network.layout().source_columns().enumerate() {
                let is_category = stream.layout.levels[column] > 0;
                stream.stats[input] = RunningStats::from_scaling(
                    centre[input],
                    scale[input],
                    fill[input],
                    is_category,
                );
            }
            return Ok(stream);
        };
        if inputs.dim() != (stream.stats.len(), RunningStats::N_FIELDS)
            || errors.len() != stream.errors.len()
            || !errors.iter().chain(&totals).all(|value| (0.0..=f64::MAX).contains(value))
        {
            return Err(invalid());
        }
        for (input, fields) in stream.stats.iter_mut().zip(inputs.rows()) {
            *input = RunningStats::from_array(std::array::from_fn(|index| fields[index]))
                .ok_or_else(invalid)?;
        }
        [stream.n_rows, stream.total_weight, stream.n_updates, stream.calibrator.information] =
            totals;
        Ok(Self { errors: errors.to_vec(), ..stream })
    }

    /// The state that [`resume`](Self::resume) needs in addition to the network.
    pub fn export_state(&self) -> StreamState {
        let inputs: Vec<_> = self.stats.iter().map(|input| input.to_array()).collect();
        StreamState {
            inputs: inputs.into(),
            errors: self.errors.clone().into(),
            totals: [self.n_rows, self.total_weight, self.n_updates, self.calibrator.information],
        }
    }

    /// Remaps the stream to new `levels`, as when a column gains a category. `sources` holds each
    /// input's previous index, or `None` for a new input.
    pub fn with_inputs(&self, levels: &[u32], sources: &[Option<usize>]) -> Result<Self> {
        let Self { layout, mut groups, .. } = Self::new(levels, self.n_classes(), self.seed)?;
        let (n_old, n_new) = (self.stats.len(), layout.n_inputs());
        if sources.len() != n_new || sources.iter().flatten().any(|&source| source >= n_old) {
            return Err(Error::Data(format!(
                "sources must hold {n_new} optional indices below {n_old}, got {sources:?}"
            )));
        }
        let weights = self.weights();
        groups.iter_mut().for_each(|group| group.import_weights(&weights, |input| sources[input]));
        // A new category's indicator was 0 in every earlier row of its column.
        let mut zeros = vec![RunningStats::default(); levels.len()];
        for (source, column) in sources.iter().zip(layout.source_columns()) {
            if let Some(source) = source {
                zeros[column] = self.stats[*source].to_all_zeros();
            }
        }
        let remap = |(source, column): (&Option<usize>, usize)| {
            source.map_or(zeros[column], |index| self.stats[index])
        };
        let stats = sources.iter().zip(layout.source_columns()).map(remap).collect();
        Ok(Self { layout, groups, stats, ..self.clone() })
    }

    /// As for [`Dataset::with_levels`].
    pub fn levels(&self) -> &[u32] {
        &self.layout.levels
    }

    /// The number of classes.
    pub fn n_classes(&self) -> usize {
        self.errors.len()
    }

    /// Returns the stream after one pass over the shuffled rows of `data`; `n_epochs` is ignored.
    /// Sample weights are normalized by their running mean over all batches.
    pub fn partial_fit(
        &self,
        data: &Dataset,
        config: &RuleConfig,
        runner: &Runner,
    ) -> Result<Self> {
        let actual = (data.n_classes(), data.category_counts());
        let expected = (self.n_classes(), self.levels());
        if actual != expected {
            return Err(Error::Data(format!(
                "(n_classes, levels) must be {expected:?}, got {actual:?}"
            )));
        }
        let [alpha, beta] = config.validate_rates(self.stats.len())?;
        check_size("the number of rows", data.n_rows(), u32::MAX as usize, "split the batch")?;
        let (mut next, n_rows) = (self.clone(), data.n_rows() as f64);
        if n_rows == 0.0 {
            return Ok(next);
        }
        let weight: f64 = (0..data.n_rows()).map(|row| data.weight(row)).sum();
        (next.n_rows, next.total_weight) = (self.n_rows + n_rows, self.total_weight + weight);
        let scale = (next.n_rows / next.total_weight).min((n_rows + MAX_EXTRA_UPDATES) / weight);
        if !scale.is_finite() {
            return Err(Error::Data(format!("sample weights sum to {weight:e}; rescale them")));
        }
        add_batch(&mut next.stats, &self.layout, data, scale, runner)?;
        let thalamus = build_preprocessor(&next.stats, self.layout.clone());
        next.thalamic = config.thalamic;
        next.unseen_classes.retain(|&(class, _)| data.class_counts()[class] == 0);

        let mut order = Vec::new();
        sample_row_order(&mut order, data, scale, &mut Rng::new(self.seed, self.n_rows as u64));
        let reader = RowReader::new(data, &thalamus, config.thalamic);
        for rows in order.chunks(reader.block_rows()) {
            next.train_block(&reader, rows, config)?;
            runner.check_cancelled()?;
        }
        match next.groups.iter().all(|group| group.is_within(DIVERGENCE_LIMIT)) {
            true => Ok(next),
            false => Err(Error::Diverged { epoch: 1, alpha, beta }),
        }
    }

    fn train_block(&mut self, reader: &RowReader, rows: &[u32], config: &RuleConfig) -> Result<()> {
        let scaled = reader.read(rows.iter().map(|&row| row as usize))?;
        let order: Vec<_> = (0..rows.len() as u32).collect();
        let mut by_group = vec![[0.0; GROUP_SIZE]; self.groups.len() * rows.len()];
        for (group, scores) in self.groups.iter_mut().zip(by_group.chunks_exact_mut(rows.len())) {
            train_rows(group, &scaled, &order, config, scores);
        }
        // Each row was scored before its update, so these scores are out of sample.
        let mut scores = Vec::with_capacity(self.n_classes());
        for (index, row_info) in scaled.row_info.iter().enumerate() {
            scores.clear();
            for (group, group_scores) in self.groups.iter().zip(by_group.chunks_exact(rows.len())) {
                scores.extend_from_slice(&group_scores[index][..group.n_classes()]);
            }
            self.n_updates += 1.0;
            let n_recent = self.n_updates.min(RECENT_ROWS);
            self.calibrator.update(&scores, row_info.label, n_recent);
            activate::<Scalar>(config.activation, &mut scores);
            for (class, (error, output)) in self.errors.iter_mut().zip(&scores).enumerate() {
                let target = if class == row_info.label { 1.0 } else { -1.0 };
                *error += ((output - target).powi(2) - *error) / n_recent;
            }
        }
        Ok(())
    }

    fn weights(&self) -> Weights {
        let mut weights = Weights::zeros(self.n_classes(), self.stats.len());
        self.groups.iter().for_each(|group| group.export_weights(&mut weights));
        for &(class, bias) in &self.unseen_classes {
            weights.orbitofrontal_bias[class] = bias;
        }
        weights
    }

    /// Builds the current network.
    pub fn to_network(&self) -> Network {
        let thalamus = build_preprocessor(&self.stats, self.layout.clone());
        build_network(thalamus, self.weights(), self.thalamic)
            .with_temperature(self.calibrator.temperature)
    }

    /// The network, its importances, and a history of one entry: the recent error.
    pub fn to_fit_result(&self) -> FitResult {
        let (network, moments) = (self.to_network(), compute_moments(&self.stats, &self.layout));
        let history =
            Array3::from_shape_fn((self.n_classes(), 1, 1), |(class, ..)| self.errors[class]);
        build_result(network, &moments, history)
    }
}
