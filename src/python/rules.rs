//! The learning rules, on a whole table or on a stream of batches.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::arrays;
use super::data::Dataset;
use super::fit::Fit;
use super::network::Network;
use super::runtime::{parse_choice, run_detached};
use crate::bel::rules::{self, Activation, StreamState};
use crate::data;
use crate::parallel::Runner;
use crate::preprocess::Thalamic;

/// Up to this many rows x inputs x classes, releasing the GIL takes longer than the update.
const MAX_CELLS_WITH_GIL: usize = 1 << 12;

#[pyclass(frozen, module = "belrs._core")]
pub struct Rule(rules::RuleConfig);

#[pymethods]
impl Rule {
    #[new]
    #[pyo3(signature = (name, *, alpha, beta, gamma, n_epochs, activation, thalamic))]
    fn new(
        name: &str,
        alpha: Option<f64>,
        beta: Option<f64>,
        gamma: f64,
        n_epochs: usize,
        activation: &str,
        thalamic: &str,
    ) -> PyResult<Self> {
        use Activation::{Identity, Sigmoid, Tanh};
        use Thalamic::{Max, Mean, Min};
        use rules::Rule::{Belc, Belpr};
        let activations = [("tanh", Tanh), ("sigmoid", Sigmoid), ("identity", Identity)];
        Ok(Self(rules::RuleConfig {
            rule: parse_choice("rule", name, &[("belpr", Belpr), ("belc", Belc)])?,
            alpha,
            beta,
            gamma,
            n_epochs,
            activation: parse_choice("activation", activation, &activations)?,
            thalamic: parse_choice(
                "thalamic",
                thalamic,
                &[("max", Max), ("min", Min), ("mean", Mean)],
            )?,
        }))
    }

    #[pyo3(signature = (data, *, seed, n_jobs, progress))]
    fn fit(
        &self,
        data: &Bound<Dataset>,
        seed: u64,
        n_jobs: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Fit> {
        let (py, progress) = (data.py(), progress.as_ref());
        data.get().with_dataset(py, n_jobs, |data| {
            run_detached(py, n_jobs, progress, |runner, _| {
                rules::fit(&data, &self.0, seed, runner).map(Fit::from)
            })
        })
    }
}

#[pyclass(frozen, module = "belrs._core")]
pub struct Stream(rules::Stream);

type MemoryInput<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>, [f64; 4]);

type MemoryOutput<'py> =
    (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>);

#[pymethods]
impl Stream {
    #[new]
    #[pyo3(signature = (levels, *, n_classes, seed))]
    fn new(levels: Vec<u32>, n_classes: usize, seed: u64) -> PyResult<Self> {
        Ok(Self(rules::Stream::new(&levels, n_classes, seed)?))
    }

    #[staticmethod]
    #[pyo3(signature = (network, memory, *, seed))]
    fn resume(network: &Network, memory: Option<MemoryInput>, seed: u64) -> PyResult<Self> {
        let memory = memory.map(|(inputs, errors, totals)| StreamState {
            inputs: inputs.as_array().to_owned(),
            errors: errors.as_array().to_owned(),
            totals,
        });
        Ok(Self(rules::Stream::resume(&network.0, memory, seed)?))
    }

    fn memory<'py>(&self, py: Python<'py>) -> MemoryOutput<'py> {
        let StreamState { inputs, errors, totals } = self.0.export_state();
        (inputs.into_pyarray(py), errors.into_pyarray(py), PyArray1::from_slice(py, &totals))
    }

    fn with_inputs(&self, levels: Vec<u32>, sources: Vec<Option<usize>>) -> PyResult<Self> {
        Ok(Self(self.0.with_inputs(&levels, &sources)?))
    }

    #[pyo3(signature = (rule, x, labels, weights, /))]
    fn learn(
        &self,
        rule: &Rule,
        x: &Bound<PyAny>,
        labels: &Bound<PyAny>,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let labels: Vec<u32> = match labels.cast::<PyList>() {
            Ok(list) => list.iter().map(|label| label.extract()).collect::<PyResult<_>>()?,
            Err(_) => labels.extract::<PyReadonlyArray1<u32>>()?.as_array().to_vec(),
        };
        let weights = weights.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        arrays::with_table(x, Some(1), |table| {
            let learn = |runner: &Runner| {
                let data = data::Dataset::new(table, &labels, self.0.n_classes(), weights)?;
                let data = data.with_levels(self.0.levels().to_vec())?;
                self.0.partial_fit(&data, &rule.0, runner).map(Self)
            };
            match labels.len() * table.n_columns() * self.0.n_classes() <= MAX_CELLS_WITH_GIL {
                true => Ok(learn(&Runner::default())?),
                false => run_detached(x.py(), Some(1), None, |runner, _| learn(runner)),
            }
        })
    }

    fn network(&self) -> Network {
        Network(self.0.to_network(), None)
    }

    fn fit(&self) -> Fit {
        self.0.to_fit_result().into()
    }
}
