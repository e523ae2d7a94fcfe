"""A CSV file as a spreadsheet saves it gives the clean file's model, or an error with the cause."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from belrs import GABEL
from estimators import assert_same

rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "price": (rng.lognormal(7, 1, 100) * rng.choice([-1, 1], 100)).round(2),
        "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(700, size=100), "D"),
        "city": rng.choice(["Lyon", "Graz"], 100),
    }
)
CLEAN_TEXT = CLEAN.to_csv(index=False)
every_reader = pytest.mark.parametrize(
    "read_csv", [pd.read_csv, pl.read_csv], ids=["pandas", "polars"]
)


def compute_scores(X):
    return GABEL(n_units=0).fit(X, np.arange(len(X)) % 2).decision_function(X)


@every_reader
@pytest.mark.parametrize(
    ("format_price", "date_pattern"),
    [
        (lambda price: f"{price:,.2f}", "%m/%d/%Y"),
        (lambda price: f"{price:_.2f} \u20ac".replace(".", ",").replace("_", "."), "%d.%m.%Y"),
        (lambda price: f" ${price:,.2f} " if price > 0 else f" $({-price:,.2f})", "%d-%b-%y"),
    ],
)
def test_formatted_cells_give_clean_result(read_csv, format_price, date_pattern):
    formatted = CLEAN.assign(price=CLEAN.price.map(format_price))
    text = formatted.to_csv(index=False, date_format=date_pattern, lineterminator="\r\n")
    assert_same(compute_scores(read_csv(io.StringIO(text))), compute_scores(CLEAN))


@every_reader
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.to_csv(index=False, sep=";"), "one column.*';'.*separator"),
        (CLEAN.to_csv(index=False, sep="\t"), "one column.*separator"),
        ("sep=;\n" + CLEAN.to_csv(index=False, sep=";"), "separator line"),
        ("Sales report,,\n,,\n" + CLEAN_TEXT, "'day' among.*header row"),
        (CLEAN[:50].to_csv(index=False) * 2, "'price' among.*header row"),
    ],
    ids=["semicolons", "tabs", "separator line", "title", "repeated header"],
)
def test_misread_layout_is_rejected(read_csv, text, message):
    with pytest.raises(ValueError, match=message):
        compute_scores(read_csv(io.StringIO(text)))
