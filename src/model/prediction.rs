//! A network's predictions for a whole table.

use std::sync::Arc;

use ndarray::Array2;

use super::network::{ForwardBatch, Network, RAW_BATCH_ROWS};
use super::sparse_readout::SparseReadout;
use crate::data::{Table, split_range};
use crate::error::{Error, Result, check_memory};
use crate::linalg::Block;
use crate::math::{argmax, exp};
use crate::objective::Link;
use crate::parallel::Runner;
use crate::simd::{TILE_ROWS, kernel};

impl Network {
    /// Returns the fast path for sparse tables, if it applies. The choice depends on the storage
    /// format and not on the values, so that a row's scores are independent of its batch.
    fn get_sparse_readout(&self, table: &dyn Table) -> Option<&SparseReadout> {
        table.density()?;
        let cached = &self.readout.sparse_readout;
        cached
            .get_or_init(|| {
                SparseReadout::new(&self.preprocessor, self.weights(), self.readout.thalamic)
                    .map(Arc::new)
            })
            .as_deref()
    }

    /// Runs the forward pass in parallel. `write` fills `width` values per row.
    fn map_batches<T: Default + Clone + Send>(
        &self,
        table: &dyn Table,
        sparse: Option<&SparseReadout>,
        width: usize,
        runner: &Runner,
        write: impl Fn(ForwardBatch, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        self.check_column_count(table)?;
        let extended = self.extend_table(table);
        let table = extended.as_ref().map_or(table, |extended| extended as _);
        let n_rows = table.n_rows();
        let cost = match sparse {
            Some(sparse) => sparse.estimated_nanoseconds_per_row(table),
            None => self.estimated_nanoseconds_per_row(),
        };
        check_memory("the predictions", n_rows * width * size_of::<T>())?;
        let mut out = vec![T::default(); n_rows * width];
        // Small tasks balance the load, but trees are faster on large ones.
        let task_rows = (30_000 / cost)
            .max((n_rows / 16).clamp(1, 2 * RAW_BATCH_ROWS))
            .next_multiple_of(TILE_ROWS);
        let tasks = split_range(0..n_rows, task_rows).zip(out.chunks_mut(task_rows * width));
        runner.map(tasks, n_rows * cost, |(task, out)| {
            let mut visit = |batch: ForwardBatch| {
                let start = (batch.rows.start - task.start) * width;
                let end = start + batch.rows.len() * width;
                write(batch, &mut out[start..end]);
                Ok(())
            };
            match sparse {
                Some(sparse) => {
                    let (scores, inputs) =
                        (&mut sparse.compute_scores(table, task.clone())?, Block::zeros(0, 0));
                    visit(ForwardBatch {
                        rows: task.clone(),
                        inputs: inputs.view(),
                        outputs: &[],
                        scores,
                    })
                }
                None => self.forward(table, task.clone(), visit),
            }
        })?;
        Ok(Array2::from_shape_vec((n_rows, width), out).expect("out has n_rows * width values"))
    }

    /// The score of each row and class (E in Eq. 7). A regression's is on the link scale, without
    /// an offset. A row's scores are bit-identical in any batch.
    pub fn scores(&self, table: &dyn Table, runner: &Runner) -> Result<Array2<f64>> {
        let sparse = self.get_sparse_readout(table);
        self.map_batches(table, sparse, self.n_classes(), runner, |batch, out| {
            out.copy_from_slice(batch.scores);
            if let Link::Regression(link) = self.link {
                out.iter_mut().for_each(|score| *score = link.decode_score(*score));
            }
        })
    }

    /// Each row's regression prediction. `offsets` are required exactly if training had them.
    pub fn predict_values(
        &self,
        table: &dyn Table,
        offsets: Option<&[f64]>,
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        let Link::Regression(link) = self.link else {
            return Err(Error::Data("a classifier has no regression prediction".into()));
        };
        link.check_offsets(offsets, table.n_rows())?;
        let mut values = self.scores(table, runner)?.into_raw_vec_and_offset().0;
        values
            .iter_mut()
            .zip(offsets.unwrap_or_default())
            .for_each(|(value, offset)| *value += offset);
        values.iter_mut().for_each(|value| *value = link.inverse.apply(*value));
        Ok(values)
    }

    /// The class with the largest score in each row; ties go to the first.
    pub fn predict(&self, table: &dyn Table, runner: &Runner) -> Result<Vec<usize>> {
        let sparse = self.get_sparse_readout(table);
        let classes = self.map_batches(table, sparse, 1, runner, |batch, out| {
            for (scores, out) in batch.scores.chunks_exact(self.n_classes()).zip(out) {
                *out = argmax(scores);
            }
        })?;
        Ok(classes.into_raw_vec_and_offset().0)
    }

    /// Calibrated class probabilities. Their argmax is always the predicted class.
    pub fn probabilities(&self, table: &dyn Table, runner: &Runner) -> Result<Array2<f64>> {
        let Link::Softmax { temperature } = self.link else {
            return Err(Error::Data("a regression network has no probabilities".into()));
        };
        let sparse = self.get_sparse_readout(table);
        self.map_batches(table, sparse, self.n_classes(), runner, |batch, out| {
            softmax(batch.scores, self.n_classes(), temperature, out);
        })
    }

    /// The matrix S that the weights multiply: the scaled inputs, the kernel value for each center,
    /// and the sum of the trees for each output.
    pub fn stimuli(&self, table: &dyn Table, runner: &Runner) -> Result<Array2<f64>> {
        self.map_batches(table, None, self.readout_width(), runner, |batch, out| {
            for (row, out) in out.chunks_exact_mut(self.readout_width()).enumerate() {
                let (inputs, outputs) = out.split_at_mut(self.n_inputs());
                inputs.copy_from_slice(&batch.inputs.row(row)[..self.n_inputs()]);
                let values =
                    batch.outputs.iter().flat_map(|block| &block.row(row)[..block.width()]);
                outputs.iter_mut().zip(values).for_each(|(out, value)| *out = f64::from(*value));
            }
        })
    }
}

kernel! {
    fn softmax[_simd: S](scores: &'a [f64], n_classes: usize, temperature: f64, out: &'a mut [f64]) {
        let inverse_temperature = 1.0 / temperature;
        for (scores, out) in scores.chunks_exact(n_classes).zip(out.chunks_exact_mut(n_classes)) {
            let max_score = scores[argmax(scores)];
            for (out, score) in out.iter_mut().zip(scores) {
                // The offset prevents a lower score from rounding to a tie with the maximum.
                *out = (score - max_score) * inverse_temperature - if *score < max_score { 1e-15 } else { 0.0 };
            }
        }
        for value in out.iter_mut() {
            *value = if *value < -700.0 { 0.0 } else { exp::<S>(*value) };
        }
        for out in out.chunks_exact_mut(n_classes) {
            let inverse_sum = 1.0 / out.iter().sum::<f64>();
            out.iter_mut().for_each(|value| *value *= inverse_sum);
        }
    }
}
