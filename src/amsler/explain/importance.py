"""SHAP values over a split's rows, the ranking that they give, and how well two splits' rankings agree."""

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints
from amsler.data.measurements import Measurements
from amsler.inference.classifier import Classifier
from amsler.models.tabular.attribution import MOST_FEATURES, OTHERS, contributions
from amsler.results.explanations import Attribution
from amsler.stats.intervals import Estimate, percentile
from amsler.stats.resampling import resample

MOST_ROWS = 200
MOST_VALUES = 5_000  # rows times features, which the time grows with


def rows_to_explain(rows: pd.DataFrame, features: int, seed: int) -> pd.DataFrame:
    most = min(MOST_ROWS, MOST_VALUES // min(features, MOST_FEATURES), len(rows))
    return rows.sample(most, random_state=seed).sort_index()


def attribute(
    parts: list[tuple[Classifier, pd.DataFrame]], inputs: Measurements, target: str | None, jobs: int
) -> Attribution:
    """Each classifier explains its own rows of predictions. Without a `target`, take the class that moves most."""
    classes, tables = parts[0][0].classes, []
    for classifier, rows in parts:
        names, values, _ = contributions(classifier, inputs[rows.index.to_numpy()], jobs)
        columns = pd.MultiIndex.from_product([names, classes])
        tables.append(pd.DataFrame(values.reshape(len(rows), -1), rows.index, columns))
    table = pd.concat(tables).fillna(0)  # a fold's model may not use a feature
    target = target or table.abs().mean().groupby(level=1).sum().idxmax()
    own = table.xs(target, axis=1, level=1)
    own = own[own.abs().mean().sort_values(ascending=False, kind="stable").index]
    cells = pd.DataFrame(inputs[own.index.to_numpy()].by_name(), own.index).reindex(columns=own.columns)
    return Attribution(target, own, cells, pd.concat([rows[["id", "patient"]] for _, rows in parts]))


def importance(one: Attribution, seed: int) -> dict[str, Estimate]:
    """The mean size of each feature's values, largest first."""
    draws = _mean_sizes(one, list(one.values), seed)
    return {name: percentile(own, 1, []) for name, own in zip(one.values, draws, strict=True)}


def agreement(one: Attribution, other: Attribution, seed: int) -> Estimate:
    """Spearman's correlation of the two rankings."""
    from scipy.stats import rankdata

    names = [name for name in one.values if name in other.values and name != OTHERS]
    ranks = [
        rankdata(_mean_sizes(side, names, seed + k), axis=0) - (len(names) + 1) / 2
        for k, side in enumerate((one, other))
    ]
    lengths = np.sqrt((ranks[0] ** 2).sum(0) * (ranks[1] ** 2).sum(0))
    if len(names) < 3 or not lengths[0]:
        return Estimate(reason="too few features have a rank")
    return percentile((ranks[0] * ranks[1]).sum(0)[lengths > 0] / lengths[lengths > 0], 1, [])


def _mean_sizes(one: Attribution, names: list[str], seed: int) -> Floats:
    patient: Ints = pd.factorize(one.rows["patient"])[0]
    sums, rows = one.values[names].abs().groupby(patient).sum().to_numpy().T, np.bincount(patient)
    return resample([lambda weights: sums @ weights / (rows @ weights)], len(rows), seed)[0]
