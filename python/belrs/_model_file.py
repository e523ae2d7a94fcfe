"""The model file: JSON and named, typed arrays in a zip archive. See docs/model-file.md."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _format_1
from ._atomic_write import write_atomically
from ._core import __version__
from ._cross_validation import is_splitter

FORMAT_VERSION = 3
_HEADER, _CHECKSUM = "model.json", "sha256"
#: The only classes that a file can name.
_ESTIMATOR_NAMES = ("GABEL", "GABELRegressor", "BELPR", "BELC", "ExpressionClassifier")


class SavedState(NamedTuple):
    """A fitted estimator's state: JSON fields, and arrays of numbers or text."""

    fields: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    def get_arrays(self, directory: str) -> dict[str, NDArray[Any]]:
        prefix = f"{directory}/"
        names = (name for name in self.arrays if name.startswith(prefix))
        return {name.removeprefix(prefix): self.arrays[name] for name in names}

    def add_nested(self, name: str, estimator: Savable) -> SavedState:
        """This state, with a nested `estimator` stored under `name`."""
        fields, arrays = _export_estimator(estimator)
        inner = {f"{name}/{key}": array for key, array in arrays.items()}
        return SavedState(self.fields | {name: fields}, self.arrays | inner)

    def restore_nested[T: Savable](self, name: str, estimator_type: type[T]) -> T:
        return restore_estimator(
            estimator_type, SavedState(self.fields[name], self.get_arrays(name))
        )


class Savable:
    """Adds `save` to an estimator that defines `_export_state` and `_restore_state`."""

    get_params: Callable[..., dict[str, Any]]

    def _export_state(self) -> SavedState:
        raise NotImplementedError

    def _restore_state(self, saved: SavedState) -> None:
        """Set the fitted state, or raise if it is incomplete."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model atomically to a file for `belrs.load`.

        The file holds no pickle. docs/model-file.md says what it reveals of the training data.
        """
        name = type(self).__name__
        if name not in _ESTIMATOR_NAMES:
            raise TypeError(f"belrs.load could not rebuild a {name}; pickle it instead")
        fields, arrays = _export_estimator(self)
        header = {"format": "belrs", "version": FORMAT_VERSION, "written_by": __version__}
        members = {_HEADER: json.dumps(header | {"estimator": name} | fields).encode()}
        members |= {f"{key}.npy": _serialize_array(array) for key, array in arrays.items()}
        write_atomically(
            Path(path), _build_archive(members | {_CHECKSUM: _compute_checksum(members)})
        )


def read_model_file(file: BinaryIO) -> tuple[str, SavedState]:
    """The estimator's class name and its state, in the current format."""
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        if _HEADER not in archive.namelist():
            raise KeyError(_HEADER)
        # With nothing compressed or overlapping, a file cannot use more memory than its size.
        is_stored = all(entry.compress_type == zipfile.ZIP_STORED for entry in entries)
        claimed = sum(max(entry.file_size, entry.compress_size) for entry in entries)
        if not is_stored or claimed > os.fstat(file.fileno()).st_size:
            raise ValueError("it has been repacked or truncated")
        members = {entry.filename: archive.read(entry) for entry in entries}
    header = json.loads(members[_HEADER])
    if header["format"] != "belrs":
        raise ValueError(f"another program wrote it: its format is {header['format']!r}")
    if header["version"] not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"it has format {header['version']!r}, and belrs {__version__} reads formats up to "
            f"{FORMAT_VERSION}; upgrade to a newer belrs"
        )
    if members.pop(_CHECKSUM) != _compute_checksum(members):
        raise ValueError("its checksum does not match, so it has been altered or damaged")
    del members[_HEADER]
    arrays = {name.removesuffix(".npy"): _deserialize_array(data) for name, data in members.items()}
    name = header["estimator"]
    if name not in _ESTIMATOR_NAMES:
        raise ValueError(f"it holds an unknown estimator, {name!r}")
    if header["version"] == 1:
        _format_1.upgrade_format(header, arrays)
    return name, SavedState(header, arrays)


def _export_estimator(estimator: Savable) -> SavedState:
    fields, arrays = estimator._export_state()
    parameters = {name: _to_json(value) for name, value in estimator.get_params(deep=False).items()}
    return SavedState({"parameters": parameters, "fitted": fields}, arrays)


def restore_estimator[T: Savable](estimator_type: type[T], saved: SavedState) -> T:
    parameters = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value
        for name, value in saved.fields["parameters"].items()
    }
    estimator = estimator_type(**parameters)
    estimator._restore_state(SavedState(saved.fields["fitted"], saved.arrays))
    return estimator


def _to_json(value: Any) -> Any:
    """A parameter as JSON. A mapping is stored as pairs, since JSON keys must be strings."""
    if isinstance(value, Mapping):
        return {"pairs": [[_to_json(key), _to_json(item)] for key, item in value.items()]}
    if isinstance(value, (np.random.RandomState, np.random.Generator)):
        return None
    if is_splitter(value):
        return "auto"
    if isinstance(value, Collection) and not isinstance(value, str):
        return list(map(_to_json, value))
    return value.item() if isinstance(value, np.generic) else value


def _compute_checksum(members: dict[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name, data in sorted(members.items()):
        digest.update(f"{name}\n{len(data)}\n".encode())
        digest.update(data)
    return digest.hexdigest().encode()


def _serialize_array(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    portable = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
    np.lib.format.write_array(buffer, portable, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def _deserialize_array(data: bytes) -> NDArray[Any]:
    """`np.load` would allocate whatever size the header claims."""
    buffer = io.BytesIO(data)
    np.lib.format.read_magic(buffer)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(buffer)
    if is_fortran or dtype.kind not in "biufSU":
        raise ValueError(f"it has an array of {dtype} or in Fortran order")
    array = np.frombuffer(data, dtype, offset=buffer.tell()).reshape(shape)
    return array.astype(dtype.newbyteorder("="))


def _build_archive(members: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()
