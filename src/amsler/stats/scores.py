"""Every metric of one set of rows, each with its interval, from one pass of the bootstrap."""

from dataclasses import dataclass, field

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.stats import benefit, calibration, comparison, ranking, referral
from amsler.stats.confusion_metrics import ABSENT, ONE_CLASS, ConfusionMetrics, confusion, mean_over_classes, ratio
from amsler.stats.intervals import TAIL, Estimate, Z, auc_interval, percentile, proportion_interval, spanning
from amsler.stats.resampling import Scored, Statistic, resample

Metrics = dict[str, Estimate]
Curve = dict[str, list[float]]
Draws = dict[str, Floats]  # each statistic by name, as (..., 1 + resamples)

LIKELIEST = "likeliest"  # in place of a class: whichever class has the highest probability in each row
MIN_DELONG_VARIANCE = 1e-15  # anything smaller is rounding error


@dataclass(frozen=True)
class Bin:
    """One point of a reliability curve."""

    count: int
    predicted: float  # the rows' mean probability
    observed: Estimate  # the share of the rows that had the outcome


@dataclass
class Scores:
    """The metrics and curves of one set of rows. A class is known by its position, not its name."""

    metrics: Metrics
    classes: list[Metrics]
    confusion: list[list[int]]
    curves: dict[int, Curve] = field(default_factory=dict)  # ROC and precision-recall
    decisions: dict[int, Curve] = field(default_factory=dict)  # net benefit
    reliability: list[Bin] = field(default_factory=list)
    referral: Curve = field(default_factory=dict)


@dataclass(frozen=True)
class Scorer:
    """Scores predictions. With a `positive` class the overall metrics are that class's, else means over the classes."""

    positive: int | None = None  # of two classes
    prevalence: float | None = None  # of the positive class, in the clinic where the model would be used
    seed: int = 0
    jobs: int = 1

    def score(self, scored: Scored, *, calibrated: bool = True, curves: bool = False) -> Scores:
        """The metrics of the predicted classes and of the ranking.

        `calibrated` adds the metrics of calibration. `curves`, which needs `calibrated`, adds the curves
        and DeLong's interval.
        """
        present = np.unique(scored.truth).tolist()
        targets = present if self.positive is None else [self.positive]  # the classes that overall metrics are of
        statistics = self._statistics(scored, present, targets, calibrated, curves)
        resampled = resample(list(statistics.values()), scored.patients, self.seed, self.jobs)
        draws = dict(zip(statistics, resampled, strict=True))

        scores = self._discrimination_scores(scored, draws, targets)
        if calibrated:
            scores.metrics |= self._calibration_metrics(scored, draws, targets)
        if curves:
            scores.metrics["auc_delong"] = _delong_auc(scored)
            scores.referral = _referral_curve(draws["referral"], scored.patients)
            scores.reliability = _reliability_curve(scored, draws, self.positive)
        if curves and len(present) > 1:
            for k in targets:
                is_class = scored.truth == k
                scores.curves[k] = ranking.curve(is_class, scored.probabilities[:, k])
                scores.decisions[k] = self._decision_curve(is_class, draws[f"benefit {k}"])
        return scores

    @property
    def _clinic_prevalence(self) -> float | None:
        """A prevalence means nothing without a positive class."""
        return None if self.positive is None else self.prevalence

    def _statistics(
        self, scored: Scored, present: list[int], targets: list[int], calibrated: bool, curves: bool
    ) -> dict[str, Statistic]:
        """Everything that must be resampled, by name."""
        statistics = {"confusion": confusion(scored)}
        if len(present) > 1:
            for k in present:
                statistics[f"ranking {k}"] = ranking.auc_and_average_precision(scored, k)
        if calibrated:
            statistics["brier"] = calibration.brier_scores(scored)
            reliability_targets: list[int | str] = [LIKELIEST, *targets]
            for target in reliability_targets:
                probability, outcome = _probability_and_outcome(scored, target)
                statistics[f"reliability {target}"] = calibration.reliability(scored, probability, outcome)
        if curves:
            statistics["referral"] = referral.kept_accuracy(scored)
        if curves and len(present) > 1:
            for k in targets:
                statistics[f"benefit {k}"] = benefit.net_benefit(scored, k, self._clinic_prevalence)
        return statistics

    def _discrimination_scores(self, scored: Scored, draws: Draws, targets: list[int]) -> Scores:
        """The metrics of the predicted classes and of the ranking, overall and for each class."""
        from_confusion = ConfusionMetrics(scored, draws["confusion"])
        classes = [from_confusion.of_class(k) | _ranking_metrics(scored, draws, [k]) for k in range(scored.classes)]
        metrics = from_confusion.overall() | _ranking_metrics(scored, draws, targets)
        if self.positive is not None:
            metrics |= classes[self.positive]
            metrics["sensitivity"] = metrics["recall"]
            if self.prevalence:
                metrics |= from_confusion.at_prevalence(self.positive, self.prevalence)
        observed_confusion = draws["confusion"][..., 0].round().astype(int)
        return Scores(metrics, classes, observed_confusion.tolist())

    def _calibration_metrics(self, scored: Scored, draws: Draws, targets: list[int]) -> Metrics:
        patients = scored.patients
        ece, mce = calibration.calibration_errors(draws[f"reliability {LIKELIEST}"][None], patients)
        class_bins = np.stack([draws[f"reliability {k}"] for k in targets])
        ece_classwise, mce_classwise = calibration.calibration_errors(class_bins, patients)
        brier = draws["brier"].mean(0) if self.positive is None else draws["brier"][self.positive]
        summed_brier_by_chance = 1 - 1 / scored.classes  # of giving every class the same probability
        metrics = {
            "ece": ece,
            "mce": mce,
            "ece_classwise": ece_classwise,
            "mce_classwise": mce_classwise,
            "brier": percentile(brier, patients, [summed_brier_by_chance / scored.classes]),
            "brier_summed": percentile(draws["brier"].sum(0), patients, [summed_brier_by_chance]),
        }
        if self.positive is not None:
            slope, intercept = calibration.slope_and_intercept(scored, self.positive)
            metrics |= {"calibration_slope": slope, "calibration_intercept": intercept}
        return metrics

    def _decision_curve(self, is_class: Mask, draws: Floats) -> Curve:
        """From one class's draws of net benefit, which are (thresholds, draws)."""
        defined = np.isfinite(draws).all(0)
        low, high = np.quantile(draws[:, defined], [TAIL, 1 - TAIL], axis=1)
        points = {
            "threshold": benefit.THRESHOLDS,
            "net_benefit": draws[:, 0],
            "low": low,
            "high": high,
            "treat_all": benefit.benefit_of_treating_all(self._clinic_prevalence or is_class.mean()),
        }
        return {name: values.round(6).tolist() for name, values in points.items()}


