//! A linear model of a table's raw columns, which reads only their nonzero values.

use itertools::izip;
use ndarray::{Array1, Array2, ArrayViewMut3};

use super::terms::{LinearColumn, LinearTerms};
use crate::data::{
    MAX_VALUE, NonzeroReader, State, StateReader, encode_array, encode_list, require,
};
use crate::error::Result;
use crate::learner::predictor::{
    ExplainContext, FeatureBatch, Predictor, PredictorExplainer, PredictorInput,
};
use crate::linalg::RowsMut;

/// Each output is the weighted sum of the terms.
#[derive(Debug)]
pub struct LinearPredictor {
    terms: LinearTerms,
    /// Terms x outputs.
    weights: Array2<f32>,
    /// Terms x the mean and the variance in training, for explanations.
    moments: Array2<f32>,
    /// The outputs for a row of zeros.
    origin_outputs: Vec<f64>,
}

impl LinearPredictor {
    pub fn new(terms: LinearTerms, weights: Array2<f32>, moments: Array2<f32>) -> Self {
        let weights = weights.as_standard_layout().into_owned();
        let mut predictor = Self { terms, weights, moments, origin_outputs: Vec::new() };
        let mut outputs = vec![0.0; predictor.n_outputs()];
        for &(term, origin) in &predictor.terms.origins {
            predictor.add_term(term, origin, &mut outputs);
        }
        predictor.origin_outputs = outputs;
        predictor
    }

    #[inline(always)]
    fn add_term(&self, term: usize, value: f64, outputs: &mut [f64]) {
        let weights =
            &self.weights.as_slice().expect("the layout is standard")[term * outputs.len()..];
        izip!(outputs, weights).for_each(|(output, weight)| *output += value * f64::from(*weight));
    }
}

impl Predictor for LinearPredictor {
    fn input(&self) -> PredictorInput {
        PredictorInput::AllColumns
    }

    fn n_outputs(&self) -> usize {
        self.weights.ncols()
    }

    fn estimated_nanoseconds_per_row(&self) -> usize {
        self.terms.columns.len().min(64) * (10 + self.n_outputs() / 2)
    }

    fn compute_outputs(&self, batch: &FeatureBatch, out: RowsMut<f32>) {
        let (mut reader, mut sums) = (NonzeroReader::new(batch.table), self.origin_outputs.clone());
        for (row, out) in batch.rows.clone().zip(out.iter()) {
            sums.copy_from_slice(&self.origin_outputs);
            let nonzeros = reader.copy_row(row).iter().copied();
            self.terms
                .visit_deltas(nonzeros, |_, term, delta| self.add_term(term, delta, &mut sums));
            izip!(out, &sums).for_each(|(out, sum)| *out = *sum as f32);
        }
    }

