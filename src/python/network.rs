//! The binding of a fitted network.

use ndarray::ArrayViewD;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyArray3, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays;
use super::runtime::{MatrixResult, run_detached};
use crate::data::Table;
use crate::error::{Error, Result};
use crate::model::{self, Conformal};
use crate::parallel::Runner;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen, module = "belrs._core")]
pub struct Network(pub model::Network, pub Option<Conformal>);

/// One offset per row of `table`. A scalar applies to every row.
fn broadcast_offsets(offsets: Option<ArrayViewD<f64>>, table: &dyn Table) -> Option<Vec<f64>> {
    offsets.map(|offsets| match offsets.ndim() {
        0 => vec![offsets[[]]; table.n_rows()],
        _ => offsets.iter().copied().collect(),
    })
}

impl Network {
    fn get_conformal(&self) -> Result<&Conformal> {
        let message = "the model has no prediction intervals or sets: the published network holds no \
                       rows out, and a model file of format 1 or 2 does not record any";
        self.1.as_ref().ok_or_else(|| Error::Data(message.into()))
    }

    fn run_on_table<T: Send>(
        &self,
        matrix: &Bound<PyAny>,
        n_jobs: Option<usize>,
        method: impl FnOnce(&model::Network, &dyn Table, &Runner) -> Result<T> + Send,
    ) -> PyResult<T> {
        arrays::with_table(matrix, n_jobs, |table| {
            run_detached(matrix.py(), n_jobs, None, |runner, _| method(&self.0, table, runner))
        })
    }
}

#[pymethods]
impl Network {
    #[new]
    fn new(state: &Bound<PyDict>) -> PyResult<Self> {
        let mut state = arrays::dict_to_state(state)?;
        let conformal = Conformal::take_state(&mut state)?;
        Ok(Self(state.try_into()?, conformal))
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let mut state = self.0.clone().into();
        self.1.iter().for_each(|conformal| conformal.export_state(&mut state));
        arrays::state_to_dict(py, state)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyDict>,)> {
        Ok((self.state(py)?,))
    }

    #[getter]
    fn n_columns(&self) -> usize {
        self.0.n_columns()
    }

    #[getter]
    fn n_classes(&self) -> usize {
        self.0.n_classes()
    }

    #[getter]
    fn n_units(&self) -> usize {
        self.0.n_units()
    }

    fn with_classes(&self, present: Vec<bool>) -> PyResult<Self> {
        Ok(Self(self.0.with_classes(&present)?, self.1.clone()))
    }

    #[pyo3(signature = (x, n_jobs, /))]
    fn scores<'py>(&self, x: &Bound<'py, PyAny>, n_jobs: Option<usize>) -> MatrixResult<'py> {
        Ok(self.run_on_table(x, n_jobs, model::Network::scores)?.into_pyarray(x.py()))
    }

    #[pyo3(signature = (x, n_jobs, /, offset=None))]
    fn numbers<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        n_jobs: Option<usize>,
        offset: Option<PyReadonlyArrayDyn<f64>>,
    ) -> PyResult<Vector<'py>> {
        let offsets = offset.as_ref().map(PyReadonlyArrayDyn::as_array);
        let values = self.run_on_table(x, n_jobs, |network, table, runner| {
            network.predict_values(table, broadcast_offsets(offsets, table).as_deref(), runner)
        })?;
        Ok(values.into_pyarray(x.py()))
    }

    #[pyo3(signature = (x, n_jobs, /, levels, offset=None))]
    fn quantiles<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        n_jobs: Option<usize>,
        levels: Vec<f64>,
        offset: Option<PyReadonlyArrayDyn<f64>>,
    ) -> MatrixResult<'py> {
        let (conformal, offsets) =
            (self.get_conformal()?, offset.as_ref().map(PyReadonlyArrayDyn::as_array));
        let quantiles = self.run_on_table(x, n_jobs, |network, table, runner| {
            let values = network.predict_values(
                table,
                broadcast_offsets(offsets, table).as_deref(),
                runner,
            )?;
            conformal.predict_quantiles(table, &values, &levels, runner)
        })?;
        Ok(quantiles.into_pyarray(x.py()))
    }

    #[pyo3(signature = (x, n_jobs, /, confidence_level))]
    fn sets<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        n_jobs: Option<usize>,
        confidence_level: f64,
    ) -> PyResult<Bound<'py, PyArray2<bool>>> {
        let conformal = self.get_conformal()?;
        let sets = self.run_on_table(x, n_jobs, |network, table, runner| {
            conformal.predict_sets(network.probabilities(table, runner)?.view(), confidence_level)
        })?;
        Ok(sets.into_pyarray(x.py()))
    }

    #[pyo3(signature = (x, n_jobs, /))]
    fn probabilities<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        n_jobs: Option<usize>,
    ) -> MatrixResult<'py> {
        Ok(self.run_on_table(x, n_jobs, model::Network::probabilities)?.into_pyarray(x.py()))
    }

    #[pyo3(signature = (x, n_jobs, /))]
    fn stimuli<'py>(&self, x: &Bound<'py, PyAny>, n_jobs: Option<usize>) -> MatrixResult<'py> {
        Ok(self.run_on_table(x, n_jobs, model::Network::stimuli)?.into_pyarray(x.py()))
    }

    #[pyo3(signature = (x, n_jobs, /, column_groups=None))]
    fn explain<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        n_jobs: Option<usize>,
        column_groups: Option<Vec<u32>>,
    ) -> PyResult<(Bound<'py, PyArray3<f64>>, Vector<'py>)> {
        let explanation =
            self.run_on_table(x, n_jobs, |network, table, runner| match &column_groups {
                Some(groups) => network.explain_groups(table, groups, runner),
                None => network.explain(table, runner),
            })?;
        Ok((explanation.values.into_pyarray(x.py()), explanation.base.into_pyarray(x.py())))
    }

    fn importances<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(run_detached(py, Some(1), None, |runner, _| self.0.importances(runner))?
            .into_pyarray(py))
    }

    #[pyo3(signature = (x, n_jobs, /))]
    fn winners<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        n_jobs: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<isize>>> {
        let classes = self.run_on_table(x, n_jobs, model::Network::predict)?;
        Ok(PyArray1::from_iter(x.py(), classes.into_iter().map(usize::cast_signed)))
    }
}
