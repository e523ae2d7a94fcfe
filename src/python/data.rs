//! Training data, in memory or in remote partitions.

use numpy::{Element, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::arrays;
use super::runtime::run_detached;
use crate::data::Source;
use crate::error::Result;
use crate::parallel::Runner;

#[pyclass(frozen, module = "belrs._core")]
pub struct Dataset {
    matrix: Py<PyAny>,
    levels: Vec<u32>,
    labels: Py<PyAny>,
    n_classes: usize,
    weights: Option<Py<PyAny>>,
    groups: Option<Py<PyAny>>,
    unit_weights: Option<Vec<f64>>,
    offsets: Option<Py<PyAny>>,
}

impl Dataset {
    pub fn with_dataset<T>(
        &self,
        py: Python,
        n_jobs: Option<usize>,
        job: impl FnOnce(crate::Dataset) -> PyResult<T>,
    ) -> PyResult<T> {
        let is_regression = self.labels.bind(py).is_instance_of::<numpy::PyArray1<f64>>();
        let labels = to_vector::<u32>(py, (!is_regression).then_some(&self.labels))?;
        let values = to_vector::<f64>(py, is_regression.then_some(&self.labels))?;
        let weights = to_vector::<f64>(py, self.weights.as_ref())?;
        let groups = to_vector::<u64>(py, self.groups.as_ref())?;
        let offsets = to_vector::<f64>(py, self.offsets.as_ref())?;
        let (labels, values, weights) =
            (as_slice(&labels)?, as_slice(&values)?, as_slice(&weights)?);
        arrays::with_table(self.matrix.bind(py), n_jobs, |table| {
            let data = py.detach(|| match labels {
                Some(labels) => crate::data::Dataset::new(table, labels, self.n_classes, weights),
                None => crate::data::Dataset::numeric(table, values.unwrap_or_default(), weights),
            })?;
            let mut data = data.with_levels(self.levels.clone())?;
            if let Some(offsets) = as_slice(&offsets)? {
                data = data.with_offsets(offsets)?;
            }
            if let Some(unit_weights) = &self.unit_weights {
                data = data.with_unit_weights(unit_weights)?;
            }
            job(match as_slice(&groups)? {
                Some(groups) => data.with_groups(groups)?,
                None => data,
            })
        })
    }
}

type Vector<'py, T> = Option<PyReadonlyArray1<'py, T>>;

fn to_vector<'py, T: Element>(
    py: Python<'py>,
    obj: Option<&Py<PyAny>>,
) -> PyResult<Vector<'py, T>> {
    obj.map(|obj| obj.extract(py)).transpose()
}

fn as_slice<'a, T: Element>(vector: &'a Vector<T>) -> PyResult<Option<&'a [T]>> {
    Ok(vector.as_ref().map(PyReadonlyArray1::as_slice).transpose()?)
}

#[pymethods]
impl Dataset {
    #[new]
    #[pyo3(signature = (x, /, *, levels, labels, n_classes, weights=None, groups=None, unit_weights=None, offsets=None))]
    #[expect(clippy::too_many_arguments, reason = "Python passes them as keywords")]
    fn new(
        x: Py<PyAny>,
        levels: Vec<u32>,
        labels: Py<PyAny>,
        n_classes: usize,
        weights: Option<Py<PyAny>>,
        groups: Option<Py<PyAny>>,
        unit_weights: Option<Vec<f64>>,
        offsets: Option<Py<PyAny>>,
    ) -> Self {
        Self { matrix: x, levels, labels, n_classes, weights, groups, unit_weights, offsets }
    }

    #[pyo3(signature = (request, *, first_row, n_jobs))]
    fn answer(
        &self,
        py: Python,
        request: &[u8],
        first_row: u64,
        n_jobs: Option<usize>,
    ) -> PyResult<Vec<u8>> {
        self.with_dataset(py, n_jobs, |data| {
            run_detached(py, n_jobs, None, |runner, _| {
                data.starting_at(first_row).answer(request, runner)
            })
        })
    }
}

#[pyclass(frozen, module = "belrs._core")]
pub struct Partitions {
    run: Py<PyAny>,
    levels: Vec<u32>,
    class_rows: Vec<usize>,
}

#[pymethods]
impl Partitions {
    #[new]
    #[pyo3(signature = (run, *, levels, class_rows))]
    fn new(run: Py<PyAny>, levels: Vec<u32>, class_rows: Vec<usize>) -> Self {
        Self { run, levels, class_rows }
    }
}

/// Calls [`run_detached`] with `data`, a [`Dataset`] or [`Partitions`], as the `Source`.
pub fn run_on_source<T: Send>(
    data: &Bound<PyAny>,
    n_jobs: Option<usize>,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(Source, &Runner) -> Result<T> + Send,
) -> PyResult<T> {
    let py = data.py();
    if let Ok(local) = data.cast::<Dataset>() {
        let job = |data: crate::Dataset| {
            run_detached(py, n_jobs, progress, |runner, _| job((&data).into(), runner))
        };
        return local.get().with_dataset(py, n_jobs, job);
    }
    let Partitions { run: callback, levels, class_rows } = data.cast::<Partitions>()?.get();
    run_detached(py, n_jobs, progress, |runner, cell| {
        let run = &|request: &[u8]| {
            cell.call_python(|py| callback.call1(py, (PyBytes::new(py, request),))?.extract(py))
        };
        job(Source::Remote(&crate::Partitions { run, levels, class_rows }), runner)
    })
}
