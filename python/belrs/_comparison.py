"""The result of `compare`, and its table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import kruskal

from ._formatting import format_html_rows, format_text_table

TIMES = ("fit_seconds", "predict_seconds", "seconds")
FRACTION_SCORES = ("accuracy", "precision", "recall")


@dataclass(frozen=True, eq=False)
class Trials:
    """One estimator's results. Every array has one entry per trial."""

    scores: dict[str, NDArray[np.float64]]
    fit_seconds: NDArray[np.float64]
    predict_seconds: NDArray[np.float64]

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self.fit_seconds + self.predict_seconds

    def measures(self) -> dict[str, NDArray[np.float64]]:
        """Everything that was measured, by name."""
        return {name: getattr(self, name) for name in TIMES} | self.scores


@dataclass(frozen=True, eq=False)
class ClassifierTrials(Trials):
    """A confusion matrix has a row for each true class and a column for each predicted class.

    Precision and recall are macro averages over the classes that a trial contained or predicted.
    """

    confusion_matrices: NDArray[np.int64]

    def __post_init__(self) -> None:
        if not self.scores:
            self.scores.update(self._compute_fraction_scores())

    def measures(self) -> dict[str, NDArray[np.float64]]:
        return self._compute_fraction_scores() | super().measures()

    def _compute_fraction_scores(self) -> dict[str, NDArray[np.float64]]:
        return {name: getattr(self, name) for name in FRACTION_SCORES}

    @property
    def accuracy(self) -> NDArray[np.float64]:
        counts = self.confusion_matrices
        return np.asarray(counts.trace(axis1=1, axis2=2) / counts.sum(axis=(1, 2)))

    @property
    def precision(self) -> NDArray[np.float64]:
        return self._compute_macro_average(self.confusion_matrices.sum(axis=1))

    @property
    def recall(self) -> NDArray[np.float64]:
        return self._compute_macro_average(self.confusion_matrices.sum(axis=2))

    def _compute_macro_average(self, totals: NDArray[np.int64]) -> NDArray[np.float64]:
        counts = self.confusion_matrices
        ratios = counts.diagonal(axis1=1, axis2=2) / np.maximum(totals, 1)
        is_present = counts.any(axis=1) | counts.any(axis=2)
        return np.asarray(ratios.mean(axis=1, where=is_present))


class Comparison(Mapping[str, Trials]):
    """Each estimator's `Trials` by name. It shows as a table in a terminal or a notebook.

    `classes` holds the labels, in the order of the confusion matrices' rows and columns; it is
    None for regressors. `score_names` are the table's scores, the primary one first.
    """

    def __init__(self, trials: Mapping[str, Trials], classes: NDArray[Any] | None) -> None:
        self._trials = dict(trials)
        self.classes = classes
        self.score_names = list(next(iter(trials.values())).scores)

    def __getitem__(self, name: str) -> Trials:
        return self._trials[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._trials)

    def __len__(self) -> int:
        return len(self._trials)

    def measured(self, measure: str | None = None) -> dict[str, NDArray[np.float64]]:
        """Each estimator's values of a score or a time; by default, of the primary score."""
        measure = self.score_names[0] if measure is None else measure
        available = next(iter(self.values())).measures()
        if measure not in available:
            raise ValueError(f"measure must be one of {', '.join(available)}; got {measure!r}")
        return {name: trials.measures()[measure] for name, trials in self.items()}

    def p_value(self, measure: str | None = None, *names: str) -> float:
        """The Kruskal-Wallis p-value for `measure` among the named estimators, or among all.

        The trials share rows, which the test does not allow for: a small value means that the
        estimators differ on these rows, and not that they would on new ones.
        """
        measured = self.measured(measure)
        samples = [measured[name] for name in dict.fromkeys(names or self)]
        if len(samples) < 2:
            raise ValueError(f"names must have at least two estimators, got {list(names or self)}")
        # SciPy's statistic is 0 / 0 when every value is the same.
        return float(kruskal(*samples).pvalue) if np.ptp(samples) else 1.0

    def summary(self) -> list[dict[str, Any]]:
        """One record per estimator, as `pandas.DataFrame` and `polars.DataFrame` take them."""
        first, *others = self.score_names
        return [
            {
                "name": name,
                first: float(trials.scores[first].mean()),
                f"{first}_std": float(trials.scores[first].std()),
                f"best_{first}": float(trials.scores[first].max()),
                **{other: float(trials.scores[other].mean()) for other in others},
                "fit_seconds": float(np.median(trials.fit_seconds)),
                "predict_seconds": float(np.median(trials.predict_seconds)),
            }
            for name, trials in self.items()
        ]

    def _is_in_percent(self) -> bool:
        return set(self.score_names) <= set(FRACTION_SCORES)

    def _format_caption(self) -> str:
        n_trials = len(next(iter(self.values())).seconds)
        trials = f"{n_trials} trials" if n_trials > 1 else "1 trial"
        unit = " in percent" if self._is_in_percent() else ""
        return f"{trials}: mean scores{unit}, median times in ms"

    def _format_cells(self) -> list[list[str]]:
        first, *others = self.score_names
        rows = [["", first, "std", "best", *others, "fit", "predict"]]
        for record in self.summary():
            name, *scores, fit, predict = record.values()
            formatted = map(self._format_score, scores)
            rows.append([str(name), *formatted, f"{1e3 * fit:,.2f}", f"{1e3 * predict:,.2f}"])
        if len(self) > 1:
            first_p, *rest = (f"{self.p_value(name):.2g}" for name in [first, *others, *TIMES[:2]])
            rows.append(["Kruskal-Wallis p", first_p, "", "", *rest])
        return rows

    def __repr__(self) -> str:
        header, *body = self._format_cells()
        return f"{self._format_caption()}\n{format_text_table(header, body)}"

    def _repr_html_(self) -> str:

        caption, (header, *body) = self._format_caption(), self._format_cells()
        # Without these classes, a notebook typesets whatever lies between two dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>'
            f"<thead>{format_html_rows('th', [header])}</thead>"
            f"<tbody>{format_html_rows('td', body)}</tbody></table>"
        )

    def _format_score(self, score: float) -> str:
        if self._is_in_percent():
            return f"{100 * score:.1f}"
        return f"{score:,.0f}" if 1e3 <= abs(score) < 1e9 else f"{score:#.4g}"
