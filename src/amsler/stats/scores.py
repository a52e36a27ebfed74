"""Every metric of one set of rows, each with its interval, from one pass of the bootstrap."""

from dataclasses import dataclass, field

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.stats import benefit, calibration, comparison, ranking, referral
from amsler.stats.confusion_metrics import ABSENT, ONE_CLASS, Agreement, confusion, mean_over_classes, ratio
from amsler.stats.intervals import TAIL, Estimate, Z, around, logit, percentile, share
from amsler.stats.resampling import Scored, Statistic, resample

Metrics = dict[str, Estimate]
Curve = dict[str, list[float]]


@dataclass(frozen=True)
class Bin:
    count: int
    predicted: float
    observed: Estimate


@dataclass
class Scores:
    """Classes are known by position here."""

    metrics: Metrics
    classes: list[Metrics]
    confusion: list[list[int]]
    curves: dict[int, Curve] = field(default_factory=dict)
    decisions: dict[int, Curve] = field(default_factory=dict)
    reliability: list[Bin] = field(default_factory=list)
    referral: Curve = field(default_factory=dict)


@dataclass(frozen=True)
class Scorer:
    positive: int | None = None  # of two classes
    prevalence: float | None = None
    seed: int = 0
    jobs: int = 1

    def score(self, scored: Scored, *, calibrated: bool = True, curves: bool = False) -> Scores:
        """Without `calibrated`, only the metrics of calls and ranking."""
        present = np.unique(scored.truth).tolist()
        targets = present if self.positive is None else [self.positive]
        rankable = len(present) > 1
        statistics: dict[str, Statistic] = {"confusion": confusion(scored)}
        if rankable:
            statistics |= {f"ranking {k}": ranking.auc_and_average_precision(scored, k) for k in present}
        if calibrated:
            statistics["brier"] = calibration.squared_errors(scored)
            for form in ["top", *targets]:
                statistics[f"bins {form}"] = calibration.reliability(scored, *_forecast(scored, form))
        if curves:
            statistics["referral"] = referral.kept_accuracy(scored)
        if curves and rankable:
            prevalence = None if self.positive is None else self.prevalence
            statistics |= {f"benefit {k}": benefit.net_benefit(scored, k, prevalence) for k in targets}
        resampled = resample(list(statistics.values()), scored.patients, self.seed, self.jobs)
        draws = dict(zip(statistics, resampled, strict=True))

        agreement = Agreement(scored, draws["confusion"])
        classes = [agreement.of_class(k) | _ranking(scored, draws, [k]) for k in range(scored.classes)]
        metrics = agreement.overall() | _ranking(scored, draws, targets)
        if (k := self.positive) is not None:
            metrics |= classes[k] | {"sensitivity": classes[k]["recall"]}
            metrics |= agreement.at_prevalence(k, self.prevalence) if self.prevalence else {}
        if calibrated:
            metrics |= self._calibration(scored, draws, targets)
        scores = Scores(metrics, classes, draws["confusion"][..., 0].round().astype(int).tolist())
        if curves:
            metrics["auc_delong"] = _delong(scored)
            accuracy = [percentile(one, scored.patients, [0]) for one in draws["referral"][0]]
            scores.referral = {end: [getattr(one, end) for one in accuracy] for end in ("value", "low", "high")}
            scores.referral["referred"] = draws["referral"][1, :, 0].tolist()
            form = "top" if self.positive is None else self.positive
            scores.reliability = _bins(scored, draws[f"bins {form}"], *_forecast(scored, form))
            for k in targets if rankable else []:
                scores.curves[k] = ranking.curve(scored.truth == k, scored.probabilities[:, k])
                scores.decisions[k] = self._decision_curve(scored.truth == k, draws[f"benefit {k}"])
        return scores

    def _calibration(self, scored: Scored, draws: dict[str, Floats], targets: list[int]) -> Metrics:
        patients = scored.patients
        ece, mce = calibration.calibration_errors(draws["bins top"][None], patients)
        classwise = calibration.calibration_errors(np.stack([draws[f"bins {k}"] for k in targets]), patients)
        brier = draws["brier"].mean(0) if self.positive is None else draws["brier"][self.positive]
        metrics = {
            "ece": ece,
            "mce": mce,
            "ece_classwise": classwise[0],
            "mce_classwise": classwise[1],
            "brier": percentile(brier, patients, [(1 - 1 / scored.classes) / scored.classes]),
            "brier_summed": percentile(draws["brier"].sum(0), patients, [1 - 1 / scored.classes]),
        }
        if self.positive is not None:
            slope, intercept = calibration.slope_and_intercept(scored, self.positive)
            metrics |= {"calibration_slope": slope, "calibration_intercept": intercept}
        return metrics

    def _decision_curve(self, sick: Mask, draws: Floats) -> Curve:
        prevalence = self.prevalence if self.prevalence and self.positive is not None else sick.mean()
        low, high = np.quantile(draws[:, np.isfinite(draws).all(0)], [TAIL, 1 - TAIL], axis=1)
        points = {"threshold": benefit.THRESHOLDS, "net_benefit": draws[:, 0], "low": low, "high": high}
        points["treat_all"] = benefit.benefit_of_treating_all(prevalence)
        return {name: values.round(6).tolist() for name, values in points.items()}


def _forecast(scored: Scored, form: object) -> tuple[Floats, Mask]:
    """A probability and whether it came true: one class's, or for 'top' the likeliest class's."""
    if isinstance(form, int):
        return scored.probabilities[:, form], scored.truth == form
    return scored.probabilities.max(1), scored.probabilities.argmax(1) == scored.truth


def _ranking(scored: Scored, draws: dict[str, Floats], classes: list[int]) -> Metrics:
    if any(f"ranking {k}" not in draws for k in classes):
        reason = ONE_CLASS if np.ptp(scored.truth) == 0 else ABSENT
        return dict.fromkeys(("auc", "average_precision"), Estimate(reason=reason))
    auc, precision = (mean_over_classes(np.stack([draws[f"ranking {k}"][i] for k in classes])) for i in (0, 1))
    masks = [scored.truth == k for k in classes]
    fewest = min(scored.patients_among(rows) for mask in masks for rows in (mask, ~mask)) * len(classes)
    by_chance = float(np.mean(masks))
    return {"auc": logit(auc, fewest), "average_precision": percentile(precision, fewest, [by_chance, 1])}


def _delong(scored: Scored) -> Estimate:
    if not (curves := comparison.class_placements(scored)):
        return Estimate(reason="fewer than two classes have two patients")
    auc, variance = comparison.mean_auc(curves)
    if variance < 1e-15:
        return Estimate(reason="DeLong's variance is zero here; use the bootstrap interval")
    return around(auc, *np.clip(auc + Z * np.sqrt(variance) * np.array([-1, 1]), 0, 1))


def _bins(scored: Scored, draws: Floats, probability: Floats, outcome: Mask) -> list[Bin]:
    (rows, outcomes, expected), bins = draws, calibration.bin_of(probability)
    return [
        Bin(
            round(rows[b, 0]),
            float(expected[b, 0] / rows[b, 0]),
            share(ratio(outcomes[b], rows[b]), scored, bins == b, outcome),
        )
        for b in np.flatnonzero(rows[:, 0])
    ]
