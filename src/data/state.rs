//! Named arrays, the saved form of a model, with a validating reader.

use std::collections::BTreeMap;

use itertools::{Itertools, chain, izip};
use ndarray::{Array, Array1, ArrayD, Dimension, Ix0};
use num_traits::AsPrimitive;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Upper bound on saved parameters. Trainers stay below it, and it prevents overflow in the scores.
pub const MAX_VALUE: f64 = 1e15;

/// One array of a [`State`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Tensor {
    F64(ArrayD<f64>),
    F32(ArrayD<f32>),
    U32(ArrayD<u32>),
    U8(ArrayD<u8>),
}

/// All arrays of a network, by name. `From` and `TryFrom` convert both ways, losslessly.
pub type State = BTreeMap<String, Tensor>;

pub trait Element: AsPrimitive<f64> {
    fn wrap(array: ArrayD<Self>) -> Tensor;
    fn unwrap(tensor: Tensor) -> Option<ArrayD<Self>>;
}

macro_rules! impl_element {
    ($($kind:ty: $variant:ident),*) => {$(
        impl Element for $kind {
            fn wrap(array: ArrayD<Self>) -> Tensor {
                Tensor::$variant(array)
            }
            fn unwrap(tensor: Tensor) -> Option<ArrayD<Self>> {
                if let Tensor::$variant(array) = tensor { Some(array) } else { None }
            }
        }
    )*};
}

impl_element!(f64: F64, f32: F32, u32: U32, u8: U8);

pub fn encode_array<T: Element>(name: &str, array: Array<T, impl Dimension>) -> (String, Tensor) {
    (name.into(), T::wrap(array.into_dyn()))
}

pub fn encode_list<T: Element>(
    name: &str,
    values: impl IntoIterator<Item = T>,
) -> (String, Tensor) {
    encode_array(name, Array1::from_iter(values))
}

/// Encodes lists of different lengths as concatenated values and end offsets.
pub fn encode_ragged<'a, T: Element>(
    name: &str,
    lists: impl Iterator<Item = &'a [T]>,
) -> [(String, Tensor); 2] {
    let (mut values, mut ends) = (Vec::new(), Vec::new());
    for list in lists {
        values.extend(list);
        ends.push(values.len() as u32);
    }
    [encode_list::<T>(name, values), encode_list(&format!("{name}_ends"), ends)]
}

/// Returns [`Error::InvalidNetwork`] with a formatted message unless the condition is true.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let true = $condition else { return Err($crate::error::Error::InvalidNetwork(format!($($message)+))) };
    };
}

pub(crate) use require;

/// The expected length of an axis. `None` accepts any length.
type Length = Option<usize>;

/// Removes arrays from a state and validates them.
pub struct StateReader(pub State);

impl StateReader {
    /// `limit` is the maximum absolute value of an element.
    pub fn read_array<T: Element, D: Dimension>(
        &mut self,
        name: &str,
        shape: &[Length],
        limit: f64,
    ) -> Result<Array<T, D>> {
        let invalid = |reason: &str| Error::InvalidNetwork(format!("{name} {reason}"));
        let tensor = self.0.remove(name).ok_or_else(|| invalid("is missing"))?;
        let wrong_type = || invalid(&format!("must have dtype {}", std::any::type_name::<T>()));
        let array = T::unwrap(tensor).ok_or_else(wrong_type)?;
        let actual = array.shape().to_vec();
        let matches = izip!(&actual, shape).all(|(&len, expected)| expected.unwrap_or(len) == len);
        let Some(array) = array.into_dimensionality::<D>().ok().filter(|_| matches) else {
            let expected =
                shape.iter().map(|len| len.map_or("any".into(), |n| n.to_string())).join(", ");
            return Err(invalid(&format!("must have shape [{expected}], got {actual:?}")));
        };
        match array.iter().map(|value| value.as_()).find(|x| x.is_nan() || x.abs() > limit) {
            Some(value) => Err(invalid(&format!("must be within ±{limit:?}, got {value:?}"))),
            None => Ok(array),
        }
    }

    pub fn read_vec<T: Element>(&mut self, name: &str, len: Length, limit: f64) -> Result<Vec<T>> {
        self.read_array(name, &[len], limit).map(|array: Array1<T>| array.to_vec())
    }

    /// Reads a list of indices, each below `bound`.
    pub fn read_indices(&mut self, name: &str, len: Length, bound: usize) -> Result<Vec<u32>> {
        self.read_vec(name, len, bound as f64 - 1.0)
    }

    pub fn read_enum<T: Copy>(&mut self, name: &str, choices: &[T]) -> Result<T> {
        let index = self.read_array::<u32, Ix0>(name, &[], choices.len() as f64 - 1.0)?;
        Ok(choices[index.into_scalar() as usize])
    }

    pub fn read_positive<T: Element>(&mut self, name: &str) -> Result<T> {
        let value = self.read_array::<T, Ix0>(name, &[], MAX_VALUE)?.into_scalar();
        let actual: f64 = value.as_();
        require!(actual >= 1.0 / MAX_VALUE, "{name} must be at least 1e-15, got {actual:?}");
        Ok(value)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Reads the end offsets of lists with a total length of `n_values`.
    pub fn read_offsets(&mut self, name: &str, len: Length, n_values: usize) -> Result<Vec<u32>> {
        let ends: Vec<u32> = self.read_vec(name, len, MAX_VALUE)?;
        let is_valid = ends.is_sorted() && ends.last().map_or(0, |&end| end as usize) == n_values;
        require!(is_valid, "{name} must be sorted and end at {n_values}");
        Ok(ends)
    }

    pub fn read_ragged<T: Element>(
        &mut self,
        name: &str,
        len: usize,
        max: f64,
    ) -> Result<Vec<Vec<T>>> {
        let values: Vec<T> = self.read_vec(name, None, max)?;
        let ends = self.read_offsets(&format!("{name}_ends"), Some(len), values.len())?;
        let ranges = chain!([0], ends).map(|end| end as usize).tuple_windows();
        Ok(ranges.map(|(start, end)| values[start..end].to_vec()).collect())
    }
}
