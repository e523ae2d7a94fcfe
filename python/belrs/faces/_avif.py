"""The orientation of an AVIF file, which is in boxes that OpenCV does not read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_avif(encoded: bytes) -> bool:
    return encoded[4:8] == b"ftyp" and b"avif" in encoded[8 : int.from_bytes(encoded[:4])]


def apply_avif_orientation(pixels: NDArray[Any], encoded: bytes) -> NDArray[Any]:
    """Rotate counterclockwise by the `irot` property, then mirror by `imir` (ISO/IEC 23008-12)."""
    metadata = dict(_read_boxes(encoded)).get(b"meta", b"")[4:]  # Skips the version and flags.
    item_properties = dict(_read_boxes(metadata)).get(b"iprp", b"")
    properties = dict(_read_boxes(dict(_read_boxes(item_properties)).get(b"ipco", b"")))
    if rotation := properties.get(b"irot"):
        pixels = np.rot90(pixels, rotation[0] & 3)
    if mirror := properties.get(b"imir"):
        pixels = np.flip(pixels, axis=mirror[0] & 1)
    return pixels


def _read_boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each box's type and content, up to the first box that has no 32-bit size."""
    start = 0
    while (size := int.from_bytes(data[start : start + 4])) >= 8:
        yield data[start + 4 : start + 8], data[start + 8 : start + size]
        start += size
