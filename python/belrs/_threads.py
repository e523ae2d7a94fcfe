"""The thread count of `n_jobs=None`, which threadpoolctl can change."""

import os
from pathlib import Path

import threadpoolctl

from . import _core

#: The core reads OMP_NUM_THREADS once, on this call.
_INITIAL_THREAD_COUNT = _core.available_threads()
_thread_count = _INITIAL_THREAD_COUNT


def get_default_thread_count() -> int:
    return _thread_count


class _ThreadController(threadpoolctl.LibController):
    user_api = internal_api = "belrs"
    filename_prefixes = (Path(_core.__file__).name.lower(),)

    def set_additional_attributes(self) -> None:
        # Other packages' extensions have the same file name. threadpoolctl skips them on OSError.
        if not os.path.samefile(self.filepath, _core.__file__):
            raise OSError(f"{self.filepath} is not the extension of belrs")

    def get_num_threads(self) -> int:
        return _thread_count

    def set_num_threads(self, num_threads: int) -> None:
        global _thread_count
        _thread_count = num_threads if num_threads > 0 else _INITIAL_THREAD_COUNT

    def get_version(self) -> str:
        return _core.__version__


threadpoolctl.register(_ThreadController)
