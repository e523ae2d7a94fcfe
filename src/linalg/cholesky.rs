//! An f32 Cholesky factor that can be extended by rows and columns.

use super::Block;

/// The upper triangular factor U of a positive definite matrix `U'U`.
#[derive(Debug, Clone)]
pub struct Cholesky {
    /// The strict upper triangle of U; the other elements are zero.
    pub(crate) upper: Block<f32>,
    /// The reciprocals of U's diagonal.
    pub(crate) inverse_diagonal: Vec<f32>,
}

impl Default for Cholesky {
    fn default() -> Self {
        Self { upper: Block::zeros(0, 0), inverse_diagonal: Vec::new() }
    }
}

impl Cholesky {
    /// The number of rows and of columns.
    pub fn size(&self) -> usize {
        self.inverse_diagonal.len()
    }
}
