//! The screen of two-column formulas. A useful pair rarely resembles another, so evolution cannot
//! find it; the pairs are enumerated, and scored by successive halving.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Axis};

use super::columns::{Candidate, SearchColumns};
use super::formula::{hash_formula, make_deviation, make_interaction, make_lookup, make_sum};
use super::params::{EVALUATION_OVERHEAD_ROWS, STAGE_REDUCTION};
use super::sample::{MAX_OUTPUTS, PrioritySample, SearchRow, sum_squares};
use super::scoring::{Individual, Scorer};
use crate::error::Result;
use crate::parallel::Runner;
use crate::preprocess::Expression::Column;
use crate::preprocess::Operator::{Divide, Multiply};
use crate::preprocess::{ColumnRange, Expression, KeyColumn, LookupKind};

/// The columns that formulas may read, by descending relevance.
pub struct Vocabulary {
    /// The numeric columns with more than two values.
    pub numeric: Vec<usize>,
    pub keys: Vec<KeyColumn>,
    /// The numeric columns, binary ones included.
    all_numeric: Vec<usize>,
}

impl Vocabulary {
    /// A column is relevant if it predicts the baseline's scores, or their spread.
    pub fn new(columns: &SearchColumns, rows: &[SearchRow]) -> Self {
        let mut scores = Array2::from(Vec::from_iter(rows.iter().map(|row| row.scores)));
        let center =
            |scores: &mut Array2<f32>| *scores -= &(scores.sum_axis(Axis(0)) / rows.len() as f32);
        center(&mut scores);
        scores.outer_iter_mut().for_each(|mut row| row[MAX_OUTPUTS - 1] = row[0].abs());
        center(&mut scores);
        let score_rows = Vec::from_iter(izip!(rows, scores.outer_iter()).map(|(row, scores)| {
            let negative_gradients = std::array::from_fn(|output| scores[output]);
            SearchRow { negative_gradients, variance: sum_squares(&negative_gradients), ..*row }
        }));
        let scorer = Scorer::new(&score_rows);
        let estimate_relevance = |candidate: &Candidate| {
            let formula = match candidate.key {
                Some(key) => make_lookup(LookupKind::Cross, vec![key]),
                None => Column(candidate.column),
            };
            scorer.estimate_gain(&columns.assign_bins(&formula, rows.len()))
        };
        let ranked = columns.candidates.iter().map(|each| (estimate_relevance(each), each));
        let ranked = ranked.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|pair| pair.1).collect_vec();
        let numeric = || ranked.iter().filter(|each| each.is_numeric);
        Self {
            numeric: numeric().filter(|each| !each.is_binary).map(|each| each.column).collect(),
            keys: ranked.iter().filter_map(|each| each.key).collect(),
            all_numeric: numeric().map(|each| each.column).collect(),
        }
    }
}

/// The size of the screen.
#[derive(Clone, Copy)]
pub struct ScreenBudget {
    /// The number of formulas times the rows that each is scored on.
    pub work: usize,
    /// The rows of the first stage.
    pub n_first_rows: usize,
    pub n_survivors: usize,
}

/// The best pairs, by descending fitness on all of `selection`.
pub fn screen_pairs(
    columns: &SearchColumns,
    vocabulary: &Vocabulary,
    selection: &PrioritySample,
    budget: ScreenBudget,
    runner: &Runner,
) -> Result<Vec<Individual>> {
    let mut n_rows = budget.n_first_rows;
    let n_formulas = budget.work / (2 * (n_rows + EVALUATION_OVERHEAD_ROWS));
    // A multiply-add of a matrix product costs about 1/16 of scoring a row.
    let n_columns = (4 * budget.work / n_rows).isqrt().min(vocabulary.all_numeric.len());
    let moments = PairMoments::new(
        columns,
        &vocabulary.all_numeric[..n_columns],
        &selection.take_prefix(n_rows),
    );
    let mut formulas = list_formulas(columns, vocabulary, &moments, n_formulas.max(16));
    loop {
        let scorer = Scorer::new(&selection.take_prefix(n_rows));
        let mut ranked = scorer.rank_formulas(columns, formulas, runner)?;
        if n_rows == selection.rows.len() {
            ranked.truncate(budget.n_survivors);
            return Ok(ranked);
        }
        ranked.truncate((ranked.len() / STAGE_REDUCTION).max(budget.n_survivors));
        formulas = ranked.into_iter().map(|individual| individual.formula).collect();
        n_rows = if 4 * n_rows < selection.rows.len() { 3 * n_rows } else { selection.rows.len() };
    }
}

/// Statistics of all pairs of standardized columns, from matrix products.
struct PairMoments<'a> {
    columns: &'a [usize],
    correlations: Array2<f32>,
    /// The covariance of the pair's product with the gradient.
    interactions: Array2<f32>,
}

