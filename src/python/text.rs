//! The binding of text vocabularies.

use std::borrow::Cow;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::runtime::run_detached;
use crate::preprocess::ngram::{self, MAX_TEXT_CHARACTERS, TokenTable};

#[pyclass(frozen, module = "belrs._core")]
pub struct Vocabulary(ngram::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[classattr]
    const MAX_TEXT_CHARACTERS: usize = MAX_TEXT_CHARACTERS;

    #[new]
    fn new(tokens: Vec<String>, weights: Vec<u16>) -> PyResult<Self> {
        Ok(Self(ngram::Vocabulary::new(tokens, weights)?))
    }

    #[staticmethod]
    #[pyo3(signature = (counts, /))]
    fn fit(counts: &Bound<PyDict>) -> PyResult<Self> {
        with_value_counts(counts, |values| {
            run_detached(counts.py(), Some(1), None, |runner, _| {
                ngram::fit_vocabulary(values, runner).map(Self)
            })
        })
    }

    fn __getnewargs__(&self) -> (&[String], &[u16]) {
        (self.tokens(), self.weights())
    }

    fn __len__(&self) -> usize {
        self.tokens().len()
    }

    #[getter]
    fn tokens(&self) -> &[String] {
        self.0.tokens()
    }

    #[getter]
    fn weights(&self) -> &[u16] {
        self.0.weights()
    }

    fn estimate_frequencies(&self) -> Vec<f64> {
        self.0.estimate_frequencies()
    }

    fn list_replacements(&self, py: Python) -> Vec<(char, String)> {
        py.detach(|| self.0.list_replacements())
    }
}

#[pyfunction]
#[pyo3(signature = (counts, /))]
pub fn is_free_text(counts: &Bound<PyDict>) -> PyResult<bool> {
    with_value_counts(counts, |values| Ok(counts.py().detach(|| ngram::is_free_text(values))))
}

fn with_value_counts<T>(
    counts: &Bound<PyDict>,
    job: impl FnOnce(&[(&str, u64)]) -> PyResult<T>,
) -> PyResult<T> {
    let row_counts: Vec<u64> = counts.values().extract()?;
    with_texts(counts.keys().as_any(), |texts| {
        job(&Vec::from_iter(texts.iter().copied().zip(row_counts)))
    })
}

/// Calls `job` with views of a list's strings. A lone surrogate becomes U+FFFD.
fn with_texts<T>(list: &Bound<PyAny>, job: impl FnOnce(&[&str]) -> PyResult<T>) -> PyResult<T> {
    let strings: Vec<Bound<PyString>> = list.extract()?;
    let texts: Vec<Cow<str>> = strings.iter().map(|string| string.to_string_lossy()).collect();
    job(&Vec::from_iter(texts.iter().map(AsRef::as_ref)))
}

/// The vocabulary, the distinct texts and each row's index into them: `_core.TextBlock`.
pub type TextBlock<'py> =
    (Bound<'py, Vocabulary>, Bound<'py, PyAny>, Option<PyReadonlyArray1<'py, u32>>);

pub fn tokenize_block<'a>(
    (vocabulary, texts, indices): &'a TextBlock,
    n_jobs: Option<usize>,
) -> PyResult<TokenTable<'a>> {
    let (py, vocabulary) = (vocabulary.py(), &vocabulary.get().0);
    with_texts(texts, |texts| {
        let indices = match indices {
            Some(indices) => indices.as_array().to_vec(),
            None => (0..texts.len() as u32).collect(),
        };
        run_detached(py, n_jobs, None, |runner, _| {
            TokenTable::new(vocabulary, texts, indices, runner)
        })
    })
}
