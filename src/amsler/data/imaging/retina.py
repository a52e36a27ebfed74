"""Finds the retina in a B-scan, flattens its curve, and crops it to a short, wide image.

Stored models depend on every pixel of the result, so a change to a constant or to the arithmetic invalidates them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # its ndimage is loaded at first use, which a table study never reaches
from PIL import Image

from amsler.arrays import Array, Floats, Mask
from amsler.data.imaging.intensity import BLACK_PERCENTILE, WHITE_PERCENTILE, grow, stretch, white_border

# The size of the result
ROWS = 128
COLUMNS = 256

# The working image, from which the result is cut
MAX_WORKING_ROWS = 512
EDGE_PIXELS = 3  # so close to the edge, a sliver of white border may have turned grey in resizing

# The coarse image, in which the retina is looked for
COARSE_ROWS = 128
COARSE_COLUMNS = 64
SMOOTHING_SD = (1, 0.7)  # in rows and columns
BACKGROUND_PERCENTILE = 35
BRIGHTEST_PERCENTILE = 99
TISSUE_THRESHOLD = 0.25  # of the way from the background to the brightest tissue
MIN_REGION_WIDTH = 0.2  # of the width. Narrower regions, away from the retina, are icons or text.
NEAR_ROWS = 10  # a fragment within so many rows and columns of the retina belongs to it
NEAR_COLUMNS = 3
CORNER_START = 0.5  # of the way from the centre to the edge, in both directions

# The parabola through the retina
FIT_ITERATIONS = 4
OUTLIER_DISTANCE = 0.02  # of the height. Columns that lie further from the parabola lose weight.

# The band that is kept. Past any of the last three limits the image is taken to be no B-scan, and is left whole.
MARGIN = 0.04  # of the height, above and below the tissue
MIN_BAND_HEIGHT = 0.4  # of the height. A shorter band is extended to this.
MAX_BAND_HEIGHT = 0.85
MIN_RETINA_WIDTH = 0.4  # the share of the columns that hold retina
MAX_STRAY_SHARE = 0.25  # the share of the bright area that is not retina


@dataclass(frozen=True)
class Window:
    """The curved band of a scan that is kept. Both fields are shares of the scan's height."""

    tops: Floats  # (COLUMNS,) the band's upper edge in each column
    height: float

    @classmethod
    def whole(cls) -> Self:
        """The window that keeps the whole scan."""
        return cls(np.zeros(COLUMNS), 1.0)

    def cut(self, picture: Floats) -> Floats:
        """Cut the band (ROWS, COLUMNS) out of an image (any height, COLUMNS)."""
        rows = self._scan_rows()
        return _shift_columns(_resize(picture, rows, COLUMNS), self.tops * rows, ROWS)

    def paste(self, band: Floats) -> Floats:
        """Put a band (ROWS, COLUMNS) back in its place in the scan, with 0 around it. The reverse of `cut`."""
        rows = self._scan_rows()
        return _shift_columns(band, -self.tops * rows, rows)

    def _scan_rows(self) -> int:
        """The height of the whole scan, at the scale at which the band has ROWS rows."""
        return round(ROWS / self.height)


def flatten(image: Image.Image) -> tuple[Array, Window]:
    """Return the flattened retina as uint8 pixels (ROWS, COLUMNS), and the window that it was cut from."""
    working = _working_image(image)

    coarse = scipy.ndimage.gaussian_filter(_resize(working, COARSE_ROWS, COARSE_COLUMNS), SMOOTHING_SD)
    background, brightest = np.percentile(coarse, [BACKGROUND_PERCENTILE, BRIGHTEST_PERCENTILE])
    threshold = background + TISSUE_THRESHOLD * (brightest - background)
    bright = coarse > threshold
    retina = _retina_mask(bright)

    window = _fit_window(coarse - background, bright, retina)
    if window.height < 1:
        working[_corner_icons(working > threshold, retina)] = 0

    band = window.cut(working)
    white = float(np.percentile(band, WHITE_PERCENTILE))
    return np.rint(255 * stretch(band, 0, white)).astype(np.uint8), window


def _working_image(image: Image.Image) -> Floats:
    """The scan as (at most MAX_WORKING_ROWS, COLUMNS), with its black level and any white border at 0."""
    size = (COLUMNS, min(image.height, MAX_WORKING_ROWS))
    pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
    border = white_border(pixels)
    sample = pixels[~border][::3]  # every third pixel is enough for a percentile
    black = float(np.percentile(sample, BLACK_PERCENTILE))
    working = np.where(border, 0, pixels.astype(np.float32) - black)
    if len(working) > 4 * EDGE_PIXELS:
        _darken_outer_rows(working)
        _darken_outer_rows(working.T)
    return working


