"""Type inference gives the same result for a Dask frame as for an in-memory frame."""

import datetime as dt
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
from belrs import GABEL
from estimators import assert_same


def make_object_frame(n_rows=300):
    steps = np.random.default_rng(0).integers(80, size=n_rows).tolist()
    columns = {
        "price": [Decimal(step) / 4 for step in steps],
        "gift": [[True, False, None][step % 3] for step in steps],
        "count": [step % 7 or None for step in steps],
        "day": [dt.date(2024, 1, 1) + dt.timedelta(step) for step in steps],
        "hour": [dt.time(step // 4) for step in steps],
        "wait": [dt.timedelta(hours=step) for step in steps],
        "color": [None] * 100 + ["red", "blue"] * 100,
        "label": [step > 40 for step in steps],
    }
    return pd.DataFrame(columns, dtype=object)


def test_object_columns_stringified_by_dask_keep_their_types():
    frame = make_object_frame()
    table = dd.from_pandas(frame, 3)
    X, lazy = frame.drop(columns="label"), table.drop(columns="label")
    in_memory, on_dask = (
        GABEL(n_units=0).fit(X, frame.label),
        GABEL(n_units=0).fit(lazy, table.label),
    )
    assert (
        on_dask._get_model().schema.export_state() == in_memory._get_model().schema.export_state()
    )
    assert on_dask.classes_.tolist() == [False, True]
    for model in in_memory, on_dask:
        assert_same(model.predict_proba(lazy).compute(), model.predict_proba(X))
        assert model.score(lazy, table.label) > 0.95


def test_numbers_stored_as_text_are_read():
    frame = make_object_frame()
    text = frame.assign(price=frame.price.map(str).astype(object))
    tables = dd.from_pandas(frame, 3), dd.from_pandas(text, 3)
    models = [GABEL(n_units=0).fit(each.drop(columns="label"), each.label) for each in tables]
    assert_same(models[1].predict_proba(text), models[0].predict_proba(frame))
