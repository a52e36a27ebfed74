"""What can be measured of a scan without looking at the retina."""

import numpy as np
import pandas as pd

from amsler.arrays import Array
from amsler.data.imaging.intensity import WHITE
from amsler.data.imaging.scans import Scans

BATCH = 256
STRIP = 10  # pixels at the top and bottom, where no retina should be

FAMILIES = {
    "image size": ["width", "height"],
    "file type": ["file type"],
    "metadata": ["metadata"],
    "borders": ["white border", "top brightness", "bottom brightness"],
}
EXPOSURE = ["background", "highlights"]


def scan_traits(scans: Scans) -> pd.DataFrame:
    sizes = np.array([frame.size for frame in scans.frames], float)
    measured = np.concatenate(
        [_measure(scans[start : start + BATCH].pixels()) for start in range(0, len(scans), BATCH)]
    )
    traits = pd.DataFrame(np.hstack([sizes, measured]), columns=FAMILIES["image size"] + FAMILIES["borders"] + EXPOSURE)
    traits["file type"] = [frame.kind for frame in scans.frames]
    traits["metadata"] = [frame.metadata for frame in scans.frames]
    return traits


def _measure(pixels: Array) -> Array:
    top, bottom = pixels[:, :STRIP], pixels[:, -STRIP:]
    white = (np.concatenate([top, bottom], 1) >= WHITE).mean((1, 2))
    exposure = np.percentile(pixels[:, ::4, ::4], [25, 97], axis=(1, 2))
    return np.column_stack([white, np.median(top, (1, 2)), np.median(bottom, (1, 2)), *exposure])
