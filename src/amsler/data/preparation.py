"""What a model sees of a scan."""

import warnings
from functools import partial

import numpy as np
from PIL import Image

from amsler.arrays import Array, Floats
from amsler.data import greys, retina
from amsler.data.scans import SIDE, Frame, Scans, reread
from amsler.progress import in_parallel

# Stored models name these, so a change to the steps needs a new name.
PLAIN = "plain-1"
EVENED = "clear-border-stretch-1"
RETINA = "flat-retina-1"
_RESIZED = f"converted to 8-bit grey and resized to {SIDE} × {SIDE} pixels by Pillow's bilinear filter"
PREPARATIONS = {
    PLAIN: _RESIZED,
    EVENED: f"{_RESIZED}; white borders were blackened, and greys stretched between the 25th and 99.9th percentiles",
    RETINA: (
        "converted to 8-bit grey and cleared of white borders and corner marks; the retina was found, flattened along "
        f"a parabola and resampled to {retina.ROWS} × {retina.COLUMNS} pixels, and greys were stretched between the "
        "25th and 99.9th percentiles"
    ),
}


def prepare(scans: Scans, name: str) -> Array:
    """(scans, rows, columns) of greys from 0 to 255."""
    if name == RETINA:
        return np.stack([_retina(scans, frame)["pixels"] for frame in scans.frames])
    pixels = scans.pixels()
    return pixels if name == PLAIN else np.stack([255 * greys.standardise(one) for one in pixels])


def prepare_ahead(scans: Scans, name: str, jobs: int) -> None:
    """Fill the cache on all cores."""
    if name == RETINA:
        files = {frame.path: frame for frame in scans.frames if not scans.cache.get(RETINA, frame.key)}
        with warnings.catch_warnings(action="ignore"):  # threads cannot each do this safely
            for _ in in_parallel(partial(_retina, scans), list(files.values()), "Finding the retina", jobs):
                pass


def onto_original(scans: Scans, name: str, maps: Floats, size: tuple[int, int]) -> Floats:
    """The map of one prepared scan, laid over the scan itself at this width and height."""
    if name == RETINA:
        entry = _retina(scans, scans.frames[0])
        maps = retina.Window(entry["tops"], entry["height"].item()).paste(maps)
    return np.asarray(Image.fromarray(maps).resize(size, Image.Resampling.BILINEAR))


def _retina(scans: Scans, frame: Frame) -> dict[str, Array]:
    """From the file, since the cached 224 rows hold too little of the retina. A volume is done all at once."""
    if entry := scans.cache.get(RETINA, frame.key):
        return entry
    for key, image in reread(frame):
        pixels, window = retina.flatten(image)
        scans.cache.put(RETINA, key, {"pixels": pixels, "tops": window.tops, "height": np.array([window.height])})
    return scans.cache.require(RETINA, frame.key)
