//! Detects noisy copies of rows, in any order, whose noise is too large for `find_duplicates`.
//!
//! Such a row has a few neighbors that are much nearer than all others, and that share its target.

use itertools::{Itertools, izip};

use super::params::{
    DUPLICATE_RADII, MAX_CLUSTER_DISAGREEMENT, MAX_CLUSTER_ROWS, MIN_CLUSTER_GAP,
    MIN_CLUSTERED_FRACTION,
};
use crate::data::Table;
use crate::linalg::Block;
use crate::simd::kernel;

/// Added noise makes a column fractional. In fewer such columns, clusters overlap by chance.
const COLUMN_COUNTS: std::ops::RangeInclusive<usize> = 4..=24;
/// The number of rows from which the columns are chosen and scaled.
const N_SCALING_ROWS: usize = 32;
/// Probe counts, each with the factor by which the tests may fail. Most tables stop at the first.
const STAGES: [(usize, f32); 3] = [(24, 2.5), (96, 1.5), (384, 1.0)];
/// If the neighbors beyond a cluster predict the target better than this, little can leak.
const MIN_OUTER_ERROR: f32 = 0.08;
/// Clustering is quadratic, so a longer table is first halved along its columns.
const MAX_PARTITION_ROWS: usize = 16_384;

/// For each row, the leading row of its cluster. `None` if clusters are rare or leak no targets.
///
/// Each of the known `duplicates` stays alone. `targets` are standardized, or else class indices.
pub fn find_clusters(
    table: &dyn Table,
    duplicates: &[(usize, usize)],
    targets: &[f32],
) -> Option<Vec<usize>> {
    if table.n_rows() - duplicates.len() < 8 * MAX_CLUSTER_ROWS {
        return None;
    }
    let (points, mut is_distinct) = (read_points(table)?, vec![true; table.n_rows()]);
    duplicates.iter().for_each(|&(duplicate, _)| is_distinct[duplicate] = false);
    let mut rows = is_distinct.into_iter().positions(|is_distinct| is_distinct).collect_vec();
    let radius = estimate_radius(&points, &rows, targets)?;
    let mut leaders = Vec::from_iter(0..table.n_rows());
    assign_leaders(&points, &mut rows, radius, 0, &mut leaders);
    Some(leaders)
}

/// Whether many classes are only one or two clusters, whose rows are then not copies but the signal.
pub fn are_clusters_classes(leaders: &[usize], classes: &[usize]) -> bool {
    let n_clusters = izip!(classes, leaders).unique().counts_by(|(class, _)| *class);
    let n_confined = classes.iter().filter(|class| n_clusters[class] < 3).count();
    10 * n_confined > classes.len()
}

/// `(copy, leader)` pairs of about equal targets, unless `groups` keep most clusters together.
pub fn list_leaking_copies(
    leaders: &[usize],
    groups: &[u64],
    targets: &[f32],
) -> Vec<(usize, usize)> {
    let pairs = leaders.iter().copied().enumerate().filter(|&(row, leader)| {
        row != leader && f64::from(targets[row] - targets[leader]).abs() <= DUPLICATE_RADII[0]
    });
    let (leaking, grouped): (Vec<_>, Vec<_>) = pairs.partition(|&(a, b)| groups[a] != groups[b]);
    if leaking.len() > 3 * grouped.len() { leaking } else { Vec::new() }
}

/// Columns x rows of standardized fractional columns, with 0 for a missing value.
fn read_points(table: &dyn Table) -> Option<Block<f32>> {
    let (n_rows, mut sample) = (table.n_rows(), Block::zeros(N_SCALING_ROWS, table.n_columns()));
    for (index, out) in sample.view_mut().iter().enumerate() {
        table.copy_row(index * n_rows / N_SCALING_ROWS, &mut out[..table.n_columns()]);
    }
    let is_fractional = |&column: &usize| {
        let values = sample.view().iter().map(|row| row[column]);
        // A time in seconds is above 1e8, and a copy may have its own.
        values.filter(|value| value.fract().abs() > 0.0 && *value < 1e8).count()
            > N_SCALING_ROWS / 3
    };
    let columns =
        (0..table.n_columns()).filter(is_fractional).take(*COLUMN_COUNTS.end()).collect_vec();
    if !COLUMN_COUNTS.contains(&columns.len()) {
        return None;
    }
    let mut points = Block::zeros(columns.len(), n_rows);
    let mut tile = Block::zeros(columns.len(), 256);
    let compute_scaling = |&column: &usize| {
        let values = sample.view().iter().map(|row| row[column]).filter(|value| value.is_finite());
        let values = values.sorted_by(f64::total_cmp).collect_vec();
        let spread = values[values.len() * 5 / 6] - values[values.len() / 6];
        (values[values.len() / 2], if spread > 0.0 { 2.0 / spread } else { 0.0 })
    };
    let scalings = columns.iter().map(compute_scaling).collect_vec();
    for rows in crate::data::split_range(0..n_rows, tile.width()) {
        table.copy_columns(rows.clone(), &columns, tile.view_mut());
        for (out, values, (center, scale)) in
            izip!(points.view_mut().iter(), tile.view().iter(), &scalings)
        {
            for (out, value) in izip!(&mut out[rows.clone()], values) {
                let scaled = ((value - center) * scale) as f32;
                *out = if scaled.is_nan() { 0.0 } else { scaled.clamp(-10.0, 10.0) };
            }
        }
    }
    Some(points)
}

