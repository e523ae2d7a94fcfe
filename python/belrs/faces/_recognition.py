"""Recognize the expression of every face in images and video frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from belrs._gabel import GABEL
from belrs.faces._batch import map_images, map_threads
from belrs.faces._detection import find_all_faces
from belrs.faces._features import PatchFeatures, crop_head
from belrs.faces._geometry import Pyramid, Square
from belrs.faces._images import AnyImage, read_gray_image
from belrs.faces._smoothing import ProbabilitySmoother
from belrs.faces._track import MAX_MISSED_FRAMES
from belrs.faces._tracking import SEARCH_INTERVAL, Boxes, TrackedFrame, track_faces
from belrs.faces._video import VideoFrames


@dataclass(frozen=True)
class Face:
    """A face's bounding box, its most probable label, and each label's probability.

    `number` counts from 0: in an image from the largest face, and in a video as they are found.
    """

    box: Square
    label: Any
    probabilities: dict[Any, float]
    number: int


class Frame(NamedTuple):
    """A video frame's time in seconds, and its faces in order of number."""

    time: float
    faces: list[Face]


class FaceRecognizer(NamedTuple):
    features: PatchFeatures
    classifier: GABEL

    def read_images(self, images: list[AnyImage]) -> list[list[Face]]:
        def read_image(image: AnyImage) -> list[Face]:
            pyramid = Pyramid(read_gray_image(image))
            boxes = find_all_faces(pyramid)
            features = [self.features._describe_face(pyramid, box) for box in boxes]
            rows = self._predict_probabilities(features)
            return list(map(self._build_face, boxes, rows, range(len(boxes)), strict=True))

        return map_images(read_image, images, self.features.n_jobs)

    def read_frames(self, frames: VideoFrames, thorough: bool) -> Iterator[Frame]:
        smoothers: dict[int, ProbabilitySmoother] = {}
        last_seen: dict[int, int] = {}
        tracked_frames = self._predict_frames(track_faces(frames, thorough))
        for index, (time, boxes, rows) in enumerate(tracked_frames):
            faces = []
            for (number, box), row in zip(boxes.items(), rows, strict=True):
                smoother = smoothers.setdefault(number, ProbabilitySmoother(time, row))
                faces.append(self._build_face(box, smoother.update(time, row), number))
                last_seen[number] = index
            for number in [n for n, seen in last_seen.items() if index - seen > MAX_MISSED_FRAMES]:
                del smoothers[number], last_seen[number]
            yield Frame(time, sorted(faces, key=lambda face: face.number))

    def _predict_frames(self, frames: Iterator[TrackedFrame]) -> Iterator[tuple[float, Boxes, Any]]:
        """Yield times, boxes and probabilities; classify one batch while the next is tracked."""

        def track_next_batch() -> list[tuple[float, Boxes, list[Pyramid]]]:
            return [
                (time, boxes, [crop_head(image, box) for box in boxes.values()])
                for time, image, boxes in islice(frames, SEARCH_INTERVAL)
            ]

        # Each batch spans one search interval, which balances the load.
        batch, extract = track_next_batch(), self.features._extract_features
        while batch:
            tasks: list[Any] = [track_next_batch]
            tasks += [partial(extract, head) for *_, heads in batch for head in heads]
            next_batch, *rows = map_threads(lambda task: task(), tasks, self.features.n_jobs)
            probabilities = iter(self._predict_probabilities(rows))
            for time, boxes, _ in batch:
                yield time, boxes, list(islice(probabilities, len(boxes)))
            batch = next_batch

    def _predict_probabilities(self, rows: list[NDArray[np.float32]]) -> Any:
        return self.classifier.predict_proba(np.array(rows)) if rows else []

    def _build_face(self, box: Square, probabilities: NDArray[np.float64], number: int) -> Face:
        labels = self.classifier.classes_.tolist()
        by_label = dict(zip(labels, probabilities.tolist(), strict=True))
        return Face(box, labels[probabilities.argmax()], by_label, number)
