//! The saved arrays of a link. Their names are part of the file format.

use ndarray::{Array, Ix0, arr0};

use super::link::{InverseLink, Link, RegressionLink};
use crate::data::{State, StateReader, encode_array, require};
use crate::error::Result;

impl Link {
    pub fn export_state(self, state: &mut State) {
        match self {
            Self::Softmax { temperature } => {
                state.extend([encode_array("temperature", arr0(temperature))])
            }
            Self::Regression(RegressionLink { inverse, center, scale, has_offset }) => state
                .extend([
                    encode_array("target_centre", arr0(center)),
                    encode_array("target_scale", arr0(scale)),
                    encode_array("inverse_link", arr0(inverse as u32)),
                    encode_array("has_offset", arr0(u32::from(has_offset))),
                ]),
        }
    }

    pub fn read_state(reader: &mut StateReader, n_classes: usize) -> Result<Self> {
        let has_classes = reader.contains("temperature");
        require!(has_classes == (n_classes > 1), "the link does not match {n_classes} outputs");
        if has_classes {
            return Ok(Self::Softmax { temperature: reader.read_positive("temperature")? });
        }
        let mut read =
            |name| reader.read_array::<f64, Ix0>(name, &[], 1e151).map(Array::into_scalar);
        let (center, scale) = (read("target_centre")?, read("target_scale")?);
        // Format 2 has neither array.
        if !reader.contains("inverse_link") {
            return Ok(Self::new_regression(InverseLink::Identity, center, scale));
        }
        let inverse = reader.read_enum("inverse_link", &InverseLink::ALL)?;
        let has_offset = reader.read_enum("has_offset", &[false, true])?;
        Ok(Self::Regression(RegressionLink { inverse, center, scale, has_offset }))
    }
}
