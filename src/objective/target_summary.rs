//! What a fit needs to know of all rows' targets, since its sample may omit some.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::interface::Objective;
use super::link::{InverseLink, Link, RegressionLink};
use crate::data::Dataset;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct TargetSummary {
    pub has_negative: bool,
    pub has_offsets: bool,
    /// For a log link, the weighted sums of the targets and of the exposures, `exp(offset)`.
    pub total_target: f64,
    pub total_exposure: f64,
}

impl TargetSummary {
    /// Fails at the first target or offset that is invalid for `objective`.
    pub fn new(data: &Dataset, rows: Range<usize>, objective: &dyn Objective) -> Result<Self> {
        let mut summary = Self { has_offsets: data.has_offsets(), ..Self::default() };
        if objective.is_classification() {
            return Ok(summary);
        }
        let inverse_link = objective.inverse_link();
        for row in rows {
            let (index, target) = (data.get_user_index(row), data.target(row));
            if let Some(domain) = objective.check_target(target) {
                return Err(Error::Data(format!(
                    "y must be {domain}, but row {index} has {target:?}"
                )));
            }
            if summary.has_offsets {
                inverse_link.check_offset(index, data.offset(row))?;
            }
            summary.has_negative |= target < 0.0;
            if inverse_link == InverseLink::Exponential {
                summary.total_target += data.weight(row) * target;
                summary.total_exposure += data.weight(row) * data.offset(row).exp();
            }
        }
        Ok(summary)
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            has_negative: self.has_negative | other.has_negative,
            has_offsets: self.has_offsets | other.has_offsets,
            total_target: self.total_target + other.total_target,
            total_exposure: self.total_exposure + other.total_exposure,
        }
    }

    /// `link`, requiring offsets if training had them, and non-negative if every target is.
    pub fn restrict_link(self, link: Link) -> Link {
        let Link::Regression(link) = link else { return link };
        let is_clipped = link.inverse == InverseLink::Identity && !self.has_negative;
        let inverse = if is_clipped { InverseLink::NonNegative } else { link.inverse };
        Link::Regression(RegressionLink { inverse, has_offset: self.has_offsets, ..link })
    }
}
