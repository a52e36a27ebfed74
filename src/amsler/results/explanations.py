"""Explanations that only the report shows. They hold patients' scans and values, so results.json does not."""

from dataclasses import dataclass

import pandas as pd

from amsler.arrays import Array, Floats


@dataclass(frozen=True)
class HeatMap:
    id: str
    label: str
    predicted: str
    confidence: float
    kind: str
    greys: Array
    heat: Floats  # from 0 to 1, shaped as `greys`


@dataclass(frozen=True)
class Prepared:
    """A scan, and what a model sees of it."""

    id: str
    before: Array
    after: Array


@dataclass(frozen=True)
class Attribution:
    """SHAP values of some rows, for the probability of one class."""

    target: str
    values: pd.DataFrame  # a column a feature, the most important first
    cells: pd.DataFrame  # the features' own values
    rows: pd.DataFrame  # id and patient
