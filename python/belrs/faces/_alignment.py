"""Align a face without landmarks, which are undetectable with sunglasses or closed eyes.

Mirror symmetry gives the tilt and the axis. The mean training face gives the scale and the height.
"""

import numpy as np
from numpy.typing import NDArray

from belrs.faces._geometry import Pyramid, Square
from belrs.faces._images import import_opencv

Edges = NDArray[np.float32]

VIEW_SIDE = 48  # the side of the views that are compared, in pixels

MIRRORED_SIDE = 40  # the face's side in its view; the rest is a margin for rotation
ROTATION_STEP, N_ROTATIONS = 4.0, 6  # degrees per step, and steps in each direction
N_SHIFTS = 7  # half pixels in each direction

TEMPLATE_SHAPE = (42, 40)  # brows to below the chin: the outline stabilizes the scale
TEMPLATE_TOP = 8  # below the top of a face that fills the view
PADDED_SIDE = 72  # the same scale, with a margin for zooming
ZOOM_STEP, N_ZOOMS = 1.05, 5  # factor per step, and steps in each direction
MAX_DY, MAX_DX = 5, 1  # pixels in each direction


def align_to_axis(
    image: Pyramid, face: Square, n_rotations: int = N_ROTATIONS
) -> tuple[Square, float]:
    """Rotate and shift `face` onto its symmetry axis; also return its mirror correlation."""
    cv2 = import_opencv()
    edges = _crop_edges(image, face, VIEW_SIDE, MIRRORED_SIDE, sigma=3)
    correlations = []
    for step in range(-n_rotations, n_rotations + 1):
        rotation = cv2.getRotationMatrix2D(((VIEW_SIDE - 1) / 2,) * 2, step * ROTATION_STEP, 1)
        brows_to_chin = cv2.warpAffine(edges, rotation, (VIEW_SIDE, VIEW_SIDE))[8:42, 4:44]
        mirrored = cv2.flip(brows_to_chin[:, N_SHIFTS:-N_SHIFTS], 1)
        correlations.append(cv2.matchTemplate(brows_to_chin, mirrored, cv2.TM_CCOEFF_NORMED)[0])
    (rotations, shifts), symmetry = find_peak(np.array(correlations))
    rotated = face.transform(angle=rotations * ROTATION_STEP)
    return rotated.transform(dx=shifts / 2 / MIRRORED_SIDE), symmetry


def extract_template(image: Pyramid, face: Square) -> Edges:
    """The template region of an upright `face`, averaged with its mirror image."""
    height, width = TEMPLATE_SHAPE
    top, left = (PADDED_SIDE - VIEW_SIDE) // 2 + TEMPLATE_TOP, (PADDED_SIDE - width) // 2
    edges = _crop_edges(image, face)[top : top + height, left:-left]
    return (edges + edges[:, ::-1]) / 2


def align_to_template(image: Pyramid, face: Square, template: Edges) -> Square:
    """Scale and shift an upright `face` to maximize its correlation with `template`."""
    cv2 = import_opencv()
    edges, center = _crop_edges(image, face), (PADDED_SIDE - 1) / 2
    height, width = TEMPLATE_SHAPE[0] + 2 * MAX_DY, TEMPLATE_SHAPE[1] + 2 * MAX_DX
    left, top = (1 - width) / 2, TEMPLATE_TOP - MAX_DY - (VIEW_SIDE - 1) / 2
    correlations = []
    for zoom in ZOOM_STEP ** np.arange(-N_ZOOMS, N_ZOOMS + 1):
        source = np.array([[zoom, 0, center + zoom * left], [0, zoom, center + zoom * top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        zoomed = cv2.warpAffine(edges, source, (width, height), flags=flags)
        correlations.append(cv2.matchTemplate(zoomed, template, cv2.TM_CCOEFF_NORMED))
    (zooms, dy, dx), _ = find_peak(np.array(correlations))
    return face.transform(side=ZOOM_STEP**zooms).transform(dx / VIEW_SIDE, dy / VIEW_SIDE)


def _crop_edges(
    image: Pyramid, face: Square, side: int = PADDED_SIDE, inner: int = VIEW_SIDE, sigma: int = 5
) -> Edges:
    """A `side`-pixel crop with `face` `inner` pixels wide, band-passed and contrast-normalized."""
    blur = import_opencv().GaussianBlur
    values = image.crop(face.transform(side=side / inner), side).astype(np.float32)
    detail = blur(values, (0, 0), 0.8) - blur(values, (0, 0), sigma)
    edges: Edges = detail / (np.sqrt(blur(detail * detail, (0, 0), sigma + 1)) + 2)
    return edges


def find_peak(values: NDArray[np.float32]) -> tuple[list[float], float]:
    """The maximum's interpolated offset from the center of `values`, and the maximum."""
    peak_index = np.unravel_index(values.argmax(), values.shape)
    offsets = []
    for axis, step in enumerate(peak_index):
        profile = np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1).max(axis=1).tolist()
        offset = step - (len(profile) - 1) / 2
        if 0 < step < len(profile) - 1:
            before, at, after = profile[step - 1 : step + 2]
            offset += (after - before) / (2 * (2 * at - before - after) + 1e-9)  # parabola vertex
        offsets.append(float(offset))
    return offsets, float(values[peak_index])
