//! The constructed columns of a network. Each one's contribution and importance are divided among
//! its source columns, by how much each of them moves the formula's value.

use std::sync::Arc;

use itertools::{Itertools, izip};
use ndarray::{Array, Array2, Axis, RemoveAxis};

use super::network::Network;
use crate::data::Table;
use crate::preprocess::{Expression, ExtendedTable};
use crate::rng::Rng;

const N_SENSITIVITY_ROWS: usize = 128;

impl Network {
    /// `table` with the constructed columns, if there are any.
    pub(crate) fn extend_table<'a>(&'a self, table: &'a dyn Table) -> Option<ExtendedTable<'a>> {
        let expressions = &self.expressions;
        (!expressions.is_empty()).then_some(ExtendedTable { table, expressions, get_subfold: None })
    }

    /// The network that expects the constructed columns in its table.
    pub(crate) fn remove_expressions(&self) -> Self {
        Self { expressions: Arc::default(), ..self.clone() }
    }

    /// Along `axis`, `values` has the groups of `column_groups`, then the constructed columns. Moves
    /// the values of these to the groups.
    pub(crate) fn distribute_constructed<D: RemoveAxis>(
        &self,
        values: &Array<f64, D>,
        axis: Axis,
        column_groups: &[u32],
    ) -> Array<f64, D> {
        let (groups, constructed) =
            values.view().split_at(axis, values.len_of(axis) - self.expressions.len());
        let mut sums = groups.to_owned();
        let background =
            self.background.as_ref().map(|each| each.sample_rows(N_SENSITIVITY_ROWS).0);
        for (expression, values) in izip!(&*self.expressions, constructed.axis_iter(axis)) {
            let columns = expression.list_columns();
            // The value of a cross is a code, whose differences have no meaning.
            let rows = background.as_ref().filter(|_| expression.count_levels() == 0);
            let mut weights = rows.map_or(vec![1.0; columns.len()], |rows| {
                self.compute_sensitivities(expression, rows)
            });
            if !weights.iter().sum::<f64>().is_normal() {
                weights.fill(1.0);
            }
            let total: f64 = weights.iter().sum();
            for (column, weight) in izip!(columns, &weights) {
                sums.index_axis_mut(axis, column_groups[column] as usize)
                    .scaled_add(weight / total, &values);
            }
        }
        sums
    }

    /// For each source column, the mean squared change of `expression` when the column is shuffled
    /// among the background `rows`. Changes are clipped, since a ratio has heavy tails.
    fn compute_sensitivities(&self, expression: &Expression, rows: &Array2<f64>) -> Vec<f64> {
        let get_cell = |row: usize, column: usize| {
            let index =
                self.selection.as_ref().map_or(Some(column as u32), |each| each.indices[column]);
            index.map_or(0.0, |index| rows[[row, index as usize]])
        };
        let mut donors = Vec::from_iter(0..rows.nrows());
        Rng::new(0, 0).shuffle(&mut donors);
        let list_changes = |shuffled: &[usize]| {
            let changes = donors.iter().enumerate().map(|(row, &donor)| {
                let get_shuffled =
                    |column| get_cell(if shuffled.contains(&column) { donor } else { row }, column);
                (expression.evaluate(&get_shuffled, None)
                    - expression.evaluate(&|column| get_cell(row, column), None))
                .abs()
            });
            changes.filter(|change| change.is_finite()).sorted_by(f64::total_cmp).collect_vec()
        };
        let columns = expression.list_columns();
        let changes = list_changes(&columns);
        let limit = changes.get(changes.len() * 9 / 10).copied().unwrap_or(0.0);
        let sum_squares = |&column: &usize| {
            list_changes(&[column]).iter().map(|change| (change.min(limit) / limit).powi(2)).sum()
        };
        columns.iter().map(sum_squares).collect()
    }
}
