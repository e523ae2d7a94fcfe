"""Synthetic faces that the face detector accepts, drawn with NumPy."""

import numpy as np

EXPRESSIONS = ("happy", "sad", "surprise")


def draw_face(expression, subject=0, *, side=96, shape=(160, 160), center=None, tilt=0):
    """A gray image with one face, `side` pixels wide and tilted clockwise by `tilt` degrees."""
    rng = np.random.RandomState(subject)
    eyes, mouth, smile, head = 1 + 0.06 * rng.uniform(-1, 1, 4)
    skin = rng.uniform(150, 210)
    center_x, center_y = center or ((shape[1] - 1) / 2, (shape[0] - 1) / 2)
    rows, columns = np.indices(shape)
    rotated = (columns - center_x + 1j * (rows - center_y)) * np.exp(-1j * np.radians(tilt))
    x, y = np.abs(rotated.real) * 96 / side, rotated.imag * 96 / side + 48

    def draw_blob(x0, y0, width, height, power=1):
        return np.exp(-((((x - x0) / width) ** 2 + ((y - y0) / height) ** 2) ** power))

    curvature = {"happy": -0.025, "sad": 0.025, "surprise": 0}[expression] * smile
    lips = (9, 6) if expression == "surprise" else (15, 2.5)
    shade = (
        0.7 * draw_blob(18 * eyes, 37, 7, 3.5)
        + 0.25 * draw_blob(17 * eyes, 35, 13, 9)
        + 0.4 * draw_blob(18 * eyes, 26 if expression == "surprise" else 28, 11, 2)
        + 0.45 * draw_blob(5, 58, 5, 2.5)
        + 0.12 * draw_blob(9, 51, 3, 8)
        - 0.15 * draw_blob(0, 45, 4, 12)
        + 0.6
        * draw_blob(0, 71 * mouth**0.5 + curvature * (np.minimum(x, 20) ** 2 - 80), *lips, power=2)
        + 0.15 * draw_blob(0, 81, 9, 3)
    )
    face = skin * (1 - shade) * (1 - 0.25 * np.minimum(x / 38, 1) ** 3)
    head_mask = draw_blob(0, 46, 39 * head, 50, power=8)
    image = head_mask * face + (1 - head_mask) * 70 + rng.normal(0, 1, shape)
    return image.clip(0, 255).astype(np.uint8)


def drawn_set(subjects=range(8)):
    """Images and labels: each of `subjects` with each expression."""
    images = [draw_face(name, subject) for subject in subjects for name in EXPRESSIONS]
    return images, list(EXPRESSIONS) * len(subjects)
