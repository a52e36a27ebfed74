"""How much each feature of a row moved a table model's calibrated probability."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints, batches
from amsler.data.measurements import Measurements
from amsler.inference.classifier import Classifier
from amsler.models.tabular.model import TableModel
from amsler.progress import in_parallel
from amsler.stats.shapley import shapley

MOST_FEATURES = 100  # of more, those that matter least to the background rows count as one
OTHERS = "(all other features)"


def contributions(classifier: Classifier, inputs: Measurements, jobs: int) -> tuple[list[str], Floats, Floats]:
    """The features, their (rows, features, classes) of SHAP values, and the probabilities that those start from."""
    model = classifier.model
    assert isinstance(model, TableModel) and model.background is not None
    background, names, owners = model.background, model.columns.names, model.encoder.owners

    def function(matrix: Floats) -> Floats:
        return classifier.calibration(model.apply(matrix))

    if len(names) > MOST_FEATURES:
        kept = np.sort(np.argsort(-_sway(function, background, owners))[:MOST_FEATURES])
        names, owners = (
            [*(names[index] for index in kept), OTHERS],
            pd.Index(kept).get_indexer(owners) % (len(kept) + 1),
        )
    rows = list(model.encoder(inputs.only(model.columns)))
    values = np.stack(
        list(in_parallel(lambda row: shapley(function, row, background, owners), rows, "Explaining", jobs))
    )
    return names, values, function(background).mean(0)


def leading_reasons(classifier: Classifier, inputs: Measurements, called: Ints, most: int, jobs: int) -> pd.DataFrame:
    """For each row, the features that moved the called class's probability most, with their values."""
    names, values, _ = contributions(classifier, inputs, jobs)
    cells, reasons = inputs.by_name(), []
    for row, own in enumerate(values[np.arange(len(called)), :, called]):
        leading = np.argsort(-abs(own), kind="stable")[:most]
        reasons.append([f"{_stated(names[k], cells, row)} ({own[k]:+.2f})" for k in leading])
    return pd.DataFrame(reasons).rename(columns=lambda index: f"reason_{index + 1}")


def _stated(name: str, cells: dict[str, Floats], row: int) -> str:
    if name not in cells:
        return name
    cell = cells[name][row]
    return f"{name} is missing" if pd.isna(cell) else f"{name} = {cell if isinstance(cell, str) else f'{cell:.6g}'}"


def _sway(function: Callable[[Floats], Floats], background: Floats, owners: Ints) -> Floats:
    """How far each feature alone moves the answers of a few rows, when it comes from other rows."""
    rows, others = background[:4], background[4:8]
    before, moves = function(rows), []
    for some in batches(np.arange(owners.max() + 1), 200):
        changed = np.where(owners == some[:, None, None], others, rows).reshape(-1, len(owners))
        moves.append(abs(function(changed).reshape(len(some), *before.shape) - before).sum((1, 2)))
    return np.concatenate(moves)
