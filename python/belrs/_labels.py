"""Converts the user's labels to class indices."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from ._tables.column_data import DictionaryData, NumericData, factorize_numbers, factorize_vector
from ._tables.parsing import is_missing_marker, normalize_text
from ._tables.series import try_read_series
from ._tables.table import as_array
from ._tables.user_warnings import warn_user
from ._tables.values import get_kind, to_text

#: Integer labels below this are counted, which is several times faster than sorting.
_MAX_BINCOUNT_LABEL = 1 << 16
_MAX_UNWARNED_CLASSES = 15
#: The markers that programs write. "-", "none" and "unknown" are usually intentional classes.
_MISSING_LABEL = re.compile(r"None|(?i:n/?a|null)|^\?$|\\N|#\w")
_MISSING_MESSAGE = "y has a missing label (NaN, None or blank) in row {}; drop or label such rows"


def read_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """The sorted distinct labels, and each row's index into them."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if type(y) is not np.ndarray:
        data = try_read_series(y)
        if isinstance(data, NumericData) and data.get_exact:
            data = factorize_numbers(data)
        if isinstance(data, DictionaryData):
            return _encode_dictionary(data)
        y = data.values if data and data.kind == "number" else as_array(y)
    y = check_single_column(y, "MultiOutputClassifier")
    kind = y.dtype.kind
    if len(y) == 0:
        return y, np.empty(0, np.uint32)
    if kind in "biuf":
        return _encode_numbers(y)
    if kind in "OSUT":
        classes, codes = _encode_dictionary(factorize_vector(y))
        return classes.astype(y.dtype) if kind in "SU" else classes, codes
    raise ValueError(f"Unknown label type: y holds {y.dtype}; use strings, integers or booleans")


def warn_if_labels_similar(classes: NDArray[Any]) -> None:
    """Labels such as "kept" and " Kept" stay distinct, but one is usually a typo."""
    if classes.dtype.kind not in "OU":
        return
    spellings: dict[str | Decimal, str] = {}
    for label in classes.tolist():
        first = spellings.setdefault(normalize_text(label), label)
        # The case of a single letter is intentional, as in character recognition.
        if first != label and not len(first) == len(label) == 1:
            warn_user(
                f"y has the labels {first!a} and {label!a}, which are fitted as two classes; "
                "if they are one, spell them alike",
            )
            return


def warn_if_label_missing(classes: NDArray[Any]) -> None:
    """Conversion to text turns a missing label into "nan" or "None", which may also be a class."""
    if classes.dtype.kind not in "OSUT":
        return
    for label in classes.tolist():
        if is_missing_marker(text := to_text(label)) and _MISSING_LABEL.search(text):
            warn_user(
                f"y has the label {label!r}, which is fitted as a class; if it marks a missing "
                "label, drop those rows",
            )
            return


def warn_if_labels_numeric(classes: NDArray[Any], rows: NDArray[Any]) -> None:
    """Integers are read as classes, but many of them, some rare, suggest a regression target."""
    if classes.dtype.kind in "iuf" and len(classes) > _MAX_UNWARNED_CLASSES and rows.min() <= 2:
        warn_user(
            f"y has {len(classes)} distinct integers, some in only a row or two, and each "
            "is fitted as a class. If they are counts or amounts, use GABELRegressor; if they are "
            "classes, pass y.astype(str)",
        )


def check_single_column(y: NDArray[Any], wrapper: str) -> NDArray[Any]:
    """`wrapper` names scikit-learn's meta-estimator for several targets."""
    if y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array, and has {y.shape[1]} columns; for several targets a row, "
            f"wrap the estimator in sklearn.multioutput.{wrapper}"
        )
    return y if y.ndim == 1 else column_or_1d(y, warn=True)


def _encode_numbers(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    # These two are several microseconds faster than min and max.
    low, high = y[y.argmin()].item(), y[y.argmax()].item()
    if y.dtype.kind == "f":
        if low != low:
            raise ValueError(_MISSING_MESSAGE.format(np.isnan(y).argmax()))
        if np.isinf(low) or np.isinf(high) or (y != np.rint(y)).any():
            example = y[(np.isinf(y) | (y != np.rint(y))).argmax()]
            raise ValueError(
                f"Unknown label type: y is continuous, with values such as {example}, and a "
                "classifier needs classes; use GABELRegressor to predict a number"
            )
    if not 0 <= low <= high < _MAX_BINCOUNT_LABEL:
        classes = np.unique(y)
        return classes, classes.searchsorted(y).astype(np.uint32)
    codes = y.astype(np.uint32)
    found = np.bincount(codes).nonzero()[0]
    if len(found) <= high:
        indices = np.zeros(int(high) + 1, np.uint32)
        indices[found] = np.arange(len(found))
        codes = indices[codes]
    return found.astype(y.dtype), codes


def _to_exact_array(numbers: list[Any]) -> NDArray[Any]:
    """NumPy would round large integers that are mixed with floats or with another sign."""
    array = np.array(numbers)
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and np.abs(array).max() < 2**53):
        return array
    if not all(abs(number) != np.inf and number == int(number) for number in numbers):
        return array.astype(np.float64)  # `_encode_numbers` rejects it.
    integers = list(map(int, numbers))
    low, high = min(integers), max(integers)
    for dtype in np.int64, np.uint64:
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.array(integers, dtype)
    raise ValueError(f"y has labels from {low} to {high}, beyond 64 bits; pass them as strings")


def _encode_dictionary(data: DictionaryData) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    used = np.bincount(data.codes).nonzero()[0]
    values = [data.values[code] for code in used.tolist()]
    kinds = list(map(get_kind, values))
    if "empty" in kinds:
        raise ValueError(
            _MISSING_MESSAGE.format((data.codes == used[kinds.index("empty")]).argmax())
        )
    if all(isinstance(value, str) for value in values):
        classes, order = np.unique(np.array(list(map(str, values)), object), return_inverse=True)
    elif all(isinstance(value, bytes) for value in values):
        classes, order = np.unique(values, return_inverse=True)
    elif set(kinds) == {"number"}:
        classes, order = _encode_numbers(_to_exact_array(values))
    else:
        types = " and ".join(sorted({type(value).__name__ for value in values}))
        raise ValueError(
            f"Unknown label type: y holds {types}; use only strings, integers or booleans"
        )
    indices = np.zeros(len(data.values), np.uint32)
    indices[used] = order
    return classes, indices[data.codes]
