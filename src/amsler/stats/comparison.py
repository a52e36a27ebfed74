"""DeLong's method for AUCs, in Obuchowski's form for clustered rows, and tests of differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from amsler.arrays import Floats, Ints, Mask
from amsler.stats.intervals import Estimate, Z, design_effect, small_sample_bounds, spanning
from amsler.stats.resampling import Scored

NEGLIGIBLE = 1e-12  # anything smaller is rounding error


@dataclass(frozen=True)
class Difference:
    """A difference between two values, and the test of whether it is 0."""

    estimate: Estimate
    statistic: float
    p: float  # two-sided


@dataclass(frozen=True)
class Placements:
    """An AUC, and each patient's influence on it.

    A row's placement is the share of the other class's rows that it is correctly ordered against.
    The AUC is the mean placement of either class.
    """

    auc: float
    positive: Floats  # (patients,): their positive rows' summed deviations from the AUC, over all positive rows
    negative: Floats  # the same for negative rows
    positive_patients: int
    negative_patients: int


def placements(positive: Mask, score: Floats, patient: Ints) -> Placements:
    """The AUC of `score` for telling the `positive` rows from the rest. All three arrays are (rows,)."""
    negative = ~positive
    of_positives = _share_below(score[positive], score[negative])
    of_negatives = 1 - _share_below(score[negative], score[positive])
    auc = float(of_positives.mean())
    patients = patient.max() + 1
    return Placements(
        auc=auc,
        positive=np.bincount(patient[positive], weights=of_positives - auc, minlength=patients) / len(of_positives),
        negative=np.bincount(patient[negative], weights=of_negatives - auc, minlength=patients) / len(of_negatives),
        positive_patients=len(np.unique(patient[positive])),
        negative_patients=len(np.unique(patient[negative])),
    )


def _share_below(scores: Floats, others: Floats) -> Floats:
    """For each score, the share of `others` that are lower. A tie counts half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / (2 * len(others))


def covariance(curves: Sequence[Placements]) -> Floats:
    """The covariance of AUCs on the same rows (Obuchowski 1997). With one row a patient it is DeLong's (1988)."""
    positive = np.stack([curve.positive for curve in curves])  # (curves, patients)
    negative = np.stack([curve.negative for curve in curves])
    between_classes = _bessel_correction(positive.shape[1]) * positive @ negative.T
    positive *= np.sqrt([[_bessel_correction(curve.positive_patients)] for curve in curves])
    negative *= np.sqrt([[_bessel_correction(curve.negative_patients)] for curve in curves])
    return positive @ positive.T + negative @ negative.T + between_classes + between_classes.T


def _bessel_correction(patients: int) -> float:
    """The factor that makes a variance over this many patients unbiased."""
    return patients / max(patients - 1, 1)


def class_placements(scored: Scored) -> list[Placements]:
    """The placements of each present class against the rest. Empty unless two classes have two patients each."""
    present = np.unique(scored.truth)
    large_enough = [k for k in present if scored.patients_among(scored.truth == k) > 1]
    if len(large_enough) < 2:
        return []
    return [placements(scored.truth == k, scored.probabilities[:, k], scored.patient) for k in present]


def mean_auc(curves: Sequence[Placements], minus: Sequence[Placements] = ()) -> tuple[float, float]:
    """The mean AUC and its variance. With `minus`, the difference from as many other curves on the same rows."""
    all_curves = [*curves, *minus]
    contrast = np.repeat([1, -1], [len(curves), len(minus)]) / len(curves)
    value = float(contrast @ [curve.auc for curve in all_curves])
    variance = float(contrast @ covariance(all_curves) @ contrast)
    return value, max(variance, 0.0)


def accuracy_difference(first: Scored, second: Scored) -> Difference:
    """McNemar's test of two models on the same rows. Each patient's disagreements are summed, so they count once."""
    rows = len(first.truth)
    gain_by_row = first.correct.astype(float) - second.correct
    gain_by_patient = np.bincount(first.patient, weights=gain_by_row)
    test = difference(gain_by_patient.sum() / rows, (gain_by_patient**2).sum() / rows**2)
    return replace(test, estimate=_widen_for_small_sample(test.estimate, first.patients))


