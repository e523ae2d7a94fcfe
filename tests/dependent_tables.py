"""Tables whose rows are dependent: time series, repeated subjects and panels."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def make_series(n_rows=2000, seed=0, zone=None, memory=0.9):
    """Hourly rows: a daily cycle, a weekend effect, one input and autoregressive noise."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-02-01", periods=n_rows, freq="h", tz=zone)
    X = pd.DataFrame({"time": times, "x": rng.normal(size=n_rows)})
    cycles = 8 * np.sin(times.hour * np.pi / 12) + 5 * (times.day_of_week >= 5)
    noise = lfilter([1], [1, -memory], rng.normal(size=n_rows))
    return X, np.asarray(cycles + 2 * X.x.to_numpy() + noise)


def make_visits(n_subjects=600, n_visits=5, noise=0.2, seed=0):
    """Noisy visits sorted by subject, whose label is constant. Returns X, y and the subjects."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_subjects, 6))
    labels = features[:, 0] + rng.logistic(size=n_subjects) > 0
    subjects = np.repeat(np.arange(n_subjects), n_visits)
    X = pd.DataFrame(features[subjects] + rng.normal(0, noise, (len(subjects), 6))).add_prefix("x")
    return X, labels[subjects], subjects


def make_panel(n_series=30, n_days=100, seed=0):
    """Shuffled daily rows of several stores, each with its own level and random walk."""
    rng = np.random.default_rng(seed)
    stores, days = np.divmod(rng.permutation(n_series * n_days), n_days)
    levels = rng.normal(0, 6, (n_series, 1)) + rng.normal(0, 0.4, (n_series, n_days)).cumsum(axis=1)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    X = pd.DataFrame({"store_id": 100 + 7 * stores, "date": dates, "x": rng.normal(size=len(days))})
    return X, levels[stores, days] + 3 * (days % 7 == 5) + X.x.to_numpy() + rng.normal(
        size=len(days)
    )
