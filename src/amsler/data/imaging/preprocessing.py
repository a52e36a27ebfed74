"""What a model sees of a scan."""

import numpy as np
from PIL import Image

from amsler.arrays import Array, Floats
from amsler.data.imaging import intensity, retina
from amsler.data.imaging.cache import Entry
from amsler.data.imaging.reader import ScanReader
from amsler.data.imaging.scans import RETINA, SIDE, Frame, Scans, file_changed

# Stored models name these and RETINA, so a change to the steps needs a new name.
PLAIN = "plain-1"
STRETCHED = "clear-border-stretch-1"
_RESIZING = f"converted to 8-bit grey and resized to {SIDE} × {SIDE} pixels by Pillow's bilinear filter"
DESCRIPTIONS = {
    PLAIN: _RESIZING,
    STRETCHED: (
        f"{_RESIZING}; white borders were blackened, and greys stretched between the 25th and 99.9th percentiles"
    ),
    RETINA: (
        "converted to 8-bit grey and cleared of white borders and corner marks; the retina was found, flattened along "
        f"a parabola and resampled to {retina.ROWS} × {retina.COLUMNS} pixels, and greys were stretched between the "
        "25th and 99.9th percentiles"
    ),
}


def preprocess(scans: Scans, name: str) -> Array:
    """(scans, rows, columns) of grey levels from 0 to 255."""
    if name == RETINA:
        return np.stack([_flattened(scans, frame)["pixels"] for frame in scans.frames])
    if name == STRETCHED:
        return np.stack([255 * intensity.standardise(pixels) for pixels in scans.pixels()])
    return scans.pixels()


def flatten_missing(scans: Scans, jobs: int) -> None:
    """Cache the flattened retinas of scans that were read without them."""
    one_per_file = {frame.path: frame for frame in scans.lacking(RETINA).frames}
    if not one_per_file:
        return
    outcomes = ScanReader(scans.cache, jobs, flatten=True).read(list(one_per_file))
    for frame, outcome in zip(one_per_file.values(), outcomes, strict=True):
        if isinstance(outcome, str) or not frame.key.startswith(outcome[0].key):
            raise file_changed(frame.path)


def onto_original(scan: Scans, name: str, heat: Floats, size: tuple[int, int]) -> Floats:
    """Lay the heat map of one preprocessed scan over the scan itself, at this width and height."""
    if name == RETINA:
        entry = _flattened(scan, scan.frames[0])
        heat = retina.Window(entry["tops"], entry["height"].item()).paste(heat)
    return np.asarray(Image.fromarray(heat).resize(size, Image.Resampling.BILINEAR))


def _flattened(scans: Scans, frame: Frame) -> Entry:
    if entry := scans.cache.get(RETINA, frame.key):
        return entry
    flatten_missing(Scans(scans.cache, np.array([frame], object)), jobs=1)
    return scans.cache.require(RETINA, frame.key)
