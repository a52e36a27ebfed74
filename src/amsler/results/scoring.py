"""Scores one model on one split: as a whole, by fold, by eye and patient, and by subgroup."""

from dataclasses import replace

import pandas as pd

from amsler.data.samples import DESCRIBED
from amsler.names import NO_PATIENT, natural_sort_key
from amsler.outcomes import healthy_class
from amsler.results.pooling import pool
from amsler.results.predictions import RAW, Part
from amsler.results.schema import AcrossFolds, Group, SplitResult, Uncalibrated
from amsler.stats.intervals import mean_of_folds
from amsler.stats.resampling import Scored
from amsler.stats.scores import Scorer

GROUP_METRICS = ("accuracy", "balanced_accuracy", "auc", "f1", "sensitivity", "specificity")
CALIBRATION_METRICS = ("ece", "mce", "brier", "calibration_slope", "calibration_intercept")
MAX_SUBGROUPS = 30
MAX_VALUES_UNBINNED = 6


def score_part(part: Part, scorer: Scorer, in_detail: bool) -> SplitResult:
    """Score a split. `in_detail` adds curves, calibration before it was corrected, and every breakdown."""
    positive = None if part.positive is None else part.classes.index(part.positive)
    scorer = replace(scorer, positive=positive)
    result = _overall(part, scorer, curves=in_detail)
    if in_detail:
        result.uncalibrated = _uncalibrated(part, scorer)
        result.folds = _score_groups(part.rows["fold"], part.scored, scorer)
        result.across_folds = _across_folds(list(result.folds.values()))
        result.levels = _levels(part, scorer)
        result.subgroups = _subgroups(part, scorer)
    return result


def _overall(part: Part, scorer: Scorer, curves: bool) -> SplitResult:
    rows = part.rows
    classes = part.classes
    scores = scorer.score(part.scored, curves=curves)
    distinct = len(rows[["patient", "id"]].drop_duplicates()) if rows["fold"].any() else len(rows)
    return SplitResult(
        n=len(rows),
        patients=part.scored.patients,
        identified=not rows["patient"].str.startswith(NO_PATIENT).all(),
        distinct=distinct,
        support=dict(zip(classes, map(sum, scores.confusion), strict=True)),
        positive=part.positive,
        metrics=scores.metrics,
        per_class=dict(zip(classes, scores.classes, strict=True)),
        confusion=scores.confusion,
        curves={classes[index]: curve for index, curve in scores.curves.items()},
        decision_curves={classes[index]: curve for index, curve in scores.decisions.items()},
        reliability=scores.reliability,
        referral=scores.referral,
    )


def _uncalibrated(part: Part, scorer: Scorer) -> Uncalibrated | None:
    """The calibration of the raw probabilities, where the rows have them."""
    if RAW + part.trained[0] not in part.rows:
        return None
    scores = scorer.score(replace(part.scored, probabilities=part.probabilities(RAW)), curves=True)
    metrics = {name: estimate for name, estimate in scores.metrics.items() if name in CALIBRATION_METRICS}
    return Uncalibrated(metrics=metrics, reliability=scores.reliability)


def _across_folds(folds: list[Group]) -> dict[str, AcrossFolds]:
    """The mean and standard deviation of each metric that is defined in every fold."""
    summaries = {}
    for name in GROUP_METRICS:
        values = [fold.metrics[name].value for fold in folds if name in fold.metrics]
        defined = [value for value in values if value is not None]
        if folds and len(defined) == len(folds):
            mean, sd = mean_of_folds(defined)
            summaries[name] = AcrossFolds(mean=mean, sd=sd)
    return summaries


def _levels(part: Part, scorer: Scorer) -> dict[str, Group]:
    """Scores by eye and by patient, where they differ from those by row.

    Rows are pooled into visits, visits into eyes, and eyes into patients.
    """
    healthy = _healthy_index(part.classes, scorer.positive)
    hierarchy = ["patient", *(column for column in ("eye", "visit") if (part.rows[column] != "").all())]
    scored = part.scored
    units = part.rows[hierarchy]  # a row for each row of `scored`
    levels = {}
    for depth in range(len(hierarchy), 0, -1):
        keys = hierarchy[:depth]
        unit = units.groupby(keys, sort=False).ngroup().to_numpy()
        if unit.max() + 1 < len(unit):
            scored, rule = pool(scored, unit, scorer.positive, healthy)
            units = units.drop_duplicates(keys)
        level = keys[-1]
        if len(units) < len(part.rows) and level != "visit":
            levels[level] = _score_group(scored, scorer, rule)
    return levels


def _healthy_index(classes: list[str], positive: int | None) -> int | None:
    if positive is not None:
        return 1 - positive
    healthy = healthy_class(classes)
    return classes.index(healthy) if healthy else None


def _subgroups(part: Part, scorer: Scorer) -> dict[str, dict[str, Group]]:
    """Scores by site, and by the values of each described column."""
    described = [column for column in part.rows if column.startswith(DESCRIBED)]
    subgroups = {}
    for column in ("site", *described):
        values = part.rows[column] if column == "site" else _in_tertiles(part.rows[column])
        if groups := _score_groups(values, part.scored, scorer):
            subgroups[column.removeprefix(DESCRIBED)] = groups
    return subgroups


def _in_tertiles(values: pd.Series) -> pd.Series:
    """Replace a measurement, such as age, with the range of its tertile. Other columns are returned as they are."""
    numbers = pd.to_numeric(values, errors="coerce")
    is_filled = values != ""
    has_text = (numbers.isna() & is_filled).any()
    if has_text or numbers.nunique() <= MAX_VALUES_UNBINNED:
        return values
    tertile = (numbers > numbers.quantile(1 / 3)).astype(int) + (numbers > numbers.quantile(2 / 3))
    low = numbers.groupby(tertile).transform("min").map("{:g}".format)
    high = numbers.groupby(tertile).transform("max").map("{:g}".format)
    return (low + " to " + high).where(is_filled, "")


def _score_groups(values: pd.Series, scored: Scored, scorer: Scorer) -> dict[str, Group]:
    """Score the rows of each value apart, with the rarest values together. Empty if all rows have the same value."""
    commonest = values.value_counts().index[:MAX_SUBGROUPS]
    if len(commonest) < 2:
        return {}
    values = values.where(values.isin(commonest), "(others)").replace("", "(missing)")
    names = sorted(values.unique(), key=natural_sort_key)
    return {name: _score_group(scored[(values == name).to_numpy()], scorer) for name in names}


def _score_group(scored: Scored, scorer: Scorer, rule: str = "") -> Group:
    metrics = scorer.score(scored, calibrated=False).metrics
    reported = {name: metrics[name] for name in GROUP_METRICS if name in metrics}
    return Group(n=len(scored.truth), patients=scored.patients, metrics=reported, rule=rule)
