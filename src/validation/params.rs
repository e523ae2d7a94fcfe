//! Empirically tuned constants, each with its reason.

/// Two folds raise the log loss by about 1%. Eight lower it by half that, for twice the time.
pub const N_FOLDS: usize = 4;
/// Category sums are kept per subfold, so that any can be excluded.
pub const N_SUBFOLDS: usize = 12;
/// If one fold has a larger fraction of the rows, its model has too few training rows.
pub const MAX_FOLD_FRACTION: f64 = 0.85;
/// A class within one group is never validated. With a larger fraction of such rows, GBDT overfits.
pub const MAX_UNVALIDATED_FRACTION: f64 = 0.2;
/// Duplicate radii in units of a column's typical spacing: noisy, rounded or exact. The first
/// that passes the tests below is used.
pub const DUPLICATE_RADII: [f64; 3] = [0.2, 0.06, 1e-4];
/// The fraction that may be coincidental. With one categorical column it is 0.5 or more.
pub const MAX_COINCIDENCE_FRACTION: f64 = 0.2;
/// The limit on duplicates' target disagreement, relative to that of random row pairs.
pub const MAX_DISAGREEMENT_RATIO: f64 = 0.16;
/// The relative increase allowed when the radius doubles. For rows on a curve it is 0.5.
pub const MAX_NEIGHBOR_GROWTH: f64 = 0.25;
/// More repeats per row are real observations, unless a continuous column repeats too.
pub const MAX_REPEATS_PER_ROW: f64 = 10.0;
/// A smaller fraction of duplicates does not bias validation, and is ignored.
pub const MIN_DUPLICATE_FRACTION: f64 = 0.002;
/// A range of predictions needs this many residuals for a stable 5% quantile.
pub const ROWS_PER_RESIDUAL_BIN: usize = 1000;
pub const MAX_RESIDUAL_BINS: usize = 8;
/// An extreme target is a bound if this many rows, and this fraction of them, attain it.
pub const MIN_BOUND_ROWS: usize = 5;
pub const MIN_BOUND_FRACTION: f64 = 0.005;
/// The number of nearest neighbors among which a row's noisy copies are searched.
pub const MAX_CLUSTER_ROWS: usize = 24;
/// The ratio of consecutive neighbors' squared distances that ends a cluster. Copies with noise of
/// 0.3 standard deviations in ten columns mostly have it, and so do half of all rows by chance.
pub const MIN_CLUSTER_GAP: f32 = 1.5;
/// The fraction of the rows that must have such a gap.
pub const MIN_CLUSTERED_FRACTION: f32 = 0.5;
/// The limit on the target error within clusters, over that just beyond them. It is below 0.1 for
/// copies, and above 0.3 on real tables without them.
pub const MAX_CLUSTER_DISAGREEMENT: f32 = 0.2;
