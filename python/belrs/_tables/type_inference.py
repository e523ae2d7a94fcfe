"""Type inference for text columns.

A column of dates, or of numbers in one unit, is read as those. Where numbers are mixed with bands,
words or other units, or may be ids, a string gives both its category and its number, and the
trainer's validation weighs the two.
"""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from .date_formats import DateFormat, infer_date_format, is_date
from .identifiers import are_codes, are_serial_numbers, is_labeled_integer
from .parsing import MAX_PARSED_LENGTH, is_missing_marker, parse_temporal
from .quantities import NumberFormat, Quantity, split_quantity
from .time_zones import ZoneKind, get_zone, merge_zones
from .values import ValueKind

#: A column with at most this many distinct values has low cardinality.
LOW_CARDINALITY = 16
#: Two small samples reject most columns cheaply, before the main one is parsed.
_TEMPORAL_SCREEN_SIZE, _SCREEN_SIZE, _SAMPLE_SIZE = 4, 32, 512
#: Each unit adds a feature, so only the most common ones count.
_MAX_UNITS, _MIN_UNIT_FRACTION = 4, 0.05
#: The fraction of the distinct values with digits that those units must cover.
_MIN_PARSED_FRACTION = 0.7
#: The rows that a unit needs, since its text is stored in the model.
_MIN_UNIT_ROWS = 3

_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[^\W\d_]")
_ZEROS = str.maketrans("123456789", "0" * 9)


class ColumnType(NamedTuple):
    #: "text" for a categorical column.
    kind: ValueKind
    zone: ZoneKind | None = None
    date_format: DateFormat | None = None
    #: If `kind` is "text", the numbers are features beside the category.
    number_format: NumberFormat | None = None
    #: A value in a column of dates that is read as missing, although it is no marker of that.
    invalid_example: str | None = None


def infer_text_type(counts: dict[str, int], has_many_rare: bool) -> ColumnType:
    """The type of a column with these row counts. Raises `ValueError` if it has two readings.

    `has_many_rare` means that many rows have a value too rare to be a category.
    """
    texts = list(counts)
    screen = _sample_evenly(texts, _SCREEN_SIZE)
    candidates = [text for text in screen if _DIGIT.search(text, 0, MAX_PARSED_LENGTH)]
    if not candidates:
        return ColumnType("text")
    sample = _sample_evenly(texts, _SAMPLE_SIZE)
    if not any(map(_is_temporal, _sample_evenly(candidates, _TEMPORAL_SCREEN_SIZE))):
        quantities = list(filter(None, map(split_quantity, candidates)))
        if (
            len(quantities) < len(candidates) / 3
            or are_codes(quantities, has_many_rare)
            or are_serial_numbers(sample, counts, has_many_rare)
        ):
            return ColumnType("text")
    examples = _sample_shapes(texts) if len(sample) < len(texts) else []
    values = [text for text in dict.fromkeys(sample + examples) if not is_missing_marker(text)]
    numeric = list(filter(_DIGIT.search, values))
    # A few words may accompany the numbers, but a few numbers do not make words a quantity.
    if not numeric or len(numeric) < len(values) / 2:
        return ColumnType("text")
    has_words = len(numeric) < len(values)
    return (
        _infer_temporal_type(values, numeric, texts)
        or _infer_quantity_type(numeric, counts, has_words, has_many_rare)
        or ColumnType("text")
    )


