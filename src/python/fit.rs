//! The genetic algorithm trainers, and the result type of all trainers.

use std::collections::BTreeMap;

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyArray3};
use pyo3::prelude::*;

use super::data::run_on_source;
use super::network::Network;
use super::runtime::parse_choice;
use crate::bel::weights;
use crate::bel::weights::SearchAlgorithm::{Published, Swarm};
use crate::data::Source;
use crate::feature_search::FeatureSearchConfig;
use crate::model::{FitResult, Validation};
use crate::objective::LossParameters;
use crate::optimize::GaConfig;
use crate::parallel::Runner;
use crate::train::{self, Pathways, Task, TrainingConfig};

type IndexedRows<'py> = (Bound<'py, PyArray1<u64>>, Bound<'py, PyArray2<f64>>);

#[pyclass(frozen, module = "belrs._core")]
pub struct Fit {
    inner: FitResult,
    excess_error: Option<f64>,
}

impl From<FitResult> for Fit {
    fn from(fit: FitResult) -> Self {
        Self { inner: fit, excess_error: None }
    }
}

#[pymethods]
impl Fit {
    #[getter]
    fn excess_error(&self) -> Option<f64> {
        self.excess_error
    }

    #[getter]
    fn network(&self) -> Network {
        Network(self.inner.network.clone(), self.inner.conformal.clone())
    }

    #[getter]
    fn importances<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.inner.importances.as_ref().map(|values| values.to_pyarray(py))
    }

    #[getter]
    fn validation(&self) -> Option<(f64, f64, BTreeMap<&'static str, f64>)> {
        let Validation { score, loss, pathways: weights, .. } = self.inner.validation?;
        let weights =
            [("direct", weights.direct), ("radial", weights.radial), ("trees", weights.trees)];
        Some((score, loss, weights.into()))
    }

    #[getter]
    fn oob_predictions<'py>(&self, py: Python<'py>) -> Option<IndexedRows<'py>> {
        let predictions = self.inner.oob_predictions.as_ref()?;
        Some((predictions.rows.to_pyarray(py), predictions.values.to_pyarray(py)))
    }

    #[getter]
    fn has_clusters(&self) -> bool {
        self.inner.validation.is_some_and(|validation| validation.has_clusters)
    }

    #[getter]
    fn history<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray3<f64>> {
        self.inner.history.to_pyarray(py)
    }
}

#[pyfunction]
#[pyo3(signature = (
    data, *, evolve, effort, n_units, population_size, n_generations, crossover_rate, mutation_rate,
    n_iter_no_change, seed, n_jobs, progress, max_constructed_features=None, pathways=None,
    has_blocks=false, detects_clusters=false, loss=None, monotonic_directions=Vec::new(),
    random_formulas=false
))]
#[expect(clippy::too_many_arguments, reason = "Python passes them as keywords")]
pub fn fit_ga(
    data: &Bound<PyAny>,
    evolve: &str,
    effort: f64,
    n_units: Option<usize>,
    population_size: Option<usize>,
    n_generations: Option<usize>,
    crossover_rate: Option<f64>,
    mutation_rate: Option<f64>,
    n_iter_no_change: Option<usize>,
    seed: u64,
    n_jobs: Option<usize>,
    progress: Option<Py<PyAny>>,
    max_constructed_features: Option<usize>,
    pathways: Option<[bool; 3]>,
    has_blocks: bool,
    detects_clusters: bool,
    loss: Option<(String, Option<f64>, f64)>,
    monotonic_directions: Vec<i8>,
    random_formulas: bool,
) -> PyResult<Fit> {
    let searches = [("cortex", None), ("weights", Some(Published)), ("swarm", Some(Swarm))];
    let search = parse_choice("evolve", evolve, &searches)?;
    let preset = TrainingConfig::with_effort(effort);
    let defaults = if search.is_none() { preset.search.ga } else { weights::DEFAULT_CONFIG };
    let ga_config = GaConfig {
        population_size: population_size.unwrap_or(defaults.population_size),
        n_generations: n_generations.unwrap_or(defaults.n_generations),
        crossover_rate: crossover_rate.unwrap_or(defaults.crossover_rate),
        mutation_rate: mutation_rate.unwrap_or(defaults.mutation_rate),
        n_iter_no_change,
    };
    let loss = loss.as_ref().map_or_default(|&(ref name, quantile, tweedie_power)| {
        LossParameters { name, quantile, tweedie_power }
    });
    let task = &Task { loss, monotonic_directions: &monotonic_directions };
    let fit = |source: Source, runner: &Runner| match search {
        None => {
            let [linear, kernel_ridge, gbdt] = pathways.unwrap_or([true; 3]);
            let learners = Pathways { direct: linear, radial: kernel_ridge, trees: gbdt };
            let search = FeatureSearchConfig {
                max_features: max_constructed_features.unwrap_or(preset.search.max_features),
                ga: ga_config,
                requires_signal: n_generations.is_none(),
                is_random: random_formulas,
            };
            let config = TrainingConfig {
                n_units,
                search,
                pathways: learners,
                has_blocks,
                detects_clusters,
                ..preset
            };
            train::fit_task(source, task, &config, seed, runner).map(Fit::from)
        }
        Some(search) => weights::fit(source, search, &ga_config, seed, runner)
            .map(|evolved| Fit { inner: evolved.fit, excess_error: Some(evolved.excess_error) }),
    };
    run_on_source(data, n_jobs, progress.as_ref(), fit)
}
