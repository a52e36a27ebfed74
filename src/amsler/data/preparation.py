"""Evens out what differs between devices and has nothing to do with the eye."""

import numpy as np

from amsler.arrays import Array, Floats
from amsler.data.scans import Scans

# Stored models name these, so a change to the steps needs a new name.
PLAIN = "plain-1"
EVENED = "clear-border-stretch-1"
PREPARATIONS = (PLAIN, EVENED)
WHITE = 245
BLACK_AND_WHITE_PERCENTILES = (25, 99.9)


def prepare(scans: Scans, name: str) -> Array:
    """(scans, rows, columns) of greys from 0 to 255."""
    pixels = scans.pixels()
    return pixels if name == PLAIN else np.stack([255 * standardise(one) for one in pixels])


def standardise(pixels: Array) -> Floats:
    """Blacken the white wedges that alignment leaves at the border, and stretch the greys to 0-1."""
    from scipy import ndimage

    regions, _ = ndimage.label(pixels >= WHITE)
    at_edge = np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])
    border = np.zeros(pixels.shape, bool)
    if at_edge.any():
        border = ndimage.binary_dilation(np.isin(regions, at_edge[at_edge > 0]), iterations=2)
    if border.mean() > 0.5:  # no wedge: a picture on a white ground
        border[:] = False
    black, white = np.percentile(pixels[~border], BLACK_AND_WHITE_PERCENTILES)
    stretched = np.clip((pixels - black) / max(white - black, 1), 0, 1)
    return np.where(border, 0, stretched).astype(np.float32)
