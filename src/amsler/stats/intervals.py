"""95% confidence intervals. Wherever `draws` is passed, it holds the observed value first, then the resamples'."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from amsler.arrays import Floats, Mask
from amsler.stats.resampling import Scored

TAIL = 0.025  # the chance left beyond each end of an interval
Z = float(special.ndtri(1 - TAIL))
MAX_PATIENTS_FOR_EXACT_INTERVAL = 10


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, or the reason why there is none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def spanning(value: float, *bounds: float) -> Estimate:
    """The value with the narrowest interval that holds both it and all the bounds."""
    return Estimate(float(value), float(min(value, *bounds)), float(max(value, *bounds)))


def bootstrap_variance(draws: Floats) -> float:
    """The variance over the resamples in which the value is defined."""
    resampled = draws[1:]
    defined = resampled[np.isfinite(resampled)]
    return float(defined.var()) if len(defined) else 0.0


def design_effect(
    observed_variance: float, independent_variance: float, scored: Scored, among: Mask, success: Mask
) -> float:
    """How many rows are worth one independent row, for the proportion of `success` in the rows `among`.

    It is the ratio of the proportion's observed variance to the variance that independent rows would give.
    But only patients with the rarer outcome inform the observed variance. So that ratio is averaged with one
    such patient's worth of the cautious answer: that all of a patient's rows agree.
    """
    rows_per_patient = among.sum() / scored.patients_among(among)
    if rows_per_patient == 1 or not independent_variance:
        return rows_per_patient
    informative = min(scored.patients_among(among & success), scored.patients_among(among & ~success))
    average = (informative * observed_variance / independent_variance + rows_per_patient) / (informative + 1)
    return max(1.0, average)


def proportion_interval(draws: Floats, scored: Scored, among: Mask, success: Mask) -> Estimate:
    """The proportion of `success` in the rows `among`, with an interval at the effective sample size.

    The interval is Wilson's, or for very few patients Clopper and Pearson's.
    """
    proportion = draws[0]
    rows = among.sum()
    independent_variance = proportion * (1 - proportion) / rows
    effective_size = rows / design_effect(bootstrap_variance(draws), independent_variance, scored, among, success)
    if scored.patients_among(among) > MAX_PATIENTS_FOR_EXACT_INTERVAL:
        return _wilson(proportion, effective_size)
    return _clopper_pearson(proportion, effective_size)


# SciPy's `binomtest` has both of these intervals, but only for whole counts, which an effective size is not.
def _wilson(proportion: float, size: float) -> Estimate:
    centre = proportion * size + Z**2 / 2
    margin = Z * np.sqrt(proportion * (1 - proportion) * size + Z**2 / 4)
    bounds = np.array([centre - margin, centre + margin]) / (size + Z**2)
    return spanning(proportion, *np.clip(bounds, 0, 1))


def _clopper_pearson(proportion: float, size: float) -> Estimate:
    successes = proportion * size
    failures = (1 - proportion) * size
    low = special.betaincinv(successes, failures + 1, TAIL) if successes else 0.0
    high = special.betaincinv(successes + 1, failures, 1 - TAIL) if failures else 1.0
    return spanning(proportion, low, high)


def small_sample_bounds(value: float, patients: int, extremes: Sequence[float]) -> list[float]:
    """Where the value would lie if the patients that a sample this small can miss scored each of the extremes.

    Resampling never draws a kind of patient that is not in the sample, so alone it would call 6 of 6 certain.
    """
    missable_share = 1 - TAIL ** (1 / patients)
    return [value + missable_share * (extreme - value) for extreme in extremes]


def percentile(draws: Floats, patients: int, extremes: Sequence[float]) -> Estimate:
    """The bootstrap's percentile interval, widened to hold the `small_sample_bounds`."""
    value = draws[0]
    low, high = np.quantile(draws[np.isfinite(draws)], [TAIL, 1 - TAIL])
    return spanning(value, low, high, *small_sample_bounds(value, patients, extremes))


def auc_interval(draws: Floats, patients: int) -> Estimate:
    """An interval that is symmetric in log odds, widened like `percentile`'s. `patients` counts the smaller class."""
    auc = draws[0]
    extremes = [0.5] if patients > 1 else [0, 1]
    bounds = small_sample_bounds(auc, patients, extremes)
    if 0 < auc < 1:
        margin = Z * np.sqrt(bootstrap_variance(draws)) / (auc * (1 - auc))  # in log odds, by the delta method
        bounds.extend(special.expit(special.logit(auc) + np.array([-margin, margin])))
    return spanning(auc, *bounds)


def mean_of_folds(values: Sequence[float]) -> tuple[Estimate, float]:
    """The mean of a score from 0 to 1 with its t interval, and the standard deviation."""
    mean = float(np.mean(values))
    deviation = float(np.std(values, ddof=1))
    margin = special.stdtrit(len(values) - 1, 1 - TAIL) * deviation / np.sqrt(len(values))
    return spanning(mean, max(mean - margin, 0), min(mean + margin, 1)), deviation
