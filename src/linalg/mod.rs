//! The matrix type and the Cholesky factor. Their kernels are in [`crate::simd`].

mod block;
mod cholesky;

pub(crate) use block::LINE_LEN;
pub use block::{Block, Rows, RowsMut};
pub use cholesky::Cholesky;
