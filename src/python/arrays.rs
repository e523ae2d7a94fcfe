//! Conversion of NumPy arrays to the crate's `Table` and `State`.

use std::ops::Range;

use itertools::Itertools;
use ndarray::{ArrayView1, Axis};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::text::{TextBlock, tokenize_block};
use crate::data::{JoinedTable, SparseTable, State, Table, Tensor, copy_values};
use crate::error::Error;
use crate::linalg::RowsMut;

/// The values, column indices, row starts and width of a CSR matrix.
type CsrArrays<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>, usize);

/// ndarray counts strides in elements, and needs them aligned.
fn is_viewable(array: &Bound<PyUntypedArray>) -> bool {
    let size = array.dtype().itemsize().max(1).cast_signed();
    array.is_aligned() && array.strides().iter().all(|stride| stride % size == 0)
}

/// Checks that `array` has a zero-copy view. Booleans are viewed as `u8`, since not every byte is a
/// valid `bool`.
fn to_viewable<'py>(array: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let viewable = array.cast::<PyUntypedArray>().ok().filter(|array| is_viewable(array));
    let array = viewable.ok_or_else(make_type_error)?;
    if array.dtype().kind() == b'b' {
        array.call_method1("view", ("u1",))
    } else {
        Ok(array.clone().into_any())
    }
}

fn make_type_error() -> PyErr {
    PyTypeError::new_err("X must be a 2-D table of aligned numbers in native byte order")
}

/// The views skip NumPy's borrow tracking, which costs as much as predicting a row.
macro_rules! impl_numeric_types {
    ($($dtype:ty: $variant:ident),*) => {
        enum Column<'a> {
            $($variant(ArrayView1<'a, $dtype>)),*
        }

        impl<'a> Column<'a> {
            fn new(array: &'a Bound<PyAny>) -> PyResult<Self> {
                $(if let Ok(array) = array.cast::<PyArray1<$dtype>>() {
                    // SAFETY: nothing in this crate writes to a table.
                    return Ok(Self::$variant(unsafe { array.as_array() }));
                })*
                Err(make_type_error())
            }

            fn copy_rows(&self, rows: Range<usize>, out: &mut [f64]) {
                match self {
                    $(Self::$variant(values) => copy_values(values.slice_axis(Axis(0), rows.into()), out)),*
                }
            }

            fn get(&self, row: usize) -> f64 {
                match self {
                    $(Self::$variant(values) => num_traits::AsPrimitive::as_(values[row])),*
                }
            }
        }

        fn view_matrix<'a>(array: &'a Bound<PyAny>) -> PyResult<Box<dyn Table + 'a>> {
            $(if let Ok(array) = array.cast::<PyArray2<$dtype>>() {
                // SAFETY: nothing in this crate writes to a table.
                return Ok(Box::new(unsafe { array.as_array() }));
            })*
            Err(make_type_error())
        }
    };
}

impl_numeric_types!(f64: F64, f32: F32, i64: I64, i32: I32, i16: I16, i8: I8, u64: U64, u32: U32, u16: U16, u8: U8);

/// Zero-copy views of a data frame's columns.
struct Columns<'a> {
    columns: Vec<Column<'a>>,
    n_rows: usize,
}

impl Table for Columns<'_> {
    fn n_rows(&self) -> usize {
        self.n_rows
    }

    fn n_columns(&self) -> usize {
        self.columns.len()
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        out.iter_mut().zip(&self.columns).for_each(|(out, column)| *out = column.get(row));
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], out: RowsMut<f64>) {
        for (out, &column) in out.iter().zip(columns) {
            self.columns[column].copy_rows(rows.clone(), out);
        }
    }
}

/// Keeps the arrays of some consecutive columns alive while a table views them.
enum Block<'py> {
    Column(Bound<'py, PyAny>),
    Matrix(Bound<'py, PyAny>),
    Sparse(CsrArrays<'py>),
    Text(TextBlock<'py>),
}

impl<'py> Block<'py> {
    fn new(block: &Bound<'py, PyAny>) -> PyResult<Self> {
        if let Ok(array) = block.cast::<PyUntypedArray>() {
            let variant = if array.ndim() == 1 { Self::Column } else { Self::Matrix };
            return to_viewable(block).map(variant);
        }
        let is_text = block.cast::<PyTuple>().is_ok_and(|tuple| tuple.len() == 3);
        let result = if is_text {
            block.extract().map(Self::Text)
        } else {
            block.extract().map(Self::Sparse)
        };
        result.map_err(|_| make_type_error())
    }

    fn as_column(&self) -> Option<&Bound<'py, PyAny>> {
        if let Self::Column(array) = self { Some(array) } else { None }
    }
}

/// Views one block, or a run of `Block::Column`. Text is tokenized on `n_jobs` threads.
fn view_blocks<'a>(blocks: &'a [Block], n_jobs: Option<usize>) -> PyResult<Box<dyn Table + 'a>> {
    match &blocks[0] {
        Block::Matrix(array) => view_matrix(array),
        Block::Sparse(arrays) => view_sparse(arrays),
        Block::Text(text) => Ok(Box::new(tokenize_block(text, n_jobs)?)),
        Block::Column(first) => {
            let (arrays, n_rows) = (blocks.iter().filter_map(Block::as_column), first.len()?);
            if arrays.clone().any(|array| array.len().ok() != Some(n_rows)) {
                return Err(make_type_error());
            }
            Ok(Box::new(Columns { columns: arrays.map(Column::new).try_collect()?, n_rows }))
        }
    }
}

