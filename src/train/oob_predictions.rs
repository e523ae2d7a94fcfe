//! The stacked out-of-fold predictions, by row of the table.

use itertools::izip;
use ndarray::{Array2, Axis};

use crate::model::OobPredictions;
use crate::objective::Link;
use crate::preprocess::{ScaledSample, Scores, TrainingSample};

/// A merged duplicate gets the prediction of its first occurrence.
pub fn collect_oob_predictions(
    sample: &TrainingSample,
    scaled_sample: &ScaledSample,
    scores: &Scores,
) -> OobPredictions {
    let mut values = Array2::zeros((scaled_sample.n_rows(), scaled_sample.n_outputs()));
    for (chunk, scores) in izip!(&scaled_sample.chunks, scores) {
        for (mut out, scores) in izip!(values.columns_mut(), scores.view().iter()) {
            izip!(chunk.rows.clone(), scores).for_each(|(row, &score)| out[row] = score.into());
        }
    }
    if let Link::Regression(link) = sample.link {
        for (value, row) in izip!(&mut values, &scaled_sample.rows) {
            *value = link.predict_value(*value, sample.offsets[row.sample_index as usize]);
        }
    }
    let mut positions = vec![None; sample.n_rows()];
    for (position, row) in scaled_sample.rows.iter().enumerate() {
        positions[row.sample_index as usize] = Some(position);
    }
    for &(duplicate, first) in sample.duplicates.iter().rev() {
        positions[duplicate] = positions[first];
    }
    let scored = izip!(&sample.table_rows, positions).filter_map(|(&row, at)| Some((row, at?)));
    let (rows, positions): (_, Vec<_>) = scored.unzip();
    OobPredictions { rows, values: values.select(Axis(0), &positions) }
}
