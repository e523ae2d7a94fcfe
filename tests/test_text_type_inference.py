"""Numbers, dates and durations as text are read where they have one reading. Ids give no number."""

import json
import uuid
from functools import reduce

import belrs
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from belrs import BELPR, GABEL, GABELRegressor
from belrs._encoders import Schema
from belrs._tables import TableSummary, read_table
from estimators import assert_same

rng = np.random.default_rng(0)
N_ROWS = 600
AMOUNTS = {
    "skewed": rng.lognormal(7, 1, N_ROWS).round(),
    "uniform": rng.uniform(5, 9000, N_ROWS).round(),
}
INTEGERS = AMOUNTS["skewed"].astype(int).tolist()
DURATIONS = pd.to_timedelta(AMOUNTS["skewed"] * 9001, "s")
TIMESTAMPS = pd.Timestamp("2020") + DURATIONS
SERIALS = {
    "counted": range(1, N_ROWS + 1),
    "sampled": rng.choice(20_000, N_ROWS, replace=False).tolist(),
    "long": rng.integers(10**7, 10**8, N_ROWS).tolist(),
}
BANDS = ["none", "<1", "1", "2", "3", "4-5", "6 to 9", "10", "10+"]
SWAP_SEPARATORS = str.maketrans(",.", ".,")


def make_frame(values):
    return pd.DataFrame({"it": values})


def build_schema(*parts):
    """The schema of a table with these partitions, after a round trip through JSON."""
    summaries = [TableSummary.from_table(read_table(make_frame(part)), None) for part in parts]
    schema = Schema.from_summary(reduce(TableSummary.merge, summaries), one_hot=False)
    return Schema.from_state(json.loads(json.dumps(schema.export_state())))


def encode_values(schema, values):
    """Rows x features. The first rows must be encoded alike as single records."""
    encoded = schema.encode(read_table(make_frame(values)), "test")
    features = np.column_stack(encoded) if isinstance(encoded, list) else encoded
    for value, row in zip(list(values)[:5], features, strict=False):
        np.testing.assert_array_equal(schema.encode(read_table({"it": value}), "test")[0], row)
    return features


def assert_read_as(values, expected):
    np.testing.assert_array_equal(encode_values(build_schema(values), values)[:, -1], expected)


def assert_is_category(values):
    summary = TableSummary.from_table(read_table(make_frame(values)), None).columns[0]
    assert (summary.inferred_type.kind, summary.inferred_type.number_format) == ("text", None)


def to_seconds(times):
    return (times - pd.Timestamp(0) if times.dtype.kind == "M" else times).total_seconds()


@pytest.mark.parametrize("amounts", AMOUNTS.values(), ids=AMOUNTS)
@pytest.mark.parametrize(
    "template",
    [
        *["US${}", "A${:,.0f}", "CAD {}", "CAD {:.0f}", "CAD{:.2f}", "Rs. {:,.2f}", "Rs.{:.2f}"],
        *[
            "R{:.2f}",
            "{:.2f} z\u0142",
            "{:.0f} \u5186",
            "\u0e3f{:.0f}",
            "Ksh{:.0f}",
            "score {:.0f}",
        ],
        *[
            "{:.0f} Sq. Ft.",
            "{:.0f} m2",
            "{:.0f}m\u00b2",
            "{:.0f} km/h",
            "{:.1f} L/100km",
            "{:04.0f} min",
            "R{:.0f}",
            "about {:.0f} km",
        ],
        *["{:.0f} minutes ago", "{:.1f}\u00b0 C", "{:.0f}/month", "x = {:.3f}", "{:.0f} kg CO2e"],
        *["{:,.0f}", " {:.0f} ", "{:.4e}", "{:.1f}%", "'{:.0f}", '="{:.0f}"', "+{:.0f}"],
    ],
)
def test_amounts_are_read(template, amounts):
    values, expected = [template.format(amount) for amount in amounts], amounts.copy()
    assert_read_as(values, expected)
    values[::20], expected[::20] = ["?", "on request", None] * 10, np.nan
    assert_read_as(values, expected)


