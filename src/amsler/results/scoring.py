"""Scores one model on one split: as a whole, by fold, by eye and patient, and by subgroup."""

from dataclasses import replace

import pandas as pd

from amsler.data.samples import DESCRIBED
from amsler.names import NO_PATIENT, natural
from amsler.outcomes import healthy_class
from amsler.results.pooling import pool
from amsler.results.predictions import RAW, Part
from amsler.results.schema import AcrossFolds, Group, SplitResult, Uncalibrated
from amsler.stats.intervals import mean_of_folds
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

GROUP_METRICS = ("accuracy", "balanced_accuracy", "auc", "f1", "sensitivity", "specificity")
CALIBRATION_METRICS = ("ece", "mce", "brier", "calibration_slope", "calibration_intercept")
MOST_SUBGROUPS = 30
MOST_VALUES_UNBINNED = 6


def score_part(part: Part, scorer: Scorer, in_detail: bool) -> SplitResult:
    scored, classes = part.scored, part.classes
    scorer = replace(scorer, positive=None if part.positive is None else classes.index(part.positive))
    scores = scorer.score(scored, curves=in_detail)
    result = SplitResult(
        n=len(scored.truth),
        patients=scored.patients,
        identified=not part.rows["patient"].str.startswith(NO_PATIENT).all(),
        distinct=len(part.rows[["patient", "id"]].drop_duplicates()) if part.rows["fold"].any() else len(scored.truth),
        support=dict(zip(classes, map(sum, scores.confusion), strict=True)),
        positive=part.positive,
        metrics=scores.metrics,
        per_class=dict(zip(classes, scores.classes, strict=True)),
        confusion=scores.confusion,
        curves={classes[k]: curve for k, curve in scores.curves.items()},
        decision_curves={classes[k]: curve for k, curve in scores.decisions.items()},
        reliability=scores.reliability,
        referral=scores.referral,
    )
    if not in_detail:
        return result
    if RAW + part.trained[0] in part.rows:
        before = scorer.score(replace(scored, probabilities=part.probabilities(RAW)), curves=True)
        metrics = {name: one for name, one in before.metrics.items() if name in CALIBRATION_METRICS}
        result.uncalibrated = Uncalibrated(metrics=metrics, reliability=before.reliability)
    result.folds = _by(part.rows["fold"], scored, scorer)
    for name in GROUP_METRICS if result.folds else ():
        values = [fold.metrics[name].value if name in fold.metrics else None for fold in result.folds.values()]
        if None not in values:
            mean, deviation = mean_of_folds([value or 0.0 for value in values])
            result.across_folds[name] = AcrossFolds(mean=mean, sd=deviation)
    result.levels = _levels(part, scorer)
    for column in ("site", *(name for name in part.rows if name.startswith(DESCRIBED))):
        if groups := _by(part.rows[column] if column == "site" else _binned(part.rows[column]), scored, scorer):
            result.subgroups[column.removeprefix(DESCRIBED)] = groups
    return result


def _group(scored: Scored, scorer: Scorer, rule: str = "") -> Group:
    metrics = scorer.score(scored, calibrated=False).metrics
    wanted = {name: metrics[name] for name in GROUP_METRICS if name in metrics}
    return Group(n=len(scored.truth), patients=scored.patients, metrics=wanted, rule=rule)


def _by(values: pd.Series, scored: Scored, scorer: Scorer) -> dict[str, Group]:
    commonest = values.value_counts().index[:MOST_SUBGROUPS]
    if len(commonest) < 2:
        return {}
    values = values.where(values.isin(commonest), "(others)").replace("", "(missing)")
    return {name: _group(scored[(values == name).to_numpy()], scorer) for name in sorted(values.unique(), key=natural)}


def _binned(values: pd.Series) -> pd.Series:
    """A measurement, such as age, in thirds."""
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.nunique() <= MOST_VALUES_UNBINNED or (numbers.isna() & (values != "")).any():
        return values
    third = (numbers > numbers.quantile(1 / 3)).astype(int) + (numbers > numbers.quantile(2 / 3))
    low, high = (numbers.groupby(third).transform(end).map("{:g}".format) for end in ("min", "max"))
    return (low + " to " + high).where(values != "", "")


def _levels(part: Part, scorer: Scorer) -> dict[str, Group]:
    """Rows become visits, visits eyes, and eyes patients. A level is scored where it joins any rows."""
    if scorer.positive is not None:
        healthy: int | None = 1 - scorer.positive
    else:
        healthy = part.classes.index(name) if (name := healthy_class(part.classes)) else None
    known = ["patient", *(name for name in ("eye", "visit") if (part.rows[name] != "").all())]
    scored, units, levels = part.scored, part.rows[known], {}
    for depth in range(len(known), 0, -1):
        unit = units.groupby(known[:depth], sort=False).ngroup().to_numpy()
        if unit.max() + 1 < len(unit):
            scored, rule = pool(scored, unit, scorer.positive, healthy)
            units = units.drop_duplicates(known[:depth])
        if len(units) < len(part.rows) and known[depth - 1] != "visit":
            levels[known[depth - 1]] = _group(scored, scorer, rule)
    return levels