def _darken_outer_rows(image: Floats) -> None:
    """Make the first and last EDGE_PIXELS rows no brighter than the next row inwards, in place."""
    image[:EDGE_PIXELS] = np.minimum(image[:EDGE_PIXELS], image[EDGE_PIXELS])
    image[-EDGE_PIXELS:] = np.minimum(image[-EDGE_PIXELS:], image[-EDGE_PIXELS - 1])


def _retina_mask(bright: Mask) -> Mask:
    """Of the coarse image's bright regions, keep the wide ones (a detachment is wide too) and those near them."""
    regions, _ = scipy.ndimage.label(bright)
    widths = [columns.stop - columns.start for _, columns in scipy.ndimage.find_objects(regions)]
    is_wide = np.array([0, *widths]) >= MIN_REGION_WIDTH * COARSE_COLUMNS  # region 0 is the background
    near_wide_region = _neighbourhood(is_wide[regions])
    return bright & np.isin(regions, regions[near_wide_region])


def _fit_window(brightness: Floats, bright: Mask, retina: Mask) -> Window:
    """The band that follows the retina's curve and holds all of it. All arrays are (COARSE_ROWS, COARSE_COLUMNS)."""
    has_retina = retina.any(axis=0)
    stray = bright & ~retina
    if has_retina.mean() < MIN_RETINA_WIDTH or stray.sum() > MAX_STRAY_SHARE * bright.sum():
        return Window.whole()

    y = (np.arange(COARSE_ROWS)[:, None] + 0.5) / COARSE_ROWS
    x = _pixel_centres(COARSE_COLUMNS)
    weights = (retina * brightness**2)[:, has_retina]
    centre_line = (weights * y).sum(axis=0) / weights.sum(axis=0)
    parabola = _fit_robust_parabola(x[has_retina], centre_line)

    depths = (y - np.polyval(parabola, x))[retina]  # how far each pixel of the retina lies below the parabola
    height = max(np.ptp(depths) + 2 * MARGIN, MIN_BAND_HEIGHT)
    if height > MAX_BAND_HEIGHT:
        return Window.whole()
    top_depth = (depths.min() + depths.max() - height) / 2  # centres the retina in the band
    return Window(np.polyval(parabola, _pixel_centres(COLUMNS)) + top_depth, float(height))


def _fit_robust_parabola(x: Floats, y: Floats) -> Floats:
    """The coefficients, by iteratively reweighted least squares, so that it follows the eye's curve but no lesion."""
    weights = np.ones(len(x))
    for _ in range(FIT_ITERATIONS):
        parabola = np.polyfit(x, y, deg=2, w=weights)
        residuals = np.polyval(parabola, x) - y
        weights = 1 / np.sqrt(1 + (residuals / OUTLIER_DISTANCE) ** 2)
    return parabola


def _corner_icons(bright: Mask, retina: Mask) -> Mask:
    """Mask the bright marks in the corners, away from the retina.

    `bright` and the result have the size of the working image, and `retina` that of the coarse image.
    """
    outer_rows = abs(_pixel_centres(COARSE_ROWS)) > CORNER_START
    outer_columns = abs(_pixel_centres(COARSE_COLUMNS)) > CORNER_START
    coarse_corners = np.outer(outer_rows, outer_columns) & ~_neighbourhood(retina)
    corners = _resize(coarse_corners, *bright.shape) > 0.5
    return grow(corners & bright)


def _neighbourhood(mask: Mask) -> Mask:
    """Dilate a mask of the coarse image by NEAR_ROWS and NEAR_COLUMNS."""
    return scipy.ndimage.maximum_filter(mask, (2 * NEAR_ROWS + 1, 2 * NEAR_COLUMNS + 1))


def _pixel_centres(n_pixels: int) -> Floats:
    """The centres of so many pixels, on an axis from -1 to 1."""
    return (2 * np.arange(n_pixels) + 1) / n_pixels - 1


def _resize(image: Array, rows: int, columns: int) -> Floats:
    return np.asarray(Image.fromarray(image.astype(np.float32)).resize((columns, rows), Image.Resampling.BILINEAR))


def _shift_columns(image: Floats, starts: Floats, rows: int) -> Floats:
    """Take `rows` rows from each column of an image (height, width), beginning at that column's start (width,).

    A start between two rows is interpolated linearly. Rows outside the image are 0.
    """
    padded = np.pad(image, ((1, 1), (0, 0)))
    first_rows = np.floor(starts)
    fractions = (starts - first_rows).astype(np.float32)
    indices = first_rows.astype(int) + 1 + np.arange(rows + 1)[:, None]  # + 1 for the row of padding
    taken = np.take_along_axis(padded, indices.clip(0, len(padded) - 1), axis=0)
    above, below = taken[:-1], taken[1:]
    return above + fractions * (below - above)