@pytest.mark.parametrize("template", ["-${}", "$-{}", "({} CAD)", "$({})", "{}-", "\u2212{} dBm"])
def test_negative_amounts_are_read(template):
    assert_read_as([template.format(n + 0.5) for n in INTEGERS], -0.5 - AMOUNTS["skewed"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["3,5", "2,25", "7"], [3.5, 2.25, 7]),
        (["1,200", "12,000,000"], [1200, 12e6]),
        (["1.200", "950"], [1200, 950]),
        (["$1.200", "$950"], [1200, 950]),
        (["4.5/10", "10/10"], [4.5, 10]),
        (["1,200", "0,950"], [1.2, 0.95]),
        (["1.200", "3.457"], [1.2, 3.457]),
        (["1.234,50 \u20ac", "-3 \u20ac"], [1234.5, -3]),
        (["$1,200", "$3,457"], [1200, 3457]),
        (["$1,200.50", "$3", "($4.00)"], [1200.5, 3, -4]),
        (["1 200,5", "1\u00a0300", "\u22124"], [1200.5, 1300, -4]),
        (["1'200.5", "12,34,567"], [1200.5, 1234567]),
        (["1.5", ".5", "?", "#DIV/0!", "N/A", "-"], [1.5, 0.5, *[np.nan] * 4]),
        ([1.5, "2.5", "?", 3], [1.5, 2.5, np.nan, 3]),
    ],
)
def test_numbers_in_one_unit_are_one_feature(values, expected):
    assert build_schema(values * 3).levels == [0]
    assert_read_as(values * 3, expected * 3)


def test_rare_notation_in_long_column_decides_separator():
    values = [f"{n:,}" for n in range(1000, 21_000)] + ["1,000,000"]
    assert_read_as(values, [*range(1000, 21_000), 1e6])


def test_partitions_of_numbers_and_of_text_are_one_column():
    schema = build_schema([1.5, 2.5], ["3.5", "?"], ["?"])
    assert_same(encode_values(schema, [1.5]), encode_values(schema, ["1.5"]))


def test_served_value_uses_format_of_training():
    schema = build_schema(["3,5 kg", "2,25 kg", *(f"{n} kg" for n in range(20))])
    assert encode_values(schema, ["1,200 kg", "1.200 KG", "7", 7.5]).T.tolist() == [
        [1.2, 1200, 7, 7.5]
    ]
    schema = build_schema(["31/01/2024", "01/02/2024"])
    expected = to_seconds(pd.to_datetime(["2024-04-03"] * 2))
    assert_same(encode_values(schema, ["03/04/2024", "2024-04-03"])[:, 0], expected)


@pytest.mark.parametrize(
    ("values", "served"),
    [
        (["$1.50", "$2"], "\u20ac3"),
        (["$1.50", "$2"], "cheap"),
        (["1.5", "2"], "1,5"),
        (["950", "12", "?"], "1,200"),
        (["5%", "7.5%"], 0.05),
        (["5%", "7.5%"], "0.05"),
        (["31/01/2024", "01/02/2024"], "01/31/2024"),
        (["31/01/2024", "01/02/2024"], "soon"),
    ],
)
def test_served_value_in_other_format_is_rejected(values, served):
    schema = build_schema(values * 3)
    for X in {"it": served}, make_frame([served] * 50):
        with pytest.raises(ValueError, match=f"column 'it' should hold .*, such as {served!r}"):
            schema.encode(read_table(X), "test")


