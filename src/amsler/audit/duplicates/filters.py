"""Gaussian filters of half-size scans, as matrix products, which is the quickest way at this size."""

from functools import cache

import numpy as np
from PIL import Image

from amsler.arrays import Array, Floats
from amsler.data.imaging import scans

SIDE = scans.SIDE // 2
CENTRE = (SIDE - 1) / 2


def halve(pixels: Array) -> Floats:
    rows = pixels[..., ::2, :].astype(np.float32) + pixels[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def resampling(size: int, span: float) -> Floats:
    """The matrix that resamples the central `span` pixels to `size`."""
    box = (0, (SIDE - span) / 2, SIDE, (SIDE + span) / 2)
    return np.asarray(
        Image.fromarray(np.eye(SIDE, dtype=np.float32)).resize((SIDE, size), Image.Resampling.LANCZOS, box)
    )


def gaussian(pictures: Floats, sigma: float, down: int = 0, across: int = 0) -> Floats:
    """Smoothed, and differentiated this many times in each direction."""
    return _matrix(sigma, down) @ pictures @ _matrix(sigma, across).T


@cache
def _matrix(sigma: float, order: int) -> Floats:
    from scipy import ndimage

    matrix = ndimage.gaussian_filter1d(np.eye(SIDE, dtype=np.float32), sigma, 0, order, mode="nearest")
    return matrix - np.diag(matrix.sum(1)) if order else matrix  # so that a flat picture gives exactly 0


def even_out(detail: Floats, floor: float) -> Floats:
    """Divide by the contrast nearby, so that brightness drops out. Contrast below `floor` stays faint."""
    return detail / np.sqrt(gaussian(detail * detail, 3) + floor**2)
