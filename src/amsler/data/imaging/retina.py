"""Finds the retina in a B-scan, and lays it flat in a short, wide picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from amsler.arrays import Array, Floats, Mask
from amsler.data.imaging.intensity import BLACK_AND_WHITE_PERCENTILES, grow, stretch, white_border

ROWS, COLUMNS = 128, 256
MOST_WORKING_ROWS = 512
RIM = 3  # pixels, within which a sliver of white border has turned grey in shrinking
MAP_ROWS, MAP_COLUMNS = 128, 64  # of the coarse picture in which the retina is looked for
TISSUE = 0.25  # of the way from the background to the brightest tissue
NARROWEST_TISSUE = 0.2  # of the width. Narrower things, away from the retina, are icons or text.
NEAR = 10  # rows of the coarse picture, within which a fragment belongs to the retina
CORNER = 0.5  # from the centre to the edge, both ways. Bright marks there, away from the retina, are erased.
MARGIN = 0.04
SHORTEST, TALLEST = 0.4, 0.85  # of the height. A taller band is no retina, and the picture is left whole.
MOST_STRAY = 0.25  # of the bright area. With more outside the band, it is no B-scan either.


@dataclass(frozen=True)
class Window:
    """The band that is kept, in shares of the scan's height."""

    tops: Floats  # in each of COLUMNS
    height: float

    @classmethod
    def whole(cls) -> Self:
        return cls(np.zeros(COLUMNS), 1.0)

    def cut(self, picture: Floats) -> Floats:
        """(ROWS, COLUMNS), from a picture of COLUMNS columns."""
        return _shift(_resize(picture, round(ROWS / self.height), COLUMNS), self.tops * round(ROWS / self.height), ROWS)

    def paste(self, band: Floats) -> Floats:
        """The reverse of `cut`, with 0 outside the band."""
        rows = round(ROWS / self.height)
        return _shift(band, -self.tops * rows, rows)


def flatten(image: Image.Image) -> tuple[Array, Window]:
    """Greys from 0 to 255, and where they came from."""
    pixels = np.asarray(image.resize((COLUMNS, min(image.height, MOST_WORKING_ROWS)), Image.Resampling.BILINEAR))
    border = white_border(pixels)
    black = float(np.percentile(pixels[~border][::3], BLACK_AND_WHITE_PERCENTILES[0]))
    picture = np.where(border, 0, pixels.astype(np.float32) - black)
    for lines in (picture, picture.T) if len(picture) > 4 * RIM else ():
        lines[:RIM], lines[-RIM:] = np.minimum(lines[:RIM], lines[RIM]), np.minimum(lines[-RIM:], lines[-RIM - 1])
    coarse = ndimage.gaussian_filter(_resize(picture, MAP_ROWS, MAP_COLUMNS), (1, 0.7))
    ground, brightest = np.percentile(coarse, [35, 99])
    tissue = _retina(bright := coarse > (faintest := ground + TISSUE * (brightest - ground)))
    window = _window(coarse - ground, bright, tissue)
    if window.height < 1:
        corners = np.outer(abs(_centres(MAP_ROWS)) > CORNER, abs(_centres(MAP_COLUMNS)) > CORNER) & ~_near(tissue)
        icons = (_resize(corners, *picture.shape) > 0.5) & (picture > faintest)
        picture[grow(icons)] = 0
    band = window.cut(picture)
    white = float(np.percentile(band, BLACK_AND_WHITE_PERCENTILES[1]))
    return np.rint(255 * stretch(band, 0, white)).astype(np.uint8), window


def _window(coarse: Floats, bright: Mask, tissue: Mask) -> Window:
    filled = tissue.any(0)
    if filled.mean() < 0.4 or (bright & ~tissue).sum() > MOST_STRAY * bright.sum():
        return Window.whole()
    rows, across = (np.arange(MAP_ROWS)[:, None] + 0.5) / MAP_ROWS, _centres(MAP_COLUMNS)
    weights = (tissue * coarse**2)[:, filled]
    middle, trust = (weights * rows).sum(0) / weights.sum(0), np.ones(filled.sum())
    for _ in range(4):  # a parabola follows the eye's curve, but no lesion
        curve = np.polyfit(across[filled], middle, 2, w=trust)
        trust = 1 / np.sqrt(1 + ((np.polyval(curve, across[filled]) - middle) / 0.02) ** 2)
    depths = (rows - np.polyval(curve, across))[tissue]
    height = max(np.ptp(depths) + 2 * MARGIN, SHORTEST)
    if height > TALLEST:
        return Window.whole()
    return Window(np.polyval(curve, _centres(COLUMNS)) + (depths.min() + depths.max() - height) / 2, float(height))


def _retina(bright: Mask) -> Mask:
    """The wide regions, which a detachment is too, and the fragments near them."""
    regions, _ = ndimage.label(bright)
    widths = np.array([0] + [columns.stop - columns.start for _, columns in ndimage.find_objects(regions)])
    wide = (widths >= NARROWEST_TISSUE * MAP_COLUMNS)[regions]
    return bright & np.isin(regions, regions[_near(wide)])


def _near(mask: Mask) -> Mask:
    return ndimage.maximum_filter(mask, (2 * NEAR + 1, 7))


def _centres(pixels: int) -> Floats:
    return (2 * np.arange(pixels) + 1) / pixels - 1


def _resize(picture: Array, rows: int, columns: int) -> Floats:
    return np.asarray(Image.fromarray(picture.astype(np.float32)).resize((columns, rows), Image.Resampling.BILINEAR))


def _shift(picture: Floats, starts: Floats, rows: int) -> Floats:
    """From each column, `rows` rows from its start, which may lie between rows or outside."""
    padded, whole = np.pad(picture, ((1, 1), (0, 0))), np.floor(starts)
    both = np.take_along_axis(
        padded, (whole.astype(int) + 1 + np.arange(rows + 1)[:, None]).clip(0, len(padded) - 1), 0
    )
    return both[:-1] + (starts - whole).astype(np.float32) * (both[1:] - both[:-1])
