"""Rotated squares, and cropping them from an image."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import cos, hypot, log2, radians, sin

import numpy as np

from belrs.faces._images import GrayImage, import_opencv


@dataclass(frozen=True)
class Square:
    """A square of an image: its center and side in pixels, and its clockwise tilt in degrees."""

    x: float
    y: float
    side: float
    tilt: float = 0.0

    def transform(self, dx: float = 0, dy: float = 0, side: float = 1, angle: float = 0) -> Square:
        """Translate, scale and rotate. `dx` and `dy` are in side lengths, along its own axes."""
        c, s = self.side * cos(radians(self.tilt)), self.side * sin(radians(self.tilt))
        x, y = self.x + c * dx - s * dy, self.y + s * dx + c * dy
        return Square(x, y, self.side * side, self.tilt + angle)

    def corners(self) -> list[tuple[float, float]]:
        """The (x, y) of each corner, clockwise from the top left."""
        offsets = (-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)
        return [(corner.x, corner.y) for corner in (self.transform(*offset) for offset in offsets)]

    def compute_distance(self, other: Square) -> float:
        """The distance between the centers, in side lengths of the larger square."""
        return hypot(self.x - other.x, self.y - other.y) / max(self.side, other.side)

    def is_separate_from(self, others: Iterable[Square]) -> bool:
        return all(self.compute_distance(other) > 0.5 for other in others)


class Pyramid:
    """An image pyramid, from which squares are cropped at any scale without aliasing."""

    def __init__(self, image: GrayImage) -> None:
        self.height, self.width = image.shape
        self._levels = [image]

    def get_center_square(self, side: float, tilt: float = 0) -> Square:
        return Square((self.width - 1) / 2, (self.height - 1) / 2, side, tilt)

    def contains_center(self, square: Square) -> bool:
        return 0 <= square.x < self.width and 0 <= square.y < self.height

    def crop(self, square: Square, width: int, height: int | None = None) -> GrayImage:
        """Crop `square`, upright and `width` pixels wide, replicating the image's border."""
        cv2 = import_opencv()
        height = height or width
        level = max(0, int(log2(square.side / width) + 0.25))
        while len(self._levels) <= level:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        origin = square.transform((1 - width) / 2 / width, (1 - height) / 2 / width, 1 / width)
        c, s = origin.side * cos(radians(origin.tilt)), origin.side * sin(radians(origin.tilt))
        view: GrayImage = cv2.warpAffine(
            self._levels[level],
            np.array([[c, -s, origin.x], [s, c, origin.y]]) / 2**level,
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return view
