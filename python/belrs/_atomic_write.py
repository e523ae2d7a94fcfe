"""Atomic file writes."""

import errno
import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """An earlier file keeps its owner, group and mode. A pipe or a device is written to."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            _replace_file(path.resolve(), data)
    except OSError as error:
        # Name the user's path, and not the temporary file.
        raise OSError(error.errno, error.strerror, str(path)) from None


def _replace_file(path: Path, data: bytes) -> None:
    temporary_path = path.with_name(f".belrs-{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                _copy_owner(path, temporary_path)
                shutil.copystat(path, temporary_path)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_owner(path: Path, temporary_path: Path) -> None:
    expected, actual = path.stat(), temporary_path.stat()
    if (expected.st_uid, expected.st_gid) == (actual.st_uid, actual.st_gid):
        return
    try:
        os.chown(temporary_path, expected.st_uid, expected.st_gid)
    except PermissionError:
        raise PermissionError(
            errno.EPERM,
            "This user cannot keep the owner and group of the earlier file; delete it first, or "
            "save under another name",
        ) from None
