//! Reads scaled rows for the rules, each with its A_th, label and weight.

use super::sparse_rows::SparseRows;
use crate::data::{Dataset, rows_per_block};
use crate::error::Result;
use crate::linalg::Block;
use crate::preprocess::{Preprocessor, SparseBaseline, Thalamic};

#[derive(Clone, Copy)]
pub struct RowInfo {
    pub a_th: f64,
    pub label: usize,
    pub weight: f64,
}

pub enum Inputs<'a> {
    Dense(Block<f64>),
    Sparse(SparseRows<'a>),
}

pub struct ScaledRows<'a> {
    pub inputs: Inputs<'a>,
    pub row_info: Vec<RowInfo>,
}

pub struct RowReader<'a> {
    data: &'a Dataset<'a>,
    thalamus: &'a Preprocessor,
    thalamic: Thalamic,
    /// Present if the table is sparse.
    baseline: Option<SparseBaseline>,
}

impl<'a> RowReader<'a> {
    pub fn new(data: &'a Dataset, thalamus: &'a Preprocessor, thalamic: Thalamic) -> Self {
        let baseline = data.is_sparse().then(|| SparseBaseline::new(thalamus, thalamic, 1.0));
        Self { data, thalamus, thalamic, baseline }
    }

    /// The approximate number of f64 values that one scaled row occupies.
    pub fn values_per_row(&self) -> usize {
        let n_inputs = self.thalamus.n_inputs();
        match self.baseline {
            Some(_) => 2 * self.data.stored_per_row() + 6,
            None => Block::<f64>::padded_width(n_inputs) + 3,
        }
    }

    /// Rows per block. Each sparse block also iterates over all weights, so it must be large.
    pub fn block_rows(&self) -> usize {
        let n_inputs = self.thalamus.n_inputs();
        match self.baseline {
            Some(_) => (4 * n_inputs).max(1 << 14) / self.values_per_row(),
            None => rows_per_block(n_inputs),
        }
    }

    pub fn read(
        &self,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Result<ScaledRows<'_>> {
        let data = self.data;
        let row_info =
            |(row, a_th)| RowInfo { a_th, label: data.label(row), weight: data.weight(row) };
        if let Some(baseline) = &self.baseline {
            let mut inputs = SparseRows::new(&baseline.inputs);
            let mut deltas = Vec::new();
            let read = |row| {
                let a_th = baseline.read_deltas(data, row, &mut deltas)?;
                inputs.push(&deltas);
                Ok(row_info((row, a_th)))
            };
            let row_info = rows.map(read).collect::<Result<_>>()?;
            return Ok(ScaledRows { inputs: Inputs::Sparse(inputs), row_info });
        }
        let mut inputs = self.thalamus.allocate_inputs(rows.len());
        self.thalamus.transform_rows(data, rows.clone(), inputs.view_mut())?;
        let a_th =
            inputs.view().iter().map(|row| self.thalamic.reduce_stimuli(&row[..inputs.width()]));
        let row_info = rows.zip(a_th).map(row_info).collect();
        Ok(ScaledRows { row_info, inputs: Inputs::Dense(inputs) })
    }
}
