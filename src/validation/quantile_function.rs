//! A weighted sample's quantile function, stored at fixed levels.

/// The levels are evenly spaced in log-odds, from 0.0001 to 0.9999.
pub const N_LEVELS: usize = 73;
const LOG_ODDS_STEP: f64 = 0.25;
/// The number of extreme values from which the slope of a tail is estimated.
const TAIL_VALUES: usize = 6;

/// Linear in the log-odds of the level, so it has exponential tails past the sample's extremes.
#[derive(Debug, Clone, PartialEq)]
pub struct QuantileFunction {
    /// [`N_LEVELS`] ascending values.
    pub values: Vec<f64>,
}

fn to_log_odds(level: f64) -> f64 {
    (level / (1.0 - level)).ln()
}

impl QuantileFunction {
    /// `samples` are one or more `(value, weight)` pairs. As in conformal prediction, the `k`-th of
    /// `n` values has the level `k / (n + 1)`: the probability that a new value is below it.
    pub fn new(mut samples: Vec<(f64, f64)>) -> Self {
        samples.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = samples.iter().map(|(_, weight)| weight).sum();
        let new_weight = samples.iter().map(|(_, weight)| weight * weight).sum::<f64>() / total;
        let levels = Vec::from_iter(samples.iter().scan(0.0, |cumulative, (_, weight)| {
            *cumulative += weight;
            Some((*cumulative + (new_weight - weight) / 2.0) / (total + new_weight))
        }));
        let (last, mut previous) = (samples.len() - 1, f64::MIN);
        let compute_value = |index: usize| {
            let log_odds = (index as f64 - (N_LEVELS / 2) as f64) * LOG_ODDS_STEP;
            let [low, high] = match levels.partition_point(|&p| to_log_odds(p) < log_odds) {
                0 => [0, last.min(TAIL_VALUES)],
                next if next > last => [last.saturating_sub(TAIL_VALUES), last],
                next => [next - 1, next],
            };
            let [start, end] = [low, high].map(|index| to_log_odds(levels[index]));
            let slope = (samples[high].0 - samples[low].0) / (end - start).max(1e-12);
            previous = previous.max(samples[low].0 + slope * (log_odds - start));
            previous
        };
        Self { values: (0..N_LEVELS).map(compute_value).collect() }
    }

    /// The quantile at `level`, from 0 to 1.
    pub fn evaluate(&self, level: f64) -> f64 {
        let position = to_log_odds(level) / LOG_ODDS_STEP + (N_LEVELS / 2) as f64;
        let position = position.clamp(0.0, (N_LEVELS - 1) as f64);
        let index = (position as usize).min(N_LEVELS - 2);
        let (low, high) = (self.values[index], self.values[index + 1]);
        (low + (position - index as f64) * (high - low)).min(high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_leave_room_for_new_value() {
        let function = QuantileFunction::new((1..=99).map(|k| (f64::from(k), 2.0)).collect());
        for level in [0.05, 0.3, 0.5, 0.95] {
            assert!((function.evaluate(level) - 100.0 * level).abs() < 0.1, "{level}");
        }
        assert!(function.evaluate(0.0) < 0.0 && function.evaluate(1.0) > 100.0);
    }

    #[test]
    fn single_value_is_every_quantile() {
        assert_eq!(QuantileFunction::new(vec![(3.0, 1.0)]).values, [3.0; N_LEVELS]);
    }
}
