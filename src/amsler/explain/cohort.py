"""Who was studied: a table's columns by centre and class."""

import numpy as np
import pandas as pd

from amsler.data.dataset import Dataset
from amsler.data.samples import DESCRIBED
from amsler.results.schema import Characteristic
from amsler.stats.groups import compare_classes

MAX_CENTRES = 8
MAX_LEVELS = 6
MAX_PROFILES = 300


def characteristics(dataset: Dataset, predictors: list[str]) -> list[Characteristic]:
    """Of the described columns, and then of these predictors."""
    samples = dataset.samples
    described = [name for name in samples if name.startswith(DESCRIBED)]
    columns = [(name.removeprefix(DESCRIBED), _typed(samples[name])) for name in described]
    columns += _values(dataset, predictors).items()
    patient = pd.factorize(samples["patient"])[0]
    table = []
    for centre, labels in samples["label"].groupby(_centres(samples)):
        sizes = labels.groupby(labels).size().astype(str).to_dict()
        table.append(Characteristic(centre=centre, name="Rows", cells=sizes))
        for name, column in columns:
            values = column[labels.index].dropna()
            classes = labels[values.index]
            test, p = compare_classes(values.to_numpy(), classes.to_numpy(), patient[values.index])
            cells = {label: _summary(of_class) for label, of_class in values.groupby(classes)}
            missing = len(labels) - len(values)
            table.append(Characteristic(centre=centre, name=name, cells=cells, missing=missing, test=test, p=p))
    return table


def profiles(dataset: Dataset, predictors: list[str], seed: int) -> pd.DataFrame:
    """Z-scores of the numeric predictors for some development rows, indexed and sorted by class."""
    rows = dataset.samples[dataset.samples["split"] != "external"]
    numbers = _values(dataset, predictors).select_dtypes("number").loc[rows.index]
    z_scores = ((numbers - numbers.mean()) / numbers.std().replace(0, np.nan)).set_axis(rows["label"])
    return z_scores.sample(min(len(rows), MAX_PROFILES), random_state=seed).sort_index(kind="stable")


def _centres(samples: pd.DataFrame) -> pd.Series:
    """Each row's site, or only its source where there are too many sites to show."""
    sources = samples["set"].replace("", "Development")
    sites = samples["site"].where(samples["site"] != "", sources)
    return sites if sites.nunique() <= MAX_CENTRES else sources


def _values(dataset: Dataset, predictors: list[str]) -> pd.DataFrame:
    cells = dataset.table.by_name()
    return pd.DataFrame({name: pd.Series(cells[name], dtype=cells[name].dtype) for name in predictors if name in cells})


def _typed(cells: pd.Series) -> pd.Series:
    """As numbers, unless they are words or a two-valued code."""
    numbers = pd.to_numeric(cells, errors="coerce")
    has_words = (numbers.isna() & (cells != "")).any()
    if has_words or numbers.nunique() <= 2:
        return cells.astype(object).where(cells != "")
    return numbers.astype(float)


def _summary(values: pd.Series) -> str:
    if values.dtype == object:
        counts = values.value_counts().head(MAX_LEVELS).sort_index()
        return "; ".join(f"{level}: {number:,} ({number / len(values):.0%})" for level, number in counts.items())
    if len(values) == 1:
        return f"{values.mean():.4g}"
    return f"{values.mean():.4g} ± {values.std():.3g}"
