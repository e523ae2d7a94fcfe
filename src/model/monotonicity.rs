//! Verifies that a fitted network follows its monotonic constraints at every input.

use super::network::Network;
use crate::data::MonotonicConstraints;
use crate::error::{Error, Result};
use crate::learner::PredictorInput;

impl Network {
    /// Fails unless each term of the score is monotonic, so that a learner which ignores the
    /// constraints cannot go unnoticed. The scaling of the inputs and the link are increasing.
    pub(crate) fn verify_monotonicity(&self, constraints: &MonotonicConstraints) -> Result<()> {
        if constraints.is_empty() {
            return Ok(());
        }
        let (dense, layout) =
            (constraints.select_columns(self.selection.as_deref()), self.layout());
        let mut by_input = vec![0; self.n_inputs()];
        layout
            .list_constrained_inputs(&dense)
            .into_iter()
            .for_each(|(input, direction)| by_input[input] = direction);
        let net_weights = self.compute_net_weights().row(0).to_vec();
        let (own, mut rest) = net_weights.split_at(self.n_inputs());
        let mut is_monotonic =
            by_input.iter().zip(own).all(|(&sign, weight)| f64::from(sign) * weight >= 0.0)
                && layout
                    .sentinels
                    .iter()
                    .all(|&(column, _)| dense.get_direction(column as usize) == 0);
        // A formula need not be monotonic in its operands.
        let mut operands = self.expressions.iter().flat_map(|each| each.list_columns());
        is_monotonic &= operands.all(|column| constraints.get_direction(column) == 0);
        for predictor in &self.predictors {
            let weights = rest.split_off(..predictor.n_outputs()).expect("one weight per output");
            let get_direction = |index: usize| match predictor.input() {
                PredictorInput::Scaled => by_input[index],
                PredictorInput::DenseColumns => dense.get_direction(index),
                PredictorInput::AllColumns => constraints.get_direction(index),
            };
            is_monotonic &= predictor.is_monotonic(&get_direction, weights);
        }
        let message = "the fitted model violates monotonic_cst, which is a defect in belrs";
        is_monotonic.ok_or_else(|| Error::Data(message.into()))
    }
}
