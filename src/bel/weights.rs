//! GA-BEL's network as published: a GA evolves each class's weights and biases (Eq. 8 and 9).

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use itertools::izip;
use ndarray::{Array2, Array3, s};

use super::factorization::{FactorizationPass, TriangularFactor};
use super::linear_network::{calibrate_network, fit_scaling};
use super::published_operators::PublishedOperators;
use super::swarm_operators::SwarmOperators;
use crate::data::{Source, split_range};
use crate::error::{Error, Result, check_size};
use crate::linalg::{Block, Rows, RowsMut};
use crate::model::{FitResult, Weights, stack_histories};
use crate::optimize::{Fitness, GaConfig, GaResult, ga};
use crate::parallel::Runner;
use crate::preprocess::{FeatureLayout, Preprocessor, Thalamic};
use crate::rng::Rng;
use crate::simd::{SimdFloat, as_vectors, kernel};

/// The paper's parameters for the Breast Cancer dataset.
pub const DEFAULT_CONFIG: GaConfig = GaConfig {
    population_size: 200,
    n_generations: 100,
    crossover_rate: 0.8,
    mutation_rate: 0.03,
    n_iter_no_change: None,
};
/// Maximum elements in the triangular factor.
const MAX_FACTOR_SIZE: usize = 1 << 24;
/// Individuals evaluated per task.
const BLOCK_SIZE: usize = 104;
/// Rows of a triangular factor per matrix product, to skip most of its zeros.
const PANEL_ROWS: usize = 96;

/// The search algorithm for the weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SearchAlgorithm {
    /// The paper's GA (Eq. 10-12).
    Published,
    /// A GA with a particle swarm, which converges much closer to the minimum.
    Swarm,
}

impl SearchAlgorithm {
    pub(crate) fn run(
        self,
        fitness: &mut impl Fitness,
        config: &GaConfig,
        rng: &mut Rng,
        runner: &Runner,
    ) -> Result<GaResult> {
        match self {
            Self::Published => {
                ga::evolve(fitness, &mut PublishedOperators::new(config), config, rng, runner)
            }
            Self::Swarm => {
                ga::evolve(fitness, &mut SwarmOperators::new(config), config, rng, runner)
            }
        }
    }
}

/// The result of a weight search.
#[derive(Debug, Clone)]
pub struct WeightSearchResult {
    /// The best weights found.
    pub fit: FitResult,
    /// Their squared error above the minimum, relative to that of the best constant outputs.
    pub excess_error: f64,
}

/// Evolves one population for each class; its best chromosome becomes that class's weights.
pub fn fit(
    source: Source,
    search: SearchAlgorithm,
    config: &GaConfig,
    seed: u64,
    runner: &Runner,
) -> Result<WeightSearchResult> {
    let layout = FeatureLayout::from_levels(source.levels()).validate(source)?;
    let (m, n_classes) = (layout.n_inputs(), source.n_classes());
    config.validate(2 * m + 3, n_classes)?;
    let (thalamus, factor) = compute_factor(source, layout, true, runner)?;
    runner.begin_stage("evolving", n_classes * config.n_generations);
    let n_genes = config.population_size * (2 * m + 3);
    let evolve = |class: usize| {
        let fitness = &mut RootErrorFitness::new(&factor, class, source.n_rows(), runner);
        let rng = &mut Rng::new(seed, class as u64);
        search.run(fitness, config, rng, runner)
    };
    // Batches of classes keep the allocated genes within `MAX_GENES`.
    let mut results = Vec::new();
    for classes in split_range(0..n_classes, ga::MAX_GENES / n_genes) {
        let estimated_nanoseconds = (classes.len() * n_genes).saturating_mul(config.n_generations);
        results.extend(runner.map(classes, estimated_nanoseconds, evolve)?);
    }
    let mut weights = Weights::zeros(n_classes, m);
    for (class, result) in results.iter().enumerate() {
        let genes = &result.best_chromosome; // Eq. 8
        weights.set_class(
            class,
            (&genes[m + 1..2 * m + 2], genes[2 * m + 2]),
            (&genes[..m], genes[m]),
        );
    }
    let histories: Vec<_> = results.iter().map(|result| &result.history[..]).collect();
    let history = stack_histories(&histories);
    let best = history.slice(s![.., -1, 0]);
    let squared_error = best.pow2().sum() * (source.n_rows() as f64).powi(2);
    let excess_error =
        (squared_error - factor.compute_min_error()?) / factor.compute_baseline_error();
    let parts = (thalamus, weights, Thalamic::Max);
    let fit = calibrate_network(source, parts, history, seed, runner)?;
    Ok(WeightSearchResult { fit, excess_error })
}

/// The minimum-norm least squares solution of Eq. 9.
pub fn solve_least_squares(source: Source, seed: u64, runner: &Runner) -> Result<FitResult> {
    let (thalamus, factor) = compute_factor(
        source,
        FeatureLayout::from_levels(source.levels()).validate(source)?,
        false,
        runner,
    )?;
    let [design, targets, residual_targets] = factor.split_blocks();
    let svd = design.thin_svd().map_err(|_| Error::Unsolvable)?;
    let values = svd.S().column_vector();
    let rank = values.iter().take_while(|&&value| value > 1e-10 * values[0]).count();
    let projection = svd.U().subcols(0, rank).transpose() * targets;
    let projection =
        Mat::from_fn(rank, targets.ncols(), |row, class| projection[(row, class)] / values[row]);
    let net = svd.V().subcols(0, rank) * projection;
    let residuals = design * &net - targets;
    let history = Array3::from_shape_fn((targets.ncols(), 1, 2), |(class, ..)| {
        let error = residuals.col(class).norm_l2().hypot(residual_targets.col(class).norm_l2());
        error / source.n_rows() as f64
    });
    let net = Array2::from_shape_fn((net.ncols(), net.nrows()), |(class, term)| net[(term, class)]);
    let weights = Weights::from_net_weights(net.view());
    calibrate_network(source, (thalamus, weights, Thalamic::Max), history, seed, runner)
}

