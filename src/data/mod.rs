//! Tables, their targets, and mergeable passes over their rows.

mod column_selection;
mod dataset;
#[cfg(any(test, feature = "python"))]
mod joined_table;
mod monotonic_constraints;
mod nonzeros;
mod pass;
mod ranges;
mod row_sample;
mod sampling;
mod source;
mod state;
mod table;
#[cfg(test)]
mod test_data;
mod wire;

pub(crate) use column_selection::{ColumnSelection, SelectedColumns};
pub use dataset::Dataset;
pub(crate) use dataset::{check_class_count, check_length};
#[cfg(any(test, feature = "python"))]
pub(crate) use joined_table::JoinedTable;
pub(crate) use monotonic_constraints::MonotonicConstraints;
pub(crate) use nonzeros::NonzeroReader;
pub(crate) use pass::{Pass, Statistic};
pub(crate) use ranges::{rows_per_block, rows_per_tile, split_range};
pub(crate) use row_sample::RowRecord;
pub(crate) use row_sample::RowSample;
pub(crate) use sampling::{RareValueRule, SamplingPass};
pub(crate) use source::SELECTION_REQUEST;
pub use source::{Partitions, Source};
pub(crate) use state::{MAX_VALUE, StateReader, encode_array, encode_list, encode_ragged, require};
pub use state::{State, Tensor};
#[cfg(any(test, feature = "python"))]
pub(crate) use table::copy_stored_columns;
#[cfg(feature = "python")]
pub use table::copy_values;
pub use table::{SparseTable, Table, to_category_index};
#[cfg(test)]
pub use test_data::TestData;
pub(crate) use wire::{decode, encode, floats, wrap_error};