def test_one_error_names_every_ambiguous_column():
    columns = {
        "ordered": ["01/02/2024", "03/04/2024"],
        "price": ["1,200", "3,457"],
        "rent": ["1.200 \u20ac", "3.457 \u20ac"],
        "paid": ["13/02/2024", "02/13/2024"],
    }
    X, y = pd.concat([pd.DataFrame(columns)] * 5), [0, 1] * 5
    pattern = "(?s)'ordered'.*'01/02/2024'.*'price'.*'1,200'.*'rent'.*'paid'.*categorical_features"
    with pytest.raises(ValueError, match=pattern):
        GABEL().fit(X, y)
    assert GABEL(categorical_features=list(X), random_state=0).fit(X, y).score(X, y) == 1


def test_mixed_units_are_separate_features():
    values = [f"{n / 1000} kg" if n > 999 else f"{n} g" for n in INTEGERS]
    schema = build_schema(values)
    assert schema.get_feature_names() == ["it", "it: number kg", "it: number g"]
    numbers = encode_values(schema, ["2.5 kg", "300 g", "4 lb", "5"])[:, 1:]
    np.testing.assert_array_equal(numbers, [[2.5, np.nan], [np.nan, 300], *[[np.nan] * 2] * 2])


@pytest.mark.parametrize(
    "levels",
    [
        BANDS[1:],
        ["[-10, -5)", "[-5, 0)", "(0,25]", "[25-50)", ">200"],
        ["Less than $40K", "$40K - $60K", "$60K - $120K", "$120K +"],
        ["1st", "2nd", "3rd", "11th"],
        ["1", "2", "10"],
        ["below21", "21", "26", "50plus"],
        ["1 year", "2 years", "3 to 5 years", "more than 7"],
        ["30 days", "60 days", "120 days"],
    ],
)
def test_bands_are_categories_in_order_of_numbers(levels):
    codes, numbers = encode_values(build_schema([*levels, "never"] * 3), levels).T
    assert len(set(codes)) == len(levels)
    assert (np.diff(numbers) > 0).all()


def test_unseen_level_is_predicted_from_its_number():
    ages = rng.choice([0, 1, 2, 3, 4, 5, 7, 8, 9, 10], N_ROWS)
    X = make_frame([str(age) if age < 10 else "10+" for age in ages])
    model = GABELRegressor(random_state=0).fit(X, ages + rng.normal(size=N_ROWS))
    low, high = model.predict(make_frame(["0.5", "8.5"]))
    assert high - low > 4
    assert_same(model.predict(make_frame([3, 8])), model.predict(make_frame(["3", "8"])))


@pytest.mark.parametrize(
    ("template", "resolution"),
    [
        *[("%a %b %d %H:%M:%S %Y", "s"), ("%a, %d %b %Y %H:%M:%S GMT", "s"), ("%d%b%Y", "D")],
        *[("%d/%b/%Y:%H:%M:%S +0000", "s"), ("%d%b%y", "D"), ("%d%b%Y:%H:%M:%S", "s")],
        *[("%Y\u5e74%m\u6708%d\u65e5", "D"), ("%Y%m%d_%H%M%S", "s"), ("%Y%m%d %H%M", "min")],
        *[("%A, %B %d, %Y at %I:%M %p", "min"), ("%Y-%b-%d", "D"), ("%Y_%m_%d", "D")],
        *[("%Y-%m-%d %H:%M:%S UTC", "s"), ("%d %m %Y", "D"), ("%Y-%m-%d %Hh%M", "min")],
        *[("%G-W%V-%u", "D"), ("%m/%d/%y", "D"), ("%d.%m.%y", "D"), ("%y/%m/%d", "D")],
        *[("%d.%m.%Y %H:%M:%S.%f", "s"), ("%m/%d/%Y %I:%M:%S %p EST", "s"), ("%b. %dth, %Y", "D")],
        *[("%Y%m%dT%H%M%SZ", "s"), ("%Y/%m/%d %I%p", "h"), ("%d-%b-%y", "D")],
    ],
)
def test_dates_are_read(template, resolution):
    values, expected = TIMESTAMPS.strftime(template), to_seconds(TIMESTAMPS.floor(resolution))
    assert_same(encode_values(build_schema(values), values)[:, 0], expected)


