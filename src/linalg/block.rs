//! Row-major matrices with rows padded and aligned to cache lines, so kernels need no tail loops.

use std::ops::Range;

use bytemuck::Pod;
use faer::{MatMut, MatRef};

const LINE_BYTES: usize = 64;
/// The number of f32 values in a cache line.
pub const LINE_LEN: usize = LINE_BYTES / size_of::<f32>();

/// An owned matrix. The padding at the end of each row starts as zero and must stay finite.
#[derive(Debug)]
pub struct Block<T> {
    storage: Vec<T>,
    offset: usize,
    n_rows: usize,
    width: usize,
}

/// A view of consecutive rows of a [`Block`].
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a, T> {
    data: &'a [T],
    n_rows: usize,
    width: usize,
}

/// A mutable view of consecutive rows of a [`Block`].
#[derive(Debug)]
pub struct RowsMut<'a, T> {
    data: &'a mut [T],
    n_rows: usize,
    width: usize,
}

impl<T: Pod + num_traits::Zero> Block<T> {
    /// The length of a row of `width` values with its padding; never zero.
    #[inline(always)]
    pub fn padded_width(width: usize) -> usize {
        width.max(1).next_multiple_of(LINE_BYTES / size_of::<T>())
    }

    /// An `n_rows` x `width` matrix of zeros.
    pub fn zeros(n_rows: usize, width: usize) -> Self {
        // Aligned manually, because an aligned allocation is zeroed eagerly on one thread.
        let storage = vec![T::zero(); n_rows * Self::padded_width(width) + Self::padded_width(1)];
        let offset = storage.as_ptr().align_offset(LINE_BYTES);
        Self { storage, offset, n_rows, width }
    }

    /// Sets each element to `element(row, column)`.
    pub fn from_fn(
        n_rows: usize,
        width: usize,
        mut element: impl FnMut(usize, usize) -> T,
    ) -> Self {
        let mut block = Self::zeros(n_rows, width);
        for row in 0..n_rows {
            for (column, value) in block.row_mut(row)[..width].iter_mut().enumerate() {
                *value = element(row, column);
            }
        }
        block
    }

    /// A zero-extended copy. Neither dimension may shrink.
    pub fn resized(&self, n_rows: usize, width: usize) -> Self {
        let mut larger = Self::zeros(n_rows, width);
        for (larger, row) in larger.view_mut().iter().zip(self.view().iter()) {
            larger[..self.width].copy_from_slice(&row[..self.width]);
        }
        larger
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The number of columns, without padding.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The rows in `range`.
    #[inline(always)]
    pub fn rows(&self, range: Range<usize>) -> Rows<'_, T> {
        let stride = Self::padded_width(self.width);
        let data = &self.storage[self.offset..][range.start * stride..range.end * stride];
        Rows { data, n_rows: range.len(), width: self.width }
    }

    /// The rows in `range`.
    #[inline(always)]
    pub fn rows_mut(&mut self, range: Range<usize>) -> RowsMut<'_, T> {
        let stride = Self::padded_width(self.width);
        let data = &mut self.storage[self.offset..][range.start * stride..range.end * stride];
        RowsMut { data, n_rows: range.len(), width: self.width }
    }

    /// Every row.
    #[inline(always)]
    pub fn view(&self) -> Rows<'_, T> {
        self.rows(0..self.n_rows)
    }

    /// Every row.
    #[inline(always)]
    pub fn view_mut(&mut self) -> RowsMut<'_, T> {
        self.rows_mut(0..self.n_rows)
    }

    /// One row with its padding.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        self.rows(row..row + 1).data
    }

    /// One row with its padding.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        self.rows_mut(row..row + 1).data
    }

    /// Chunks of at most `size` rows, each with its range of row indices.
    pub fn chunks_mut(
        &mut self,
        size: usize,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, RowsMut<'_, T>)> {
        let (width, stride) = (self.width, Self::padded_width(self.width));
        self.view_mut().data.chunks_mut(size * stride).enumerate().map(move |(index, data)| {
            let n_rows = data.len() / stride;
            (index * size..index * size + n_rows, RowsMut { data, n_rows, width })
        })
    }
}

impl<T: Pod + num_traits::Zero> Clone for Block<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.n_rows, self.width);
        copy.view_mut().data.copy_from_slice(self.view().data);
        copy
    }
}

impl<'a, T: Pod + num_traits::Zero> Rows<'a, T> {
    /// The number of rows.
    #[inline(always)]
    pub fn n_rows(self) -> usize {
        self.n_rows
    }

    /// The number of columns, without padding.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.width
    }

    /// The length of a row with its padding.
    #[inline(always)]
    pub fn stride(self) -> usize {
        Block::<T>::padded_width(self.width)
    }

    /// Every element, including padding.
    #[inline(always)]
    pub fn as_slice(self) -> &'a [T] {
        self.data
    }

    /// One row with its padding.
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [T] {
        &self.data[row * self.stride()..][..self.stride()]
    }

    /// Each row with its padding.
    #[inline(always)]
    pub fn iter(self) -> std::slice::ChunksExact<'a, T> {
        self.data.chunks_exact(self.stride())
    }

    pub(crate) fn as_faer(self) -> MatRef<'a, T> {
        MatRef::from_row_major_slice(self.data, self.n_rows, self.stride()).subcols(0, self.width)
    }
}

impl<'a, T: Pod + num_traits::Zero> RowsMut<'a, T> {
    /// An immutable view of the same rows.
    #[inline(always)]
    pub fn as_view(&self) -> Rows<'_, T> {
        Rows { data: self.data, n_rows: self.n_rows, width: self.width }
    }

    /// A view of the same rows with a shorter lifetime.
    #[inline(always)]
    pub fn reborrow(&mut self) -> RowsMut<'_, T> {
        RowsMut { data: self.data, n_rows: self.n_rows, width: self.width }
    }

    /// A view of the rows in `range`.
    pub fn rows_mut(&mut self, range: Range<usize>) -> RowsMut<'_, T> {
        let stride = Block::<T>::padded_width(self.width);
        let data = &mut self.data[range.start * stride..range.end * stride];
        RowsMut { data, n_rows: range.len(), width: self.width }
    }

    /// Every element, including padding.
    #[inline(always)]
    pub fn into_slice(self) -> &'a mut [T] {
        self.data
    }

    /// Each row with its padding.
    #[inline(always)]
    pub fn iter(self) -> std::slice::ChunksExactMut<'a, T> {
        self.data.chunks_exact_mut(Block::<T>::padded_width(self.width))
    }

    pub(crate) fn into_faer(self) -> MatMut<'a, T> {
        let stride = Block::<T>::padded_width(self.width);
        MatMut::from_row_major_slice_mut(self.data, self.n_rows, stride).subcols_mut(0, self.width)
    }
}
