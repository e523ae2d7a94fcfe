"""Temporal smoothing of a tracked face's probabilities."""

from math import exp

import numpy as np
from numpy.typing import NDArray

TIME_CONSTANT = 0.15  # seconds in which a frame's weight in the average falls to 1/e
SWITCH_THRESHOLD = 0.04  # margin x seconds to switch label: 0.4 for 0.1 s, or 0.04 for 1 s


class ProbabilitySmoother:
    """An exponential moving average with hysteresis: the output is frozen until a switch."""

    def __init__(self, time: float, probabilities: NDArray[np.float64]) -> None:
        self._time = time
        self._average = self._output = probabilities
        self._margin_integral = 0.0

    def update(self, time: float, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        elapsed, self._time = time - self._time, time
        decay = exp(-elapsed / TIME_CONSTANT)
        self._average = probabilities + decay * (self._average - probabilities)
        margin = self._average.max() - self._average[self._output.argmax()]
        self._margin_integral = self._margin_integral + margin * elapsed if margin else 0.0
        if not margin or self._margin_integral >= SWITCH_THRESHOLD:
            self._output, self._margin_integral = self._average, 0.0
        return self._output
