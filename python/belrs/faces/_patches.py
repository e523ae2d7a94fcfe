"""Histograms of local binary patterns (LBP) over the patches of an aligned face."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from belrs.faces._images import GrayImage, import_opencv

SIDE = 96  # of an aligned face, whose eyes are at (±18, 37) and whose mouth is at (0, 71)
#: Each patch's center: pixels from the symmetry axis, and from the top. A patch off the axis
#: covers both sides of the face.
PATCHES = {
    "forehead": (0, 18),
    "between brows": (0, 30),
    "inner brow": (13, 28),
    "eye": (18, 37),
    "nose": (0, 44),
    "under eye": (18, 46),
    "beside nose": (12, 58),
    "cheek": (25, 57),
    "lips": (0, 71),
    "lip corner": (14, 71),
    "lower cheek": (25, 70),
    "below lips": (0, 83),
    "below lip corner": (14, 83),
}
BLOCKS, BLOCK_SIDE = 2, 7  # a patch is 2 x 2 blocks of 7 x 7 pixels
CELL_SIDE = 2  # pixels are counted in cells of this side, which the blocks then share
N_CELLS = SIDE // CELL_SIDE
#: Two patterns, an upright and a diagonal cross: the (dy, dx) of their four neighbors.
PATTERNS = (((-1, 0), (0, 1), (1, 0), (0, -1)), ((-1, 1), (1, 1), (1, -1), (-1, -1)))
FINE_RADIUS, COARSE_RADIUS = 1, 3  # the distance to the neighbors, in pixels
N_CODES = 16
N_FEATURES = 2 * len(PATTERNS) * BLOCKS**2 * N_CODES  # of one patch


def compute_histograms(face: GrayImage) -> NDArray[np.float32]:
    """Patches x features, invariant to horizontal mirroring."""
    blur = import_opencv().GaussianBlur
    smoothed = blur(face.astype(np.float32), (0, 0), 0.6)
    # At the coarse scale, shading would dominate the creases.
    high_pass = smoothed - blur(smoothed, (0, 0), COARSE_RADIUS)
    # The square root equalizes the variance of common and rare codes.
    histograms = _count_lbp(smoothed, FINE_RADIUS), _count_lbp(high_pass, COARSE_RADIUS)
    return np.asarray(np.sqrt(np.hstack(histograms), dtype=np.float32))


def _count_lbp(face: NDArray[np.float32], radius: int) -> NDArray[np.float64]:
    """Each patch's histograms, normalized on each side of the face and then averaged."""
    padded = import_opencv().copyMakeBorder(face, *[radius] * 4, import_opencv().BORDER_REPLICATE)
    counts, bin_offsets = [], _get_bin_offsets()
    for neighbors in PATTERNS:
        shifted_faces = [padded[radius * (1 + dy) :, radius * (1 + dx) :] for dy, dx in neighbors]
        differences = np.array([shifted[:SIDE, :SIDE] for shifted in shifted_faces]) - face
        codes = sum((delta > 0) * np.uint8(1 << bit) for bit, delta in enumerate(differences))
        # On smooth skin the code is noise, so each pixel is weighted by its contrast.
        contrast = np.abs(differences).sum(axis=0) + 0.01
        cells = np.bincount((bin_offsets + codes).ravel(), contrast.ravel(), N_CELLS**2 * N_CODES)
        one_side, other_side = np.split(_build_block_weights() @ cells.reshape(-1, N_CODES), 2)
        counts.append([one_side, other_side[:, _build_mirror_table(neighbors)]])
    histograms = np.concatenate(counts, axis=2).reshape(2, len(PATCHES), -1)
    return np.asarray((histograms / histograms.sum(axis=2, keepdims=True)).mean(axis=0))


@cache
def _build_mirror_table(neighbors: tuple[tuple[int, int], ...]) -> list[int]:
    """Each LBP code's value after horizontal mirroring."""
    bits = [neighbors.index((dy, -dx)) for dy, dx in neighbors]
    return [sum((code >> bit & 1) << to for bit, to in enumerate(bits)) for code in range(N_CODES)]


@cache
def _get_bin_offsets() -> NDArray[np.intp]:
    """For each pixel, the index of its cell's first histogram bin."""
    dy, dx = np.indices((SIDE, SIDE)) // CELL_SIDE
    return np.asarray((dy * N_CELLS + dx) * N_CODES)


@cache
def _build_block_weights() -> Any:
    """Blocks x cells, one side and then the other.

    Gaussian weights make the features robust to small alignment errors.
    """
    cells = (np.arange(N_CELLS) + 0.5) * CELL_SIDE
    offsets = (np.arange(BLOCKS) - (BLOCKS - 1) / 2) * BLOCK_SIDE
    dx, dy = np.array(list(PATCHES.values())).T

    def weigh_cells(centers: NDArray[Any]) -> Any:
        distances = cells - (centers[:, None] + offsets)[..., None]
        return np.exp(-2 * (distances / BLOCK_SIDE) ** 2)

    weights = np.einsum("pay,pbx->pabyx", weigh_cells(dy), weigh_cells(SIDE / 2 + dx))
    weights = np.array([weights, weights[..., ::-1]])
    return sparse.csr_array(np.where(weights > 0.02, weights, 0).reshape(-1, N_CELLS**2))
