"""Paired tests between models that predicted the same samples."""

from itertools import combinations

import numpy as np
import pandas as pd

from amsler.results.predictions import BEST_PER_FOLD, Part, Predictions
from amsler.results.schema import Comparison
from amsler.stats import comparison
from amsler.stats.comparison import Difference

SAMPLE_KEYS = ["id", "patient", "label"]
MIN_SHARED = 0.9  # of the smaller set of rows, for two models to count as tested on the same samples


def compare_models(predictions: Predictions, members: dict[str, str]) -> list[Comparison]:
    """Compare every pair of models on every split but the training rows, with Holm's correction.

    `members` maps a model to the ensemble that it is part of. A member is compared only with that ensemble.
    """
    models = {name: parts for name, parts in predictions.parts.items() if name != BEST_PER_FOLD}
    # The correction is made within each family of tests: one split and one metric.
    families: dict[tuple[str, str], dict[tuple[str, str], Difference]] = {}
    for first, second in combinations(models, 2):
        if not _are_comparable(first, second, members):
            continue
        shared_splits = [split for split in models[first] if split in models[second] and split != "train"]
        for split in shared_splits:
            for metric, difference in _differences(models[first][split], models[second][split]).items():
                families.setdefault((split, metric), {})[first, second] = difference

    comparisons = []
    for (split, metric), tests in families.items():
        adjusted = comparison.holm([test.p for test in tests.values()])
        for (first, second), p_holm in zip(tests, adjusted, strict=True):
            test = tests[first, second]
            comparisons.append(
                Comparison(
                    split=split,
                    metric=metric,
                    first=first,
                    second=second,
                    difference=test.estimate,
                    p=test.p,
                    p_holm=p_holm,
                )
            )
    return comparisons


def _are_comparable(first: str, second: str, members: dict[str, str]) -> bool:
    return members.get(first) in (None, second) and members.get(second) in (None, first)


def _differences(first: Part, second: Part) -> dict[str, Difference]:
    """The first model minus the second, by metric. Empty if they differ in their samples or classes."""
    shared = _numbered_rows(first).merge(_numbered_rows(second), on=[*SAMPLE_KEYS, "repeat"], suffixes=("_1", "_2"))
    if len(shared) < min(len(first.rows), len(second.rows)) * MIN_SHARED or first.classes != second.classes:
        return {}
    first_scored = first.scored[shared["row_1"].to_numpy()]
    second_scored = second.scored[shared["row_2"].to_numpy()]
    differences = {"accuracy": comparison.accuracy_difference(first_scored, second_scored)}
    if first_placements := comparison.class_placements(first_scored):
        change, variance = comparison.mean_auc(first_placements, comparison.class_placements(second_scored))
        differences["auc"] = comparison.difference(change, variance)
    return differences


def _numbered_rows(part: Part) -> pd.DataFrame:
    """Each row's keys and position. A sample can be in several folds, so its repeats are numbered too."""
    repeat = part.rows.groupby(SAMPLE_KEYS).cumcount()
    return part.rows[SAMPLE_KEYS].assign(repeat=repeat, row=np.arange(len(part.rows)))
