"""Evens out the greys, which differ between devices and have nothing to do with the eye."""

import numpy as np

from amsler.arrays import Array, Floats, Mask

WHITE = 245
BLACK_AND_WHITE_PERCENTILES = (25, 99.9)


def white_border(pixels: Array) -> Mask:
    """The wedges that alignment leaves at the edges."""
    from scipy import ndimage

    white = pixels >= WHITE
    if not _rim(white).any():
        return np.zeros(pixels.shape, bool)
    regions, count = ndimage.label(white)
    touching = np.zeros(count + 1, bool)
    touching[_rim(regions)] = True
    border = grow(grow(touching.take(regions) & white))
    return border & (np.count_nonzero(border) <= border.size / 2)  # more is no wedge, but a picture on a white ground


def grow(mask: Mask) -> Mask:
    """As SciPy's binary_dilation, ten times faster."""
    grown = mask.copy()
    for target, source in ((grown, mask), (grown.T, mask.T)):
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown


def _rim(picture: Array) -> Array:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def stretch(pixels: Array, black: float, white: float) -> Floats:
    return np.clip((pixels - black) / max(white - black, 1), 0, 1)


def standardise(pixels: Array) -> Floats:
    """From 0 to 1, with a black border."""
    border = white_border(pixels)
    black, white = np.percentile(pixels[~border], BLACK_AND_WHITE_PERCENTILES)
    return np.where(border, 0, stretch(pixels, black, white)).astype(np.float32)