/// The squared radius of a cluster, from the largest gap in the neighbor distances of some rows.
fn estimate_radius(points: &Block<f32>, rows: &[usize], targets: &[f32]) -> Option<f32> {
    let (mut distances, mut radii) = (vec![0.0; points.width()], Vec::new());
    let (mut inner_errors, mut outer_errors) = (0.0, 0.0);
    for n_probes in 1..=STAGES[STAGES.len() - 1].0 {
        // The golden ratio spreads any number of probes evenly.
        let probe =
            rows[((n_probes as f64 * 0.618_033_988_75).fract() * rows.len() as f64) as usize];
        compute_distances(points, &read_point(points, probe), &mut distances);
        let others = rows.iter().filter(|&&row| row != probe);
        let nearest = others
            .map(|&row| (distances[row].to_bits(), row))
            .k_smallest_relaxed(MAX_CLUSTER_ROWS + 1);
        let nearest = nearest.map(|(bits, row)| (f32::from_bits(bits), row)).collect_vec();
        let compute_gap = |index: usize| nearest[index].0 / nearest[index - 1].0;
        let size =
            (1..MAX_CLUSTER_ROWS).max_by(|&a, &b| compute_gap(a).total_cmp(&compute_gap(b)))?;
        if nearest[0].0 > 0.0 && compute_gap(size) >= MIN_CLUSTER_GAP {
            let compute_error =
                |index: usize| (targets[nearest[index].1] - targets[probe]).abs().min(1.0);
            inner_errors += compute_error(size - 1);
            outer_errors += 0.5 * (compute_error(size) + compute_error(MAX_CLUSTER_ROWS));
            radii.push((nearest[size - 1].0, nearest[size].0));
        }
        if let Some((_, margin)) = STAGES.iter().find(|stage| stage.0 == n_probes)
            && (radii.len() as f32 * margin < MIN_CLUSTERED_FRACTION * n_probes as f32
                || inner_errors >= margin * MAX_CLUSTER_DISAGREEMENT * outer_errors
                || outer_errors * margin < MIN_OUTER_ERROR * n_probes as f32)
        {
            return None;
        }
    }
    // Merging two clusters does no harm and splitting one does, so the radius is generous.
    let radii = radii.iter().map(|(inner, outer)| (inner * outer).sqrt()).sorted_by(f32::total_cmp);
    Some(radii.as_slice()[radii.len() * 3 / 4])
}

/// Each of `rows` joins the nearest leader within the squared `radius`, or else becomes a leader.
fn assign_leaders(
    points: &Block<f32>,
    rows: &mut [usize],
    radius: f32,
    depth: usize,
    out: &mut [usize],
) {
    if rows.len() > MAX_PARTITION_ROWS {
        let values = points.row(depth % points.n_rows());
        rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        for half in rows.chunks_mut(rows.len().div_ceil(2)) {
            assign_leaders(points, half, radius, depth + 1, out);
        }
        return;
    }
    let (mut leaders, mut distances) = (Vec::new(), Vec::new());
    let mut leader_points = Block::zeros(points.n_rows(), rows.len());
    for &row in &*rows {
        let point = read_point(points, row);
        compute_distances(&leader_points, &point, &mut distances);
        let within = izip!(&distances, &leaders).filter(|(distance, _)| **distance <= radius);
        if let Some((_, &leader)) = within.min_by(|a, b| a.0.total_cmp(b.0)) {
            out[row] = leader;
            continue;
        }
        izip!(leader_points.view_mut().iter(), point)
            .for_each(|(values, value)| values[leaders.len()] = value);
        leaders.push(row);
        distances.push(0.0);
    }
}

fn read_point(points: &Block<f32>, row: usize) -> Vec<f32> {
    points.view().iter().map(|values| values[row]).collect()
}

kernel! {
    /// The squared distance from `center` to each of the first `out.len()` points.
    fn compute_distances[_simd: S](points: &'a Block<f32>, center: &'a [f32], out: &'a mut [f32]) {
        out.fill(0.0);
        for (values, center) in izip!(points.view().iter(), center) {
            for (out, value) in izip!(&mut *out, values) {
                *out += (value - center) * (value - center);
            }
        }
    }
}
