"""The parameter `cv`, and what a fit reports about its validation."""

import reprlib
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax


class Splitter(Protocol):
    def split(self, X: Any, y: Any) -> Any: ...


type CrossValidationChoice = Literal["auto", "random"] | Splitter


class CrossValidation(NamedTuple):
    """The folds that `oob_loss_` was measured on."""

    #: "random", "time", "subject", "row order", "duplicates", "groups" or "splitter".
    plan: str
    #: The column of the times or the subjects.
    column: str | None
    #: The out-of-fold loss under each plan that the model has a network for.
    losses: dict[str, float]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        losses = {str(plan): float(loss) for plan, loss in state["losses"].items()}
        return cls(str(state["plan"]), state["column"], losses)

    def export_state(self) -> dict[str, Any]:
        return {"plan": self.plan, "column": self.column, "losses": self.losses}


def is_splitter(cv: Any) -> bool:
    return hasattr(cv, "split") and not isinstance(cv, (str, bytes, type))


def check_cv(cv: Any) -> None:
    if not is_splitter(cv) and not (isinstance(cv, str) and cv in ("auto", "random")):
        raise ValueError(
            "cv must be 'auto', 'random' or a splitter such as TimeSeriesSplit(), got "
            f"{reprlib.repr(cv)}"
        )


def assign_splitter_blocks(splitter: Splitter, X: Any, y: Any, n_rows: int) -> NDArray[np.intp]:
    """Each row's block: the first test set that has it.

    The rows of no test set form further blocks of about the same size, in their order.
    """
    blocks, n_blocks = np.full(n_rows, -1), 0
    for _, test in splitter.split(X if hasattr(X, "shape") else np.empty((n_rows, 0)), y):
        rows = np.asarray(test)[blocks[test] < 0]
        blocks[rows] = n_blocks
        n_blocks += len(rows) > 0
    if not n_blocks:
        raise ValueError(f"cv={splitter!r} has no test rows")
    untested = np.flatnonzero(blocks < 0)
    n_further = max(1, round(len(untested) * n_blocks / (n_rows - len(untested))))
    blocks[untested] = n_blocks + np.arange(len(untested)) * n_further // max(1, len(untested))
    return blocks


class OobPredictions(NamedTuple):
    """The out-of-fold predictions, which are never saved."""

    #: As from `_core.Fit.oob_predictions`.
    rows: NDArray[np.uint64]
    values: NDArray[np.float64]
    #: Which of the table's rows have positive weight.
    row_mask: NDArray[np.bool_]
    #: Which classes have positive weight; None for all.
    present: list[bool] | None

    def to_predictions(self) -> NDArray[np.float64]:
        return self._expand_rows(self.values)[:, 0]

    def to_probabilities(self) -> NDArray[np.float64]:
        is_binary = self.values.shape[1] == 1
        values = expit(self.values * [-1, 1]) if is_binary else softmax(self.values, axis=1)
        present = self.present or [True] * values.shape[1]
        probabilities = np.zeros((len(values), len(present)))
        probabilities[:, present] = values
        return self._expand_rows(probabilities)

    def _expand_rows(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        result = np.full((len(self.row_mask), values.shape[1]), np.nan)
        result[np.flatnonzero(self.row_mask)[self.rows]] = values
        return result
