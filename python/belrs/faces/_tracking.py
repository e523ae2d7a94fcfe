"""Track and number the faces of a video, with few detection passes.

Known faces are tracked in every frame. Detection runs periodically, and new faces are tracked
backward through the buffered frames, so that they are reported from their first appearance.
"""

from collections import deque
from collections.abc import Iterator
from itertools import count
from math import ceil, log
from typing import NamedTuple

from belrs.faces._detection import SCAN_SIZE_RATIO, find_new_faces, generate_scans
from belrs.faces._geometry import Pyramid, Square
from belrs.faces._scene_changes import SceneChangeDetector
from belrs.faces._track import MAX_MISSED_FRAMES, Track
from belrs.faces._video import VideoFrames

SEARCH_INTERVAL = 30  # frames between periodic searches, and the length of the frame buffer
MAX_MATCH_DISTANCE = 0.8  # from a lost track, in side lengths; grows by up to 1 over time
DEPTH_FACTOR = 4  # each further depth is included in one search out of this many
SCENE_CUT_DEPTH = 2  # the search depth in the first frame and after a scene cut

type Boxes = dict[int, Square]  # keyed by face number


class TrackedFrame(NamedTuple):
    time: float
    image: Pyramid
    boxes: Boxes


def track_faces(frames: VideoFrames, thorough: bool) -> Iterator[TrackedFrame]:
    tracker, detector = _Tracker(thorough), SceneChangeDetector()
    for index, (time, gray) in enumerate(frames):
        image = Pyramid(gray)
        has_lost_track = tracker.update_tracks(time, image)
        change, is_empty = detector.classify_change(image), not tracker.buffer[-1].boxes
        if change == "sudden" and (has_lost_track or is_empty):
            tracker.detect_new_faces(SCENE_CUT_DEPTH, is_scene_cut=True)
        elif index % SEARCH_INTERVAL == 0:
            tracker.detect_new_faces(max(change == "sudden", _get_depth(index // SEARCH_INTERVAL)))
        elif change == "sudden":
            tracker.detect_new_faces(depth=1)
        elif has_lost_track or (is_empty and change == "steady"):
            tracker.detect_new_faces(depth=0)
        if len(tracker.buffer) == SEARCH_INTERVAL:
            yield tracker.buffer.popleft()
    if tracker.buffer:
        tracker.detect_new_faces(depth=0)
    yield from tracker.buffer


def _get_depth(n_searches: int) -> int:
    return 0 if n_searches % DEPTH_FACTOR else 1 + _get_depth(n_searches // DEPTH_FACTOR)


class _Tracker:
    def __init__(self, thorough: bool) -> None:
        self.buffer: deque[TrackedFrame] = deque()
        self._thorough = thorough
        self._tracks: dict[int, Track] = {}
        self._numbers = count()

    def update_tracks(self, time: float, image: Pyramid) -> bool:
        """Buffer a frame with its tracked faces, and return whether a track was just lost."""
        # A face that reappears in time may be detected only by the next search.
        max_missed = MAX_MISSED_FRAMES + SEARCH_INTERVAL
        tracks = [track for track in self._tracks.values() if track.n_missed < max_missed]
        self._tracks = {track.number: track for track in tracks}
        matches = {track: track.match_template(image) for track in tracks}
        boxes: Boxes = {}
        # When two faces overlap, the higher correlation takes the box.
        for track in sorted(tracks, key=lambda track: -matches[track][0]):
            if box := track.advance(image, matches[track], list(boxes.values())):
                boxes[track.number] = box
        self.buffer.append(TrackedFrame(time, image, boxes))
        return any(track.n_missed == 1 for track in tracks)

    def detect_new_faces(self, depth: int, is_scene_cut: bool = False) -> None:
        """Detect new faces in the latest frame, using the scans up to `depth`.

        Tilted scans, and those for faces far smaller than any in view, cost most and find least.
        """
        _, image, boxes = self.buffer[-1]
        for size, tilt in generate_scans(image):
            default_side = 0 if is_scene_cut else min(image.width, image.height) / 4
            side = min((box.side for box in boxes.values()), default=default_side)
            n_smaller = max(0, ceil(log(side / size, SCAN_SIZE_RATIO)) - 2) if side else -1
            if self._thorough or n_smaller + bool(tilt) <= depth:
                for box in find_new_faces(image, size, tilt, list(boxes.values())):
                    self._start_track(box)

    def _start_track(self, box: Square) -> None:
        *earlier, latest = self.buffer
        backward_track, observations = Track(latest.image, box, number=-1), [box]
        for frame in reversed(earlier):
            match = backward_track.match_template(frame.image)
            if not backward_track.advance(frame.image, match, list(frame.boxes.values())):
                break
            observations.append(backward_track.box)
        number = self._assign_number(observations)
        self._tracks[number] = Track(latest.image, box, number)
        for frame, observation in zip(reversed(self.buffer), observations, strict=False):
            frame.boxes.setdefault(number, observation)

    def _assign_number(self, observations: list[Square]) -> int:
        """The number of the nearest lost track, by last or predicted box, or else a new one."""
        first_box, candidates = observations[-1], []
        for track in self._tracks.values():
            n_absent = max(0, track.n_missed - len(observations))
            boxes = track.box, track.predict_box(n_absent + 1)
            distance = min(map(first_box.compute_distance, boxes))
            max_distance = MAX_MATCH_DISTANCE + n_absent / MAX_MISSED_FRAMES
            if track.n_missed and n_absent <= MAX_MISSED_FRAMES and distance < max_distance:
                candidates.append((distance, track.number))
        return min(candidates)[1] if candidates else next(self._numbers)
