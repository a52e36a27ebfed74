"""Generated inputs that a stored model carries with its answers, to show that it still gives them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from amsler.arrays import Floats
from amsler.config import Machine
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.scans import Scans
from amsler.data.measurements import Measurements
from amsler.models.interface import Model, Weights
from amsler.models.tabular.model import TableModel
from amsler.stats.calibration import Calibration

ROWS = 8
TOLERANCE = 0.002  # in log probability, so that no probability of two can move by more than 0.001
SMALLEST = 1e-9


def make_probe(model: Model, calibration: Calibration) -> Weights:
    probe = _rows(model) if isinstance(model, TableModel) else pictures()
    return probe | {"answers": _answers(probe, model, calibration)}


def still_holds(probe: Weights, model: Model, calibration: Calibration) -> bool:
    return np.allclose(_answers(probe, model, calibration), probe["answers"], rtol=0, atol=TOLERANCE)


def pictures() -> Weights:
    """Two grainy, curved bands, the second with a white wedge."""
    row, column = np.mgrid[:192, :256]
    depths = [row - 80 - slope * column + ((column - 128) / 40) ** 2 for slope in (0, 0.15)]
    layers = [(depth > 0) * (depth < 45) * (150 + 40 * np.cos(depth / 3)) for depth in depths]
    greys = (layers + np.random.default_rng(0).integers(5, 35, (2, *row.shape))).astype(np.uint8)
    greys[1, 8 * row + column < 120] = 255
    return {"pictures": greys}


@contextmanager
def as_scans(probe: Weights) -> Iterator[Scans]:
    """In a cache of their own, so that every step is really run."""
    with TemporaryDirectory() as folder:
        nothing = Scans(Cache(Path(folder)), np.empty(0, object))
        yield nothing.of_pictures(map(Image.fromarray, probe["pictures"]), Path(folder), 1)


def _rows(model: TableModel) -> Weights:
    encoder, random = model.encoder, np.random.default_rng(0)
    numbers = encoder.mean + random.normal(size=(ROWS, len(encoder.mean))) / np.where(encoder.scale, encoder.scale, 1)
    numbers[0, ::2] = np.nan
    return {"numbers": numbers, "levels": random.integers(1000, size=(ROWS, len(encoder.levels)))}


def _answers(probe: Weights, model: Model, calibration: Calibration) -> Floats:
    """Logarithms, in which even a near-certain answer shows a change."""
    if isinstance(model, TableModel):
        known = model.encoder.levels
        words = [[own[k % len(own)] for own, k in zip(known, row, strict=True)] for row in probe["levels"]]
        raw = model.predict(Measurements(model.columns, probe["numbers"], np.array(words, object)), Machine())
    else:
        with as_scans(probe) as scans:
            raw = model.predict(scans, Machine(device="cpu"))
    return np.log(np.stack([raw, calibration(raw)]) + SMALLEST)
