"""`belrs.load`, which is separate from the file format because it imports every estimator."""

import os
from pathlib import Path
from typing import Any

from ._gabel import GABEL
from ._model_file import Savable, read_model_file, restore_estimator
from ._regressor import GABELRegressor
from ._rules import BELC, BELPR


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file can run.

    A damaged, foreign or newer file is a `ValueError`.
    """
    with Path(path).open("rb") as file:
        try:
            name, state = read_model_file(file)
            return restore_estimator(_get_estimator_type(name), state)
        except ImportError, MemoryError:
            raise
        # The zip, JSON and npy parsers raise many exception types on damaged bytes.
        except Exception as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot load {path} as a belrs model: {cause}") from error


def _get_estimator_type(name: str) -> type[Savable]:
    if name == "ExpressionClassifier":
        from .faces import ExpressionClassifier

        return ExpressionClassifier
    return {each.__name__: each for each in (GABEL, GABELRegressor, BELPR, BELC)}[name]
