"""Groups of any type, in memory, on Dask and through scikit-learn's routing."""

import datetime as dt
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from belrs import GABEL
from belrs._groups import read_groups
from estimators import CLASSIFIER_FACTORIES, assert_same, every_estimator, make_separated_classes

CONTAINERS = {
    "tuple": tuple,
    "objects": lambda values: np.fromiter(values, object),
    "pandas": pd.Series,
    "nullable": lambda values: pd.Series(values).convert_dtypes(),
    "category": lambda values: pd.Series(values, dtype="category"),
    "column": lambda values: pd.DataFrame({"id": values}),
    "polars": pl.Series,
    "arrow": lambda values: pa.chunked_array([values]),
}
every_container = pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)


def compute_keys(groups):
    return read_groups(groups, len(groups)).tolist()


@every_container
@pytest.mark.parametrize(
    "values",
    [
        ["ann", "bob", "Ann"],
        [-1, 10**18, 10**18 + 1],
        [0.5, -2.0, 1e300],
        [dt.datetime(2024, 1, 1, 0, 0, second) for second in range(3)],
    ],
    ids=str,
)
def test_group_key_depends_only_on_value(container, values):
    single_keys = [compute_keys([value])[0] for value in values]
    assert len(set(single_keys)) == 3
    assert compute_keys(container(values[::-1] * 2)) == single_keys[::-1] * 2


def test_equal_values_of_other_types_are_one_group():
    for equal_values in [
        (1, 1.0, True, Decimal(1), np.uint8(1)),
        (0, -0.0),
        (("a", 2), ("a", 2.0)),
    ]:
        assert len({compute_keys([value])[0] for value in equal_values}) == 1
    assert compute_keys(np.float32([3, -4])) == compute_keys(np.int8([3, -4]))


def test_hashable_values_have_same_keys_in_another_process():
    source = "['a', b'b', ('a', 1), (1, 'a'), ('a', None), frozenset('abcd'), UUID(int=5), 7**99]"
    expected = compute_keys(eval(source, {"UUID": uuid.UUID}))
    assert len(set(expected)) == 8
    script = f"""
from uuid import UUID
from belrs._groups import read_groups
assert read_groups({source}, 8).tolist() == {expected}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@every_container
@pytest.mark.parametrize("groups", [["a", "b", None, "a"], ["a", "b", " ", "a"], [1, 2, None, 1]])
def test_fit_rejects_missing_group(container, groups):
    with pytest.raises(ValueError, match="groups has a missing value in row 2"):
        GABEL().fit(np.eye(4), [0, 1, 0, 1], groups=container(groups))


@every_estimator
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2, 3], "groups has 3 rows, but y has 4"),
        (np.eye(4), "one column"),
        ("patient", "one column"),
        ([[1], [2], [3], [4]], "hashable"),
        (np.ma.masked_equal([1, 2, 3, 4], 3), "missing value in row 2"),
    ],
)
def test_fit_rejects_invalid_groups(make, groups, message):
    with pytest.raises(ValueError, match=message):
        make().fit(np.eye(4), [0, 1, 0, 1], groups=groups)


@pytest.mark.parametrize("name", ["weights", "belpr", "belc"])
def test_published_modes_ignore_groups(name):
    X, y = make_separated_classes()
    grouped = CLASSIFIER_FACTORIES[name]().fit(X, y, groups=np.arange(150) // 5)
    assert_same(grouped.predict_proba(X), CLASSIFIER_FACTORIES[name]().fit(X, y).predict_proba(X))