def balanced_accuracy_difference(first: Scored, second: Scored) -> Difference:
    """Compare two independent sets of rows that have the same classes.

    The test uses the variance that the sets would have if their recalls were equal.
    """
    sides = [_ClassRecalls(first), _ClassRecalls(second)]
    patients = np.sum([side.patients for side in sides], axis=0)
    correct_patients = np.sum([side.recall * side.patients for side in sides], axis=0)
    # One right and one wrong patient are added, since a few who are all missed do not show that a recall is surely 0.
    pooled_recall = (correct_patients + 1) / (patients + 2)
    summaries = [(side.balanced_accuracy, side.variance(pooled_recall), side.scored.patients) for side in sides]
    test = unpaired_difference(*summaries)

    # If the sets do differ, the variance at their own recalls may be larger, and the interval must allow for it.
    variance = sum(max(side.variance(pooled_recall), side.variance(side.recall)) for side in sides)
    estimate = difference(sides[0].balanced_accuracy - sides[1].balanced_accuracy, variance).estimate
    return replace(test, estimate=_widen_for_small_sample(estimate, min(first.patients, second.patients)))


def _widen_for_small_sample(estimate: Estimate, patients: int) -> Estimate:
    """Where nothing varied, as between two perfect scores, the variance alone would give an interval of no width."""
    value = estimate.value or 0.0
    bounds = small_sample_bounds(value, patients, [-1, 1])
    return spanning(value, estimate.low or 0.0, estimate.high or 0.0, *bounds)


class _ClassRecalls:
    """The recall, rows and patients of each class that is present in a set of rows."""

    def __init__(self, scored: Scored) -> None:
        self.scored = scored
        _, self.class_of_row, self.rows = np.unique(scored.truth, return_inverse=True, return_counts=True)
        self.patients = np.array([scored.patients_among(self.class_of_row == k) for k in range(len(self.rows))])
        self.recall = np.bincount(self.class_of_row, weights=scored.correct) / self.rows
        self.balanced_accuracy = self.recall.mean()

    def variance(self, true_recall: Floats) -> float:
        """The variance of the balanced accuracy if the classes had these recalls."""
        return self._design_effect() * self._binomial_variance(true_recall) / len(self.rows) ** 2

    def _binomial_variance(self, recall: Floats) -> float:
        """The variance of the summed recalls if all rows were independent."""
        return (recall * (1 - recall) / self.rows).sum()

    def _design_effect(self) -> float:
        correct = self.scored.correct
        class_weights = np.sqrt([_bessel_correction(patients) for patients in self.patients]) / self.rows
        influence = (correct - self.recall[self.class_of_row]) * class_weights[self.class_of_row]
        observed_variance = (np.bincount(self.scored.patient, weights=influence) ** 2).sum()
        independent_variance = self._binomial_variance(self.recall)
        return design_effect(observed_variance, independent_variance, self.scored, np.ones_like(correct), correct)


def difference(value: float, variance: float, freedom: float = np.inf) -> Difference:
    """Test a value against 0: a t test with these degrees of freedom, by default a z test. The interval is normal."""
    if abs(value) < NEGLIGIBLE:
        value = 0.0
    standard_error = max(float(np.sqrt(variance)), NEGLIGIBLE)
    statistic = float(value / standard_error)
    p = 2 * float(special.stdtr(freedom, -abs(statistic)))
    margin = Z * standard_error
    return Difference(spanning(value, value - margin, value + margin), statistic, p)


def unpaired_difference(first: tuple[float, float, int], second: tuple[float, float, int]) -> Difference:
    """Welch's test of two independent estimates, each given as (value, variance, patients)."""
    first_value, first_variance, first_patients = first
    second_value, second_variance, second_patients = second
    variance = first_variance + second_variance
    # The Welch-Satterthwaite degrees of freedom.
    denominator = first_variance**2 / max(first_patients - 1, 1) + second_variance**2 / max(second_patients - 1, 1)
    freedom = variance**2 / denominator if denominator else np.inf
    return difference(first_value - second_value, variance, freedom)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p values, which keep the chance of any false claim among all the tests at the stated level."""
    order = np.argsort(p_values)
    remaining_tests = np.arange(len(order), 0, -1)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * remaining_tests)
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()
