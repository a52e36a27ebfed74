"""Evens out the greys, which differ between devices and have nothing to do with the eye."""

import numpy as np

from amsler.arrays import Array, Floats, Mask

WHITE = 245
BLACK_AND_WHITE_PERCENTILES = (25, 99.9)


def white_border(pixels: Array) -> Mask:
    """The wedges that alignment leaves at the edges."""
    from scipy import ndimage

    white, inside = pixels >= WHITE, np.zeros(pixels.shape, bool)
    inside[1:-1, 1:-1] = True
    if not white[~inside].any():
        return np.zeros(pixels.shape, bool)
    regions, _ = ndimage.label(white)
    border = ndimage.binary_dilation(np.isin(regions, regions[white & ~inside]), iterations=2)
    return border & (border.mean() <= 0.5)  # more is no wedge, but a picture on a white ground


def stretch(pixels: Array, black: float, white: float) -> Floats:
    return np.clip((pixels - black) / max(white - black, 1), 0, 1)


def standardise(pixels: Array) -> Floats:
    """From 0 to 1, with a black border."""
    border = white_border(pixels)
    black, white = np.percentile(pixels[~border], BLACK_AND_WHITE_PERCENTILES)
    return np.where(border, 0, stretch(pixels, black, white)).astype(np.float32)
