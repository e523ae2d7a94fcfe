"""Distinguish scene cuts and sudden changes from steady motion."""

from collections import deque
from math import ceil
from typing import Literal

from belrs.faces._geometry import Pyramid
from belrs.faces._images import GrayImage, import_opencv

THUMBNAIL_SIDE = 48  # pixels along its longer side
PIXEL_THRESHOLD = 24  # gray levels; compression alone moves a thumbnail's pixel by a few
MAX_NOISE_PIXELS = 6  # up to this many changed pixels count as no change
SUDDEN_RATIO = 3  # changed pixels, relative to recent frames


class SceneChangeDetector:
    def __init__(self) -> None:
        self._previous: GrayImage | None = None
        self._recent_counts: deque[int] = deque(maxlen=8)

    def classify_change(self, image: Pyramid) -> Literal["none", "steady", "sudden"]:
        """Classify the change from the previous frame. The first frame is "sudden"."""
        scale = THUMBNAIL_SIDE / max(image.width, image.height)
        width, height = ceil(scale * image.width), ceil(scale * image.height)
        thumbnail = image.crop(image.get_center_square(image.width), width, height)
        previous, self._previous = self._previous, thumbnail
        if previous is None or previous.shape != thumbnail.shape:
            return "sudden"
        n_changed = int((import_opencv().absdiff(previous, thumbnail) > PIXEL_THRESHOLD).sum())
        # The second highest, since the highest may have been a cut itself.
        baseline = min(sorted(self._recent_counts)[-2:], default=n_changed)
        self._recent_counts.append(n_changed)
        if n_changed <= MAX_NOISE_PIXELS:
            return "none"
        return "sudden" if n_changed > SUDDEN_RATIO * baseline + MAX_NOISE_PIXELS else "steady"
