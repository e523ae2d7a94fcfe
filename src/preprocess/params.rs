//! Empirically tuned constants, each with its reason.

use std::ops::RangeInclusive;

/// Only this many of the most frequent classes are target-encoded.
pub const MAX_ENCODED_CLASSES: usize = 7;
/// The shrinkage of a category's mean, in average rows. The maximum means no signal.
pub const PRIOR_ROWS: RangeInclusive<f32> = 1.0..=300.0;
/// Trees can split this few categories one by one, without target encoding.
pub const MAX_UNENCODED_CATEGORIES: u32 = 4;
/// Up to this many categories, one-hot encoding is more accurate than target encoding.
pub const MAX_ONE_HOT_CATEGORIES: u32 = 24;
/// The categories of a larger column that are also one-hot encoded. More gained nothing.
pub const N_FREQUENT_CATEGORIES: u32 = 8;
/// As for single categories, a model stores no pair that occurs in fewer rows.
pub const MIN_PAIR_ROWS: u32 = 3;
/// Enough for every pair of eight columns in binary classification.
pub const MAX_PAIR_ENCODINGS: usize = 28;
/// The number of rows of each rare value that subsampling keeps.
pub const RARE_VALUE_SAMPLED_ROWS: f64 = 100.0;
/// The weight of each rare value, in rows: enough for a strong indicator to outweigh the ridge.
pub const RARE_VALUE_WEIGHT_ROWS: f64 = 30.0;
/// The cap on their total fraction of a sample, so that its loss still estimates the table's.
pub const MAX_RARE_VALUE_FRACTION: f64 = 0.03;
/// The cap on one row's fraction of the total weight, when computing the effective sample size.
pub const MAX_ROW_WEIGHT_FRACTION: f64 = 0.02;
/// Subsampling oversamples a rare class up to this fraction of the mean class weight.
pub const RARE_CLASS_OVERSAMPLING: f64 = 0.3;

/// The minimum distance of a sentinel value from a column's other values, in units of their range.
pub const MIN_SENTINEL_DISTANCE: f64 = 3.0;
/// With fewer distinct other values, a column is a discrete scale and has no sentinel.
pub const MIN_DISTINCT_BESIDE_SENTINEL: usize = 8;

/// Counts are expanded to repeated rows up to this total, or to twice the rows.
pub const MAX_REPEATED_ROWS: usize = 20_000;
pub const MAX_REPEATED_VALUES: usize = 2 << 20;
/// The repeats of one row, relative to the median count, so that it cannot fill every fold.
pub const MAX_RELATIVE_REPEATS: f64 = 100.0;
/// Fewer repeats per row cannot make a table aggregated, and stay weights.
pub const MIN_REPEAT_FRACTION: f64 = 0.05;
/// If more rows than this share their features with another target, the features are discrete.
pub const MIN_SHARED_FRACTION: f64 = 0.1;
/// The median count assumed for aggregated rows whose weights are fractions.
pub const ASSUMED_MEDIAN_COUNT: f64 = 32.0;
/// No weight is truncated below this multiple of its class's mean.
pub const MIN_WEIGHT_LIMIT: f64 = 8.0;
