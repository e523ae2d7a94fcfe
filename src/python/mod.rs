//! The Python module `belrs._core`; `_core.pyi` documents it. Each call converts its arguments,
//! releases the GIL, calls the crate and maps the error.

mod arrays;
mod data;
mod dependence;
mod fit;
mod network;
#[cfg(feature = "probes")]
mod probes;
mod rules;
mod runtime;
mod text;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::{parallel, train};

#[pyfunction]
#[pyo3(signature = (answers, /))]
fn merge(py: Python, answers: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let answers: Vec<&[u8]> = answers.iter().map(AsRef::as_ref).collect();
    Ok(py.detach(|| train::merge(&answers))?)
}

#[pyfunction]
fn available_threads() -> usize {
    parallel::available_threads()
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::data::{Dataset, Partitions};
    #[pymodule_export]
    use super::dependence::{Dependence, detect_dependence};
    #[pymodule_export]
    use super::fit::{Fit, fit_ga};
    #[pymodule_export]
    use super::network::Network;
    #[cfg(feature = "probes")]
    #[pymodule_export]
    use super::probes::probes;
    #[pymodule_export]
    use super::rules::{Rule, Stream};
    #[pymodule_export]
    use super::runtime::ColumnError;
    #[pymodule_export]
    use super::text::{Vocabulary, is_free_text};
    #[pymodule_export]
    use super::{available_threads, merge};

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
