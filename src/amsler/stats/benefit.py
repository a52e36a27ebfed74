"""Net benefit, for decision curves (Vickers and Elkin 2006)."""

import numpy as np

from amsler.arrays import Floats
from amsler.stats.resampling import Scored, Statistic

THRESHOLDS = np.arange(1, 100) / 100


def net_benefit(scored: Scored, k: int, prevalence: float | None = None) -> Statistic:
    """Of treating as class `k` from each threshold up, as (thresholds, resamples)."""
    passed = np.searchsorted(THRESHOLDS, scored.probabilities[:, k], side="right")
    tally = scored.tally(2 * passed + (scored.truth == k), 2 * (len(THRESHOLDS) + 1))

    def measure(weights: Floats) -> Floats:
        treated = tally(weights).reshape(len(THRESHOLDS) + 1, 2, -1)[::-1].cumsum(0)[::-1]
        well, sick = treated[0]
        share = sick / (sick + well) if prevalence is None else prevalence
        return _benefit(treated[1:, 1] / sick * share, treated[1:, 0] / well * (1 - share))

    return measure


def benefit_of_treating_all(prevalence: float) -> Floats:
    return _benefit(prevalence, 1 - prevalence)[:, 0]


def _benefit(true: Floats | float, false: Floats | float) -> Floats:
    return true - false * (THRESHOLDS / (1 - THRESHOLDS))[:, None]
