"""Normalises brightness and contrast, which differ between devices and say nothing about the eye."""

import numpy as np

from amsler.arrays import Array, Floats, Mask

WHITE = 245  # pixels from this grey level up count as white
BLACK_PERCENTILE = 25
WHITE_PERCENTILE = 99.9


def standardise(pixels: Array) -> Floats:
    """Scale an 8-bit image (height, width) to 0..1 by its percentiles, and make any white border black."""
    border = white_border(pixels)
    black, white = np.percentile(pixels[~border], [BLACK_PERCENTILE, WHITE_PERCENTILE])
    return np.where(border, 0, stretch(pixels, black, white)).astype(np.float32)


def stretch(pixels: Array, black: float, white: float) -> Floats:
    """Map the level `black` to 0 and the level `white` to 1, and clip what lies beyond."""
    return np.clip((pixels - black) / max(white - black, 1), 0, 1)


def white_border(pixels: Array) -> Mask:
    """Mask the white wedges that a device's alignment leaves at the edges of an 8-bit image (height, width)."""
    from scipy import ndimage

    white = pixels >= WHITE
    if not _edge_values(white).any():
        return np.zeros(pixels.shape, bool)
    regions, n_regions = ndimage.label(white)
    touches_edge = np.zeros(n_regions + 1, bool)
    touches_edge[_edge_values(regions)] = True
    border = grow(grow(touches_edge.take(regions) & white))
    if np.count_nonzero(border) > border.size / 2:  # too much for wedges: the image has a white background
        return np.zeros_like(border)
    return border


def grow(mask: Mask) -> Mask:
    """Dilate a mask (height, width) by one pixel. It equals SciPy's `binary_dilation` and is ten times faster."""
    grown = mask.copy()
    grown[1:] |= mask[:-1]
    grown[:-1] |= mask[1:]
    grown[:, 1:] |= mask[:, :-1]
    grown[:, :-1] |= mask[:, 1:]
    return grown


def _edge_values(image: Array) -> Array:
    """The values of the first and last row and column, in one flat array."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
