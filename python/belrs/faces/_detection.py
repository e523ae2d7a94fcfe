"""Detect faces in a grayscale image with OpenCV's Haar cascades.

A coarse scan proposes candidates, and each is aligned and rescanned. A face activates dozens of
neighboring windows, and a false positive few. The mean of those windows is a stable box.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import cos, log2, radians, sin, sqrt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from belrs.faces._alignment import align_to_axis
from belrs.faces._geometry import Pyramid, Square
from belrs.faces._images import GrayImage, import_opencv

CASCADES = ("haarcascade_frontalface_alt2.xml", "haarcascade_frontalface_alt.xml")
WINDOW_SIDE = 20  # the side of both cascades' window, in pixels
MAX_SCAN_SIDE = 800  # so a face is at least 1/40 of the image's longer side
SCAN_SIZE_RATIO = 1.5  # the ratio of the largest to the smallest face size in one scan
TILTS = (0.0, -28.0, 28.0)  # a cascade tolerates about 15 degrees in each direction
MIN_VOTES = 3
GAMMA_TABLE = (255 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8)

# A cascade is slow to load and serves one thread at a time. Lists need no lock, which a fork
# could leave held.
_cascade_pool: defaultdict[str, list[Any]] = defaultdict(list)


def find_largest_face(image: Pyramid) -> Square | None:
    """Stops at the first scan that finds one."""
    scans = (find_new_faces(image, size, tilt, known=[]) for size, tilt in generate_scans(image))
    return next((faces[0] for faces in scans if faces), None)


def find_all_faces(image: Pyramid) -> list[Square]:
    """Largest first."""
    faces: list[Square] = []
    for size, tilt in generate_scans(image):
        faces += find_new_faces(image, size, tilt, known=faces)
    return sorted(faces, key=lambda face: -face.side)


def generate_scans(image: Pyramid) -> Iterator[tuple[float, float]]:
    """The size and tilt of each scan, from large faces, which are quick to find, to small."""
    size = 1.3 * min(image.width, image.height)  # a tight crop is smaller than its face's box
    min_size = WINDOW_SIDE * max(1, max(image.width, image.height) / MAX_SCAN_SIDE)
    while size > min_size:
        size /= SCAN_SIZE_RATIO
        yield from ((size, tilt) for tilt in TILTS)


def find_new_faces(image: Pyramid, size: float, tilt: float, known: list[Square]) -> list[Square]:
    """The faces of one scan that do not overlap `known`, largest first."""
    candidates = (box for box in _scan_candidates(image, size, tilt) if box.is_separate_from(known))
    verified = filter(None, (verify_face(image, box) for box in candidates))
    faces: list[Square] = []
    for face in sorted(verified, key=lambda face: -face.side):
        if face.is_separate_from(known + faces):
            faces.append(face)
    return faces


def _scan_candidates(image: Pyramid, size: float, tilt: float) -> Iterator[Square]:
    c, s = cos(radians(tilt)), abs(sin(radians(tilt)))
    margin, scale = 0.4 * size, WINDOW_SIDE / size
    width = round((c * image.width + s * image.height + margin) * scale)
    height = round((s * image.width + c * image.height + margin) * scale)
    view = image.get_center_square(width / scale, tilt)
    sides = WINDOW_SIDE, WINDOW_SIDE * SCAN_SIZE_RATIO + 1
    windows = _detect_windows(CASCADES[0], image.crop(view, width, height), 1.11, *sides)
    while len(windows):
        is_near = np.abs(windows[:, :2] - windows[0, :2]).max(axis=1) < 0.25 * windows[0, 2]
        yield view.transform(*(windows[is_near].mean(axis=0) / width).tolist())
        windows = windows[~is_near]


def verify_face(image: Pyramid, face: Square) -> Square | None:
    """The face near the candidate square `face`, or None."""
    face, _ = align_to_axis(image, face)
    total_votes = 0
    for cascade in CASCADES:
        votes, face = _count_votes(image, face, cascade)
        if votes < MIN_VOTES:
            return None
        total_votes += votes
    face, symmetry = align_to_axis(image, face)
    return face if total_votes * symmetry >= _compute_score_threshold(image, face) else None


def _compute_score_threshold(image: Pyramid, face: Square) -> float:
    """The threshold grows with the number of candidate positions, as false positives do."""
    return 10 + 6 * max(0.5, log2(sqrt(image.width * image.height) / face.side))


def _count_votes(image: Pyramid, face: Square, cascade: str) -> tuple[int, Square]:
    """How many windows around `face` the cascade accepts, and their mean."""
    # OpenCV tries every position only for windows of at least twice the cascade's size.
    width, side = 76, 52
    view = face.transform(side=width / side)
    windows = _detect_windows(cascade, image.crop(view, width), 1.07, 2 * WINDOW_SIDE, 68)
    mean = view.transform(*(windows.mean(axis=0) / width).tolist()) if len(windows) else face
    return len(windows), mean


def _detect_windows(
    name: str, view: GrayImage, step: float, min_side: float, max_side: float
) -> NDArray[np.float64]:
    """Every window that a cascade accepts: its center, from the view's center, and its side."""
    cv2 = import_opencv()
    try:
        cascade = _cascade_pool[name].pop()
    except IndexError:
        cascade = _load_cascade(name)
    # A cascade skips windows of low contrast, as in a dim image or on dark skin.
    view = cv2.LUT(cv2.normalize(view, None, 0, 255, cv2.NORM_MINMAX), GAMMA_TABLE)
    min_size, max_size = (int(min_side),) * 2, (int(max_side),) * 2
    boxes = cascade.detectMultiScale(view, step, minNeighbors=0, minSize=min_size, maxSize=max_size)
    _cascade_pool[name].append(cascade)
    windows = np.array(boxes, dtype=np.float64).reshape(-1, 4)[:, :3]
    windows[:, :2] += (windows[:, 2:] - view.shape[::-1]) / 2
    # Largest first. OpenCV's own order depends on its threads.
    return windows[np.lexsort(windows.T)[::-1]]


def _load_cascade(name: str) -> Any:
    cv2 = import_opencv()
    try:
        path = Path(cv2.data.haarcascades, name).resolve(strict=True)
        return cv2.CascadeClassifier(str(path))
    except (AttributeError, FileNotFoundError) as error:
        raise ImportError(
            f"cv2 {cv2.__version__} lacks the Haar cascades that find faces. OpenCV's "
            "packages overwrite each other, so remove them all: pip uninstall opencv-python "
            "opencv-python-headless opencv-contrib-python opencv-contrib-python-headless. Then, "
            'from a clone of belrs: pip install ".[faces]"'
        ) from error
