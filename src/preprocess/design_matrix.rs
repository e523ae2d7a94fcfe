//! A design matrix, terms x rows, that grows by appending panels of terms.

use std::ops::Range;

use crate::data::split_range;
use crate::error::Result;
use crate::linalg::{Block, Rows, RowsMut};
use crate::parallel::Runner;
use crate::simd::{CoefficientView, add_dot_products, add_matrix_product, kernel};

/// Each task computes a slice of Gram matrix columns with a width in this range, to stay in cache.
const GRAM_SLICE_WIDTHS: Range<usize> = 36..96;
/// The triangle at a slice's diagonal is computed in blocks of this many rows.
const DIAGONAL_BLOCK_SIZE: usize = 12;

pub struct Panel {
    pub terms: Range<usize>,
    /// For each chunk of the sample, terms x rows.
    pub values: Vec<Block<f32>>,
}

/// The first term is always 1, for the bias.
#[derive(Default)]
pub struct DesignMatrix {
    pub panels: Vec<Panel>,
}

impl DesignMatrix {
    pub fn n_terms(&self) -> usize {
        self.panels.last().map_or(0, |panel| panel.terms.end)
    }

    /// The scores of one chunk, outputs x rows, from `weights`, outputs x terms.
    pub fn compute_scores(&self, chunk: usize, weights: &Block<f32>) -> Block<f32> {
        let mut scores = Block::zeros(weights.n_rows(), self.panels[0].values[chunk].width());
        for Panel { terms, values } in &self.panels {
            let coefficients = CoefficientView::from_sum_major(weights.view()).skip(terms.start);
            add_matrix_product(coefficients, values[chunk].view(), scores.view_mut());
        }
        scores
    }

    /// Adds each term's dot product with `negative_gradients`, outputs x rows, to `sums`, which is
    /// terms x outputs without padding.
    pub fn add_gradient_sums(&self, chunk: usize, negative_gradients: Rows<f32>, sums: &mut [f32]) {
        let n_outputs = negative_gradients.n_rows();
        for Panel { terms, values } in &self.panels {
            let sums = &mut sums[terms.start * n_outputs..];
            add_dot_products(values[chunk].view(), negative_gradients, sums, n_outputs);
        }
    }

    /// Converts `sums` from terms x outputs to outputs x terms.
    pub fn transpose_sums(&self, sums: &[f32]) -> Block<f32> {
        let n_outputs = sums.len() / self.n_terms();
        Block::from_fn(n_outputs, self.n_terms(), |output, term| sums[term * n_outputs + output])
    }

    /// The upper triangle of the weighted Gram matrix's columns for `panel`, over the first
    /// `weights.len()` chunks. `postprocess` is applied to each slice of columns.
    pub fn compute_gram(
        &self,
        panel: usize,
        weights: &[Vec<f32>],
        runner: &Runner,
        postprocess: impl Fn(&Range<usize>, &mut Block<f32>) + Sync,
    ) -> Result<Block<f32>> {
        let Range { start, end } = self.panels[panel].terms;
        let size = ((end - start) / 4)
            .clamp(GRAM_SLICE_WIDTHS.start, GRAM_SLICE_WIDTHS.end)
            .next_multiple_of(DIAGONAL_BLOCK_SIZE);
        let n_rows: usize = weights.iter().map(|weights| weights.len()).sum();
        // The longest slices go first, so that the threads finish together.
        let slices: Vec<_> = split_range(start..end, size).collect();
        let estimated_nanoseconds = n_rows * (end * end - start * start) / 100;
        let blocks = runner.map(slices.iter().rev(), estimated_nanoseconds, |slice| {
            let mut block = self.compute_gram_slice(panel, slice, weights, runner)?;
            postprocess(slice, &mut block);
            Ok(block)
        })?;
        let mut gram = Block::zeros(end, end - start);
        for (slice, block) in slices.iter().rev().zip(blocks) {
            for (gram, block) in gram.view_mut().iter().zip(block.view().iter()) {
                gram[slice.start - start..slice.end - start].copy_from_slice(&block[..slice.len()]);
            }
        }
        Ok(gram)
    }

    fn compute_gram_slice(
        &self,
        panel: usize,
        columns: &Range<usize>,
        weights: &[Vec<f32>],
        runner: &Runner,
    ) -> Result<Block<f32>> {
        let (panels, mut gram) = (&self.panels[..=panel], Block::zeros(columns.end, columns.len()));
        let (first, stride) = (panels[panel].terms.start, gram.view().stride());
        let (cells, mut weighted) = (gram.view_mut().into_slice(), Block::zeros(0, 0));
        for (chunk, (values, weights)) in panels[panel].values.iter().zip(weights).enumerate() {
            if weighted.width() != values.width() {
                weighted = Block::zeros(columns.len(), values.width());
            }
            let slice_values = values.rows(columns.start - first..columns.end - first);
            scale_columns(slice_values, weights, weighted.view_mut());
            for Panel { terms, values } in panels {
                let earlier = values[chunk].rows(0..terms.len().min(columns.start - terms.start));
                add_dot_products(
                    earlier,
                    weighted.view(),
                    &mut cells[terms.start * stride..],
                    stride,
                );
            }
            for block in split_range(columns.clone(), DIAGONAL_BLOCK_SIZE) {
                let rows = values.rows(block.start - first..block.end - first);
                let offset = block.start - columns.start;
                let out = &mut cells[block.start * stride + offset..];
                add_dot_products(rows, weighted.rows(offset..columns.len()), out, stride);
            }
            runner.check_cancelled()?;
        }
        Ok(gram)
    }
}

kernel! {
    /// Multiplies each row by `factors`, elementwise.
    fn scale_columns[_simd: S](rows: Rows<'a, f32>, factors: &'a [f32], out: RowsMut<'a, f32>) {
        for (row, out) in rows.iter().zip(out.iter()) {
            for ((out, value), factor) in out.iter_mut().zip(row).zip(factors) {
                *out = value * factor;
            }
        }
    }
}
