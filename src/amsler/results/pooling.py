"""One truth and one answer for each eye or patient, both by the same rule."""

import numpy as np
import pandas as pd

from amsler.arrays import Ints
from amsler.stats.resampling import Scored

BY_MAJORITY = "majority"
BY_WORST = "worst"


def pool(scored: Scored, unit: Ints, positive: int | None, healthy: int | None) -> tuple[Scored, str]:
    """A row for each unit, and the rule that gave it.

    Where no unit's rows differ in their labels, they are repeated looks at one diagnosis, and vote. Otherwise each
    row has its own, and disease anywhere counts. All units get one rule, so no unit's truth shapes its call.
    """
    patient = np.empty(unit.max() + 1, int)
    patient[unit] = scored.patient
    truth = _commonest_disease(scored.truth, unit, scored.classes, healthy)
    if (truth[unit] == scored.truth).all():
        probabilities = pd.DataFrame(scored.probabilities).groupby(unit).mean().to_numpy()
        called = probabilities.argmax(1)
        if positive is not None:
            votes = np.bincount(unit, scored.predicted == positive) / np.bincount(unit)
            called = np.where(votes >= 0.5, positive, 1 - positive)
        return Scored(truth, called, probabilities, patient), BY_MAJORITY

    called = _commonest_disease(scored.predicted, unit, scored.classes, healthy)
    rows = np.arange(len(unit))
    suspicion = scored.probabilities[rows, called[unit]]
    if healthy is not None:
        suspicion = np.where(called[unit] == healthy, -suspicion, suspicion)
    most_suspicious = pd.Series(suspicion).groupby(unit).idxmax().to_numpy()
    return Scored(truth, called, scored.probabilities[most_suspicious], patient), BY_WORST


def _commonest_disease(classes: Ints, unit: Ints, count: int, healthy: int | None) -> Ints:
    """Of two as common, the one in the later row. A unit is healthy only if all its rows are."""
    rows, last = np.zeros((2, unit.max() + 1, count))
    np.add.at(rows, (unit, classes), 1)
    np.maximum.at(last, (unit, classes), np.arange(len(unit)) / len(unit))
    weight = rows + last
    if healthy is not None:
        weight[:, healthy] = 0.5
    return weight.argmax(1)
