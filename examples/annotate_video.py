"""Write a copy of a video, without its sound, with each face boxed and labeled.

    python examples/annotate_video.py expressions.belrs talk.mp4 annotated.mp4

The model is a saved `ExpressionClassifier`. Needs the extra `faces`.
"""

import argparse
from pathlib import Path

import belrs
import cv2
import numpy as np

COLORS = [(80, 220, 80), (255, 170, 40), (40, 170, 255), (230, 90, 230), (60, 230, 240)]  # BGR


def draw_face(image, face):
    color, corners = COLORS[face.number % len(COLORS)], np.int32(face.box.corners())
    scale = max(0.4, face.box.side / 250)
    thickness = round(1 + scale)
    cv2.polylines(image, [corners], True, color, thickness, cv2.LINE_AA)

    text = f"{face.number}: {face.label} {face.probabilities[face.label]:.0%}"
    (width, height), baseline = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    left, top = np.maximum(0, corners.min(axis=0) - [0, height + 2 * baseline]).tolist()
    cv2.rectangle(
        image, (left, top, width + 2 * baseline, height + 2 * baseline), color, cv2.FILLED
    )
    text_origin = left + baseline, top + height + baseline
    cv2.putText(
        image, text, text_origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), 1, cv2.LINE_AA
    )


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
for name in "model", "video", "output":
    parser.add_argument(name, type=Path)
arguments = parser.parse_args()
if arguments.output.exists():
    parser.error(f"{arguments.output} already exists")

frames = belrs.load(arguments.model).read_video(arguments.video)
source = cv2.VideoCapture(str(arguments.video.absolute()))
source.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
size = int(source.get(cv2.CAP_PROP_FRAME_WIDTH)), int(source.get(cv2.CAP_PROP_FRAME_HEIGHT))
codec, frame_rate = cv2.VideoWriter.fourcc(*"mp4v"), source.get(cv2.CAP_PROP_FPS)
writer = cv2.VideoWriter(str(arguments.output.absolute()), codec, frame_rate, size)
if not writer.isOpened():
    parser.error(f"cannot write {arguments.output}; name an .mp4 file in an existing directory")

for frame in frames:
    _, image = source.read()
    for face in frame.faces:
        draw_face(image, face)
    writer.write(image)
writer.release()
print(f"Saved {arguments.output}")
