"""Any input gives a valid result, or a `TypeError` or `ValueError` with a message."""

import datetime as dt
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from estimators import assert_valid_output, every_estimator, make_separated_classes
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

CELLS = [
    st.floats(),
    st.integers(),
    st.booleans(),
    st.text(max_size=4),
    st.sampled_from(["1", "1,5", "?", "2024-01-01", "12:30", "red", " Red", b"\xff"]),
    st.datetimes(timezones=st.sampled_from([None, dt.UTC])),
    st.dates(),
    st.times(),
    st.timedeltas(),
    st.decimals(),
    st.complex_numbers(),
]
MISSING_VALUES = st.sampled_from([None, np.nan, pd.NA, pd.NaT])
FINITE = st.floats(allow_infinity=False)
#: Without a minimum, a test would pass if every fit were rejected.
MIN_ACCEPTED_FITS = 3


@st.composite
def draw_frame(draw, n_rows, n_columns):
    columns = {}
    for name in "abcde"[:n_columns]:
        cells = st.one_of(
            draw(st.lists(st.sampled_from([*CELLS, MISSING_VALUES]), min_size=1, max_size=2))
        )
        column = pd.Series(draw(st.lists(cells, min_size=n_rows, max_size=n_rows)), dtype=object)
        with suppress(ArithmeticError, TypeError, ValueError):
            column = draw(st.sampled_from([column.copy, column.infer_objects]))()
            column = column.astype("category") if draw(st.integers(0, 3)) == 3 else column
        columns[name] = column
    return pd.DataFrame(columns)


def draw_table(n_rows, n_columns):
    any_shape = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0)
    any_dtype = arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | arrays.array_dtypes()
    return st.one_of(
        arrays.arrays(any_dtype, (n_rows, n_columns)),
        arrays.arrays(any_dtype, any_shape),
        draw_frame(n_rows, n_columns),
    )


def is_accepted(call, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            call(*arguments)
        except (TypeError, ValueError) as error:
            if not str(error):
                pytest.fail(f"{error!r} names no cause")
            return False
    return True


@every_estimator
@given(data=st.data(), n_rows=st.integers(2, 30), n_columns=st.integers(1, 6))
def test_finite_numbers_always_fit(make, data, n_rows, n_columns):
    matrices = arrays.arrays(float, (n_rows, n_columns), elements=FINITE | st.just(np.nan))
    X, unseen = data.draw(matrices), data.draw(matrices)
    y = np.arange(n_rows) % data.draw(st.integers(2, 5))
    weights = data.draw(st.none() | arrays.arrays(float, n_rows, elements=st.floats(1e-9, 1e9)))
    model = make().fit(X, y, weights)
    assert_valid_output(model, np.vstack([X, unseen]))
    assert model.feature_importances_.sum() == pytest.approx(1)


@every_estimator
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_arbitrary_tables_fit_or_raise(make):
    accepted = []

    @settings(max_examples=80)
    @given(data=st.data(), n_rows=st.integers(2, 6), n_columns=st.integers(1, 2))
    def check_fit(data, n_rows, n_columns):
        X, model = data.draw(draw_table(n_rows, n_columns)), make()
        accepted.append(is_accepted(model.fit, X, np.arange(n_rows) % 2))
        if accepted[-1]:
            assert_valid_output(model, X)
            unseen = data.draw(draw_table(n_rows, n_columns))
            if is_accepted(model.predict, unseen):
                assert_valid_output(model, unseen)

    check_fit()
    assert sum(accepted) >= MIN_ACCEPTED_FITS


@every_estimator
def test_arbitrary_labels_and_weights_fit_or_raise(make):
    accepted = []
    lists = [st.lists(cells, min_size=6, max_size=6) for cells in [*CELLS, st.one_of(CELLS)]]

    @settings(max_examples=80)
    @given(
        y=arrays.arrays(arrays.scalar_dtypes(), 6) | st.one_of(lists),
        weights=st.none() | arrays.arrays(float, 6, elements=st.floats(min_value=0)),
        class_weight=st.sampled_from([None, "balanced"]),
    )
    def check_fit(y, weights, class_weight):
        X, model = make_separated_classes(6)[0], make(class_weight=class_weight)
        accepted.append(is_accepted(model.fit, X, y, weights))
        if accepted[-1]:
            assert_valid_output(model, X)
            assert set(model.classes_.tolist()) == set(y)

    check_fit()
    assert sum(accepted) >= MIN_ACCEPTED_FITS


@every_estimator
def test_arbitrary_parameters_fit_or_raise(make):
    accepted = []
    values = st.one_of(
        st.integers(-2, 40),
        st.floats(0, 1),
        st.floats(),
        st.sampled_from([None, True, 2**31, 2**64, "auto", "mean", "identity", "balanced", [], {}]),
    )
    names = st.sampled_from(sorted(set(make().get_params()) - {"verbose"}))

    @settings(max_examples=80)
    @given(parameters=st.dictionaries(names, values, min_size=1, max_size=2))
    def check_fit(parameters):
        (X, y), model = make_separated_classes(20), make(**parameters)
        accepted.append(is_accepted(model.fit, X, y))
        if accepted[-1]:
            assert_valid_output(model, X)

    check_fit()
    assert sum(accepted) >= MIN_ACCEPTED_FITS
