"""Decode a video file to grayscale frames and their timestamps."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from belrs.faces._images import GrayImage, import_opencv

type VideoFrames = Iterator[tuple[float, GrayImage]]
MIN_DURATION_FRACTION = 0.9  # of the declared duration, which is often an estimate


def open_video(path: str | os.PathLike[str]) -> VideoFrames:
    """Each frame's time in seconds, and its pixels. A bad file raises now, not at first use."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the path of one video file, not {type(path).__name__}")
    # OpenCV gives no cause for a file that it cannot open, and takes some names for URLs.
    file = Path(path).absolute()
    file.open("rb").close()
    cv2 = import_opencv()
    capture = cv2.VideoCapture(str(file))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # apply the rotation metadata
    # FFmpeg decodes a text file as ANSI terminal output.
    is_text = capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"ansi")
    if is_text or not capture.grab():
        raise ValueError(f"{path} cannot be decoded (damaged, or not a video that OpenCV reads)")
    return _iterate_frames(capture, path)


def _iterate_frames(capture: Any, path: object) -> VideoFrames:
    cv2 = import_opencv()
    interval, n_frames = 1 / capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
    time = -interval
    try:
        is_read, bgr_frame = capture.retrieve()
        while is_read:
            # Frames may be unevenly spaced, and a raw stream has no timestamps.
            timestamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time = timestamp if timestamp > time else time + interval
            yield time, cv2.cvtColor(bgr_frame, cv2.COLOR_BGR2GRAY)
            is_read, bgr_frame = capture.read(bgr_frame)
    finally:
        capture.release()
    if time + 2 * interval < MIN_DURATION_FRACTION * n_frames * interval:
        warnings.warn(
            f"the frames of {path} end at {time + interval:.1f} s of its "
            f"{n_frames * interval:.1f} s; it may be damaged or truncated",
            stacklevel=2,
        )
