"""DeLong's method for AUCs, in Obuchowski's form for clustered rows, and tests of differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints, Mask
from amsler.stats.intervals import Estimate, Z, around, design_effect, unseen
from amsler.stats.resampling import Scored


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    statistic: float
    p: float  # two-sided


@dataclass(frozen=True)
class Placements:
    """An AUC, and how far each patient's positive and negative rows pull it."""

    auc: float
    positive: Floats
    negative: Floats
    positive_patients: int
    negative_patients: int


def placements(positive: Mask, score: Floats, patient: Ints) -> Placements:
    def beaten(these: Floats, others: Floats) -> Floats:
        ordered = np.sort(others)
        return (ordered.searchsorted(these, "left") + ordered.searchsorted(these, "right")) / (2 * len(others))

    high, low = beaten(score[positive], score[~positive]), 1 - beaten(score[~positive], score[positive])
    auc, patients = float(high.mean()), patient.max() + 1
    return Placements(
        auc,
        np.bincount(patient[positive], high - auc, patients) / len(high),
        np.bincount(patient[~positive], low - auc, patients) / len(low),
        len(np.unique(patient[positive])),
        len(np.unique(patient[~positive])),
    )


def covariance(curves: Sequence[Placements]) -> Floats:
    """Obuchowski 1997. With one row a patient this is DeLong's 1988 covariance."""

    def unbiased(patients: int) -> float:
        return patients / max(patients - 1, 1)

    high, low = np.stack([one.positive for one in curves]), np.stack([one.negative for one in curves])
    across = unbiased(high.shape[1]) * high @ low.T
    high = high * np.sqrt([[unbiased(one.positive_patients)] for one in curves])
    low = low * np.sqrt([[unbiased(one.negative_patients)] for one in curves])
    return high @ high.T + low @ low.T + across + across.T


def class_placements(scored: Scored) -> list[Placements]:
    """Each class against the rest. Empty unless two classes have two patients each."""
    present = np.unique(scored.truth)
    if sum(scored.patients_among(scored.truth == k) > 1 for k in present) < 2:
        return []
    return [placements(scored.truth == k, scored.probabilities[:, k], scored.patient) for k in present]


def mean_auc(curves: Sequence[Placements], minus: Sequence[Placements] = ()) -> tuple[float, float]:
    """The mean AUC, less that of other curves on the same rows, and its variance."""
    weights = np.array([1] * len(curves) + [-1] * len(minus)) / len(curves)
    both = [*curves, *minus]
    return float(weights @ [one.auc for one in both]), max(float(weights @ covariance(both) @ weights), 0.0)


def accuracy_difference(first: Scored, second: Scored) -> Difference:
    """McNemar's test with each patient's disagreements summed, so that their rows count once."""
    gains = np.bincount(first.patient, (first.predicted == first.truth) * 1.0 - (second.predicted == second.truth))
    test = difference(gains.sum() / len(first.truth), (gains**2).sum() / len(first.truth) ** 2)
    return replace(test, estimate=_never_certain(test.estimate, first.patients))


def balanced_accuracy_difference(first: Scored, second: Scored) -> Difference:
    """Between two sets of rows with the same classes, by the variance they would have if they were alike."""
    sides = [_Recalls(first), _Recalls(second)]
    # With a right and a wrong patient added, since a few who are all missed do not show that a recall is surely 0.
    right = np.sum([side.recall * side.patients for side in sides], axis=0)
    alike = (right + 1) / (np.sum([side.patients for side in sides], axis=0) + 2)
    one, other = ((side.recall.mean(), side.variance(alike), side.scored.patients) for side in sides)
    test = unpaired_difference(one, other)
    # That variance suits the test. Once the two do differ, their own may be larger, and the interval must allow for it.
    variance = sum(max(side.variance(alike), side.variance(side.recall)) for side in sides)
    return replace(
        test, estimate=_never_certain(difference(one[0] - other[0], variance).estimate, min(one[2], other[2]))
    )


def _never_certain(change: Estimate, patients: int) -> Estimate:
    """Where nothing varied, as between two perfect scores, the variance alone would give an interval of no width."""
    value = change.value or 0.0
    return around(value, change.low or 0.0, change.high or 0.0, *unseen(value, patients, [-1, 1]))


class _Recalls:
    def __init__(self, scored: Scored) -> None:
        self.scored, self.right = scored, scored.truth == scored.predicted
        _, self.label, self.rows = np.unique(scored.truth, return_inverse=True, return_counts=True)
        self.recall = np.bincount(self.label, self.right) / self.rows
        self.patients = np.array([scored.patients_among(self.label == k) for k in range(len(self.rows))])

    def variance(self, recall: Floats) -> float:
        unbiased = np.sqrt(self.patients / np.maximum(self.patients - 1, 1))
        pulls = (self.right - self.recall[self.label]) * (unbiased / self.rows)[self.label]
        observed = (np.bincount(self.scored.patient, pulls) ** 2).sum()
        own, assumed = ((r * (1 - r) / self.rows).sum() for r in (self.recall, recall))
        effect = design_effect(observed, own, self.scored, np.ones_like(self.right), self.right)
        return effect * assumed / len(self.rows) ** 2


def difference(value: float, variance: float, freedom: float = np.inf) -> Difference:
    value = 0.0 if abs(value) < 1e-12 else value
    error = max(float(np.sqrt(variance)), 1e-12)
    statistic = float(value / error)
    p = 2 * float(special.stdtr(freedom, -abs(statistic)))
    return Difference(around(value, value - Z * error, value + Z * error), statistic, p)


def unpaired_difference(first: tuple[float, float, int], second: tuple[float, float, int]) -> Difference:
    """Welch's test of two independent (value, variance, patients)."""
    total = first[1] + second[1]
    spread = sum(variance**2 / max(patients - 1, 1) for _, variance, patients in (first, second))
    return difference(first[0] - second[0], total, total**2 / spread if spread else np.inf)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust so that the chance of any false claim among all the tests stays at the stated level."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()
