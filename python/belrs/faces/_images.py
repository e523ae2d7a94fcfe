"""Convert paths, arrays and PIL images to 8-bit grayscale arrays."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from belrs._extras import require
from belrs.faces._avif import apply_avif_orientation, is_avif

type GrayImage = NDArray[np.uint8]
type AnyImage = str | os.PathLike[str] | ArrayLike

MAX_SIDE = 32_000  # OpenCV warps with 16-bit coordinates


@cache
def import_opencv() -> Any:
    return require("cv2", "faces")


def list_images(images: Iterable[AnyImage]) -> list[AnyImage]:
    """The images of a list, a series, a stack of arrays or a table's one column."""
    if isinstance(images, str | os.PathLike):
        raise ValueError(f"expected a list of images; for one, pass [{os.fspath(images)!r}]")
    if _is_pil(images):
        raise ValueError("expected a list of images; for one PIL image, pass [image]")
    if hasattr(images, "shape"):
        array = np.asarray(images)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        elif array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4):
            raise ValueError(
                f"expected a list of images, not an array or table of shape {array.shape}; "
                "for one image, pass [image]"
            )
        images = array
    if not (image_list := list(images)):
        raise ValueError("expected at least one image, got 0")
    return image_list


def read_gray_image(image: AnyImage) -> GrayImage:
    """Raises ValueError with the cause; the caller adds the image's name."""
    if isinstance(image, str | os.PathLike):
        pixels = _decode_file(Path(image))
    elif _is_pil(image):
        pixels = _convert_pil_image(image)
    else:
        pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif" or not pixels.size:
        raise ValueError(f"neither a path nor an array of pixels: {pixels.dtype} {pixels.shape}")
    if pixels.ndim != 2 and (pixels.ndim != 3 or pixels.shape[2] > 4):
        raise ValueError(
            f"shape {pixels.shape} is not (height, width) or (height, width, 1 to 4 channels)"
        )
    if max(pixels.shape) > MAX_SIDE:
        raise ValueError(f"a side of {max(pixels.shape):,} pixels exceeds {MAX_SIDE:,}")
    return _convert_to_uint8(pixels if pixels.ndim == 2 else _convert_to_gray(pixels))


def _decode_file(path: Path) -> NDArray[Any]:
    cv2 = import_opencv()
    try:
        encoded = path.read_bytes()  # imread would not open a non-ASCII path on Windows.
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror})") from error
    flags = cv2.IMREAD_ANYDEPTH  # This applies the EXIF rotation.
    if is_avif(encoded):
        flags |= cv2.IMREAD_IGNORE_ORIENTATION
    pixels = _decode_bytes(encoded, flags)
    # OpenCV cannot convert the channels of a TIFF with 32 or 64 bits per channel.
    if pixels is None and (pixels := _decode_bytes(encoded, cv2.IMREAD_UNCHANGED)) is not None:
        pixels = pixels[:, :, 2::-1] if pixels.ndim == 3 and pixels.shape[2] > 2 else pixels
    if pixels is None:
        raise ValueError("cannot be decoded (damaged, too large, or an unsupported format)")
    return apply_avif_orientation(pixels, encoded) if is_avif(encoded) else pixels


def _decode_bytes(encoded: bytes, flags: int) -> NDArray[Any] | None:
    cv2 = import_opencv()
    try:
        pixels: NDArray[Any] | None = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags)
    except cv2.error:
        return None
    return pixels


def _is_pil(image: object) -> bool:
    return hasattr(image, "getbands")


def _convert_pil_image(image: Any) -> NDArray[Any]:
    """The displayed pixels: the raw array may be palette indices or CMYK, and may be rotated."""
    from PIL.ImageOps import exif_transpose

    try:
        image = exif_transpose(image)
    except OSError as error:
        raise ValueError(f"cannot be decoded ({error})") from error
    is_gray = image.getbands()[0] in ("1", "L", "I", "F") and image.mode != "LAB"
    return np.asarray(image if is_gray else image.convert("RGBA"))


def _convert_to_gray(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.shape[2] < 3:
        return pixels[:, :, 0]
    cv2 = import_opencv()
    colors = pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32)
    return np.asarray(cv2.cvtColor(colors, cv2.COLOR_RGB2GRAY))


def _convert_to_uint8(pixels: NDArray[Any]) -> GrayImage:
    if pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    # The dtype does not determine the range: floats end at 1 or 255, and uint16 often has 12 bits.
    values = pixels.astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError("has pixels that are NaN or infinite")
    cv2 = import_opencv()
    return np.asarray(cv2.normalize(values, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))
