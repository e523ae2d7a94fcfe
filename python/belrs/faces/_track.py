"""Track one face by template matching, at a tenth of the cost of detection."""

from dataclasses import replace

import numpy as np

from belrs.faces._alignment import align_to_axis, find_peak
from belrs.faces._detection import verify_face
from belrs.faces._geometry import Pyramid, Square
from belrs.faces._images import import_opencv

TEMPLATE_SIDE = 20  # in pixels
SEARCH_RADIUS = 10  # template pixels in each direction: half a face
ZOOM_STEP = 1.06
MAX_MISSED_FRAMES = 30  # frames for which a lost face keeps its number
VELOCITY_UPDATE_RATE = 0.15  # low, since the box drifts while a face is being occluded
TRUSTED_CORRELATION = 0.85  # from this template correlation up, a face needs no verification


class Track:
    """A face's latest `box`, and its template from the last time the cascades verified it.

    Matching that template instead of the previous frame prevents drift.
    """

    def __init__(self, image: Pyramid, box: Square, number: int) -> None:
        self.box, self.number = box, number
        self.n_missed = 0  # frames since it was seen
        self._template = image.crop(box, TEMPLATE_SIDE)
        self._velocity = 0j

    def predict_box(self, n_frames: int) -> Square:
        """The box `n_frames` after the face was last seen, assuming constant velocity."""
        displacement = self._velocity * n_frames
        return replace(self.box, x=self.box.x + displacement.real, y=self.box.y + displacement.imag)

    def match_template(self, image: Pyramid) -> tuple[float, Square]:
        """The highest template correlation near the predicted box, and the square there."""
        cv2, box = import_opencv(), self.predict_box(self.n_missed + 1)
        width = TEMPLATE_SIDE + 2 * SEARCH_RADIUS
        scales = [ZOOM_STEP**step * width / TEMPLATE_SIDE for step in (-1, 0, 1)]
        views = [image.crop(box.transform(side=scale), width) for scale in scales]
        scores = [cv2.matchTemplate(view, self._template, cv2.TM_CCOEFF_NORMED) for view in views]
        (zooms, dy, dx), correlation = find_peak(np.array(scores))
        zoomed = box.transform(side=ZOOM_STEP**zooms)
        return correlation, zoomed.transform(dx / TEMPLATE_SIDE, dy / TEMPLATE_SIDE)

    def advance(
        self, image: Pyramid, match: tuple[float, Square], occupied: list[Square]
    ) -> Square | None:
        """Move to `match`, unless it is not a face or overlaps a box in `occupied`."""
        correlation, square = match
        box = None
        if correlation >= TRUSTED_CORRELATION and self.n_missed <= MAX_MISSED_FRAMES:
            box, _ = align_to_axis(image, square, n_rotations=2)
        elif not self.n_missed:
            box = verify_face(image, square)
        if box is None or not (box.is_separate_from(occupied) and image.contains_center(box)):
            self.n_missed += 1
            return None
        if correlation < TRUSTED_CORRELATION:
            self._template = image.crop(box, TEMPLATE_SIDE)
        displacement = complex(box.x - self.box.x, box.y - self.box.y) / (self.n_missed + 1)
        self._velocity += VELOCITY_UPDATE_RATE * (displacement - self._velocity)
        self.box, self.n_missed = box, 0
        return box