pub(crate) fn compute_factor(
    source: Source,
    layout: FeatureLayout,
    is_fitness_only: bool,
    runner: &Runner,
) -> Result<(Preprocessor, TriangularFactor)> {
    let width = layout.n_inputs() + 2 + source.n_classes();
    let quantity = "the factor size, (inputs + classes) x min(inputs + classes, rows),";
    let hint = "use the default GABEL(), or fewer columns";
    check_size(quantity, width * width.min(source.n_rows()), MAX_FACTOR_SIZE, hint)?;
    let pass =
        FactorizationPass { thalamus: fit_scaling(source, layout, runner)?, is_fitness_only };
    let factor = source.run(&pass, runner)?;
    Ok((pass.thalamus, factor))
}

/// Eq. 9 for one class, computed from the factor, so its cost is independent of the row count.
pub(crate) struct RootErrorFitness<'a> {
    design: MatRef<'a, f64>,
    is_triangular: bool,
    /// One row.
    target: Block<f64>,
    /// The irreducible squared error.
    min_error: f64,
    n_rows: f64,
    /// For each block of individuals, their net weights and their outputs.
    buffers: Vec<(Block<f64>, Block<f64>)>,
    runner: &'a Runner<'a>,
}

impl<'a> RootErrorFitness<'a> {
    pub fn new(
        factor: &'a TriangularFactor,
        class: usize,
        n_rows: usize,
        runner: &'a Runner,
    ) -> Self {
        let [design, targets, residual_targets] = factor.split_blocks();
        Self {
            design,
            is_triangular: factor.is_triangular(),
            target: Block::from_fn(1, design.nrows(), |_, row| targets[(row, class)]),
            min_error: residual_targets.col(class).squared_norm_l2(),
            n_rows: n_rows as f64,
            buffers: Vec::new(),
            runner,
        }
    }
}

impl Fitness for RootErrorFitness<'_> {
    fn n_genes(&self) -> usize {
        2 * self.design.ncols() - 1
    }

    fn evaluate(&mut self, genes: &[f64], fitness: &mut [f64]) -> Result<()> {
        let ((height, n_terms), block_genes) = (self.design.shape(), BLOCK_SIZE * self.n_genes());
        let (size, estimated_nanoseconds) = (fitness.len(), fitness.len() * height * n_terms / 40);
        let block_rows = BLOCK_SIZE.min(size);
        let allocate = || (Block::zeros(block_rows, n_terms), Block::zeros(block_rows, height));
        self.buffers.resize_with(size.div_ceil(BLOCK_SIZE), allocate);
        let blocks =
            izip!(genes.chunks(block_genes), fitness.chunks_mut(BLOCK_SIZE), &mut self.buffers);
        self.runner.map(blocks, estimated_nanoseconds, |(genes, fitness, (net, outputs))| {
            let used = 0..fitness.len();
            compute_net_weights(genes, net.rows_mut(used.clone()));
            let (net, mut outputs) = (net.rows(used.clone()).as_faer(), outputs.rows_mut(used));
            for rows in split_range(0..height, if self.is_triangular { PANEL_ROWS } else { height })
            {
                let (first, n_rows) = (rows.start, rows.len());
                let product = outputs.reborrow().into_faer().subcols_mut(first, n_rows);
                let design = self.design.get(rows, first..).transpose();
                matmul(product, Accum::Replace, net.get(.., first..), design, 1.0, Par::Seq);
            }
            let target = self.target.row(0);
            compute_root_errors(outputs.as_view(), target, self.min_error, self.n_rows, fitness);
            Ok(())
        })?;
        Ok(())
    }
}

kernel! {
    /// Eq. 7 on the genes: `[w, b_o, v, b_a]` becomes the net weights on `[S, A_th, 1]`.
    fn compute_net_weights[_simd: S](genes: &'a [f64], net: RowsMut<'a, f64>) {
        let m = net.as_view().width() - 2;
        for (genes, net) in genes.chunks_exact(2 * m + 3).zip(net.iter()) {
            let (orbitofrontal, amygdala) = genes.split_at(m + 1);
            for (net, v, w) in izip!(&mut net[..m], amygdala, orbitofrontal) {
                *net = v - w;
            }
            (net[m], net[m + 1]) = (amygdala[m], amygdala[m + 1] - orbitofrontal[m]);
        }
    }
}

kernel! {
    fn compute_root_errors[simd: S](
        outputs: Rows<'a, f64>,
        target: &'a [f64],
        min_error: f64,
        n_rows: f64,
        fitness: &'a mut [f64],
    ) {
        for (outputs, fitness) in outputs.iter().zip(fitness.iter_mut()) {
            let mut sum = 0f64.splat(simd);
            for (output, target) in as_vectors::<S, f64>(outputs).iter().zip(as_vectors::<S, f64>(target)) {
                let error = simd.sub_f64s(*output, *target);
                sum = simd.mul_add_e_f64s(error, error, sum);
            }
            *fitness = simd.reduce_sum_f64s(sum);
        }
        for fitness in fitness {
            *fitness = (*fitness + min_error).sqrt() / n_rows; // Eq. 9
        }
    }
}
