"""Calendar features: their values, their time zone, and when a fit adds them."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from belrs._encoders import Schema
from belrs._encoders.calendar import CalendarEncoder
from belrs._encoders.datetime import DatetimeEncoder
from belrs._onnx.graph import Graph, declare_tensor
from belrs._tables import read_table
from belrs._tables.utc_offsets import tabulate_offsets
from dependent_tables import make_series
from estimators import assert_same, create_regressor
from onnx import helper
from onnxruntime import InferenceSession
from sklearn.metrics import root_mean_squared_error

CYCLES = ["day", "week", "month", "year"]


def list_calendar_names(model):
    return [name for name in model._get_model().schema.get_feature_names() if ": " in name]


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "+05:45"])
def test_features_match_pandas_in_columns_records_and_onnx(zone):
    seconds = np.random.default_rng(0).uniform(0, 4e9, 3000).round(1)
    seconds[:3] = 1710054000 - 0.5, 1710054000, np.nan  # Daylight saving time starts in New York.
    times = pd.Series(pd.to_datetime(seconds, unit="s", utc=True)).dt.tz_convert(zone)
    base = DatetimeEncoder("date", "local")
    encoder = CalendarEncoder.from_base(base, CYCLES, tabulate_offsets(zone))
    schema = Schema([encoder], ["t"], has_feature_names=True)
    columns = np.column_stack(schema.encode(read_table(times.to_frame("t")), "test"))
    features, local = dict(zip(schema.get_feature_names(), columns.T, strict=True)), times.dt
    np.testing.assert_allclose(features["t: hour"], local.hour + local.minute / 60)
    np.testing.assert_array_equal(features["t: weekday"], local.day_of_week)
    np.testing.assert_array_equal(features["t: day of month"], local.day)
    skips_leap_day = (local.month > 2) & ~local.is_leap_year
    np.testing.assert_array_equal(features["t: day of year"], local.day_of_year + skips_leap_day)
    assert_same(np.array(list(map(encoder.encode_value, times[:200]))), columns[:200])

    graph = Graph.excluding_names(["t"], 17)
    output = encoder.add_onnx_nodes(graph, "t")
    signature = [[declare_tensor(name, np.float64, [None, None])] for name in ("t", output)]
    opsets = [helper.make_opsetid("", 17)]
    proto = helper.make_model(graph.build("test", *signature), opset_imports=opsets, ir_version=8)
    [result] = InferenceSession(proto.SerializeToString()).run(None, {"t": columns[:, :1].copy()})
    assert_same(result, columns)


def test_dates_before_1970_have_their_weekday_and_day():
    dates = [dt.date(1600, 2, 29), dt.date(1900, 3, 1), dt.date(1969, 12, 31)]
    encoder = CalendarEncoder("date", cycles=("week", "month"))
    for date in dates:
        assert encoder.encode_value(date)[1::2] == [date.weekday(), date.day]


def test_forecast_keeps_cycles_in_local_time_for_any_container():
    X, y = make_series(zone="Europe/Berlin", memory=0)  # Daylight saving time starts in row 1418.
    model = create_regressor().fit(X[:1400], y[:1400])
    forecast = model.predict(X[1400:])
    assert root_mean_squared_error(y[1400:], forecast) < 1.3
    assert_same(model.predict(X[1400:].assign(time=X.time.dt.tz_convert("Asia/Tokyo"))), forecast)
    for convert in pl.from_pandas, pa.table, lambda frame: frame.to_dict("records"):
        assert_same(create_regressor().fit(convert(X[:1400]), y[:1400]).predict(X[1400:]), forecast)


def test_day_of_month_and_time_of_day_are_learned():
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=2000), "D")
    hours = rng.integers(24, size=2000)
    X = pd.DataFrame({"date": dates, "clock": [dt.time(hour) for hour in hours.tolist()]})
    y = 6 * (dates.day == 15) + 2 * np.cos(hours * np.pi / 12) + rng.normal(0, 0.3, 2000)
    is_past = dates.year < 2022
    model = create_regressor().fit(X[is_past], y[is_past])
    assert {"date: day of month", "clock: hour cosine"} <= set(list_calendar_names(model))
    assert root_mean_squared_error(y[~is_past], model.predict(X[~is_past])) < 0.45


def test_irrelevant_date_gets_no_features_and_no_plan():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=800), "born": rng.uniform(0, 1e9, 800).astype("M8[s]")})
    model = create_regressor().fit(X, X.x + rng.normal(size=800))
    assert (list_calendar_names(model), model.cv_.plan) == ([], "random")
