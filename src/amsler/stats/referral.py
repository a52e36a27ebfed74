"""Accuracy on the cases that a model keeps, when its least confident ones are referred to a person."""

import numpy as np

from amsler.arrays import Floats
from amsler.stats.resampling import Scored, Statistic

REFERRED = np.arange(11) / 20


def kept_accuracy(scored: Scored) -> Statistic:
    """The accuracy and the share referred, as (2, len(REFERRED), resamples). Ties go or stay together."""
    confidence = scored.probabilities[np.arange(len(scored.predicted)), scored.predicted]
    band = np.quantile(confidence, REFERRED, method="lower").searchsorted(confidence, "right") - 1
    tally = scored.tally(2 * band + (scored.predicted == scored.truth), 2 * len(REFERRED))

    def measure(weights: Floats) -> Floats:
        wrong, right = (tally(weights).reshape(len(REFERRED), 2, -1)[::-1].cumsum(0)[::-1]).swapaxes(0, 1)
        return np.stack([right / (right + wrong), 1 - (right + wrong) / (right + wrong)[0]])

    return measure
