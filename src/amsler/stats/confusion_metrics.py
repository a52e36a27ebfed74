"""Metrics of the predicted classes, from the confusion matrix."""

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.stats.intervals import Estimate, percentile, proportion_interval
from amsler.stats.resampling import Scored, Statistic

ABSENT = "no sample has this class"
ONE_CLASS = "only one class is present"


def confusion(scored: Scored) -> Statistic:
    """The confusion matrix, as (true classes, predicted classes, resamples)."""
    classes = scored.classes
    tally = scored.tally(scored.truth * classes + scored.predicted, classes**2)
    return lambda weights: tally(weights).reshape(classes, classes, -1)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, or NaN where the denominator is 0."""
    undefined = np.full(np.broadcast(numerator, denominator).shape, np.nan)
    return np.divide(numerator, denominator, out=undefined, where=denominator != 0)


def mean_over_classes(draws: Floats) -> Floats:
    """The macro average of (classes, draws). A resample that lacks a class takes that class's observed value."""
    observed = draws[:, :1]
    return np.where(np.isnan(draws), observed, draws).mean(0)


class ConfusionMetrics:
    """Metrics with their intervals, from the draws of `confusion`. Its arrays are (classes, draws) unless noted."""

    def __init__(self, scored: Scored, counts: Floats) -> None:
        self.scored = scored
        self.total = counts.sum((0, 1))  # (draws,)
        self.actual = counts.sum(1)
        self.predicted = counts.sum(0)
        self.true_positives = np.einsum("kkb->kb", counts)
        self.true_negatives = self.total - self.actual - self.predicted + self.true_positives
        self.present_classes = np.flatnonzero(self.actual[:, 0])  # (present,)

        self.recall = ratio(self.true_positives, self.actual)
        self.precision = ratio(self.true_positives, self.predicted)
        self.f1 = ratio(2 * self.true_positives, self.actual + self.predicted)
        self.specificity = ratio(self.true_negatives, self.total - self.actual)
        self.npv = ratio(self.true_negatives, self.total - self.predicted)

    def of_class(self, k: int) -> dict[str, Estimate]:
        """The metrics of class `k` against the rest."""
        actual = self.scored.truth == k
        predicted = self.scored.predicted == k

        def proportion(draws: Floats, among: Mask, reason_if_empty: str) -> Estimate:
            if not among.any():
                return Estimate(reason=reason_if_empty)
            return proportion_interval(draws, self.scored, among, success=actual == predicted)

        if actual.any():
            f1 = percentile(self.f1[k], self.scored.patients_among(actual | predicted), [0, 1])
        else:
            f1 = Estimate(reason=ABSENT)
        return {
            "precision": proportion(self.precision[k], predicted, "the model never called this class"),
            "recall": proportion(self.recall[k], actual, ABSENT),
            "specificity": proportion(self.specificity[k], ~actual, "every sample has this class"),
            "npv": proportion(self.npv[k], ~predicted, "every call was this class"),
            "f1": f1,
        }

    def overall(self) -> dict[str, Estimate]:
        """The metrics of all classes together. Precision, recall and F1 are means over the classes present."""
        correct = self.scored.correct
        accuracy = self.true_positives.sum(0) / self.total
        metrics = {
            "accuracy": proportion_interval(accuracy, self.scored, np.ones_like(correct), correct),
            "precision": self._macro_average(self.precision),
            "recall": self._macro_average(self.recall),
            "f1": self._macro_average(self.f1),
        }
        if len(self.present_classes) < 2:
            return metrics | dict.fromkeys(("balanced_accuracy", "kappa", "mcc"), Estimate(reason=ONE_CLASS))
        kappa, mcc = self._kappa_and_mcc()
        return metrics | {"balanced_accuracy": metrics["recall"], "kappa": kappa, "mcc": mcc}

    def at_prevalence(self, k: int, prevalence: float) -> dict[str, Estimate]:
        """Predictive values in a clinic where class `k` has this prevalence. For two classes only."""
        true_positives = self.recall[k] * prevalence
        true_negatives = self.specificity[k] * (1 - prevalence)
        ppv = ratio(true_positives, true_positives + 1 - prevalence - true_negatives)
        npv = ratio(true_negatives, true_negatives + prevalence - true_positives)

        def estimate(draws: Floats) -> Estimate:
            if np.isnan(draws[0]):
                return Estimate(reason="a class is absent or was never called")
            return percentile(draws, self._patients_in_smallest_class(), [0, 1])

        return {"ppv_at_prevalence": estimate(ppv), "npv_at_prevalence": estimate(npv)}

    def _macro_average(self, draws: Floats) -> Estimate:
        draws = draws[self.present_classes]
        if np.isnan(draws[:, 0]).any():
            return Estimate(reason="the model never called one of the classes")
        patients = self._patients_in_smallest_class() * len(self.present_classes)
        return percentile(mean_over_classes(draws), patients, [0, 1])

    def _kappa_and_mcc(self) -> tuple[Estimate, Estimate]:
        """Cohen's kappa and Matthews' correlation, which scale the same agreement beyond chance in two ways."""
        patients = self.scored.patients
        pairs = self.total**2
        by_chance = (self.actual * self.predicted).sum(0)
        beyond_chance = self.true_positives.sum(0) * self.total - by_chance
        kappa = percentile(ratio(beyond_chance, pairs - by_chance), patients, [-1, 1])

        actual_variance = pairs - (self.actual**2).sum(0)
        predicted_variance = pairs - (self.predicted**2).sum(0)
        mcc = ratio(beyond_chance, np.sqrt(actual_variance * predicted_variance))
        if np.isnan(mcc[0]):
            return kappa, Estimate(reason="the model called only one class")
        return kappa, percentile(mcc, patients, [-1, 1])

    def _patients_in_smallest_class(self) -> int:
        return min(self.scored.patients_among(self.scored.truth == k) for k in self.present_classes)
