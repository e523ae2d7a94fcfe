//! Detects exact and near-duplicate rows, such as those from oversampling or a faulty join.
//!
//! A duplicate that stays in training while its original is held out leaks the target and rewards
//! overfitting. Rows that match by chance, as with a few categorical columns, are kept.

use itertools::izip;

use super::params::{
    DUPLICATE_RADII, MAX_COINCIDENCE_FRACTION, MAX_DISAGREEMENT_RATIO, MAX_NEIGHBOR_GROWTH,
    MAX_REPEATS_PER_ROW, MIN_DUPLICATE_FRACTION,
};
use crate::data::{Table, rows_per_tile, split_range};
use crate::linalg::Block;
use crate::rng::{Rng, hash_u64};

/// The number of random row pairs that estimate each column's typical distance.
const N_PAIRS: usize = 48;
/// Locality-sensitive hashing: the columns hashed, the cell width in radii, and the shifted grids.
const N_HASHED_COLUMNS: usize = 12;
const CELL_RADII: f64 = 6.0;
const N_GRIDS: usize = 3;
/// A row is compared with at most this many others on each grid.
const MAX_COMPARISONS: usize = 4;
/// The times since 1973, in seconds, are above this.
const MIN_EPOCH_SECONDS: f64 = 1e8;

/// Returns `(duplicate, earlier_row)` index pairs.
pub fn find_duplicates(
    table: &dyn Table,
    levels: &[u32],
    targets: &[f32],
    rng: &mut Rng,
) -> Vec<(usize, usize)> {
    let mut distances = ColumnDistances::new(table, levels, rng);
    let duplicates = search_radii(table, &distances, targets, rng);
    // A copy may have its own row id or load time.
    if duplicates.is_empty() && distances.ignore_id_columns(table) {
        return search_radii(table, &distances, targets, &mut rng.clone());
    }
    duplicates
}

fn search_radii(
    table: &dyn Table,
    distances: &ColumnDistances,
    targets: &[f32],
    rng: &mut Rng,
) -> Vec<(usize, usize)> {
    let n_rows = table.n_rows() as f64;
    for radius in DUPLICATE_RADII {
        let match_rates = distances.estimate_match_rates(radius);
        // The expected number of matches by chance, if the columns were independent.
        let expected_matches =
            |n_distinct: f64| match_rates.iter().product::<f64>() * n_rows * n_distinct / 2.0;
        if expected_matches(n_rows / MAX_REPEATS_PER_ROW) > MAX_COINCIDENCE_FRACTION * n_rows {
            continue;
        }
        let mut draw = || targets[rng.next_index(targets.len())];
        let n_unequal =
            (0..4 * N_PAIRS).filter(|_| f64::from(draw() - draw()).abs() > radius).count();
        let conflict_rate = n_unequal as f64 / (4 * N_PAIRS) as f64;
        let mut key_columns = Vec::from_iter(0..match_rates.len());
        key_columns.sort_by(|&a, &b| match_rates[a].total_cmp(&match_rates[b]));
        key_columns.truncate(N_HASHED_COLUMNS);
        let (scales, key_columns) = (&distances.scales, &key_columns);
        let search = DuplicateSearch { table, targets, scales, key_columns };
        let (duplicates, n_conflicts) = search.find_within(radius, rng);
        let n_duplicates = duplicates.len() as f64;
        if n_duplicates < MIN_DUPLICATE_FRACTION * n_rows {
            break;
        }
        if expected_matches(n_rows - n_duplicates) > MAX_COINCIDENCE_FRACTION * n_duplicates
            || n_conflicts as f64 > MAX_DISAGREEMENT_RATIO * conflict_rate * n_duplicates
        {
            continue;
        }
        // Rows on a manifold gain neighbors as the radius grows; duplicates do not.
        let n_extra = search.find_within(2.0 * radius, rng).0.len() as f64 - n_duplicates;
        // Rows of a few categorical columns repeat often, and those repeats are real observations.
        let is_plausible = n_rows <= MAX_REPEATS_PER_ROW * (n_rows - n_duplicates)
            || izip!(&match_rates, &distances.scales)
                .any(|(&rate, &scale)| rate < 0.2 && scale > 0.0);
        if n_extra < MAX_NEIGHBOR_GROWTH * n_duplicates.min(n_rows - n_duplicates) && is_plausible {
            return duplicates;
        }
    }
    Vec::new()
}

/// The absolute difference. A missing value is infinitely far from any number.
#[inline]
fn distance(a: f64, b: f64) -> f64 {
    match (a.is_nan(), b.is_nan()) {
        (false, false) => (a - b).abs(),
        (true, true) => 0.0,
        _ => f64::INFINITY,
    }
}

struct ColumnDistances {
    /// Columns x pairs of rows.
    distances: Block<f64>,
    /// Each column's median nonzero distance; 0 for a categorical column.
    scales: Vec<f64>,
}

impl ColumnDistances {
    fn new(table: &dyn Table, levels: &[u32], rng: &mut Rng) -> Self {
        let (mut distances, mut nonzero) = (Block::zeros(levels.len(), N_PAIRS), Vec::new());
        let [mut previous, mut next] = [(); 2].map(|()| vec![0.0; levels.len()]);
        table.copy_row(0, &mut previous);
        for pair in 0..N_PAIRS {
            table.copy_row(rng.next_index(table.n_rows()), &mut next);
            for (distances, a, b) in izip!(distances.view_mut().iter(), &previous, &next) {
                distances[pair] = distance(*a, *b);
            }
            std::mem::swap(&mut previous, &mut next);
        }
        let to_scale = |(distances, &levels): (&[f64], &u32)| {
            nonzero.clear();
            nonzero.extend(distances.iter().filter(|d| d.is_normal()).take(15));
            match nonzero.len() {
                count @ 1.. if levels == 0 => {
                    *nonzero.select_nth_unstable_by(count / 2, f64::total_cmp).1
                }
                _ => 0.0,
            }
        };
        Self { scales: distances.view().iter().zip(levels).map(to_scale).collect(), distances }
    }

