//! Checks of every objective against finite differences.

use super::{LogLoss, Objective, SquaredError, Targets, Tweedie};
use crate::rng::Rng;

#[test]
fn derivatives_match_finite_differences() {
    let (mut rng, n_rows, step) = (Rng::new(0, 0), 259, 0.05);
    let objectives: [&dyn Objective; _] = [
        &LogLoss { n_classes: 2 },
        &LogLoss { n_classes: 4 },
        &SquaredError,
        &Tweedie::new(1.0),
        &Tweedie::new(1.5),
    ];
    for objective in objectives {
        let n_scores = n_rows * objective.n_outputs();
        let scores: Vec<_> = (0..n_scores).map(|_| if objective.variance_power() > 0.0 { 0.5 } else { 3.0 } * rng.next_signed() as f32).collect();
        let values: Vec<_> = (0..n_rows).map(|_| rng.next_index(2) as f32).collect();
        for index in [0, n_rows - 1, n_scores - 2] {
            let mut weights = vec![0.0; n_rows];
            weights[index % n_rows] = 1.5;
            let targets = Targets { values: &values, weights: &weights };
            let [below, at, above] = [-step, 0.0, step].map(|shift| {
                let mut scores = scores.clone();
                scores[index] += shift;
                objective.compute_loss(&scores, targets) as f32
            });
            let (mut negative_gradients, mut hessians) = (scores.clone(), scores.clone());
            objective.compute_derivatives(&scores, targets, &mut negative_gradients, &mut hessians);
            assert!(((below - above) / (2.0 * step) - negative_gradients[index]).abs() < 1e-3);
            assert!(((below + above - 2.0 * at) / (step * step) - hessians[index]).abs() < 2e-3);
        }
    }
}
