"""Metrics of the calls a model makes, from the confusion matrix."""

import numpy as np

from amsler.arrays import Floats
from amsler.stats.intervals import Estimate, percentile, share
from amsler.stats.resampling import Scored, Statistic

ABSENT = "no sample has this class"
NEVER_CALLED = "the model never called this class"
ONE_CLASS = "only one class is present"


def confusion(scored: Scored) -> Statistic:
    """Counts as (truth, called, resamples)."""
    classes = scored.classes
    tally = scored.tally(scored.truth * classes + scored.predicted, classes**2)
    return lambda weights: tally(weights).reshape(classes, classes, -1)


def ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom != 0)


def mean_over_classes(draws: Floats) -> Floats:
    """A resample that happens to lack a class takes that class's observed value."""
    return np.where(np.isnan(draws), draws[:, :1], draws).mean(0)


class Agreement:
    def __init__(self, scored: Scored, counts: Floats) -> None:
        self.scored = scored
        self.right = scored.truth == scored.predicted
        self.hits = np.einsum("kkb->kb", counts)
        self.actual, self.predicted, self.total = counts.sum(1), counts.sum(0), counts.sum((0, 1))
        self.present = np.flatnonzero(self.actual[:, 0])
        self.recall = ratio(self.hits, self.actual)
        self.precision = ratio(self.hits, self.predicted)
        self.f1 = ratio(2 * self.hits, self.actual + self.predicted)
        self.rejections = self.total - self.actual - self.predicted + self.hits
        self.specificity = ratio(self.rejections, self.total - self.actual)

    def of_class(self, k: int) -> dict[str, Estimate]:
        scored = self.scored
        actual, called = scored.truth == k, scored.predicted == k
        shares = {
            "precision": (self.precision[k], called, NEVER_CALLED),
            "recall": (self.recall[k], actual, ABSENT),
            "specificity": (self.specificity[k], ~actual, "every sample has this class"),
            "npv": (ratio(self.rejections[k], self.total - self.predicted[k]), ~called, "every call was this class"),
        }
        metrics = {
            name: share(draws, scored, among, actual == called) if among.any() else Estimate(reason=reason)
            for name, (draws, among, reason) in shares.items()
        }
        if not actual.any():
            return metrics | {"f1": Estimate(reason=ABSENT)}
        return metrics | {"f1": percentile(self.f1[k], scored.patients_among(actual | called), [0, 1])}

    def overall(self) -> dict[str, Estimate]:
        """Means are over the classes present."""
        scored, everyone = self.scored, np.ones_like(self.right)
        metrics = {"accuracy": share(self.hits.sum(0) / self.total, scored, everyone, self.right)}
        fewest = min(scored.patients_among(scored.truth == k) for k in self.present)
        for name, draws in (("precision", self.precision), ("recall", self.recall), ("f1", self.f1)):
            if np.isnan(draws[self.present, 0]).any():
                metrics[name] = Estimate(reason="the model never called one of the classes")
            else:
                metrics[name] = percentile(mean_over_classes(draws[self.present]), fewest * len(self.present), [0, 1])
        if len(self.present) < 2:
            return metrics | dict.fromkeys(("balanced_accuracy", "kappa", "mcc"), Estimate(reason=ONE_CLASS))

        by_chance, square = (self.actual * self.predicted).sum(0), self.total**2
        beyond_chance = self.hits.sum(0) * self.total - by_chance
        mcc = ratio(beyond_chance, np.sqrt((square - (self.actual**2).sum(0)) * (square - (self.predicted**2).sum(0))))
        return metrics | {
            "balanced_accuracy": metrics["recall"],
            "kappa": percentile(ratio(beyond_chance, square - by_chance), scored.patients, [-1, 1]),
            "mcc": Estimate(reason="the model called only one class")
            if np.isnan(mcc[0])
            else percentile(mcc, scored.patients, [-1, 1]),
        }

    def at_prevalence(self, k: int, prevalence: float) -> dict[str, Estimate]:
        """Predictive values in a clinic where class `k` has this prevalence."""
        sick, well = self.recall[k] * prevalence, self.specificity[k] * (1 - prevalence)
        values = {
            "ppv_at_prevalence": ratio(sick, sick + 1 - prevalence - well),
            "npv_at_prevalence": ratio(well, well + prevalence - sick),
        }
        return {
            name: Estimate(reason="a class is absent or was never called")
            if np.isnan(draws[0])
            else percentile(draws, min(self.scored.patients_among(self.scored.truth == c) for c in (0, 1)), [0, 1])
            for name, draws in values.items()
        }
