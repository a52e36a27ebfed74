"""The predictors that moved each row's answer most, in words."""

import numpy as np
import pandas as pd

from amsler.arrays import Array, Ints
from amsler.data.dataset import Dataset
from amsler.inference.classifier import Classifier

REASON = "reason_"  # before its rank, as a column's name


def leading_reasons(classifier: Classifier, dataset: Dataset, predicted: Ints, number: int, jobs: int) -> pd.DataFrame:
    """For each row, this `number` of predictors with their values, and their SHAP values for the predicted class."""
    names, values, _ = classifier.model.shap_values(dataset, classifier.calibration, jobs)
    cells = dataset.table.by_name()
    reasons = []
    for row, label in enumerate(predicted):
        effects = values[row, :, label]
        leading = np.argsort(-abs(effects), kind="stable")[:number]
        reasons.append([f"{_with_value(names[index], cells, row)} ({effects[index]:+.2f})" for index in leading])
    return pd.DataFrame(reasons).rename(columns=lambda index: f"{REASON}{index + 1}")


def _with_value(name: str, cells: dict[str, Array], row: int) -> str:
    if name not in cells:  # it stands for several predictors
        return name
    value = cells[name][row]
    if pd.isna(value):
        return f"{name} is missing"
    return f"{name} = {value}" if isinstance(value, str) else f"{name} = {value:.6g}"