fn view_sparse<'a>(arrays: &'a CsrArrays) -> PyResult<Box<dyn Table + 'a>> {
    fn view_slice<'a, T: Element>(array: &'a Bound<PyAny>) -> Option<&'a [T]> {
        // SAFETY: nothing in this crate writes to a table.
        unsafe { array.cast::<PyArray1<T>>().ok()?.as_slice() }.ok()
    }
    let (values, columns, row_starts, width) = arrays;
    macro_rules! view_as {
        ($($dtype:ty, $index:ty);*) => {$(
            if let Some(values) = view_slice::<$dtype>(values)
                && let Some(columns) = view_slice::<$index>(columns)
                && let Some(row_starts) = view_slice(row_starts)
            {
                return Ok(Box::new(SparseTable::new(values, columns, row_starts, *width)?));
            }
        )*};
    }
    view_as!(f64, i32; f32, i32; f64, i64; f32, i64);
    Err(make_type_error())
}

/// Calls `job` with a zero-copy view of a `_core.Matrix`: an array, a CSR tuple or a list of blocks.
pub fn with_table<T>(
    matrix: &Bound<PyAny>,
    n_jobs: Option<usize>,
    job: impl FnOnce(&dyn Table) -> PyResult<T>,
) -> PyResult<T> {
    if matrix.is_instance_of::<PyUntypedArray>() {
        return job(&*view_matrix(&to_viewable(matrix)?)?);
    }
    let blocks: Vec<Block> = match matrix.cast::<PyList>() {
        Ok(list) => list.iter().map(|block| Block::new(&block)).try_collect()?,
        Err(_) => vec![Block::new(matrix)?],
    };
    let runs = blocks.chunk_by(|a, b| a.as_column().and(b.as_column()).is_some());
    let tables: Vec<_> = runs.map(|run| view_blocks(run, n_jobs)).try_collect()?;
    match tables.as_slice() {
        [] => Err(make_type_error()),
        [table] => job(&**table),
        _ => job(&JoinedTable::new(tables.iter().map(|table| &**table as _))?),
    }
}

pub fn dict_to_state(arrays: &Bound<PyDict>) -> PyResult<State> {
    let to_tensor = |array: &Bound<PyAny>| {
        macro_rules! copy_as {
            ($($dtype:ty: $variant:ident),*) => {$(
                if let Ok(array) = array.cast::<PyArrayDyn<$dtype>>()
                    && array.ndim() <= 3
                {
                    return Some(Tensor::$variant(array.to_owned_array()));
                }
            )*};
        }
        copy_as!(f64: F64, f32: F32, u32: U32, u8: U8);
        None
    };
    let to_entry = |(name, array): (Bound<PyAny>, Bound<PyAny>)| {
        let invalid = || Error::InvalidNetwork(format!("{name} has an unsupported type or rank"));
        // The copy aligns unpickled arrays, which may point into a network buffer.
        let array = array.cast::<PyUntypedArray>().map_err(|_| invalid())?.call_method0("copy")?;
        Ok((name.extract()?, to_tensor(&array).ok_or_else(invalid)?))
    };
    arrays.iter().map(to_entry).collect()
}

pub fn state_to_dict(py: Python, state: State) -> PyResult<Bound<PyDict>> {
    let arrays = PyDict::new(py);
    for (name, tensor) in state {
        match tensor {
            Tensor::F64(array) => arrays.set_item(name, array.into_pyarray(py)),
            Tensor::F32(array) => arrays.set_item(name, array.into_pyarray(py)),
            Tensor::U32(array) => arrays.set_item(name, array.into_pyarray(py)),
            Tensor::U8(array) => arrays.set_item(name, array.into_pyarray(py)),
        }?;
    }
    Ok(arrays)
}