def _probability_and_outcome(scored: Scored, k: int | str) -> tuple[Floats, Mask]:
    """Each row's probability of class `k`, or of its `LIKELIEST` class, and whether that class is the true one."""
    if isinstance(k, str):
        return scored.probabilities.max(1), scored.probabilities.argmax(1) == scored.truth
    return scored.probabilities[:, k], scored.truth == k


def _ranking_metrics(scored: Scored, draws: Draws, classes: list[int]) -> Metrics:
    """The AUC and the average precision, as means over these classes, each against the rest."""
    if any(f"ranking {k}" not in draws for k in classes):
        reason = ONE_CLASS if np.ptp(scored.truth) == 0 else ABSENT
        return dict.fromkeys(("auc", "average_precision"), Estimate(reason=reason))
    aucs, precisions = np.stack([draws[f"ranking {k}"] for k in classes], axis=1)  # each (classes, draws)
    masks = [scored.truth == k for k in classes]
    smallest_side = min(min(scored.patients_among(mask), scored.patients_among(~mask)) for mask in masks)
    patients = smallest_side * len(classes)
    precision_by_chance = float(np.mean(masks))
    return {
        "auc": auc_interval(mean_over_classes(aucs), patients),
        "average_precision": percentile(mean_over_classes(precisions), patients, [precision_by_chance, 1]),
    }


def _delong_auc(scored: Scored) -> Estimate:
    curves = comparison.class_placements(scored)
    if not curves:
        return Estimate(reason="fewer than two classes have two patients")
    auc, variance = comparison.mean_auc(curves)
    if variance < MIN_DELONG_VARIANCE:
        return Estimate(reason="DeLong's variance is zero here; use the bootstrap interval")
    margin = Z * np.sqrt(variance)
    return spanning(auc, *np.clip([auc - margin, auc + margin], 0, 1))


def _referral_curve(draws: Floats, patients: int) -> Curve:
    """From the draws of `referral.kept_accuracy`."""
    accuracies, referred = draws
    estimates = [percentile(accuracy, patients, [0]) for accuracy in accuracies]
    curve = {name: [getattr(estimate, name) for estimate in estimates] for name in ("value", "low", "high")}
    curve["referred"] = referred[:, 0].tolist()
    return curve


def _reliability_curve(scored: Scored, draws: Draws, positive: int | None) -> list[Bin]:
    """The bins that hold any rows, by the positive class's probability, or without one by the likeliest class's."""
    target = LIKELIEST if positive is None else positive
    rows, observed, expected = draws[f"reliability {target}"]
    probability, outcome = _probability_and_outcome(scored, target)
    bin_of_row = calibration.bin_of(probability)
    curve = []
    for index in np.flatnonzero(rows[:, 0]):
        count = rows[index, 0]
        frequency = proportion_interval(ratio(observed[index], rows[index]), scored, bin_of_row == index, outcome)
        curve.append(Bin(round(count), float(expected[index, 0] / count), frequency))
    return curve
