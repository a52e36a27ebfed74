"""Net benefit, for decision curves (Vickers and Elkin 2006)."""

import numpy as np

from amsler.arrays import Floats
from amsler.stats.resampling import Scored, Statistic

THRESHOLDS = np.arange(1, 100) / 100


def net_benefit(scored: Scored, k: int, prevalence: float | None = None) -> Statistic:
    """The net benefit of treating the rows whose probability of class `k` reaches each threshold.

    The statistic has shape (thresholds, resamples). Without a `prevalence`, each resample's own is used.
    """
    thresholds_reached = np.searchsorted(THRESHOLDS, scored.probabilities[:, k], side="right")
    count_treated = scored.tally_at_or_above(thresholds_reached, len(THRESHOLDS) + 1, scored.truth == k)

    def measure(weights: Floats) -> Floats:
        treated_negatives, treated_positives = count_treated(weights)
        # Level 0 holds every row. The thresholds are the levels from 1 up.
        negatives = treated_negatives[0]
        positives = treated_positives[0]
        positive_share = positives / (positives + negatives) if prevalence is None else prevalence
        true_positives = treated_positives[1:] / positives * positive_share
        false_positives = treated_negatives[1:] / negatives * (1 - positive_share)
        return _benefit(true_positives, false_positives)

    return measure


def benefit_of_treating_all(prevalence: float) -> Floats:
    """The net benefit at each threshold if everyone is treated."""
    return _benefit(prevalence, 1 - prevalence)[:, 0]


def _benefit(true_positives: Floats | float, false_positives: Floats | float) -> Floats:
    """Both are shares of all rows. A threshold's odds say how many true positives a false one cancels."""
    odds = THRESHOLDS / (1 - THRESHOLDS)
    return true_positives - false_positives * odds[:, None]
