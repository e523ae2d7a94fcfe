"""Type checks of the parameters. The core checks their ranges."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ._threads import get_default_thread_count

type RandomState = int | np.random.RandomState | np.random.Generator | None


def _is_integer(value: object) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, bool)


def check_count(name: str, value: Any) -> int:
    if not _is_integer(value):
        raise ValueError(f"{name} must be an integer, got {value!r}")
    if not 0 <= value < 2**31:
        raise ValueError(f"{name} is {'negative' if value < 0 else 'too large'}: {value}")
    return int(value)


def check_real(name: str, value: Any) -> float:
    if isinstance(value, (float, np.floating)) or (_is_integer(value) and abs(value) < 2**63):
        return float(value)
    raise ValueError(f"{name} must be a float, got {value!r}")


def check_level(name: str, value: Any) -> float:
    if not 0 < check_real(name, value) < 1:
        raise ValueError(f"{name} must be above 0 and below 1, got {value!r}")
    return float(value)


def check_optional_count(name: str, value: Any) -> int | None:
    return None if value is None else check_count(name, value)


def check_auto_count(name: str, value: Any) -> int | None:
    """None for "auto"."""
    is_auto = isinstance(value, str) and value == "auto"
    return None if is_auto else check_count(f"{name}, unless 'auto',", value)


def check_optional_real(name: str, value: Any) -> float | None:
    return None if value is None else check_real(name, value)


def check_choice[T: str](name: str, value: Any, choices: tuple[T, ...]) -> T:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return choices[choices.index(value)]


def resolve_n_jobs(n_jobs: Any) -> int:
    """`n_jobs` for the core. As in joblib, -1 is every core and -2 all but one."""
    if n_jobs is None:
        return get_default_thread_count()
    if not _is_integer(n_jobs) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}")
    if n_jobs < 0:
        return max(1, get_default_thread_count() + 1 + int(n_jobs))
    return check_count("n_jobs", n_jobs)


def resolve_seed(random_state: Any) -> int:
    """An integer is the seed itself; a generator, or NumPy's global one for None, draws it."""
    if _is_integer(random_state) and 0 <= int(random_state) < 2**64:
        return int(random_state)
    if random_state is None:
        random_state = check_random_state(None)
    if not isinstance(random_state, (np.random.RandomState, np.random.Generator)):
        raise ValueError(
            "random_state must be None, an integer from 0 to 2**64 - 1, a RandomState or a "
            f"Generator, got {random_state!r}"
        )
    return int(random_state.random() * 2**53)
