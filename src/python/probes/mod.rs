//! Bindings of internal steps, for the tests that compare each one with `belrs.reference`.

use crate::preprocess::FeatureLayout;

mod training;

use ndarray::{Array2, ArrayView2};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;

use super::data::Dataset;
use super::runtime::{ExceptionCell, MatrixResult, run_detached};
use crate::bel::weights::SearchAlgorithm;
use crate::bel::{
    RootErrorFitness, Roulette, apply_crossover, compute_factor, mutate_genes, select_parents,
};
use crate::data::Source;
use crate::error::Result;
use crate::objective::{LossParameters, ObjectiveConfig, Targets};
use crate::optimize::{Fitness, GaConfig, Population};
use crate::parallel::Runner;
use crate::rng::Rng;
use crate::simd;

#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    simd::available_levels()
}

#[pyfunction]
fn use_simd_level(name: &str) -> PyResult<()> {
    Ok(simd::set_level(name)?)
}

/// The summed loss, the negative gradients and the hessians of a regression objective.
#[pyfunction]
fn evaluate_loss(
    loss: (String, Option<f64>, f64),
    scores: Vec<f32>,
    values: Vec<f32>,
    weights: Vec<f32>,
) -> PyResult<(f64, Vec<f32>, Vec<f32>)> {
    let parameters = LossParameters { name: &loss.0, quantile: loss.1, tweedie_power: loss.2 };
    let (objective, targets) = (
        ObjectiveConfig::from_parameters(&parameters)?,
        Targets { values: &values, weights: &weights },
    );
    let (mut negative_gradients, mut hessians) = (scores.clone(), scores.clone());
    objective.compute_derivatives(&scores, targets, &mut negative_gradients, &mut hessians);
    Ok((objective.compute_loss(&scores, targets), negative_gradients, hessians))
}

#[pyfunction]
fn fitness<'py>(data: &Bound<'py, Dataset>, genes: PyReadonlyArray2<f64>) -> MatrixResult<'py> {
    let (population_size, genes) = (genes.as_array().nrows(), genes.as_slice()?);
    data.get().with_dataset(data.py(), None, |rows| {
        let (source, runner) = (Source::from(&rows), &Runner::default());
        let (_, factor) = compute_factor(
            source,
            FeatureLayout::from_levels(source.levels()).validate(source)?,
            true,
            runner,
        )?;
        let mut fitness = Array2::zeros((source.n_classes(), population_size));
        for (class, mut row) in fitness.outer_iter_mut().enumerate() {
            let row = row.as_slice_mut().expect("the array has standard layout");
            RootErrorFitness::new(&factor, class, source.n_rows(), runner).evaluate(genes, row)?;
        }
        Ok(fitness.into_pyarray(data.py()))
    })
}

/// Applies `operator` to a copy of `genes`.
fn apply_operator<'py>(
    genes: &PyReadonlyArray2<'py, f64>,
    seed: u64,
    operator: impl FnOnce(&mut [f64], &mut Rng),
) -> MatrixResult<'py> {
    let mut copy = genes.as_array().as_standard_layout().into_owned();
    operator(copy.as_slice_mut().expect("the array has standard layout"), &mut Rng::new(seed, 0));
    Ok(copy.into_pyarray(genes.py()))
}

#[pyfunction]
fn select<'py>(
    genes: PyReadonlyArray2<'py, f64>,
    fitness: Vec<f64>,
    seed: u64,
) -> MatrixResult<'py> {
    let n_genes = genes.as_array().ncols();
    apply_operator(&genes, seed, |children, rng| {
        let parents = Population { genes: children.to_vec(), fitness, n_genes, best_index: 0 };
        select_parents(&mut Roulette::default(), &parents, children, rng);
    })
}

#[pyfunction]
fn cross<'py>(genes: PyReadonlyArray2<'py, f64>, rate: f64, seed: u64) -> MatrixResult<'py> {
    let n_genes = genes.as_array().ncols();
    apply_operator(&genes, seed, |genes, rng| apply_crossover(genes, n_genes, rate, rng))
}

#[pyfunction]
fn mutate<'py>(
    genes: PyReadonlyArray2<'py, f64>,
    rate: f64,
    reach: f64,
    seed: u64,
) -> MatrixResult<'py> {
    apply_operator(&genes, seed, |genes, rng| mutate_genes(genes, rate, reach, rng))
}

/// A Python function that maps individuals x genes to the fitness of each individual.
struct PythonFitness<'a> {
    function: &'a Py<PyAny>,
    n_genes: usize,
    exception: &'a ExceptionCell,
}

impl Fitness for PythonFitness<'_> {
    fn n_genes(&self) -> usize {
        self.n_genes
    }

    fn evaluate(&mut self, genes: &[f64], fitness: &mut [f64]) -> Result<()> {
        let genes = ArrayView2::from_shape((fitness.len(), self.n_genes), genes);
        self.exception.call_python(|py| {
            let genes = genes.expect("genes is individuals x n_genes").to_pyarray(py);
            let result = self.function.call1(py, (genes,))?;
            let result: PyReadonlyArray1<f64> = result.extract(py)?;
            fitness.copy_from_slice(result.as_slice()?);
            Ok(())
        })
    }
}

/// Converts the GA configuration of `belrs.reference`.
fn extract_config(settings: &Bound<PyAny>) -> PyResult<GaConfig> {
    Ok(GaConfig {
        population_size: settings.getattr("population_size")?.extract()?,
        n_generations: settings.getattr("n_generations")?.extract()?,
        crossover_rate: settings.getattr("crossover_rate")?.extract()?,
        mutation_rate: settings.getattr("mutation_rate")?.extract()?,
        n_iter_no_change: settings.getattr("n_iter_no_change")?.extract()?,
    })
}

#[pyfunction]
#[pyo3(signature = (fitness, n_genes, settings, *, seed, stream, swarm=false))]
fn evolve(
    fitness: Py<PyAny>,
    n_genes: usize,
    settings: &Bound<PyAny>,
    seed: u64,
    stream: u64,
    swarm: bool,
) -> PyResult<(Vec<f64>, Vec<[f64; 2]>)> {
    let (py, config) = (settings.py(), &extract_config(settings)?);
    let outcome = run_detached(py, None, None, |runner, exception| {
        let fitness = &mut PythonFitness { function: &fitness, n_genes, exception };
        let rng = &mut Rng::new(seed, stream);
        let algorithm = if swarm { SearchAlgorithm::Swarm } else { SearchAlgorithm::Published };
        algorithm.run(fitness, config, rng, runner)
    })?;
    Ok((outcome.best_chromosome, outcome.history))
}

#[pymodule]
pub mod probes {
    #[pymodule_export]
    use super::training::{Cortex, grow_tree};
    #[pymodule_export]
    use super::{
        cross, evaluate_loss, evolve, fitness, mutate, select, simd_levels, use_simd_level,
    };
}