@pytest.mark.parametrize(
    ("template", "frequency"),
    [
        *[(template, "M") for template in ("%b %Y", "%B %Y", "%Y-%m", "%m/%Y", "%b-%y")],
        *[("%YQ%q", "Q"), ("%Y-Q%q", "Q"), ("Q%q %Y", "Q"), ("%G-W%V", "W"), ("%GW%V", "W")],
    ],
)
def test_periods_are_read_as_first_day(template, frequency):
    periods = pd.period_range("1985", periods=300 if frequency == "M" else 100, freq=frequency)
    values = (periods if frequency == "Q" else periods.start_time).strftime(template)
    assert_same(encode_values(build_schema(values), values)[:, 0], to_seconds(periods.start_time))


def test_two_digit_years_form_one_range():
    births = pd.date_range("1935", "2005", periods=N_ROWS).floor("D")
    values = births.strftime("%d/%m/%y")
    assert_same(encode_values(build_schema(values), values)[:, 0], to_seconds(births))


def test_one_date_in_long_column_decides_field_order():
    times = pd.date_range("2024-03-01", "2024-03-13", freq="5min")
    for template in "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M":
        values = times.strftime(template)
        assert_same(encode_values(build_schema(values), values)[:, 0], to_seconds(times))


def test_invalid_dates_are_missing_with_warning():
    values = [*TIMESTAMPS.strftime("%d/%m/%Y")[:50], "TBD", "00/00/0000"]
    with pytest.warns(UserWarning, match="column 'it' holds dates.*read as missing"):
        schema = build_schema(values)
    assert np.isnan(encode_values(schema, ["TBD", "00/00/0000", "?"])[:, 0]).all()
    with pytest.raises(ValueError, match="should hold dates"):
        encode_values(schema, ["01/31/2020"])


@pytest.mark.parametrize(
    ("format_value", "unit"),
    [
        (lambda n: f"{n // 60}h {n % 60}m" if n > 59 else f"{n}m", 60),
        (lambda n: f"{n // 60} hrs, {n % 60} mins", 60),
        (lambda n: f"{n // 12} years {n % 12} months", 2_629_746),
        (lambda n: f"PT{n // 60}H{n % 60}M", 60),
        (lambda n: f"P{n}D", 86_400),
        (lambda n: f"{n} days", 86_400),
        (lambda n: f"{n // 60}:{n % 60:02}", 1),
        (lambda n: f"{n // 1440}.{n // 60 % 24:02}:{n % 60:02}:00", 60),
        (lambda n: str(pd.Timedelta(-n, "min")), -60),
        (lambda n: pd.Timedelta(-n, "min").isoformat(), -60),
        (lambda n: str(pd.Timedelta(n, "min").to_pytimedelta()), 60),
    ],
)
def test_durations_are_read(format_value, unit):
    assert_read_as(list(map(format_value, INTEGERS)), AMOUNTS["skewed"] * unit)


def test_times_of_day_are_read():
    values = ["7AM", "9:30 am", "12 p.m.", "18:15", "6:05"]
    assert encode_values(build_schema(values), values)[:, 0].tolist() == [
        hours * 3600 + minutes * 60
        for hours, minutes in [(7, 0), (9, 30), (12, 0), (18, 15), (6, 5)]
    ]


@pytest.fixture(scope="module")
def orders():
    """A frame of clean columns, the same as text, and the targets."""
    clean = pd.DataFrame({"price": AMOUNTS["uniform"] / 4, "day": TIMESTAMPS.floor("D")})
    clean["band"] = rng.choice(BANDS, N_ROWS)
    text = clean.assign(
        price=[f"{price:,.2f} \u20ac".translate(SWAP_SEPARATORS) for price in clean.price],
        day=clean.day.dt.strftime("%d.%m.%Y"),
    )
    return clean, text, clean.price / 500 + clean.band.map(BANDS.index) + (clean.day.dt.month > 4)


