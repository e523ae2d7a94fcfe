//! From raw rows to the samples, scaled inputs and bins that the learners read.

mod binning;
mod category_encodings;
mod column_statistics;
mod counts;
mod design_matrix;
mod expression;
mod expression_state;
mod extended_table;
mod group_lookup;
mod layout;
#[cfg(any(test, feature = "python"))]
pub mod ngram;
pub mod params;
mod preprocessor;
mod rare_values;
mod sample_rows;
mod scaled_sample;
pub mod scaling;
mod sentinels;
mod sparse_baseline;
mod state;
mod target_encoding;
mod thalamic;
mod training_sample;

pub use binning::{BinnedFeature, Binning};
pub use category_encodings::{fit_target_encodings, select_encoded_classes};
pub use column_statistics::RowContribution;
pub use column_statistics::{ColumnRange, ColumnStatistics, ColumnStatisticsPass, EncodedClasses};
pub use counts::expand_counts;
pub use counts::hash_values;
pub use design_matrix::{DesignMatrix, Panel};
pub use expression::{Expression, Operator};
pub use expression_state::{read_expressions, write_expressions};
pub use extended_table::{ExtendedTable, extend_levels};
pub use group_lookup::{
    GroupLookup, KeyColumn, LookupKind, MAX_KEY_COLUMNS, MAX_KEY_VALUES, compute_group_key,
};
pub use layout::MAX_INPUTS;
pub use layout::{FeatureLayout, validate_layout_size};
pub use preprocessor::{Affine, MAX_SCALED_INPUT, Preprocessor, compute_half_range};
pub use rare_values::RareValueSampler;
pub use sample_rows::SampleRow;
pub use scaled_sample::{ScaledSample, Scores};
pub use scaling::build_layout;
pub use scaling::count_inputs;
pub use scaling::cross_fit_preprocessors;
pub use scaling::fit_preprocessor;
pub use scaling::rescale_rows;
pub use sparse_baseline::SparseBaseline;
pub use state::{read_preprocessor, write_preprocessor};
pub use target_encoding::TargetEncoding;
pub use thalamic::Thalamic;
pub use training_sample::{RawSample, TrainingSample};
