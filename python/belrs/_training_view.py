"""How one network sees the training table: its features and the groups of its folds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._encoders import Schema
from ._encoders.features import read_feature, replace_feature
from ._trend import Trend

#: Maps a matrix, and each row's index among the table's rows of positive weight, to groups.
type GroupFunction = Callable[[_core.Matrix, NDArray[np.int64]], NDArray[Any]]


class TrainingView(NamedTuple):
    """The fitted network reads the schema's features as they are, without the view."""

    schema: Schema
    #: Features that are constant in training, so that the network ignores them.
    masked: tuple[int, ...] = ()
    #: A feature, and the maximum to which it is clipped.
    capped: tuple[int, float] | None = None
    #: Replaces the user's groups.
    assign_groups: GroupFunction | None = None
    #: Gives the offsets, if its slope is not 0.
    trend: Trend | None = None

    @property
    def levels(self) -> list[int]:
        levels = self.schema.levels.copy()
        for feature in self.masked:
            levels[feature] = min(levels[feature], 1)
        return levels

    def transform_matrix(self, matrix: _core.Matrix, n_rows: int) -> _core.Matrix:
        if self.capped is not None:
            feature, maximum = self.capped
            values = np.minimum(read_feature(matrix, feature), maximum)
            matrix = replace_feature(matrix, feature, values)
        for feature in self.masked:
            matrix = replace_feature(matrix, feature, np.zeros(n_rows, np.uint8))
        return matrix

    def finish_network(self, network: _core.Network) -> _core.Network:
        """Makes a network that was trained on this view independent of it."""
        if self.trend is None:
            return network
        return self.trend.apply(network, self.capped and self.capped[1])


def group_by_subject(
    feature: int, n_subjects: int, matrix: _core.Matrix, positions: NDArray[np.int64]
) -> NDArray[Any]:
    """A row whose subject is missing or has no other row is its own group."""
    codes = read_feature(matrix, feature)
    return np.where((codes >= 0) & (codes < n_subjects), codes, n_subjects + positions)


def group_by_time(
    feature: int, block_starts: list[float], matrix: _core.Matrix, positions: NDArray[np.int64]
) -> NDArray[Any]:
    """The rows without a time take the blocks in turn."""
    times = read_feature(matrix, feature)
    blocks = np.searchsorted(block_starts, times, "right")
    return np.where(np.isnan(times), positions % (len(block_starts) + 1), blocks)


def group_by_position(
    block_starts: list[int], matrix: _core.Matrix, positions: NDArray[np.int64]
) -> NDArray[Any]:
    return np.searchsorted(block_starts, positions, "right")
