"""Pools rows into one label and one prediction for each visit, eye or patient, both by the same rule."""

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints
from amsler.stats.resampling import Scored

BY_MAJORITY = "majority"
BY_WORST = "worst"


def pool(scored: Scored, unit: Ints, positive: int | None, healthy: int | None) -> tuple[Scored, str]:
    """A row for each unit, and the name of the rule that gave it. `unit` numbers each row's visit, eye or patient.

    Where no unit's rows differ in their labels, they are repeated looks at one diagnosis, and vote. Otherwise each
    row has its own diagnosis, and disease anywhere counts. All units get the same rule, so that no unit's label
    shapes its prediction.
    """
    patient = np.empty(unit.max() + 1, int)
    patient[unit] = scored.patient
    y_true = _commonest_disease(scored.truth, unit, scored.classes, healthy)
    if (y_true[unit] == scored.truth).all():
        predicted, probabilities = _by_majority(scored, unit, positive)
        return Scored(y_true, predicted, probabilities, patient), BY_MAJORITY
    predicted, probabilities = _by_worst(scored, unit, healthy)
    return Scored(y_true, predicted, probabilities, patient), BY_WORST


def _by_majority(scored: Scored, unit: Ints, positive: int | None) -> tuple[Ints, Floats]:
    """Each unit's prediction and mean probabilities. With a positive class the rows vote, and a tie is positive."""
    probabilities = pd.DataFrame(scored.probabilities).groupby(unit).mean().to_numpy()
    if positive is None:
        return probabilities.argmax(axis=1), probabilities
    positive_share = np.bincount(unit, scored.predicted == positive) / np.bincount(unit)
    return np.where(positive_share >= 0.5, positive, 1 - positive), probabilities


def _by_worst(scored: Scored, unit: Ints, healthy: int | None) -> tuple[Ints, Floats]:
    """Each unit's prediction, and the probabilities of its most suspicious row.

    That is the row surest of the predicted disease or, in a unit predicted healthy, the row least sure of health.
    """
    predicted = _commonest_disease(scored.predicted, unit, scored.classes, healthy)
    suspicion = scored.probabilities[np.arange(len(unit)), predicted[unit]]
    if healthy is not None:
        suspicion = np.where(predicted[unit] == healthy, -suspicion, suspicion)
    most_suspicious = pd.Series(suspicion).groupby(unit).idxmax().to_numpy()
    return predicted, scored.probabilities[most_suspicious]


def _commonest_disease(classes: Ints, unit: Ints, n_classes: int, healthy: int | None) -> Ints:
    """Each unit's commonest class, with a tie going to the later row. A unit is healthy only if all its rows are."""
    shape = (unit.max() + 1, n_classes)
    counts = np.zeros(shape)
    np.add.at(counts, (unit, classes), 1)
    last_position = np.zeros(shape)  # below 1, so that it only breaks ties
    np.maximum.at(last_position, (unit, classes), np.arange(len(unit)) / len(unit))
    weight = counts + last_position
    if healthy is not None:
        weight[:, healthy] = 0.5  # beats a disease with no rows, and loses to one with any
    return weight.argmax(axis=1)