impl<'a> PairMoments<'a> {
    fn new(search_columns: &SearchColumns, columns: &'a [usize], rows: &[SearchRow]) -> Self {
        let mut scores = Array2::<f32>::zeros((columns.len(), rows.len()));
        for (mut scores, &column) in izip!(scores.outer_iter_mut(), columns) {
            let summary = search_columns.summarize(&Column(column));
            let values = search_columns.evaluate(&Column(column), rows.len());
            izip!(&mut scores, &*values)
                .for_each(|(out, value)| *out = summary.standardize(*value));
            scores -= scores.sum() / rows.len() as f32;
            scores /= scores.dot(&scores).sqrt().max(1e-9);
        }
        let gradients = Array1::from_iter(rows.iter().map(|row| row.negative_gradients[0]));
        let interactions = (&scores * &gradients).dot(&scores.t());
        Self { columns, correlations: scores.dot(&scores.t()), interactions }
    }

    /// The `count` pairs with the largest absolute `statistics`, in descending order.
    fn find_top_pairs(&self, statistics: &Array2<f32>, count: usize) -> Vec<[usize; 2]> {
        let pairs = (0..self.columns.len()).flat_map(|j| (0..j).map(move |i| [i, j]));
        let top = pairs.k_largest_relaxed_by_key(count, |&pair| statistics[pair].abs().to_bits());
        top.map(|pair| pair.map(|index| self.columns[index])).collect()
    }
}

/// Up to `count` formulas. The lists of pairs are interleaved, each in descending priority.
fn list_formulas(
    columns: &SearchColumns,
    Vocabulary { numeric, keys, .. }: &Vocabulary,
    moments: &PairMoments,
    count: usize,
) -> Vec<Expression> {
    let relevant = list_rank_pairs(numeric.len(), numeric.len())
        .filter(|[i, j]| i < j)
        .map(|pair| list_arithmetic(columns, pair.map(|index| numeric[index])));
    // Two columns that are nearly equal hide their difference from the learners.
    let correlated = (moments.find_top_pairs(&moments.correlations, count / 16).into_iter())
        .filter(|pair| pair.iter().all(|column| numeric.contains(column)))
        .map(|pair| list_arithmetic(columns, pair));
    // Columns that only interact have no relevance.
    let interacting =
        moments.find_top_pairs(&moments.interactions, count / 32).into_iter().map(|pair| {
            let mut formulas = list_arithmetic(columns, pair);
            formulas.push(make_interaction(columns, pair.map(Column)));
            formulas
        });
    let crosses = list_rank_pairs(keys.len(), keys.len())
        .filter(|[i, j]| i < j)
        .map(|[i, j]| vec![make_lookup(LookupKind::Cross, vec![keys[i], keys[j]])]);
    let grouped = list_rank_pairs(numeric.len(), keys.len())
        .map(|[i, j]| (numeric[i], keys[j]))
        .filter(|(column, key)| *column != key.column)
        .map(|(column, key)| {
            let slope = make_lookup(LookupKind::Slope(column), vec![key]);
            vec![make_deviation(column, vec![key]), slope]
        });
    let lists = relevant.interleave(correlated.interleave(interacting));
    let formulas = lists.interleave(crosses.interleave(grouped)).flatten();
    formulas.unique_by(hash_formula).take(count).collect()
}

/// Every pair of ranks, by ascending sum.
fn list_rank_pairs(n_first: usize, n_second: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..n_first + n_second).flat_map(move |sum| {
        ((sum + 1).saturating_sub(n_second)..n_first.min(sum + 1)).map(move |i| [i, sum - i])
    })
}

/// Whether a column has no meaningful zero, like a date. Its ratios are close to differences.
pub fn is_far_from_zero(range: &ColumnRange) -> bool {
    range.low > 2.0 * (range.high - range.low)
}

fn list_arithmetic(columns: &SearchColumns, mut pair: [usize; 2]) -> Vec<Expression> {
    let summarize = |column| columns.summarize(&Column(column));
    let combine = |[left, right]: [usize; 2], factor| make_sum(Column(left), factor, Column(right));
    // The larger column comes first, so that a difference is mostly positive.
    pair.sort_by(|&a, &b| summarize(b).center.total_cmp(&summarize(a).center).then(a.cmp(&b)));
    let (ratio, mut formulas) = (summarize(pair[0]).spread / summarize(pair[1]).spread, Vec::new());
    // Columns of similar spread may have one unit.
    if ratio.max(1.0 / ratio) < 8.0 {
        formulas.extend([combine(pair, -1.0), combine(pair, 1.0)]);
    }
    if ratio.max(1.0 / ratio) > 1.5 {
        formulas.extend([combine(pair, -ratio), combine(pair, ratio)]);
    }
    if !pair.iter().any(|&column| is_far_from_zero(&columns.ranges[column])) {
        // The denominator is the column that stays further above zero.
        let get_margin = |column: usize| {
            let range = &columns.ranges[column];
            (range.n_zeros == 0, range.low / summarize(column).spread)
        };
        let [left, right] =
            if get_margin(pair[0]) > get_margin(pair[1]) { [pair[1], pair[0]] } else { pair };
        formulas.extend([Divide, Multiply].map(|op| op.combine(Column(left), Column(right))));
    }
    formulas
}
