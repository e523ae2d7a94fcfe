//! Fits the lookups of a selected formula to the training sample.

use std::cmp::Reverse;

use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;

use super::formula::make_deviation;
use super::params::MIN_GROUP_ROWS;
use super::sample::SearchRow;
use crate::linalg::Block;
use crate::preprocess::{
    Expression, GroupLookup, LookupKind, Operator, TrainingSample, compute_group_key,
};
use crate::validation::N_SUBFOLDS;

/// The expression of `formula`, or `None` if one of its lookups has under two groups. `rows` have
/// the baseline's derivatives.
pub fn fit_lookups(
    formula: &Expression,
    sample: &TrainingSample,
    rows: &[SearchRow],
) -> Option<Expression> {
    let fit = |formula: &Expression| fit_lookups(formula, sample, rows);
    match formula {
        Expression::Binary(operator, operands) => {
            Some(operator.combine(fit(&operands[0])?, fit(&operands[1])?))
        }
        Expression::Lookup(lookup) => {
            let fitted = Expression::Lookup(fit_lookup(lookup, sample, rows)?.into());
            let LookupKind::Slope(column) = lookup.kind else { return Some(fitted) };
            let deviation = fit(&make_deviation(column, lookup.keys.clone()))?;
            Some(Operator::Multiply.combine(fitted, deviation))
        }
        _ => Some(formula.clone()),
    }
}

fn fit_lookup(
    lookup: &GroupLookup,
    sample: &TrainingSample,
    rows: &[SearchRow],
) -> Option<GroupLookup> {
    let mut columns = Vec::from_iter(lookup.keys.iter().map(|key| key.column));
    if let LookupKind::Mean(column) | LookupKind::Slope(column) = lookup.kind {
        columns.push(column);
    }
    let mut cells = Block::zeros(columns.len(), sample.n_rows());
    sample.table.copy_columns(0..sample.n_rows(), &columns, cells.view_mut());
    let operands = cells.row(columns.len() - 1);
    let keys = Vec::from_iter((0..sample.n_rows()).map(|row| {
        let get_cell =
            |column| cells.row(columns.iter().take_while(|&&c| c != column).count())[row];
        let is_used = sample.weights[row] > 0.0 && !operands[row].is_nan();
        compute_group_key(&lookup.keys, &get_cell).filter(|_| is_used)
    }));
    let mut counts = FxHashMap::<u64, u32>::default();
    keys.iter().flatten().for_each(|&key| *counts.entry(key).or_default() += 1);
    let frequent = counts.into_iter().filter(|&(_, count)| count >= MIN_GROUP_ROWS);
    let ranked = frequent.sorted_unstable_by_key(|&(key, count)| (Reverse(count), key));
    let indices = FxHashMap::from_iter(izip!(ranked, 0..).map(|((key, _), index)| (key, index)));
    let groups = Vec::from_iter(keys.iter().map(|key| Some(*indices.get(&(*key)?)? as usize)));

    let mut sums = vec![[0.0; 2]; indices.len()];
    for (group, &weight, operand) in izip!(&groups, &sample.weights, operands) {
        if let Some([sum, total]) = group.map(|group| &mut sums[group]) {
            (*sum, *total) = (*sum + f64::from(weight) * operand, *total + f64::from(weight));
        }
    }
    let means = Vec::from_iter(sums.iter().map(|[sum, total]| sum / total));
    let (values, cross_fitted) = match lookup.kind {
        LookupKind::Cross => ((0..indices.len()).map(|code| code as f64).collect(), Vec::new()),
        LookupKind::Mean(_) => (means, Vec::new()),
        LookupKind::Slope(_) => {
            let points = rows.iter().filter_map(|row| {
                let (index, weight) = (row.sample_index, f64::from(row.hessians[0]).max(1e-12));
                Some(Point {
                    group: groups[index]?,
                    subfold: sample.folds.subfolds[index].into(),
                    x: operands[index] - means[groups[index]?],
                    // The working response of a Newton step.
                    y: f64::from(row.scores[0]) + f64::from(row.negative_gradients[0]) / weight,
                    weight,
                })
            });
            fit_slopes(points, indices.len())
        }
    };
    let is_valid = values.len() > 1 && values.iter().all(|value| value.is_finite());
    is_valid.then(|| GroupLookup { indices, values, cross_fitted, ..lookup.clone() })
}

struct Point {
    group: usize,
    subfold: usize,
    x: f64,
    y: f64,
    weight: f64,
}

/// The count, then the weighted sums of 1, x, y, xx, xy and yy.
type Moments = [f64; 7];

/// The sums xx, xy and yy of the deviations from the means.
fn center_moments([_, total, x, y, xx, xy, yy]: Moments) -> [f64; 3] {
    let total = total.max(1e-9);
    [(xx - x * x / total).max(0.0), xy - x * y / total, yy - y * y / total]
}

/// Each group's least-squares slope, shrunk toward the pooled one by empirical Bayes: from all
/// points, and without each subfold.
fn fit_slopes(points: impl Iterator<Item = Point>, n_groups: usize) -> (Vec<f64>, Vec<Vec<f64>>) {
    let mut totals = vec![Moments::default(); n_groups];
    let mut by_subfold = vec![totals.clone(); N_SUBFOLDS];
    for Point { group, subfold, x, y, weight: w } in points {
        let terms = [1.0, w, w * x, w * y, w * x * x, w * x * y, w * y * y];
        for sums in [&mut totals[group], &mut by_subfold[subfold][group]] {
            izip!(sums, terms).for_each(|(sum, term)| *sum += term);
        }
    }
    let centered = || totals.iter().filter(|m| m[0] > 2.0).map(|m| (m[0], center_moments(*m)));
    let centered = Vec::from_iter(centered().filter(|(_, [xx, ..])| *xx > 0.0));
    let sum = |term: &dyn Fn(f64, [f64; 3]) -> f64| {
        centered.iter().map(|&(n, m)| term(n, m)).sum::<f64>()
    };
    let total_xx = sum(&|_, [xx, ..]| xx);
    let pooled = sum(&|_, [_, xy, _]| xy) / total_xx;
    let noise = (sum(&|_, [xx, xy, yy]| yy - xy * xy / xx) / sum(&|n, _| n - 2.0)).max(1e-12);
    let between = sum(&|_, [xx, xy, _]| (xy - pooled * xx).powi(2) / xx - noise);
    let ridge = noise * total_xx / between.max(noise);
    let solve = |moments: Moments| {
        let [xx, xy, _] = center_moments(moments);
        (xy + ridge * pooled) / (xx + ridge)
    };
    let exclude = |excluded: Vec<Moments>| {
        let solve_rest =
            |(total, part): (&Moments, Moments)| solve(std::array::from_fn(|i| total[i] - part[i]));
        izip!(&totals, excluded).map(solve_rest).collect()
    };
    (totals.iter().copied().map(solve).collect(), by_subfold.into_iter().map(exclude).collect())
}
