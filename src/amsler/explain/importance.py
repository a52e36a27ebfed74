"""Predictor importance: SHAP values over a split's rows, their ranking, and how well two splits' rankings agree."""

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.data.dataset import Dataset
from amsler.inference.classifier import Classifier
from amsler.models.interface import MAX_EXPLAINED_PREDICTORS, OTHER_PREDICTORS
from amsler.results.explanations import Attribution
from amsler.stats.intervals import Estimate, percentile
from amsler.stats.resampling import resample

MAX_ROWS = 200
MAX_VALUES = 5_000  # rows times predictors, which the time grows with
MIN_RANKED = 3


def rows_to_explain(rows: pd.DataFrame, predictors: int, seed: int) -> pd.DataFrame:
    size = min(MAX_ROWS, MAX_VALUES // min(predictors, MAX_EXPLAINED_PREDICTORS), len(rows))
    return rows.sample(size, random_state=seed).sort_index()


def attribute(
    folds: list[tuple[Classifier, pd.DataFrame]], dataset: Dataset, target: str | None, jobs: int
) -> Attribution:
    """Each classifier explains its own rows of predictions. Without a `target`, take the class that moves most."""
    tables = []
    for classifier, rows in folds:
        shap = classifier.model.shap_values(dataset[rows.index.to_numpy()], classifier.calibration, jobs)
        columns = pd.MultiIndex.from_product([shap.names, classifier.classes])
        tables.append(pd.DataFrame(shap.values.reshape(len(rows), -1), rows.index, columns))
    table = pd.concat(tables).fillna(0)  # a fold's model may not use a predictor
    target = target or table.abs().mean().groupby(level=1).sum().idxmax()
    values = table.xs(target, axis=1, level=1)
    values = values[values.abs().mean().sort_values(ascending=False, kind="stable").index]
    cells = pd.DataFrame(dataset.table[values.index.to_numpy()].by_name(), values.index)
    identities = pd.concat([rows[["id", "patient"]] for _, rows in folds])
    return Attribution(target, values, cells.reindex(columns=values.columns), identities)


def importance(attribution: Attribution, seed: int) -> dict[str, Estimate]:
    """Each predictor's mean absolute SHAP value, largest first."""
    names = list(attribution.values)
    resamples = _resampled_importance(attribution, names, seed)
    return {name: percentile(draws, 1, []) for name, draws in zip(names, resamples, strict=True)}


def rank_agreement(first: Attribution, second: Attribution, seed: int) -> Estimate:
    """Spearman's correlation of the two rankings."""
    from scipy.stats import rankdata

    names = [name for name in first.values if name in second.values and name != OTHER_PREDICTORS]
    middle = (len(names) + 1) / 2
    first_ranks = rankdata(_resampled_importance(first, names, seed), axis=0) - middle
    second_ranks = rankdata(_resampled_importance(second, names, seed + 1), axis=0) - middle
    norms = np.sqrt((first_ranks**2).sum(0) * (second_ranks**2).sum(0))
    if len(names) < MIN_RANKED or not norms[0]:
        return Estimate(reason="too few features have a rank")
    defined = norms > 0
    return percentile((first_ranks * second_ranks).sum(0)[defined] / norms[defined], 1, [])


def _resampled_importance(attribution: Attribution, names: list[str], seed: int) -> Floats:
    """(predictors, resamples of patients). The first resample is the data as it is."""
    patient = pd.factorize(attribution.rows["patient"])[0]
    sums = attribution.values[names].abs().groupby(patient).sum().to_numpy().T
    rows = np.bincount(patient)
    return resample([lambda weights: sums @ weights / (rows @ weights)], len(rows), seed)[0]
