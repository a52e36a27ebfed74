"""Properties of a scan that have nothing to do with the retina: its size, file type, borders and exposure."""

import numpy as np
import pandas as pd

from amsler.arrays import Array
from amsler.data.imaging.intensity import WHITE
from amsler.data.imaging.scans import Scans

BATCH_SIZE = 256
BORDER_HEIGHT = 10  # pixels at the top and bottom, where no retina should be
EXPOSURE_STRIDE = 4  # exposure is measured on every fourth row and column

# The groups of traits that are each tested as a shortcut to the label
FAMILIES = {
    "image size": ["width", "height"],
    "file type": ["file type"],
    "metadata": ["metadata"],
    "borders": ["white border", "top brightness", "bottom brightness"],
}
EXPOSURE_PERCENTILES = {"background": 25, "highlights": 97}


def scan_traits(scans: Scans) -> pd.DataFrame:
    """A table with a row for each scan and a column for each trait."""
    sizes = np.array([frame.size for frame in scans.frames], float)
    batches = (scans[start : start + BATCH_SIZE] for start in range(0, len(scans), BATCH_SIZE))
    measured = np.concatenate([_borders_and_exposure(batch.pixels()) for batch in batches])
    columns = [*FAMILIES["image size"], *FAMILIES["borders"], *EXPOSURE_PERCENTILES]
    traits = pd.DataFrame(np.hstack([sizes, measured]), columns=columns)
    traits["file type"] = [frame.kind for frame in scans.frames]
    traits["metadata"] = [frame.metadata for frame in scans.frames]
    return traits


def _borders_and_exposure(pixels: Array) -> Array:
    """From (scans, height, width) to (scans, 5): the three border traits, then the two of exposure."""
    top = pixels[:, :BORDER_HEIGHT]
    bottom = pixels[:, -BORDER_HEIGHT:]
    white_share = (np.concatenate([top, bottom], axis=1) >= WHITE).mean(axis=(1, 2))
    subsampled = pixels[:, ::EXPOSURE_STRIDE, ::EXPOSURE_STRIDE]
    exposure = np.percentile(subsampled, list(EXPOSURE_PERCENTILES.values()), axis=(1, 2))
    return np.column_stack([white_share, np.median(top, axis=(1, 2)), np.median(bottom, axis=(1, 2)), *exposure])
