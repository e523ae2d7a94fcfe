"""Recognizes ids, whose numbers are not quantities. A doubtful column is left to validation."""

import re
import unicodedata

import numpy as np

from .quantities import Quantity, split_quantity

#: Above this fraction of distinct values, a column is a row key. Amounts repeat by chance.
_MIN_KEY_FRACTION = 0.999

#: A word before the number, a check letter after it, or a street name.
_LABEL = re.compile(r"^\D*[^\W\d_]\D*\d+\D*$|\d{5}[A-Z]$|\d [A-Z][a-z]+ [A-Z][a-z]")
#: Leading zeros, or a phone number.
_CODE = re.compile(r"[^\d.,]*0\d{2,}\S?|\+\d{9,}")
#: "R" is a currency.
_LETTERED_CODE = re.compile(r"[^\W\d_R]\d+")


def is_labeled_integer(quantity: Quantity) -> bool:
    """Whether it is like "Ksh1200" and "user 1200", which only their distribution tells apart."""
    return (
        not quantity.is_band
        and quantity.numerals[0][0].isdecimal()
        and bool(_LABEL.search(quantity.text))
        and all(unicodedata.category(character) != "Sc" for character in quantity.prefix)
    )


def are_codes(quantities: list[Quantity], has_many_rare: bool) -> bool:
    """Whether they are like "00120", "C1200" or "555-1200"."""
    texts = [each.text for each in quantities]
    return (
        any(map(_CODE.fullmatch, texts))
        or sum(bool(_LETTERED_CODE.fullmatch(text)) for text in texts) > len(texts) / 2
        or (has_many_rare and all(len(each.numerals) > 1 and not each.unit for each in quantities))
    )


def are_serial_numbers(sample: list[str], counts: dict[str, int], has_many_rare: bool) -> bool:
    """Whether the values are labeled integers that are a row key, or a full range of levels."""
    quantities = []
    for quantity in filter(None, map(split_quantity, sample)):
        if not is_labeled_integer(quantity):
            return False
        quantities.append(quantity)
    if len(quantities) < len(sample) / 2:
        return False
    numbers = np.unique([int(each.numerals[0][0]) for each in quantities])
    span = numbers[-1] - numbers[0] + 1
    if len(counts) <= _MIN_KEY_FRACTION * sum(counts.values()):
        return not has_many_rare and len(counts) > span / 2
    # Serial numbers of one width may come in blocks. Others are uniform, by Kolmogorov-Smirnov.
    distance = np.abs((numbers - numbers[0]) / span - np.linspace(0, 1, len(numbers))).max()
    is_fixed_width = len(str(numbers[0])) == len(str(numbers[-1]))
    return is_fixed_width or bool(distance < 0.05 + 2 / np.sqrt(len(numbers)))
