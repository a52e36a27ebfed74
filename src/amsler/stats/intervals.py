"""95% intervals from resampled values. `draws` holds the observed value first, then the resamples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from amsler.arrays import Floats, Mask
from amsler.stats.resampling import Scored

TAIL = 0.025
Z = float(special.ndtri(1 - TAIL))
HANDFUL = 10


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None  # why there is no value

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def around(value: float, *bounds: float) -> Estimate:
    return Estimate(float(value), float(min(value, *bounds)), float(max(value, *bounds)))


def variance(draws: Floats) -> float:
    defined = draws[1:][np.isfinite(draws[1:])]
    return float(defined.var()) if len(defined) else 0.0


def design_effect(observed: float, independent: float, scored: Scored, among: Mask, hit: Mask) -> float:
    """How many of these patients' rows are worth one independent row, from a share's two variances.

    Only patients with the rarer outcome inform the observed variance. So its answer is averaged
    with one such patient's worth of the cautious answer: that a patient's rows all agree.
    """
    rows_each = among.sum() / scored.patients_among(among)
    if rows_each == 1 or not independent:
        return rows_each
    witnesses = min(scored.patients_among(among & hit), scored.patients_among(among & ~hit))
    return max(1.0, (witnesses * observed / independent + rows_each) / (witnesses + 1))


def share(draws: Floats, scored: Scored, among: Mask, hit: Mask) -> Estimate:
    """Wilson's interval at the effective size; for a handful of patients, Clopper and Pearson's."""
    value, rows = draws[0], among.sum()
    size = rows / design_effect(variance(draws), value * (1 - value) / rows, scored, among, hit)
    if scored.patients_among(among) > HANDFUL:
        centre, reach = value * size + Z**2 / 2, Z * np.sqrt(value * (1 - value) * size + Z**2 / 4)
        return around(value, *np.clip(np.array([centre - reach, centre + reach]) / (size + Z**2), 0, 1))
    hits, misses = value * size, (1 - value) * size
    low = special.betaincinv(hits, misses + 1, TAIL) if hits else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1.0
    return around(value, low, high)


def unseen(value: float, patients: int, extremes: Sequence[float]) -> list[float]:
    """Where the value would lie if the patients that a sample this small can miss scored an extreme.

    Resampling never draws a kind of patient that is not there, so alone it calls 6 of 6 certain.
    """
    missable = 1 - TAIL ** (1 / patients)
    return [value + missable * (extreme - value) for extreme in extremes]


def percentile(draws: Floats, patients: int, extremes: Sequence[float]) -> Estimate:
    defined = draws[np.isfinite(draws)]
    return around(draws[0], *np.quantile(defined, [TAIL, 1 - TAIL]), *unseen(draws[0], patients, extremes))


def logit(draws: Floats, patients: int) -> Estimate:
    """For an AUC: symmetric in log odds. `patients` counts the smaller class."""
    value = draws[0]
    bounds = unseen(value, patients, [0.5] if patients > 1 else [0, 1])
    if 0 < value < 1:
        reach = Z * np.sqrt(variance(draws)) / (value * (1 - value))
        bounds += list(special.expit(special.logit(value) + np.array([-reach, reach])))
    return around(value, *bounds)


def mean_of_folds(values: Sequence[float]) -> tuple[Estimate, float]:
    """The mean of a score from 0 to 1 with its t interval, and the standard deviation."""
    mean, deviation = float(np.mean(values)), float(np.std(values, ddof=1))
    reach = special.stdtrit(len(values) - 1, 1 - TAIL) * deviation / np.sqrt(len(values))
    return around(mean, max(mean - reach, 0), min(mean + reach, 1)), deviation
