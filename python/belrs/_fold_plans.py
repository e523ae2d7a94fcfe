"""Chooses the folds of a fit, and trains one network for each kind of row that it may be given."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._cross_validation import CrossValidation, OobPredictions, assign_splitter_blocks, is_splitter
from ._dependence import Dependence, TimeOrder, detect_dependence
from ._routes import Route
from ._training_data import TrainingData
from ._training_view import TrainingView, group_by_position, group_by_subject, group_by_time
from ._trend import Trend, convert_slope
from ._vectors import RowVectors

type Trainer = Callable[..., _core.Fit]


class PlannedFit(NamedTuple):
    #: With the final schema.
    data: TrainingData
    #: For the rows that take no route.
    default: _core.Fit
    #: The fit that `cv` describes.
    hardest: _core.Fit
    cv: CrossValidation | None = None
    routes: tuple[Route, ...] = ()

    def get_oob_predictions(self) -> OobPredictions | None:
        predictions, row_mask = self.hardest.oob_predictions, self.data.row_mask
        if predictions is None or row_mask is None:
            return None
        return OobPredictions(*predictions, row_mask, self.data.present)


class _RoutePlan(NamedTuple):
    name: str
    column: int
    feature: int
    edges: Any
    view: TrainingView


def fit_with_plans(
    train: Trainer,
    data: TrainingData,
    cv: Any,
    X: Any,
    vectors: RowVectors,
    fixed_columns: Collection[int] = (),
) -> PlannedFit:
    """`train` maps the data to a fit. `groups` take precedence over `cv`."""
    is_auto = vectors.groups is None and not is_splitter(cv) and cv == "auto"
    dependence = detect_dependence(data, fixed_columns, is_calendar_only=not is_auto)
    view = TrainingView(dependence.schema)
    if vectors.groups is None and is_splitter(cv):
        return _fit_splitter(train, data, view, cv, (X, vectors.y))
    if dependence.block_starts is not None:
        assign_groups = partial(group_by_position, dependence.block_starts)
        blocked = data.apply_view(view._replace(assign_groups=assign_groups))
        if (fit := _try_train(train, blocked, has_blocks=True)) is not None:
            return _describe_single_fit(blocked, fit, "row order")
    data = data if view.schema is data.schema else data.apply_view(view)
    # Known subjects and times are recognized by their near copies, so those stay in training.
    has_routes = dependence.subject is not None or dependence.time_order is not None
    detects_clusters = vectors.groups is not None or (is_auto and not has_routes)
    default = _train(train, data, detects_clusters=detects_clusters)
    if vectors.groups is not None or default.has_clusters:
        return _describe_single_fit(data, default, "duplicates" if is_auto else "groups")

    result = _describe_single_fit(data, default, "random")
    losses = {"random": _get_loss(default)}
    for plan in _list_route_plans(dependence, default):
        fit = _try_train(train, data.apply_view(plan.view), has_blocks=plan.name == "time")
        if fit is None:
            continue
        losses[plan.name] = _get_loss(fit)
        if not result.routes or _get_loss(fit) > _get_loss(result.hardest):
            cv = CrossValidation(plan.name, data.schema.column_names[plan.column], losses)
            result = result._replace(hardest=fit, cv=cv)
        network = plan.view.finish_network(data.get_network(fit))
        route = Route(plan.name, plan.feature, plan.edges, network)
        result = result._replace(routes=(*result.routes, route))
    return result


def _list_route_plans(dependence: Dependence, default: _core.Fit) -> Iterator[_RoutePlan]:
    """A new subject comes first, since it may also have a new time."""
    subject, order = dependence.subject, dependence.time_order
    view = TrainingView(dependence.schema)
    if order is not None:
        view = _restrict_time(view, order, default)
    if subject is not None:
        assign_groups = partial(group_by_subject, subject.feature, subject.n_subjects)
        masked = view._replace(masked=view.masked + subject.masked, assign_groups=assign_groups)
        edges = np.array([0.0, subject.n_subjects])
        yield _RoutePlan("subject", subject.column, subject.feature, edges, masked)
    if order is not None:
        view = view._replace(
            assign_groups=partial(group_by_time, order.feature, order.block_starts)
        )
        yield _RoutePlan("time", order.column, order.feature, order.edges, view)


def _restrict_time(view: TrainingView, order: TimeOrder, default: _core.Fit) -> TrainingView:
    """The view of a forecast: a validated trend, and the last period's level if levels persist."""
    start, end = order.edges[[0, -1]].tolist()
    slope = order.slope and convert_slope(
        order.slope, order.last_level, end - start, default.network
    )
    view = view._replace(trend=Trend(order.feature, start, end, slope))
    if order.level_start is None:
        return view._replace(masked=(order.feature,))
    return view._replace(capped=(order.feature, order.level_start))


def _fit_splitter(
    train: Trainer, data: TrainingData, view: TrainingView, cv: Any, arguments: tuple[Any, Any]
) -> PlannedFit:
    if data.row_mask is None:
        raise ValueError(
            f"cv={cv!r} needs a table in memory; for a Dask collection, pass groups or cv='auto'"
        )
    blocks = assign_splitter_blocks(cv, *arguments, len(data.row_mask))
    data = data.apply_view(view._replace(assign_groups=lambda *_: blocks))
    try:
        return _describe_single_fit(data, _train(train, data, has_blocks=True), "splitter")
    except ValueError as error:
        if _is_fold_error(error):
            raise ValueError(
                f"cv={cv!r} is unusable: with its test sets as groups, {error}"
            ) from None
        raise


def _train(train: Trainer, data: TrainingData, **options: bool) -> _core.Fit:
    try:
        return train(data, **options)
    except ValueError as error:
        data.schema.label_core_error(error)
        raise


def _try_train(train: Trainer, data: TrainingData, *, has_blocks: bool) -> _core.Fit | None:
    """None if the groups leave a class or most rows without validation."""
    try:
        return _train(train, data, has_blocks=has_blocks)
    except ValueError as error:
        if _is_fold_error(error):
            return None
        raise


def fit_without_plan(train: Trainer, data: TrainingData) -> PlannedFit:
    """For the published algorithms, which hold no rows out."""
    fit = _train(train, data)
    return PlannedFit(data, fit, fit)


def _is_fold_error(error: ValueError) -> bool:
    return str(error).startswith("groups puts")


def _get_loss(fit: _core.Fit) -> float:
    return np.nan if fit.validation is None else fit.validation[1]


def _describe_single_fit(data: TrainingData, fit: _core.Fit, plan: str) -> PlannedFit:
    return PlannedFit(data, fit, fit, CrossValidation(plan, None, {plan: _get_loss(fit)}))
