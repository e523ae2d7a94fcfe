//! The map between a network's scores and its predictions.

use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::data::check_length;
use crate::error::{Error, Result};

/// Encoded targets are clipped to this magnitude, so that sums of their squares are finite in f32.
const MAX_ENCODED_TARGET: f64 = 1e6;
/// The exponential of a larger log-scale prediction could overflow.
const MAX_LOG_PREDICTION: f64 = 700.0;
/// The magnitude limit of a log-scale offset. A larger one is an exposure without its logarithm.
const MAX_LOG_OFFSET: f64 = 40.0;

/// Maps raw scores to predictions.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Link {
    /// The class probabilities are `softmax(score / temperature)`.
    Softmax { temperature: f64 },
    /// One number per row.
    Regression(RegressionLink),
}

/// The inverse link function of a regression. The discriminants are saved.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum InverseLink {
    Identity = 0,
    /// `max(x, 0)`: the identity, for targets that are never negative.
    NonNegative = 1,
    Exponential = 2,
}

impl InverseLink {
    pub const ALL: [Self; 3] = [Self::Identity, Self::NonNegative, Self::Exponential];

    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Identity => value,
            Self::NonNegative => value.max(0.0),
            Self::Exponential => value.min(MAX_LOG_PREDICTION).exp(),
        }
    }

    /// Fails unless `offset`, of the row with index `row`, is valid on this link's scale.
    pub fn check_offset(self, row: u64, offset: f64) -> Result<()> {
        let (limit, advice) = match self {
            Self::Exponential => (MAX_LOG_OFFSET, "; pass log(exposure), for exposures above 0"),
            _ => (1e150, ""),
        };
        if offset.abs() <= limit {
            return Ok(());
        }
        let message = format!("offset must be within ±{limit:?}, but row {row} has {offset:?}");
        Err(Error::Data(message + advice))
    }
}

/// The prediction is `inverse(center + scale * score + offset)`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RegressionLink {
    pub inverse: InverseLink,
    pub center: f64,
    pub scale: f64,
    /// Whether training had offsets, which a prediction then requires.
    pub has_offset: bool,
}

impl RegressionLink {
    /// Fails unless `offsets` has a valid value for each of `n_rows`, exactly if training had them.
    pub fn check_offsets(self, offsets: Option<&[f64]>, n_rows: usize) -> Result<()> {
        let message = match (offsets, self.has_offset) {
            (None, false) => return Ok(()),
            (None, true) => "offset is required, since the model was fitted with one",
            (Some(_), false) => "offset must be None, since the model was fitted without one",
            (Some(offsets), true) => {
                check_length("offset", offsets.len(), n_rows, "row")?;
                return izip!(0.., offsets)
                    .try_for_each(|(row, &offset)| self.inverse.check_offset(row, offset));
            }
        };
        Err(Error::Data(message.into()))
    }

    /// The score on the link scale. Without offsets it is also clipped, so that it is the prediction
    /// unless the link is the logarithm.
    #[inline]
    pub fn decode_score(self, score: f64) -> f64 {
        let value = self.center + self.scale * score;
        if self.is_clipped(value) { 0.0 } else { value }
    }

    #[inline]
    fn is_clipped(self, value: f64) -> bool {
        self.inverse == InverseLink::NonNegative && !self.has_offset && value < 0.0
    }

    /// The score that [`decode_score`](Self::decode_score) maps to the same value without clipping.
    pub fn clip_score(self, score: f64) -> f64 {
        if self.is_clipped(self.center + self.scale * score) {
            -self.center / self.scale
        } else {
            score
        }
    }

    #[inline]
    pub fn predict_value(self, score: f64, offset: f64) -> f64 {
        self.inverse.apply(self.decode_score(score) + offset)
    }
}

impl Link {
    pub fn new_regression(inverse: InverseLink, center: f64, scale: f64) -> Self {
        Self::Regression(RegressionLink { inverse, center, scale, has_offset: false })
    }

    /// The identity link that encodes `values` with mean 0 and variance 1.
    pub fn fit_standardizing(values: &[f64], weights: &[f64]) -> Self {
        let (center, scale) = compute_moments(values, weights);
        Self::new_regression(InverseLink::Identity, center, scale)
    }

    /// Converts a raw target, without its offset, to the value that the loss reads.
    pub fn encode_target(self, target: f64) -> f32 {
        let encoded = match self {
            Self::Softmax { .. } => target,
            Self::Regression(RegressionLink { inverse: InverseLink::Exponential, .. }) => {
                target / self.target_scale()
            }
            Self::Regression(RegressionLink { scale: 0.0, .. }) => 0.0,
            Self::Regression(RegressionLink { center, scale, .. }) => (target - center) / scale,
        };
        encoded.clamp(-MAX_ENCODED_TARGET, MAX_ENCODED_TARGET) as f32
    }

    /// The size of one encoded unit, in the target's units.
    pub fn target_scale(self) -> f64 {
        match self {
            Self::Softmax { .. } => 1.0,
            Self::Regression(link) if link.inverse == InverseLink::Exponential => link.center.exp(),
            Self::Regression(link) => link.scale,
        }
    }
}

/// The weighted mean and standard deviation, without overflow.
pub fn compute_moments(values: &[f64], weights: &[f64]) -> (f64, f64) {
    let total: f64 = weights.iter().sum();
    let mean = |transform: &dyn Fn(f64) -> f64| {
        izip!(values, weights).map(|(&y, weight)| transform(y) * (weight / total)).sum::<f64>()
    };
    // Subtracting the first value avoids cancellation, and keeps a constant target exact.
    let center = values[0] + mean(&|value| value - values[0]);
    let max_deviation = values.iter().map(|y| (y - center).abs()).fold(f64::MIN_POSITIVE, f64::max);
    (center, max_deviation * mean(&|value| ((value - center) / max_deviation).powi(2)).sqrt())
}