def _sample_evenly(texts: list[str], size: int) -> list[str]:
    return texts[:: max(1, -(-len(texts) // size))]


def _sample_shapes(texts: list[str]) -> list[str]:
    """One value for each arrangement of digits, so that no rare notation is missed."""
    shapes = (text.translate(_ZEROS) for text in texts)
    return _sample_evenly(list(dict(zip(shapes, texts, strict=True)).values()), _SAMPLE_SIZE)


def _is_temporal(text: str) -> bool:
    return is_date(text, "date") or is_date(text, "time") or _is_duration(text)


def _is_duration(text: str) -> bool:
    return parse_temporal(text, "duration") is not None


def _infer_temporal_type(
    values: list[str], numeric: list[str], texts: list[str]
) -> ColumnType | None:
    if (inferred := _infer_temporal_format(numeric, texts)) is None:
        return None
    kind, date_format = inferred
    parsed = {text: date_format.parse(text, kind) for text in values}
    invalid = next((text for text, value in parsed.items() if value is None), None)
    zones = set() if kind == "duration" else set(map(get_zone, filter(None, parsed.values())))
    date_format = date_format._replace(allows_invalid=invalid is not None)
    return ColumnType(kind, merge_zones(zones), date_format, invalid_example=invalid)


def _infer_temporal_format(
    sample: list[str], texts: list[str]
) -> tuple[ValueKind, DateFormat] | None:
    kind: ValueKind
    for kind in "date", "time":
        if date_format := infer_date_format(sample, texts, kind):
            if kind == "time" and date_format.allows_invalid and all(map(_is_duration, sample)):
                break
            return kind, date_format
    if not all(map(_is_duration, sample)):
        return None
    units = {quantity and quantity.unit for quantity in map(split_quantity, sample)}
    # "90 min" is a number in one unit, and a few values like "30 days" are categories.
    is_compound = None in units or any(text.lstrip("-").startswith("P") for text in sample)
    if is_compound or (len(sample) > LOW_CARDINALITY and (len(units) > 1 or units == {"day"})):
        return "duration", DateFormat()
    return None


def _infer_quantity_type(
    sample: list[str], counts: dict[str, int], has_words: bool, has_many_rare: bool
) -> ColumnType | None:
    by_unit: defaultdict[str, dict[str, Quantity]] = defaultdict(dict)
    for text in sample:
        if quantity := split_quantity(text):
            by_unit[quantity.unit][text] = quantity
    units = [
        unit
        for unit in sorted(by_unit, key=lambda unit: (-len(by_unit[unit]), unit))
        if len(by_unit[unit]) >= _MIN_UNIT_FRACTION * len(sample)
        and (not unit or sum(map(counts.__getitem__, by_unit[unit])) >= _MIN_UNIT_ROWS)
    ][: _MAX_UNITS if len(counts) > _MAX_UNITS * LOW_CARDINALITY else 1]
    quantities = {text: each for unit in units for text, each in by_unit[unit].items()}
    if not quantities or are_codes(list(quantities.values()), has_many_rare):
        return None
    affixes = tuple(_find_common_affixes(list(by_unit[unit].values())) for unit in units)
    number_format = NumberFormat(tuple(units), ".", affixes)
    parsed = {
        decimal: list(map(replace(number_format, decimal=decimal).parse, sample))
        for decimal in ".,"
    }
    n_unparsed = min(each.count(None) for each in parsed.values())
    if n_unparsed > (1 - _MIN_PARSED_FRACTION) * len(sample):
        return None
    decimals = [decimal for decimal, each in parsed.items() if each.count(None) == n_unparsed]
    is_exact = not (has_words or n_unparsed or any(each.is_band for each in quantities.values()))
    has_letters = bool(_LETTER.search(number_format.template))
    # A reader would have parsed plain integers, so these are text on purpose.
    may_be_id = all(map(is_labeled_integer, quantities.values())) or all(map(str.isdecimal, counts))
    is_number = is_exact and len(units) == 1 and not may_be_id
    is_number &= not has_letters or len(counts) > LOW_CARDINALITY
    try:
        decimal = decimals[0] if len(decimals) == 1 else _infer_decimal(quantities)
    except ValueError:
        if is_number or has_many_rare:
            raise
        return None
    return ColumnType(
        "number" if is_number else "text", number_format=replace(number_format, decimal=decimal)
    )


def _find_common_affixes(quantities: list[Quantity]) -> tuple[str, str]:
    """The most common prefix and suffix, of positive numbers if there are any."""
    positive = [each for each in quantities if not each.is_band and each.numerals[0][1] > 0]
    return Counter((each.prefix, each.suffix) for each in positive or quantities).most_common(1)[0][
        0
    ]


def _infer_decimal(quantities: dict[str, Quantity]) -> str | None:
    """The decimal separator of numbers that are valid with either, such as "950" and "1,200"."""
    prefixes = {each.prefix.strip("-( ") for each in quantities.values()}
    is_dollars_or_pounds = prefixes <= {"$", "US$", "\u00a3"}
    ambiguous = [text for text, each in quantities.items() if each.to_float(None) is None]
    if not ambiguous:
        return "." if is_dollars_or_pounds else None
    numerals = [numeral for each in quantities.values() for numeral, _ in each.numerals]
    separators = set(re.findall("[.,]", "".join(numerals)))
    # A program that writes 1.2 as "1.200" would write 950 as "950.000".
    is_padded = any(numeral.endswith("0") and not numeral.isdecimal() for numeral in numerals)
    if len(separators) == 1 and is_padded and any(map(str.isdecimal, numerals)):
        return "." if separators == {","} else ","
    # Every CSV reader takes a point in a plain number for the decimal separator.
    is_plain = separators == {"."} and not any(each.unit for each in quantities.values())
    if is_plain or is_dollars_or_pounds:
        return "."
    raise ValueError(
        f"holds numbers that have two readings, such as {ambiguous[0]!r}. Convert it (read_csv "
        "has decimal= and thousands=)"
    )
