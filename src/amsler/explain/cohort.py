"""Who was studied: a table's columns by centre and class."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from amsler.data.cohort import Cohort
from amsler.data.measurements import Measurements
from amsler.data.samples import DESCRIBED
from amsler.results.schema import Characteristic
from amsler.stats.groups import compare_classes

MOST_CENTRES = 8
MOST_LEVELS = 6
MOST_SHOWN_ROWS = 300


def characteristics(cohort: Cohort, features: list[str]) -> list[Characteristic]:
    """Of the described columns, and then of these features."""
    samples = cohort.samples
    centres = samples["site"].where(samples["site"] != "", samples["set"]).replace("", "Development")
    centres = centres if centres.nunique() <= MOST_CENTRES else samples["set"].replace("", "Development")
    columns = [(name.removeprefix(DESCRIBED), _typed(samples[name])) for name in samples if name.startswith(DESCRIBED)]
    columns += _features(cohort, features).items()
    patient, table = pd.factorize(samples["patient"])[0], []
    for centre, labels in samples["label"].groupby(centres):
        table.append(
            Characteristic(centre=centre, name="Rows", cells=labels.groupby(labels).size().astype(str).to_dict())
        )
        for name, column in columns:
            values = column[labels.index].dropna()
            own = labels[values.index]
            test, p = compare_classes(values.to_numpy(), own.to_numpy(), patient[values.index])
            cells = {label: "; ".join(_summary(part)) for label, part in values.groupby(own)}
            missing = len(labels) - len(values)
            table.append(Characteristic(centre=centre, name=name, cells=cells, missing=missing, test=test, p=p))
    return table


def profiles(cohort: Cohort, features: list[str], seed: int) -> pd.DataFrame:
    """Z-scores of the numeric features for some development rows, indexed and sorted by class."""
    rows = cohort.samples[cohort.samples["split"] != "external"]
    numbers = _features(cohort, features).select_dtypes("number").loc[rows.index]
    scores = ((numbers - numbers.mean()) / numbers.std().replace(0, np.nan)).set_axis(rows["label"])
    return scores.sample(min(len(rows), MOST_SHOWN_ROWS), random_state=seed).sort_index(kind="stable")


def _features(cohort: Cohort, features: list[str]) -> pd.DataFrame:
    assert isinstance(cohort.inputs, Measurements)
    cells = cohort.inputs.by_name()
    return pd.DataFrame({name: pd.Series(cells[name], dtype=cells[name].dtype) for name in features if name in cells})


def _typed(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce")
    is_text = (numbers.isna() & (cells != "")).any() or numbers.nunique() <= 2
    return cells.astype(object).where(cells != "") if is_text else numbers.astype(float)


def _summary(values: pd.Series) -> Iterator[str]:
    if values.dtype != object:
        yield f"{values.mean():.4g}" + f" ± {values.std():.3g}" * (len(values) > 1)
        return
    for level, number in values.value_counts().head(MOST_LEVELS).sort_index().items():
        yield f"{level}: {number:,} ({number / len(values):.0%})"
