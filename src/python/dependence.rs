//! The binding of the tests for dependence between rows.

use pyo3::prelude::*;

use super::data::run_on_source;
use super::runtime::parse_choice;
use crate::validation::dependence::{self, Candidate, ColumnRole, Cycle};

const ROLES: [(&str, ColumnRole); 5] = [
    ("control", ColumnRole::Control),
    ("ordinary", ColumnRole::Ordinary),
    ("identifier", ColumnRole::Identifier),
    ("date", ColumnRole::Date),
    ("time", ColumnRole::TimeOfDay),
];

#[pyclass(frozen, get_all, module = "belrs._core")]
pub struct Dependence {
    subject: Option<(usize, bool)>,
    time_order: Option<(usize, Vec<f64>, Option<f64>, f64)>,
    last_level: Option<f64>,
    block_starts: Option<Vec<u64>>,
    cycles: Vec<(usize, Vec<&'static str>)>,
}

fn get_cycle_name(cycle: Cycle) -> &'static str {
    match cycle {
        Cycle::Day => "day",
        Cycle::Week => "week",
        Cycle::Month => "month",
        Cycle::Year => "year",
    }
}

#[pyfunction]
#[pyo3(signature = (data, candidates, /))]
pub fn detect_dependence(
    data: &Bound<PyAny>,
    candidates: Vec<(usize, String)>,
) -> PyResult<Dependence> {
    let to_candidate = |(column, role): (usize, String)| {
        Ok(Candidate { column, role: parse_choice("role", &role, &ROLES)? })
    };
    let candidates: Vec<_> = candidates.into_iter().map(to_candidate).collect::<PyResult<_>>()?;
    let found = run_on_source(data, Some(1), None, |source, runner| {
        dependence::detect_dependence(source, &candidates, runner)
    })?;
    let name_cycles = |(column, cycles): (usize, Vec<Cycle>)| {
        (column, cycles.into_iter().map(get_cycle_name).collect())
    };
    Ok(Dependence {
        last_level: found.time_order.as_ref().map(|order| order.last_level),
        subject: found.subject.map(|subject| (subject.column, subject.is_number_informative)),
        time_order: found
            .time_order
            .map(|order| (order.column, order.block_starts, order.level_start, order.slope)),
        block_starts: found.block_starts,
        cycles: found.cycles.into_iter().map(name_cycles).collect(),
    })
}
