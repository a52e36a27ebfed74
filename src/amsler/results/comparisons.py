"""Paired tests between models that answered for the same samples."""

from itertools import combinations

import numpy as np

from amsler.results.predictions import BEST_PER_FOLD, Part, Predictions
from amsler.results.schema import Comparison
from amsler.stats import comparison
from amsler.stats.comparison import Difference


def compare_models(predictions: Predictions, members: dict[str, str]) -> list[Comparison]:
    """Every pair on every split but the training rows, with Holm's correction within a split and metric.

    A member is set only against its own ensemble.
    """
    families: dict[tuple[str, str], dict[tuple[str, str], Difference]] = {}
    fitted = {name: parts for name, parts in predictions.parts.items() if name != BEST_PER_FOLD}
    for (first, its), (second, others) in combinations(fitted.items(), 2):
        if members.get(first, second) != second or members.get(second, first) != first:
            continue
        for split in (name for name in its if name in others and name != "train"):
            for metric, difference in _differences(its[split], others[split]).items():
                families.setdefault((split, metric), {})[first, second] = difference
    return [
        Comparison(split=split, metric=metric, first=a, second=b, difference=one.estimate, p=one.p, p_holm=adjusted)
        for (split, metric), tests in families.items()
        for ((a, b), one), adjusted in zip(tests.items(), comparison.holm([t.p for t in tests.values()]), strict=True)
    ]


def _differences(first: Part, second: Part) -> dict[str, Difference]:
    keys = ["id", "patient", "label"]
    numbered = [
        part.rows[keys].assign(repeat=part.rows.groupby(keys).cumcount(), row=np.arange(len(part.rows)))
        for part in (first, second)
    ]
    shared = numbered[0].merge(numbered[1], on=[*keys, "repeat"])
    if len(shared) < min(len(first.rows), len(second.rows)) * 0.9 or first.classes != second.classes:
        return {}  # not the same samples
    one, other = first.scored[shared["row_x"].to_numpy()], second.scored[shared["row_y"].to_numpy()]
    differences = {"accuracy": comparison.accuracy_difference(one, other)}
    if curves := comparison.class_placements(one):
        differences["auc"] = comparison.difference(*comparison.mean_auc(curves, comparison.class_placements(other)))
    return differences