    fn make_explainer(
        &self,
        weights: Array2<f64>,
        context: ExplainContext,
    ) -> Box<dyn PredictorExplainer + '_> {
        let groups = context.column_groups.to_vec();
        let weights = self.weights.mapv(f64::from).dot(&weights.t());
        let n_groups = groups.iter().max().map_or(0, |&last| last as usize + 1);
        let mut at_origin = Array2::zeros((n_groups, weights.ncols()));
        for (column, &(first, origin)) in izip!(&self.terms.columns, &self.terms.origins) {
            let mut sums = at_origin.row_mut(groups[column.column] as usize);
            sums.scaled_add(origin, &weights.row(first));
            for term in first..first + column.n_terms() {
                sums.scaled_add(-f64::from(self.moments[[term, 0]]), &weights.row(term));
            }
        }
        Box::new(TermExplainer { predictor: self, weights, at_origin, groups })
    }

    fn compute_column_variances(&self) -> Vec<(usize, f64)> {
        let compute_variance = |term: usize| {
            let weights = self.weights.row(term).mapv(f64::from);
            f64::from(self.moments[[term, 1]]) * weights.dot(&weights)
        };
        izip!(&self.terms.columns, &self.terms.origins)
            .map(|(column, &(first, _))| {
                (column.column, (first..first + column.n_terms()).map(compute_variance).sum())
            })
            .collect()
    }

    fn is_monotonic(&self, get_direction: &dyn Fn(usize) -> i8, weights: &[f64]) -> bool {
        izip!(&self.terms.columns, &self.terms.origins).all(|(column, &(term, _))| {
            let direction = f64::from(get_direction(column.column));
            let slope = column.scale * f64::from(self.weights[[term, 0]]) * weights[0];
            direction == 0.0
                || direction * slope >= 0.0 && column.sentinel == LinearColumn::NO_SENTINEL
        })
    }

    fn export_state(&self, state: &mut State) {
        let index = state.keys().filter(|name| name.ends_with("/moments")).count();
        let (name, columns) =
            (|array: &str| format!("linear/{index}/{array}"), &self.terms.columns);
        let scaling = columns
            .iter()
            .map(|each| [each.center, each.scale, each.low, each.high, each.sentinel]);
        state.extend([
            encode_list(&name("columns"), columns.iter().map(|each| each.column as u32)),
            encode_list(&name("levels"), columns.iter().map(|each| each.n_codes)),
            encode_array(&name("scaling"), Array2::from(Vec::from_iter(scaling))),
            encode_array(&name("weights"), self.weights.clone()),
            encode_array(&name("moments"), self.moments.clone()),
        ]);
    }
}

pub fn read_linear(
    reader: &mut StateReader,
    index: usize,
    n_columns: usize,
) -> Result<LinearPredictor> {
    let name = |array: &str| format!("linear/{index}/{array}");
    let columns = reader.read_indices(&name("columns"), None, n_columns)?;
    require!(columns.is_sorted_by(|a, b| a < b), "linear/{index}/columns must be ascending");
    let levels = reader.read_vec(&name("levels"), Some(columns.len()), MAX_VALUE)?;
    let scaling: Array2<f64> =
        reader.read_array(&name("scaling"), &[Some(columns.len()), Some(5)], f64::MAX)?;
    let columns = izip!(columns, levels, scaling.rows()).map(|(column, n_codes, scaling)| {
        let [center, scale, low, high, sentinel] = std::array::from_fn(|field| scaling[field]);
        LinearColumn { column: column as usize, n_codes, center, scale, low, high, sentinel }
    });
    let terms = LinearTerms::new(columns.collect(), n_columns);
    let weights: Array2<f32> =
        reader.read_array(&name("weights"), &[Some(terms.n_terms), None], MAX_VALUE)?;
    require!(!weights.is_empty(), "linear/{index}/weights is empty");
    let moments =
        reader.read_array(&name("moments"), &[Some(terms.n_terms), Some(2)], MAX_VALUE)?;
    Ok(LinearPredictor::new(terms, weights, moments))
}

/// A term's Shapley value is its weight times its deviation from its mean.
struct TermExplainer<'a> {
    predictor: &'a LinearPredictor,
    /// Terms x network outputs.
    weights: Array2<f64>,
    /// The contributions in a row of zeros, column groups x network outputs.
    at_origin: Array2<f64>,
    groups: Vec<u32>,
}

impl PredictorExplainer for TermExplainer<'_> {
    fn compute_base(&self) -> Array1<f64> {
        self.predictor.moments.column(0).mapv(f64::from).dot(&self.weights)
    }

    fn add_contributions(&self, batch: &FeatureBatch, mut values: ArrayViewMut3<f64>) {
        let mut reader = NonzeroReader::new(batch.table);
        for (row, mut values) in batch.rows.clone().zip(values.outer_iter_mut()) {
            values += &self.at_origin;
            self.predictor.terms.visit_deltas(
                reader.copy_row(row).iter().copied(),
                |column, term, delta| {
                    values
                        .row_mut(self.groups[column] as usize)
                        .scaled_add(delta, &self.weights.row(term));
                },
            );
        }
    }
}
