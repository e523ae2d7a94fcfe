"""The comparison of a table's counts with the training histograms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .._formatting import format_text_table
from .histograms import BatchCounts, Histograms

#: The usual limit of the population stability index. A shift of 0.45 standard deviations has it.
MAX_PSI = 0.2
#: The index is infinite for an empty bin, so fractions are raised to this.
_MIN_FRACTION = 1e-4
#: Unseen values are drift from this fraction, above twice the fraction that training expects.
_MAX_EXCESS_UNSEEN = 0.05
#: The probability that sampling alone makes either test report any column of a table.
_FALSE_ALARM_RATE = 1e-3
_MAX_PRINTED_COLUMNS = 30


@dataclass(frozen=True, eq=False, repr=False)
class DriftReport:
    """How a table differs from the training table. Each array has a value for each column."""

    columns: list[str]
    n_rows: int
    #: The population stability index.
    psi: NDArray[np.float64]
    missing_fraction: NDArray[np.float64]
    training_missing_fraction: NDArray[np.float64]
    #: Of categories that the model does not know, or of numbers outside the training range.
    unseen_fraction: NDArray[np.float64]
    #: The columns that differ materially and by more than chance, by descending `psi`.
    drifted_columns: list[str]

    def rank_columns(self) -> list[int]:
        """The indices of the drifted columns and then of the others, by descending `psi`."""
        drifted = set(self.drifted_columns)
        return np.lexsort([-self.psi, [name not in drifted for name in self.columns]]).tolist()

    def format_title(self) -> str:
        n_drifted, n_columns = len(self.drifted_columns), len(self.columns)
        return f"{n_drifted:,} of {n_columns:,} columns drifted in {self.n_rows:,} rows"

    def __repr__(self) -> str:
        fractions = self.missing_fraction, self.training_missing_fraction, self.unseen_fraction
        rows = [
            [
                self.columns[index],
                f"{self.psi[index]:.3f}",
                *(f"{each[index]:.1%}" for each in fractions),
                "yes" if rank < len(self.drifted_columns) else "",
            ]
            for rank, index in enumerate(self.rank_columns()[:_MAX_PRINTED_COLUMNS])
        ]
        header = ["column", "PSI", "missing", "in training", "unseen or out of range", "drifted"]
        return f"{self.format_title()}\n{format_text_table(header, rows)}"


def build_drift_report(histograms: Histograms, batch: BatchCounts, names: list[str]) -> DriftReport:
    if not (n_rows := int(batch.bins[0].sum())):
        raise ValueError("X has 0 rows, and measure_drift needs at least 1")
    counts = np.array([histograms.get_bins().counts, batch.bins], np.float64)
    # An edge that no training value equals needs no bin of its own.
    moved = counts[:, :, 1:-1:2] * (counts[0, :, 1:-1:2] == 0)
    counts[:, :, 1:-1:2] -= moved
    counts[:, :, 2::2] += moved
    sizes = counts.sum(axis=2)
    fractions = counts / sizes[:, :, None]
    expected, actual = np.maximum(fractions, _MIN_FRACTION)
    psi = ((actual - expected) * np.log(actual / expected)).sum(axis=1)

    rates, unseen_fraction = histograms.unseen_rates, batch.unseen / n_rows
    unseen = np.array([rates * sizes[0], batch.unseen])
    has_shifted = (psi > MAX_PSI) & _is_significant(counts)
    has_unseen = unseen_fraction > 2 * rates + _MAX_EXCESS_UNSEEN
    has_unseen &= _is_significant(np.stack([unseen, np.maximum(sizes - unseen, 0)], axis=2))
    order = np.argsort(-psi, kind="stable")
    drifted = [names[index] for index in order[(has_shifted | has_unseen)[order]]]
    training_missing, missing = fractions[:, :, -1]
    return DriftReport(names, n_rows, psi, missing, training_missing, unseen_fraction, drifted)


def _is_significant(counts: NDArray[Any]) -> NDArray[np.bool_]:
    """A G-test of homogeneity for each column of `counts`, which is 2 x columns x bins."""
    pooled = counts.sum(axis=0)
    expected = counts.sum(axis=2, keepdims=True) * pooled / pooled.sum(axis=1, keepdims=True)
    statistics = 2 * special.rel_entr(counts, expected).sum(axis=(0, 2))
    degrees_of_freedom = np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1)
    p_values = special.chdtrc(degrees_of_freedom, statistics)
    return np.asarray(p_values < _FALSE_ALARM_RATE / len(pooled))
