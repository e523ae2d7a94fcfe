"""Brain Emotional Learning estimators with a scikit-learn API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._core import __version__
from ._diagnostics import DataWarning
from ._gabel import GABEL
from ._loading import load
from ._regressor import GABELRegressor
from ._rules import BELC, BELPR

if TYPE_CHECKING:
    from ._compare import compare

__all__ = [
    "BELC",
    "BELPR",
    "GABEL",
    "DataWarning",
    "GABELRegressor",
    "__version__",
    "compare",
    "load",
]


def __getattr__(name: str) -> Any:
    """Import on first use what fitting and predicting do not need."""
    if name == "compare":
        return import_module("._compare", __name__).compare
    if name in ("faces", "plot", "reference"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
