"""How a network extrapolates in time: by a validated trend, and by nothing else."""

from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._encoders.features import read_feature

#: A trend continues for this fraction of the training range, which is the validated horizon.
_MAX_HORIZON = 0.5
#: A linear term is the asinh of its value, which is linear at this magnitude.
_TERM_MAGNITUDE = 1e-4


class Trend(NamedTuple):
    """An offset in training, which then becomes a term of the network."""

    feature: int
    #: The first and the last training time.
    start: float
    end: float
    #: Per unit of time, on the link scale. It may be 0.
    slope: float

    def compute_offsets(self, matrix: _core.Matrix) -> NDArray[np.float64]:
        elapsed = read_feature(matrix, self.feature) - (self.start + self.end) / 2
        return np.nan_to_num(self.slope * elapsed)

    def apply(self, network: _core.Network, level_start: float | None) -> _core.Network:
        """`network` with the trend's term, and otherwise constant in time from `level_start`."""
        state = dict(network.state())
        prefixes = (f"linear/{index}" for index in count())
        existing = list(takewhile(lambda prefix: f"{prefix}/columns" in state, prefixes))
        for prefix in existing if level_start is not None else ():
            scaling = state[f"{prefix}/scaling"] = state[f"{prefix}/scaling"].copy()
            scaling[state[f"{prefix}/columns"] == self.feature, 2:4] = self.start, level_start
        if self.slope:
            self._add_term(state, f"linear/{len(existing)}")
        return _core.Network(state) if existing or self.slope else network

    def _add_term(self, state: dict[str, NDArray[Any]], prefix: str) -> None:
        """docs/model-file.md describes the arrays."""
        span = self.end - self.start
        limits = self.start - _MAX_HORIZON * span, self.end + _MAX_HORIZON * span
        scaling = self.start + span / 2, _TERM_MAGNITUDE / span, *limits, np.finfo(float).max
        weight = self.slope * span / _TERM_MAGNITUDE / state["target_scale"]
        state[f"{prefix}/columns"] = np.array([self.feature], np.uint32)
        state[f"{prefix}/levels"] = np.zeros(1, np.uint32)
        state[f"{prefix}/scaling"] = np.array([scaling])
        state[f"{prefix}/weights"] = np.array([[weight]], np.float32)
        state[f"{prefix}/moments"] = np.array([[0, _TERM_MAGNITUDE**2 / 12]], np.float32)
        # The last amygdala weight is that of A_th.
        state["amygdala_weights"] = np.insert(state["amygdala_weights"], -1, 1, axis=1)
        state["orbitofrontal_weights"] = np.c_[state["orbitofrontal_weights"], 0]
        state["has_offset"] = np.zeros_like(state["has_offset"])


def convert_slope(slope: float, last_level: float, span: float, network: _core.Network) -> float:
    """A slope of the target on the link scale of `network`; 0 for classes and with user offsets."""
    if network.n_classes > 1 or (state := network.state())["has_offset"]:
        return 0.0
    is_log_link = state["inverse_link"] == 2
    # Relative to the highest level, so that the log-linear trend is never the steeper one.
    return (
        slope / max(last_level, last_level - slope * span, abs(slope) * span)
        if is_log_link
        else slope
    )
