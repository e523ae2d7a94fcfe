//! Bindings of the default trainer's internal steps.

use ndarray::Array2;
use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::error::Result;
use crate::learner::kernel_ridge::{Kernel, KernelShape};
use crate::learner::probes::Probe;
use crate::python::data::Dataset;

type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// Reads `belrs.reference.Kernel`.
#[derive(FromPyObject)]
struct KernelArguments {
    gains: Vec<f32>,
    shape: usize,
    sharpness: f32,
    ridge: f32,
}

impl KernelArguments {
    fn into_parts(self) -> (Kernel, f32) {
        let inputs = (0..self.gains.len() as u32).collect();
        let shape = KernelShape::ALL[self.shape];
        (
            Kernel {
                inputs,
                relevance_weights: self.gains,
                shape,
                inverse_length_scale: self.sharpness,
            },
            self.ridge,
        )
    }
}

#[pyclass(frozen)]
pub struct Cortex {
    data: Py<Dataset>,
    is_subsampled: bool,
}

impl Cortex {
    fn with_probe<T>(&self, py: Python, job: impl FnOnce(&Probe) -> Result<T>) -> PyResult<T> {
        self.data.get().with_dataset(py, None, |data| {
            Ok(Probe::run_on_dataset(&data, self.is_subsampled, job)?)
        })
    }

    fn compute_arrays<'py, const N: usize>(
        &self,
        py: Python<'py>,
        job: impl FnOnce(&Probe) -> Result<[Array2<f64>; N]>,
    ) -> PyResult<[Matrix<'py>; N]> {
        Ok(self.with_probe(py, job)?.map(|array| array.into_pyarray(py)))
    }
}

#[pymethods]
impl Cortex {
    #[new]
    #[pyo3(signature = (data, *, as_if_long=false))]
    fn new(data: Py<Dataset>, as_if_long: bool) -> Self {
        Self { data, is_subsampled: as_if_long }
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        Ok(self.with_probe(py, |probe| Ok(probe.describe_rows()))?.into_pyarray(py))
    }

    fn category_means<'py>(
        &self,
        py: Python<'py>,
        without: Option<(usize, usize)>,
        smoothing: f32,
    ) -> PyResult<Matrix<'py>> {
        Ok(self
            .with_probe(py, |probe| Ok(probe.compute_category_means(without, smoothing)))?
            .into_pyarray(py))
    }

    fn direct_weights<'py>(
        &self,
        py: Python<'py>,
        ridge: f32,
        is_exact: bool,
    ) -> PyResult<[Matrix<'py>; 2]> {
        self.compute_arrays(py, |probe| probe.fit_linear_weights(ridge, is_exact))
    }

    fn direct_scores<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        Ok(self.with_probe(py, |probe| probe.compute_linear_scores())?.into_pyarray(py))
    }

    fn radial_weights<'py>(
        &self,
        py: Python<'py>,
        kernel: KernelArguments,
        batches: Vec<PyReadonlyArray2<f64>>,
        is_exact: bool,
    ) -> PyResult<[Matrix<'py>; 2]> {
        let batches: Vec<_> = batches.iter().map(PyReadonlyArray2::as_array).collect();
        self.compute_arrays(py, |probe| {
            probe.fit_kernel_weights(kernel.into_parts(), &batches, is_exact)
        })
    }

    fn left_out<'py>(
        &self,
        py: Python<'py>,
        kernel: KernelArguments,
        n_units: usize,
        is_grouped: bool,
    ) -> PyResult<(Matrix<'py>, f64)> {
        let (scores, fitness) = self.with_probe(py, |probe| {
            probe.compute_leave_one_out(kernel.into_parts(), n_units, is_grouped)
        })?;
        Ok((scores.into_pyarray(py), fitness))
    }

    fn tree_scores<'py>(&self, py: Python<'py>) -> PyResult<Option<Matrix<'py>>> {
        Ok(self
            .with_probe(py, |probe| probe.compute_gbdt_scores())?
            .map(|scores| scores.into_pyarray(py)))
    }

    fn blend(
        &self,
        py: Python,
        members: Vec<PyReadonlyArray2<f64>>,
        belief: [f64; 3],
    ) -> PyResult<[Vec<f32>; 2]> {
        let members: Vec<_> = members.iter().map(PyReadonlyArray2::as_array).collect();
        self.with_probe(py, |probe| probe.fit_stacking(&members, belief))
    }
}

#[pyfunction]
pub fn grow_tree(
    bins: PyReadonlyArray2<u8>,
    orders: Vec<usize>,
    sums: PyReadonlyArray2<i32>,
    limits: (usize, f32, f32),
) -> Vec<(u8, u32, u8, u8, f32)> {
    crate::learner::gbdt::probes::grow_tree(bins.as_array(), &orders, sums.as_array(), limits)
}
