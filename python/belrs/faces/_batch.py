"""Locate faces in a batch of images on several threads, and report failures by image."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from belrs._parameters import resolve_n_jobs
from belrs.faces._alignment import align_to_axis
from belrs.faces._detection import find_largest_face
from belrs.faces._geometry import Pyramid, Square
from belrs.faces._images import AnyImage, list_images, read_gray_image

MAX_REPORTED = 5  # failed images in one error message


class PictureError(ValueError):
    """Images that cannot be read or contain no face. `indices` lists all of them."""

    def __init__(self, message: str, indices: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.indices = list(indices)


def find_faces(pictures: Iterable[AnyImage], *, n_jobs: int | None = None) -> list[Square]:
    """The largest face of each image: its center `x` and `y`, its `side` and its `tilt`."""
    return map_faces(lambda _, face: face, list_images(pictures), detect=True, n_jobs=n_jobs)


def map_faces[Result](
    function: Callable[[Pyramid, Square], Result],
    images: list[AnyImage],
    *,
    detect: bool,
    n_jobs: int | None,
) -> list[Result]:
    """Apply `function` to each image's largest face."""
    return map_images(lambda image: function(*_locate_face(image, detect)), images, n_jobs)


def map_images[Result](
    function: Callable[[AnyImage], Result], images: list[AnyImage], n_jobs: int | None
) -> list[Result]:
    """Apply `function` to each image, collecting every ValueError into one `PictureError`."""

    def try_call(image: AnyImage) -> Result | ValueError:
        try:
            return function(image)
        except ValueError as error:
            return ValueError(str(error))  # without the traceback, which references the pixels

    # PIL decodes lazily, so two threads must not share one image.
    distinct = {id(image): image for image in images}
    by_id = dict(zip(distinct, map_threads(try_call, list(distinct.values()), n_jobs), strict=True))
    results = [by_id[id(image)] for image in images]
    if causes := {i: item for i, item in enumerate(results) if isinstance(item, ValueError)}:
        lines = [f"{_name_image(images[i], i)}: {causes[i]}" for i in list(causes)[:MAX_REPORTED]]
        if len(causes) > MAX_REPORTED:
            lines.append(f"and {len(causes) - MAX_REPORTED} more; see this error's `indices`")
        raise PictureError("\n".join(lines), list(causes))
    return [item for item in results if not isinstance(item, ValueError)]


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """OpenCV releases the GIL. The threads end with the call, so a later fork is safe."""
    n_threads = min(resolve_n_jobs(n_jobs), len(items))
    if n_threads <= 1:
        return list(map(function, items))
    pool = ThreadPoolExecutor(n_threads)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def _locate_face(image: AnyImage, detect: bool) -> tuple[Pyramid, Square]:
    gray = read_gray_image(image)
    pyramid = Pyramid(gray)
    face = find_largest_face(pyramid) if detect else None
    if not detect and gray.min() < gray.max():
        face, _ = align_to_axis(pyramid, pyramid.get_center_square(side=sum(gray.shape) / 2))
    if face is None:
        raise ValueError("no face found")
    return pyramid, face


def _name_image(image: AnyImage, index: int) -> str:
    path = f" ({os.fspath(image)})" if isinstance(image, str | os.PathLike) else ""
    return f"image {index}{path}"
