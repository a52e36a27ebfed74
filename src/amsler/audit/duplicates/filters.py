"""Filters for half-size scans, written as matrix products, which is the quickest way at this size."""

from functools import cache

import numpy as np
from PIL import Image

from amsler.arrays import Array, Floats
from amsler.data.imaging import scans

SIDE = scans.SIDE // 2
CENTRE = (SIDE - 1) / 2
CONTRAST_SIGMA = 3  # of the neighbourhood in which local contrast is measured


def halve(pixels: Array) -> Floats:
    """From (..., 2 × SIDE, 2 × SIDE) to (..., SIDE, SIDE), by the mean of each 2 × 2 block."""
    rows = pixels[..., ::2, :].astype(np.float32) + pixels[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def resampling_matrix(size: int, span: float) -> Floats:
    """The (size, SIDE) matrix that resamples the central `span` pixels of an axis to `size`."""
    identity = Image.fromarray(np.eye(SIDE, dtype=np.float32))
    box = (0, (SIDE - span) / 2, SIDE, (SIDE + span) / 2)
    return np.asarray(identity.resize((SIDE, size), Image.Resampling.LANCZOS, box))


def gaussian(images: Floats, sigma: float, y_order: int = 0, x_order: int = 0) -> Floats:
    """Smooth (..., SIDE, SIDE) images, and take the derivative of the given order along each axis."""
    return _gaussian_matrix(sigma, y_order) @ images @ _gaussian_matrix(sigma, x_order).T


def normalise_contrast(detail: Floats, floor: float) -> Floats:
    """Divide by the local contrast, so that brightness drops out. Contrast below `floor` stays faint."""
    return detail / np.sqrt(gaussian(detail * detail, CONTRAST_SIGMA) + floor**2)


@cache
def _gaussian_matrix(sigma: float, order: int) -> Floats:
    from scipy import ndimage

    matrix = ndimage.gaussian_filter1d(np.eye(SIDE, dtype=np.float32), sigma, axis=0, order=order, mode="nearest")
    if order == 0:
        return matrix
    return matrix - np.diag(matrix.sum(axis=1))  # so that the derivative of a flat image is exactly 0