def test_text_gives_model_of_clean_columns(orders, tmp_path):
    clean, text, y = orders
    expected = GABELRegressor(effort=0.3, random_state=0).fit(clean, y).predict(clean)
    GABELRegressor(effort=0.3, random_state=0).fit(text, y).save(tmp_path / "model")
    model = belrs.load(tmp_path / "model")
    for X in text, clean, pl.from_pandas(text), text.to_dict("records"), text.astype("category"):
        assert_same(model.predict(X), expected)
    assert model.explain(text[:2]).values.shape == (2, 3)
    inputs = clean.assign(day=to_seconds(pd.DatetimeIndex(clean.day)).to_numpy())
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    actual = session.run(None, {name: inputs[[name]].to_numpy() for name in inputs})[0]
    np.testing.assert_allclose(actual, expected, atol=1e-2)


def test_partial_fit_adds_bands(orders):
    _, text, y = orders
    model = BELPR().partial_fit(text, y > 6, classes=[False, True])
    model.partial_fit(text.assign(band="20-30"), y > 6)
    assert {"band=20-30", "band: number"} <= set(model.get_stimulus_names())


@pytest.mark.parametrize("serials", SERIALS.values(), ids=SERIALS)
@pytest.mark.parametrize(
    "template",
    [
        *["order-{}", "C{}", "CUST{:06}", "Customer {}", "Customer #{}", "user_{}", "INV {}"],
        *["INV-2024-{:04}", "ORD-20240101-{}", "user{}@example.org", "{}@example.org", "{}-A"],
        *["{}.jpg", "img_{}.png", "/items/{}/view", "{} Main Street", "555-01-{:04}", "{:08}Z"],
        *["ID: {}", "Patient {} visit", "10.1000/{}", "rs{}", "chr1:{}00", "2024/{:05}", "{}_left"],
    ],
)
def test_serial_numbers_give_no_number(template, serials):
    assert_is_category([template.format(serial) for serial in serials])


@pytest.mark.parametrize(
    "generate_id",
    [
        lambda: str(uuid.UUID(bytes=rng.bytes(16))),
        lambda: rng.bytes(3).hex(),
        lambda: rng.bytes(20).hex(),
        lambda: rng.bytes(6).hex(":"),
        lambda: ".".join(map(str, rng.integers(256, size=4))),
        lambda: "({}) {}-{}".format(*rng.integers([200, 100, 1000], [999, 999, 9999])),
        lambda: "+1 {} {} {}".format(*rng.integers([200, 100, 1000], [999, 999, 9999])),
        lambda: f"{rng.integers(9999):04}-{''.join(rng.choice(list('ABCDEFGH'), 5))}",
        lambda: f"{rng.choice(list('ABCDEFGHIJK'))}{rng.integers(99):02}.{rng.integers(9)}",
        lambda: "{}{} {}{}{}".format("SW", *rng.integers(1, 9, 2), *rng.choice(list("ABDEF"), 2)),
        lambda: f"{''.join(rng.choice(list('abcdefgh'), 6))} ({rng.integers(1950, 2020)})",
        lambda: f"v{rng.integers(9)}.{rng.integers(20)}.{rng.integers(20)}",
        lambda: f"{rng.integers(1, 60)}{rng.choice(list('ABCDEF'))}",
        lambda: f"{rng.integers(10**5):05}",
        lambda: str(rng.integers(10**17, 10**18)),
        lambda: f"+49{rng.integers(10**9, 10**10)}",
        lambda: f"c{int(rng.lognormal(9, 1))}",
    ],
)
def test_random_ids_give_no_number(generate_id):
    assert_is_category([generate_id() for _ in range(N_ROWS)])
