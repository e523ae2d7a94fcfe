//! Runs the core without the GIL, and maps its errors to exceptions.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use numpy::PyArray2;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::parallel::{Report, Runner};

pyo3::create_exception!(belrs._core, ColumnError, PyValueError, "A column cannot be used.");

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        if matches!(error, Error::OutOfMemory { .. }) {
            return PyMemoryError::new_err(error.to_string());
        }
        let Some((column, cause)) = error.column() else {
            return PyValueError::new_err(error.to_string());
        };
        let exception = ColumnError::new_err(error.to_string());
        let result = Python::attach(|py| {
            exception.value(py).setattr("column", column)?;
            exception.value(py).setattr("cause", cause)
        });
        result.err().unwrap_or(exception)
    }
}

/// Stores the first Python exception raised by a callback.
#[derive(Default)]
pub struct ExceptionCell(OnceLock<PyErr>);

impl ExceptionCell {
    pub fn call_python<T>(&self, call: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
        Python::attach(call).map_err(|error| {
            let _ = self.0.set(error);
            Error::Cancelled
        })
    }
}

/// Runs `job` without the GIL. Each progress report checks for signals and calls `progress`.
pub fn run_detached<T: Send>(
    py: Python,
    n_jobs: Option<usize>,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&Runner, &ExceptionCell) -> Result<T> + Send,
) -> PyResult<T> {
    let exception = ExceptionCell::default();
    let report = |report: Report| {
        let outcome = exception.call_python(|py| {
            py.check_signals()?;
            let arguments = (report.stage, report.share, report.best_loss);
            progress.map_or(Ok(()), |progress| progress.call1(py, arguments).map(drop))
        });
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let result = py.detach(|| job(&Runner::new(n_jobs)?.reporting_to(&report), &exception));
    exception.0.into_inner().map_or_else(|| Ok(result?), Err)
}

pub fn parse_choice<T: Copy>(name: &'static str, value: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(key, _)| *key == value).map(|(_, choice)| *choice);
    chosen.ok_or_else(|| {
        let expected = format!("one of {:?}", Vec::from_iter(choices.iter().map(|(key, _)| key)));
        Error::Parameter { name, expected, value: format!("{value:?}") }
    })
}

pub type MatrixResult<'py> = PyResult<Bound<'py, PyArray2<f64>>>;
