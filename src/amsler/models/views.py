"""A model's answers, together with the views of each sample that familiarity is judged by."""

from typing import Any

import numpy as np

from amsler.arrays import Array, Floats, batches
from amsler.config import Machine
from amsler.data.imaging.preprocessing import RETINA, prepare, prepare_ahead
from amsler.data.measurements import Measurements
from amsler.inference.ood import LEVELS
from amsler.models.image.frozen import FrozenModel
from amsler.models.image.network import NetworkModel
from amsler.models.interface import Model
from amsler.models.tabular.encoding import Encoder
from amsler.models.tabular.model import TableModel

USUAL_SCORE = 5  # standard deviations that no value is flagged within
USUALLY_KNOWN = 0.75  # of a row's cells


def examine(model: Model, inputs: Any, machine: Machine) -> tuple[Floats, list[Floats]]:
    """A scan is viewed as its outline, and as the network's last features."""
    if isinstance(model, TableModel):
        return model.predict(inputs, machine), _table_views(inputs.only(model.columns), model.encoder)
    assert isinstance(model, FrozenModel | NetworkModel)
    prepare_ahead(inputs, RETINA, machine.jobs)
    outlines = [_outlines(prepare(inputs[rows], RETINA)) for rows in batches(np.arange(len(inputs)), 16)]
    raw, features = model.examine(inputs, machine)
    return raw, [np.concatenate(outlines), features]


def _table_views(inputs: Measurements, encoder: Encoder) -> list[Floats]:
    """The row as the model sees it; its wildest value, which the model sees cut off; and how much of it is known."""
    matrix, scores = encoder(inputs), abs(inputs.numbers - encoder.mean) * encoder.scale
    known = (np.isfinite(scores).sum(1) + matrix[:, len(encoder.mean) :].sum(1)) / len(inputs.columns.names)
    wildest = np.nan_to_num(scores).max(1, initial=USUAL_SCORE)
    return [matrix, np.log(wildest)[:, None], known.clip(max=USUALLY_KNOWN)[:, None]]


def _outlines(flattened: Array) -> Floats:
    """How bright and how rough each level of a flattened scan is, as (scans, measures × LEVELS)."""
    greys = flattened.astype(np.float32) / 255
    smooth = greys.reshape(*greys.shape[:2], -1, 8).mean(3)
    measures = greys, abs(np.diff(greys, axis=2)), abs(np.diff(smooth, axis=2)), abs(np.gradient(smooth, axis=1))
    return np.sqrt(np.hstack([one.reshape(len(greys), LEVELS, -1).mean(2) for one in measures]))
