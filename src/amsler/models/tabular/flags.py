"""Why an answer is not to be relied on, in words that name the column behind it."""

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints, Mask
from amsler.data.measurements import Measurements
from amsler.errors import listing
from amsler.inference.classifier import Classifier
from amsler.models.tabular.model import TableModel

NO_ANSWER = "no answer, since every predictor is missing"
# In the order of `OODDetector.beyond`
_OF_SCANS = ("its layers are unlike those of the training scans", "it looks unlike the training scans", "upside down")


def scan_reasons(classifier: Classifier, views: list[Floats]) -> list[str]:
    """For each scan, why it is unfamiliar, or ''."""
    assert classifier.familiarity is not None
    beyond = np.column_stack(classifier.familiarity.beyond(views))
    return ["; ".join(why for why, holds in zip(_OF_SCANS, row, strict=False) if holds) for row in beyond]


def row_reasons(classifier: Classifier, inputs: Measurements, views: list[Floats], called: Ints) -> list[str]:
    """For each row of a table, why its answer is in doubt, or ''."""
    model, familiarity = classifier.model, classifier.familiarity
    assert isinstance(model, TableModel) and familiarity is not None
    names, encoder, matrix = np.array(model.columns.names, object), model.encoder, views[0]
    is_distant, is_extreme, is_sparse = familiarity.beyond(views)
    gaps = _gaps(model, inputs, matrix)
    sway, could_turn = _worst_case(classifier, model, matrix, gaps, called)

    reasons = [""] * len(inputs)
    for row in np.flatnonzero(is_distant | is_extreme | is_sparse | could_turn | gaps.all(1)):
        own, missing = [], [k for k in np.argsort(-sway[row], kind="stable") if gaps[row, k]]
        if is_extreme[row]:
            wildest = np.nan_to_num(abs(inputs.numbers[row] - encoder.mean) * encoder.scale).argmax()
            own.append(f"{names[wildest]!r} is {inputs.numbers[row, wildest]:.6g}, far outside the training data")
        elif is_distant[row]:
            oddest = np.bincount(encoder.owners, familiarity.clouds[0].shares(matrix[row])).argmax()
            own.append(f"an unusual combination of values, most of all in {names[oddest]!r}")
        if could_turn[row]:
            own.append(f"the answer could change with the missing or unknown {listing(names[missing])}")
        elif is_sparse[row]:
            own.append(f"much is missing or unknown: {listing(names[missing])}")
        reasons[row] = NO_ANSWER if is_empty(inputs[row : row + 1])[0] else "; ".join(own)
    return reasons


def is_empty(inputs: Measurements) -> Mask:
    return np.isnan(inputs.numbers).all(1) & (inputs.categories == "").all(1)


def _gaps(model: TableModel, inputs: Measurements, matrix: Floats) -> Mask:
    """(rows, predictors): the empty cells, and categories that training never met."""
    numeric = len(model.columns.numeric)
    indicators = pd.DataFrame(matrix[:, numeric:].T).groupby(model.encoder.owners[numeric:]).sum().to_numpy().T
    return np.hstack([np.isnan(inputs.numbers), indicators == 0])


def _worst_case(
    classifier: Classifier, model: TableModel, matrix: Floats, gaps: Mask, called: Ints
) -> tuple[Floats, Mask]:
    """Fill each gap with the plausible value that speaks most against the row's call.

    Returns how far each alone lowers the call's probability, and which rows get another call with all of them.
    """
    assert model.background is not None
    owners, sway, worst = model.encoder.owners, np.zeros(gaps.shape), matrix.copy()
    if not (incomplete := np.flatnonzero(gaps.any(1))).size:
        return sway, np.zeros(len(matrix), bool)

    def support(filled: Floats, rows: Ints) -> Floats:
        return classifier.calibration(model.apply(filled))[np.arange(len(rows)), called[rows]]

    as_given = np.zeros(len(matrix))
    as_given[incomplete] = support(matrix[incomplete], incomplete)
    for predictor in np.flatnonzero(gaps.any(0)):
        rows, places = np.flatnonzero(gaps[:, predictor]), np.flatnonzero(owners == predictor)
        if predictor < len(model.columns.numeric):
            fills = np.quantile(model.background[:, places], [0, 1], axis=0)
        else:
            fills = np.eye(len(places))
        trials = np.repeat(matrix[rows], len(fills), axis=0)
        trials[:, places] = np.tile(fills, (len(rows), 1))
        supports = support(trials, np.repeat(rows, len(fills))).reshape(len(rows), -1)
        sway[rows, predictor] = as_given[rows] - supports.min(1)
        worst[np.ix_(rows, places)] = fills[supports.argmin(1)]
    could_turn = np.zeros(len(matrix), bool)
    could_turn[incomplete] = classifier.decide(model.apply(worst[incomplete]))[1] != called[incomplete]
    return sway, could_turn
