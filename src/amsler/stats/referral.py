"""Accuracy on the cases that a model keeps, when its least confident ones are referred to a person."""

import numpy as np

from amsler.arrays import Floats
from amsler.stats.resampling import Scored, Statistic

REFERRED_SHARES = np.arange(11) / 20  # from none to half


def kept_accuracy(scored: Scored) -> Statistic:
    """The accuracy on the kept rows and the share actually referred, as (2, len(REFERRED_SHARES), resamples).

    Rows of equal confidence are kept or referred together, so the share referred can be less than the one aimed at.
    """
    confidence = scored.probabilities[np.arange(len(scored.predicted)), scored.predicted]
    cutoffs = np.quantile(confidence, REFERRED_SHARES, method="lower")
    highest_cutoff_reached = cutoffs.searchsorted(confidence, "right") - 1
    count_kept = scored.tally_at_or_above(highest_cutoff_reached, len(cutoffs), scored.correct)

    def measure(weights: Floats) -> Floats:
        wrong, right = count_kept(weights)
        kept = right + wrong
        return np.stack([right / kept, 1 - kept / kept[0]])

    return measure
