"""Splits a string into its number and its unit: "$1,200.50", "90 min", "6-7", ">20"."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

from .parsing import MAX_PARSED_LENGTH

#: Moves ">20" above 20 and "<20" below it, as a fraction of the number.
_BOUND_OFFSET = 0.01
#: float64 holds every integer of this many digits. A longer one is an id.
_MAX_DIGITS = 15

_LETTER = r"[^\W\d_]"
_NUMERAL = (
    rf"(?>(?:\d+(?:[.,]\d+|['\u2019 ]\d{{3}}(?!\d))*|(?<!{_LETTER})[.,]\d+)(?:[eE][-+]?\d+)?)"
)
#: A suffix may have an exponent or a denominator, as in "m2", "4.5/10" and "L/100km".
_QUANTITY = re.compile(
    rf"(\D*?)({_NUMERAL})(?:(\D*?)(?:[-\u2013~]|to )(\D*?)({_NUMERAL}))?"
    rf"((?:\D|(?<={_LETTER})[23](?![\d.,])|(?:/ ?|out of )(?:5|100?)(?![\d.,/]))*)"
)
_INTERVAL = re.compile(r"(?!\([^ ]*\))[(\[](-?[\d.]+), ?(-?[\d.]+)[)\]]")
_NUMERAL_BY_DECIMAL = {
    decimal: re.compile(
        rf"(?=[.,]?\d)(?:\d*|[1-9]\d{{0,2}}([{group}'\u2019 ])(?:\d{{2,3}}\1)*\d{{3}})"
        rf"(?:[{decimal}]\d+)?(?:[eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}
#: "order-12", "#12", "12_left", "12.jpg", "/items/12".
_CODE_AFFIXES = re.compile(rf"(?:\w[-_]|#|/|@.*)\0|\0(?:[-_]{_LETTER}(?!\w*-)|\.\w{{3}}|.*@)")
_MINUS = re.compile(r"^\W*[-\u2212\u2013]|(?<!\w)[-\u2212\u2013]\W?\0|\0\W?-$|^\W*\(.*\)\W*$")
_TOKEN = re.compile(rf"{_LETTER}\w*|\d+|[^\s\0()\[\]=.,:~\u2212\u2013-]")
_BOUNDS = dict.fromkeys(["<", "\u2264", "less", "fewer", "under", "below", "lt", "up"], -1)
_BOUNDS |= dict.fromkeys([">", "\u2265", "+", "plus", "more", "over", "above", "gt", "older"], 1)
_ORDINAL_SUFFIXES = frozenset({"st", "nd", "rd", "th"})
_FILLER_WORDS = frozenset({"than", "or", "and", "to", "about", "approx"})


class Quantity(NamedTuple):
    #: One, or two for a range, each with its sign as 1 or -1.
    numerals: tuple[tuple[str, int], ...]
    #: The normalized text around the numerals.
    unit: str
    #: -1 for an upper bound such as "<20", 1 for a lower bound, and otherwise 0.
    bound: int
    prefix: str
    suffix: str
    text: str

    @property
    def is_band(self) -> bool:
        return bool(self.bound) or len(self.numerals) > 1

    def to_float(self, decimal: str | None) -> float | None:
        """The number, or the middle of a range. With `decimal` None, it must have one reading."""
        if decimal is None:
            readings = {self.to_float("."), self.to_float(",")} - {None}
            return readings.pop() if len(readings) == 1 else None
        numbers = [sign * _parse_numeral(numeral, decimal) for numeral, sign in self.numerals]
        low, high = numbers[0], numbers[-1]
        number = low + (high - low) / 2 + self.bound * _BOUND_OFFSET * abs(low)
        return number if low <= high and math.isfinite(number) else None


def _parse_numeral(numeral: str, decimal: str) -> float:
    """NaN if `numeral` is not valid with this `decimal` separator."""
    if (match := _NUMERAL_BY_DECIMAL[decimal].fullmatch(numeral)) is None:
        return math.nan
    return float((numeral.replace(match[1], "") if match[1] else numeral).replace(",", "."))


def split_quantity(text: str) -> Quantity | None:
    """None if `text` has no number, has several that are not a range, or is written as a code."""
    if len(text) > MAX_PARSED_LENGTH:
        return None
    text = unicodedata.normalize("NFKC", text).strip()
    if interval := _INTERVAL.fullmatch(text):
        text = f"{interval[1]} to {interval[2]}"
    if (match := _QUANTITY.fullmatch(text)) is None:
        return None
    prefix, low, low_suffix, high_prefix, high, suffix = match.groups()
    affixes = _parse_affixes(
        prefix, suffix if high is None else f"{low_suffix} {suffix.rstrip(')')}"
    )
    if affixes is None or (low.isdecimal() and len(low) > _MAX_DIGITS):
        return None
    unit, sign, bound = affixes
    if high is None:
        return Quantity(((low, sign),), unit, bound, prefix, suffix, text)
    high_sign = -1 if "-" in high_prefix else 1
    return Quantity(((low, sign), (high, high_sign)), unit, bound, prefix, suffix, text)


def is_number(text: str) -> bool:
    """Whether `text` is one number without a word."""
    match = _QUANTITY.fullmatch(text) if len(text) <= MAX_PARSED_LENGTH else None
    return match is not None and match[5] is None and not re.search(_LETTER, match[1] + match[6])


@lru_cache(maxsize=1024)
def _parse_affixes(prefix: str, suffix: str) -> tuple[str, int, int] | None:
    """The unit, the sign and the bound."""
    if quotes := re.match(r"=?['\"]", prefix):  # Spreadsheets mark text this way.
        prefix, suffix = prefix[quotes.end() :], suffix.removesuffix(quotes[0][-1])
    template = f"{prefix.removeprefix('+')}\0{'' if suffix in _ORDINAL_SUFFIXES else suffix}"
    if _CODE_AFFIXES.search(template):
        return None
    # Case distinguishes milli from mega.
    tokens = {
        token if token[0] == "M" and len(token) < 3 else token.lower()
        for token in _TOKEN.findall(template)
    }
    bound = sum(_BOUNDS.get(token, 0) for token in tokens)
    words = tokens - _BOUNDS.keys() - _FILLER_WORDS
    unit = " ".join(sorted(word.removesuffix("s") if len(word) > 2 else word for word in words))
    return unit, -1 if _MINUS.search(template) else 1, bound


@dataclass(frozen=True)
class NumberFormat:
    """How a column writes its numbers."""

    #: Numbers in different units are different features, since no conversion is guessed.
    units: tuple[str, ...]
    #: The decimal separator, or None if no value of training shows it.
    decimal: str | None
    #: The most common text before and after the number, for each unit.
    affixes: tuple[tuple[str, str], ...]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        units, decimal = tuple(map(str, state["units"])), state["decimal"]
        affixes = tuple((str(prefix), str(suffix)) for prefix, suffix in state["affixes"])
        if not units or len(units) != len(affixes) or decimal not in (".", ",", None):
            raise ValueError(f"invalid number format {state!r}")
        return cls(units, decimal, affixes)

    def export_state(self) -> dict[str, Any]:
        affixes = list(map(list, self.affixes))
        return {"units": list(self.units), "decimal": self.decimal, "affixes": affixes}

    @property
    def template(self) -> str:
        return "#".join(self.affixes[0])

    @property
    def accepts_bare_numbers(self) -> bool:
        """Whether a number without the unit has one reading. 0.5 may be 50% or 0.5%."""
        return "%" not in self.units[0]

    def parse(self, text: str, implies_unit: bool = False) -> tuple[int, float] | None:
        """The index of the unit, and the number. `implies_unit` gives a bare number the first."""
        prefix, suffix = self.affixes[0]
        if self._has_fast_path and text.startswith(prefix) and text.endswith(suffix):
            numeral = text[len(prefix) : len(text) - len(suffix)]
            if len(numeral) <= _MAX_DIGITS and (self.decimal or numeral.isdecimal()):
                number = _parse_numeral(numeral, self.decimal or ".")
                if math.isfinite(number):
                    return 0, number
        return self._parse_any_notation(text, implies_unit)

    @cached_property
    def _has_fast_path(self) -> bool:
        """Whether the first unit's affixes leave a number unchanged, unlike a minus sign."""
        return self._parse_any_notation("1".join(self.affixes[0]), False) == (0, 1)

    def _parse_any_notation(self, text: str, implies_unit: bool) -> tuple[int, float] | None:
        quantity = split_quantity(text)
        if quantity is None or (number := quantity.to_float(self.decimal)) is None:
            return None
        if quantity.unit in self.units:
            return self.units.index(quantity.unit), number
        # "0" and "3 to 4" need no unit beside "2 years".
        is_implied = implies_unit or quantity.is_band or not number
        return (0, number) if is_implied and not quantity.unit else None
