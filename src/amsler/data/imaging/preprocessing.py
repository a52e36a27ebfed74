"""What a model sees of a scan."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from PIL import Image

from amsler.arrays import Array, Floats, batches
from amsler.data.imaging import intensity, retina
from amsler.data.imaging.cache import Entries
from amsler.data.imaging.scans import SIDE, Frame, Scans, reread
from amsler.progress import in_parallel, in_processes

SCANS_WORTH_A_PROCESS = 250
SCANS_A_CALL = 24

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
    return pixels if name == PLAIN else np.stack([255 * intensity.standardise(one) for one in pixels])


def prepare_ahead(scans: Scans, name: str, jobs: int, meanwhile: Callable[[], object] = lambda: None) -> None:
    """Fill the cache on all cores. If other processes do that, this one runs `meanwhile`."""
    missing = [frame for frame in scans.frames if name == RETINA and not scans.cache.get(RETINA, frame.key)]
    files, description = list({frame.path: frame for frame in missing}.values()), "Finding the retina"
    if (processes := min(jobs, len(files), len(missing) // SCANS_WORTH_A_PROCESS)) > 1:
        anywhere = np.array([replace(file, path=file.path.absolute()) for file in files], object)
        calls = [[part] for part in batches(anywhere, 1 + SCANS_A_CALL * len(files) // len(missing))]
        with closing(in_processes(_flattened, calls, description, processes, meanwhile)) as results:
            for entries in results:
                scans.cache.put_all(entries)
    else:
        with warnings.catch_warnings(action="ignore"):  # threads cannot each do this safely
            for _ in in_parallel(partial(_retina, scans), files, description, jobs):
                pass


def onto_original(scans: Scans, name: str, maps: Floats, size: tuple[int, int]) -> Floats:
    """The map of one prepared scan, laid over the scan itself at this width and height."""
    if name == RETINA:
        entry = _retina(scans, scans.frames[0])
        maps = retina.Window(entry["tops"], entry["height"].item()).paste(maps)
    return np.asarray(Image.fromarray(maps).resize(size, Image.Resampling.BILINEAR))


def _retina(scans: Scans, frame: Frame) -> dict[str, Array]:
    if entry := scans.cache.get(RETINA, frame.key):
        return entry
    scans.cache.put_all(_flattened([frame]))
    return scans.cache.require(RETINA, frame.key)


def _flattened(files: Iterable[Frame]) -> Entries:
    """From the files, since the cached 224 rows hold too little of the retina. A volume is done all at once."""
    entries = {}
    for key, image in chain.from_iterable(map(reread, files)):
        pixels, window = retina.flatten(image)
        entries[RETINA, key] = {"pixels": pixels, "tops": window.tops, "height": np.array([window.height])}
    return entries
