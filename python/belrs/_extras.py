"""Optional dependencies, imported on use."""

from importlib import import_module
from threading import RLock
from types import ModuleType

# Python's import lock is not enough: while cv2 loads, other threads get a partial module.
_import_lock = RLock()


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an `ImportError` that names the `extra` that installs it."""
    try:
        with _import_lock:
            return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{module} is required; install it from a clone of belrs with: pip install ".[{extra}]"'
        ) from error
