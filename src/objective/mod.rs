//! Objectives: the loss that a fit minimizes, with its link and intercepts.

mod interface;
mod link;
mod link_state;
mod log_loss;
mod loss;
mod pinball;
mod scale;
mod squared_error;
mod surrogate;
mod target_summary;
#[cfg(test)]
mod tests;
mod tweedie;

use interface::NamedObjective;
pub use interface::{LossParameters, Objective};
pub use link::{InverseLink, Link, RegressionLink, compute_moments};
pub use loss::{Loss, Targets};
pub use scale::{CurvatureSums, ScaledLoss};
pub use surrogate::Surrogate;
pub use target_summary::TargetSummary;

use crate::error::{Error, Result};

/// Registers the log loss, and the listed regression objectives under their names.
macro_rules! register {
    ($($module:ident::$kind:ident,)*) => {
        crate::registry::register! {
            /// The objective of a fit.
            ObjectiveConfig: Objective { log_loss::LogLoss, $($module::$kind,)* }
        }

        impl ObjectiveConfig {
            /// The regression objective that `parameters` selects.
            pub fn from_parameters(parameters: &LossParameters) -> Result<Self> {
                $(if $kind::NAMES.contains(&parameters.name) {
                    return $kind::from_parameters(parameters).map(Self::$kind);
                })*
                let expected = format!("one of {:?}", [$($kind::NAMES),*].concat());
                let value = format!("{:?}", parameters.name);
                Err(Error::Parameter { name: "loss", expected, value })
            }

            /// See [`Objective::fit_scale`].
            pub fn with_fitted_scale(mut self, targets: Targets) -> Self {
                match &mut self {
                    Self::LogLoss(objective) => objective.fit_scale(targets),
                    $(Self::$kind(objective) => objective.fit_scale(targets),)*
                }
                self
            }
        }
    };
}

register! {
    squared_error::SquaredError,
    pinball::Pinball,
    tweedie::Tweedie,
}

impl ObjectiveConfig {
    /// The log loss for class labels, and the squared error for numeric targets.
    pub fn from_source(source: crate::data::Source) -> Self {
        match source.is_regression() {
            true => Self::SquaredError(SquaredError),
            false => Self::LogLoss(LogLoss { n_classes: source.n_classes() }),
        }
    }
}
