"""The data of a model's summary, and the sections that show it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from scipy import special

from .._cross_validation import CrossValidation
from .._diagnostics import CalibrationBin, Finding
from .._model import Model
from .figure import draw_calibration_svg
from .page import Section, format_fragment, format_page

#: The page lists this many columns that the model uses, and as many that it ignores.
_MAX_LISTED_COLUMNS = 200
_MAX_LISTED_CLASSES = 6
_FOLD_PLANS = {
    "random": "random rows",
    "time": "blocks of time, by the column {column!r}",
    "subject": "whole subjects, by the column {column!r}",
    "row order": "blocks of consecutive rows",
    "groups": "the groups that were passed to fit",
    "splitter": "the test sets of the splitter cv",
}
_LEARNER_NAMES = {"direct": "linear", "radial": "kernel ridge", "trees": "gradient-boosted trees"}


class ColumnDescription(NamedTuple):
    name: str
    #: The type as which the column was read, or why it is ignored.
    description: str
    is_ignored: bool
    importance: float


class Metric(NamedTuple):
    name: str
    out_of_fold: float
    #: The same metric for the best constant prediction; None if the model does not record it.
    baseline: float | None


@dataclass(frozen=True, repr=False)
class ModelSummary:
    """What a fit decided and found, as plain data. `str` gives it as text.

    A field is None or empty if the estimator, or the format of its file, does not record it.
    """

    estimator: str
    #: The number of training rows with positive weight.
    n_rows: int | None
    classes: list[Any] | None
    #: In the order of the table.
    columns: list[ColumnDescription]
    fold_plan: str | None
    metrics: list[Metric]
    learner_weights: dict[str, float]
    constructed_features: list[str]
    calibration: list[CalibrationBin]
    #: None if the data checks did not run.
    findings: list[Finding] | None

    def __repr__(self) -> str:
        sections = [section.format_text() for section in self._list_sections(None)]
        return "\n\n".join([f"{self.estimator}: {self._describe_table()}", *sections])

    def _repr_html_(self) -> str:
        is_regression = self.classes is None
        svg = draw_calibration_svg(self.calibration, is_regression) if self.calibration else None
        return format_fragment(self.estimator, self._describe_table(), self._list_sections(svg))

    def to_html(self) -> str:
        """A whole HTML document, which has no script and loads nothing."""
        return format_page(f"{self.estimator} summary", self._repr_html_())

    def _describe_table(self) -> str:
        parts = [] if self.n_rows is None else [f"{self.n_rows:,} rows"]
        parts.append(f"{len(self.columns):,} column{'s' * (len(self.columns) > 1)}")
        if self.classes is None:
            parts.append("a numeric target")
        elif len(self.classes) > _MAX_LISTED_CLASSES:
            parts.append(f"{len(self.classes):,} classes")
        else:
            parts.append(f"the classes {', '.join(map(repr, self.classes))}")
        return ", ".join(parts)

    def _list_sections(self, svg: str | None) -> list[Section]:
        sections = [
            self._build_findings_section(),
            self._build_metrics_section(),
            self._build_calibration_section(svg),
            Section(
                "Base learners",
                header=["learner", "stacking weight"],
                rows=[
                    [f"{_LEARNER_NAMES.get(name, name)} ({name})", f"{weight:.2f}"]
                    for name, weight in self.learner_weights.items()
                ],
            ),
            *self._build_column_sections(),
            Section(
                "Constructed features",
                header=["formula, most useful first"],
                rows=[[formula] for formula in self.constructed_features],
                is_wide=True,
            ),
        ]
        return [section for section in sections if section.rows or section.paragraphs]

    def _build_findings_section(self) -> Section:
        if self.findings is None:
            paragraphs = ["The data checks were not run for this model."]
        else:
            paragraphs = [f"{each.message[0].upper()}{each.message[1:]}." for each in self.findings]
        paragraphs = paragraphs or ["No suspect column or row was found."]
        return Section("Data checks", paragraphs, is_alert=bool(self.findings), is_wide=True)

    def _build_metrics_section(self) -> Section:
        rows = [
            [name, _format_number(value), "" if baseline is None else _format_number(baseline)]
            for name, value, baseline in self.metrics
        ]
        paragraphs = [f"Fold plan: {self.fold_plan}."] if self.fold_plan else []
        return Section(
            "Validation", paragraphs, ["metric", "out of fold", "constant baseline"], rows
        )

    def _build_calibration_section(self, svg: str | None) -> Section:
        if not self.calibration:
            return Section("Calibration")
        if self.classes is None:
            title, caption = "Residuals", "Mean and standard deviation, out of fold."
        else:
            subject = repr(self.classes[1]) if len(self.classes) == 2 else "the predicted class"
            title, caption = "Calibration", f"Probability of {subject}, out of fold."
        rows = [[*map(_format_number, each[:3]), f"{each.n_rows:,}"] for each in self.calibration]
        header = ["predicted", "observed", "residual std", "rows"]
        return Section(title, [caption], header, rows, svg=svg)

    def _build_column_sections(self) -> list[Section]:
        ranked = sorted(self.columns, key=lambda column: -column.importance)
        used = [column for column in ranked if not column.is_ignored]
        ignored = [column for column in self.columns if column.is_ignored]
        listed = used[:_MAX_LISTED_COLUMNS]
        return [
            Section(
                "Columns",
                _describe_truncation(used),
                ["column", "read as", "importance"],
                [[each.name, each.description, f"{each.importance:.1%}"] for each in listed],
                n_left=2,
                bars=[each.importance / (ranked[0].importance or 1) for each in listed],
                is_wide=True,
            ),
            Section(
                "Ignored columns",
                _describe_truncation(ignored),
                ["column", "reason"],
                [[each.name, each.description] for each in ignored[:_MAX_LISTED_COLUMNS]],
                n_left=2,
                is_wide=True,
            ),
        ]


def _describe_truncation(columns: list[ColumnDescription]) -> list[str]:
    if len(columns) <= _MAX_LISTED_COLUMNS:
        return []
    return [f"The first {_MAX_LISTED_COLUMNS} of {len(columns):,}. The attribute columns has all."]


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:#.4g}"


def build_summary(model: Model) -> ModelSummary:
    validation, diagnostics = model.validation, model.diagnostics

    return ModelSummary(
        estimator=model.estimator_name,
        n_rows=None if diagnostics is None else diagnostics.n_rows,
        classes=None if model.classes is None else model.classes.tolist(),
        columns=_describe_columns(model),
        fold_plan=model.cv and _describe_fold_plan(model.cv),
        metrics=_list_metrics(model),
        learner_weights={} if validation is None else dict(validation.learner_weights),
        constructed_features=model.list_constructed_features(),
        calibration=[] if diagnostics is None else list(diagnostics.calibration),
        findings=None if diagnostics is None else list(diagnostics.findings),
    )


def _describe_fold_plan(cv: CrossValidation) -> str:
    description = _FOLD_PLANS.get(cv.plan, "other").format(column=cv.column)
    others = [
        f"{_format_number(loss)} with {plan} folds"
        for plan, loss in cv.losses.items()
        if plan != cv.plan
    ]
    return description + (f" (the loss is {' and '.join(others)})" if others else "")


def _list_metrics(model: Model) -> list[Metric]:
    if model.validation is None:
        return []
    score, loss = model.validation.score, model.validation.loss
    if model.classes is None and (name := model.validation.loss_name) != "squared_error":
        baseline = model.diagnostics and model.diagnostics.baseline_loss
        return [Metric("R2", score, 0.0), Metric(f"{name} loss", loss, baseline)]
    if model.classes is None:
        target_std = loss / math.sqrt(1 - score) if score < 1 else None
        return [Metric("R2", score, 0.0), Metric("RMSE", loss, target_std)]
    if model.diagnostics is None:
        return [Metric("accuracy", score, None), Metric("log loss", loss, None)]
    fractions = model.diagnostics.class_fractions
    entropy = float(special.entr(fractions).sum())
    return [Metric("accuracy", score, max(fractions)), Metric("log loss", loss, entropy)]


def _describe_columns(model: Model) -> list[ColumnDescription]:
    names, reasons = model.schema.column_names, dict[str, str]()
    if (diagnostics := model.diagnostics) is not None:
        for index in diagnostics.histograms.list_constant_columns():
            reasons[names[index]] = (
                model.schema.encoders[index].reason_ignored or "it has one value"
            )
        for finding in diagnostics.findings:
            if finding.is_excluded and finding.column is not None:
                reasons[finding.column] = "it counts the rows of a table that was sorted by y"
    columns, importances = [], model.compute_column_importances().tolist()
    for name, encoder, importance in zip(names, model.schema.encoders, importances, strict=True):
        reason = reasons.get(name) or encoder.reason_ignored
        description = reason or encoder.describe_type()
        columns.append(ColumnDescription(name, description, reason is not None, importance))
    return columns
