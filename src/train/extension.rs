//! Appends the constructed columns to the rows that passes read, in this process or in remote ones.

use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Partitions, Source, encode};
use crate::preprocess::{Expression, ExtendedTable, extend_levels};
use crate::validation::FoldPlanConfig;

/// Names the message that precedes a request for a pass over the extended rows.
pub const EXTENSION_REQUEST: &str = "Extension";

#[derive(Serialize, Deserialize)]
pub struct Extension {
    pub expressions: Vec<Expression>,
    /// Assigns the subfolds of cross-fitted lookups.
    pub fold_plan: FoldPlanConfig,
}

impl Extension {
    /// Calls `job` with a view of `data` that has the constructed columns.
    pub fn extend_dataset<T>(&self, data: &Dataset, job: impl FnOnce(&Dataset) -> T) -> T {
        let get_subfold = &|row| self.fold_plan.assign_subfold(data.group(data.find_row(row)));
        let expressions = &self.expressions;
        let table =
            &ExtendedTable { table: data.get_table(), expressions, get_subfold: Some(get_subfold) };
        job(&data.with_table(table, extend_levels(data.category_counts(), expressions)))
    }

    /// Calls `job` with a source whose passes see the constructed columns.
    pub fn extend_source<T>(&self, source: Source, job: impl FnOnce(Source) -> T) -> T {
        match source {
            Source::Local(data) => self.extend_dataset(data, |data| job(data.into())),
            Source::Remote(partitions) => job(Source::Remote(&Partitions {
                run: &|request| {
                    (partitions.run)(&[&encode(EXTENSION_REQUEST, self), request].concat())
                },
                levels: &extend_levels(partitions.levels, &self.expressions),
                ..*partitions
            })),
        }
    }
}
