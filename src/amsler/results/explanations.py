"""Explanations that only the report shows. They hold patients' scans and values, so results.json omits them."""

from dataclasses import dataclass

import pandas as pd

from amsler.arrays import Array, Floats


@dataclass(frozen=True)
class HeatMap:
    """A scan, and where on it the model found evidence for its prediction."""

    id: str
    label: str
    predicted: str
    confidence: float  # the probability of the predicted class
    kind: str  # why this scan was picked, for its caption
    image: Array  # greyscale, (height, width)
    heat: Floats  # from 0 to 1, (height, width)


@dataclass(frozen=True)
class Prepared:
    """A scan before and after a model's preprocessing. Each is greyscale, with its own (height, width)."""

    id: str
    before: Array
    after: Array


@dataclass(frozen=True)
class Attribution:
    """SHAP values of some rows, for the probability of one class."""

    target: str  # that class
    values: pd.DataFrame  # (rows, features), with the most important feature first
    cells: pd.DataFrame  # (rows, features): the values of the features themselves
    rows: pd.DataFrame  # each row's id and patient