    /// Gives an infinite scale to columns of integers or times that could differ in every row.
    /// Returns whether there are any, unless they are most of the columns.
    fn ignore_id_columns(&mut self, table: &dyn Table) -> bool {
        let mut first_row = vec![0.0; self.scales.len()];
        table.copy_row(0, &mut first_row);
        let mut n_ignored = 0;
        for (distances, scale, value) in
            izip!(self.distances.view().iter(), &mut self.scales, first_row)
        {
            let is_id = || {
                let distances = distances[..N_PAIRS].iter();
                distances.clone().filter(|distance| distance.is_normal()).count() >= N_PAIRS - 2
                    && (value > MIN_EPOCH_SECONDS || distances.clone().all(|d| d.fract() == 0.0))
            };
            if *scale >= table.n_rows() as f64 / 16.0 && is_id() {
                *scale = f64::INFINITY;
                n_ignored += 1;
            }
        }
        (1..=self.scales.len() / 2).contains(&n_ignored)
    }

    /// For each column, the fraction of pairs within `radius` scales, with add-one smoothing.
    fn estimate_match_rates(&self, radius: f64) -> Vec<f64> {
        let match_rate = |(distances, scale): (&[f64], &f64)| {
            let n_within = distances[..N_PAIRS].iter().filter(|&&d| d <= radius * scale).count();
            (1 + n_within) as f64 / (N_PAIRS + 1) as f64
        };
        self.distances.view().iter().zip(&self.scales).map(match_rate).collect()
    }
}

struct DuplicateSearch<'a> {
    table: &'a dyn Table,
    targets: &'a [f32],
    scales: &'a [f64],
    key_columns: &'a [usize],
}

impl DuplicateSearch<'_> {
    /// Pairs each row with an earlier one within `radius` scales in every column and in the target.
    /// Also counts the matches that differ only in the target.
    fn find_within(&self, radius: f64, rng: &mut Rng) -> (Vec<(usize, usize)>, usize) {
        const EMPTY: u32 = u32::MAX;
        let n_rows = self.table.n_rows();
        let [mut values, mut first_values] = [(); 2].map(|()| vec![0.0; self.scales.len()]);
        let (mut duplicates, mut n_conflicts, mut is_matched) =
            (Vec::new(), 0, vec![false; n_rows]);
        let mut buckets = vec![EMPTY; (2 * n_rows).next_power_of_two()];
        for _ in 0..N_GRIDS {
            let (hashes, n_before) = (self.hash_rows(CELL_RADII * radius, rng), duplicates.len());
            buckets.fill(EMPTY);
            for row in 0..n_rows {
                let (mut bucket, mut n_compared) = (hash_u64(hashes[row]) as usize, 0);
                while !is_matched[row] && n_compared < MAX_COMPARISONS {
                    bucket = (bucket + 1) & (buckets.len() - 1);
                    if buckets[bucket] == EMPTY {
                        buckets[bucket] = row as u32;
                        break;
                    }
                    let first = buckets[bucket] as usize;
                    if hashes[first] != hashes[row] {
                        continue;
                    }
                    n_compared += 1;
                    self.table.copy_row(row, &mut values);
                    self.table.copy_row(first, &mut first_values);
                    is_matched[row] = izip!(&values, &first_values, self.scales)
                        .all(|(a, b, scale)| distance(*a, *b) <= radius * scale);
                    match f64::from(self.targets[row] - self.targets[first]).abs() <= radius {
                        true if is_matched[row] => duplicates.push((row, first)),
                        _ => n_conflicts += usize::from(is_matched[row]),
                    }
                }
            }
            if (duplicates.len() - n_before) * 20 <= duplicates.len() {
                break;
            }
        }
        (duplicates, n_conflicts)
    }

    /// Hashes each row by its cell in a randomly shifted grid.
    fn hash_rows(&self, cell_width: f64, rng: &mut Rng) -> Vec<u64> {
        // Adding 1.5 * 2^52 rounds a number to an integer in the low mantissa bits.
        const ROUND: f64 = 6_755_399_441_055_744.0;
        let shifts: Vec<_> = self.key_columns.iter().map(|_| rng.next_f64()).collect();
        let mut hashes = vec![0u64; self.table.n_rows()];
        let n_columns = self.key_columns.len();
        let mut block = Block::zeros(n_columns, rows_per_tile(n_columns).min(hashes.len()));
        for rows in split_range(0..hashes.len(), block.width()) {
            self.table.copy_columns(rows.clone(), self.key_columns, block.view_mut());
            for (values, &column, shift) in izip!(block.view().iter(), self.key_columns, &shifts) {
                let (scale, shift, round) = match self.scales[column] {
                    0.0 => (1.0, 0.0, 0.0),
                    scale => (1.0 / (cell_width * scale), *shift, ROUND),
                };
                for (hash, value) in hashes[rows.clone()].iter_mut().zip(values) {
                    let bits = (value * scale + shift + round).to_bits();
                    *hash = (hash.rotate_left(23) ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                }
            }
        }
        hashes
    }
}
