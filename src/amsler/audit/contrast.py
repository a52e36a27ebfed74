"""Finds columns whose values, or empty cells, differ between a group of rows and the rest by more than chance."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints, Mask
from amsler.audit import thresholds
from amsler.data.measurements import Measurements
from amsler.stats import separation

MAX_LEVELS = 12  # numbers with no more distinct values than this may be codes, and are treated as categories
MAX_LEVELS_SHOWN = 4
TESTS_PER_COLUMN = 2  # one of which cells are empty, and one of what the others hold

# What is compared: which cells are empty, the frequencies of a category's levels, or the distribution of a number
Aspect = Literal["missing", "levels", "values"]


@dataclass(frozen=True)
class Contrast:
    column: str
    aspect: Aspect
    group: str  # the group that differs from the rest
    distance: float  # 0 for no difference, 1 for no overlap
    evidence: list[dict[str, str]]  # the column summarised in the group, then in the rest


@dataclass(frozen=True)
class _Comparison:
    """One aspect of one column, compared between each group and the rest."""

    aspect: Aspect
    rows: Mask  # that took part
    levels: int  # 2 for a yes-or-no question or a cut
    distances: dict[str, float]  # by group


def contrasts(table: Measurements, groups: dict[str, Mask], patient: Ints, min_distance: float) -> Iterator[Contrast]:
    """For each aspect of each column, the largest significant contrast, if one reaches `min_distance`."""
    columns = table.by_name()
    alpha = thresholds.CONTRAST_ALPHA / max(TESTS_PER_COLUMN * len(columns) * len(groups), 1)  # Bonferroni
    for name, column in columns.items():
        for comparison in _comparisons(column, groups):
            for group, distance in sorted(comparison.distances.items(), key=lambda item: -item[1]):
                in_group = groups[group]
                if distance >= min_distance and _p_value(comparison, distance, in_group, patient) < alpha:
                    evidence = [_describe(column[in_group], group), _describe(column[~in_group], f"not {group}")]
                    yield Contrast(name, comparison.aspect, group, distance, evidence)
                    break


def typical_values(values: pd.Series) -> str:
    """A measurement's median and range, or a category's commonest levels with their shares."""
    if values.dtype.kind == "f" and values.nunique() > MAX_LEVELS:
        low, median, high = values.quantile([0.05, 0.5, 0.95])
        return f"median {median:.4g}; 90% from {low:.4g} to {high:.4g}"
    phrases = []
    for value, share in values.value_counts(normalize=True).head(MAX_LEVELS_SHOWN).items():
        level = f"{value:g}" if isinstance(value, float) else value
        phrases.append(f"{level} ({share:.0%})")
    return ", ".join(phrases)


def _comparisons(column: Array, groups: dict[str, Mask]) -> Iterator[_Comparison]:
    codes, levels = pd.factorize(column)
    filled = codes >= 0
    if not filled.all():
        distances = {
            group: separation.total_variation_distance(filled.astype(int), rows) for group, rows in groups.items()
        }
        yield _Comparison("missing", np.ones_like(filled), 2, distances)
    if column.dtype == object or len(levels) <= MAX_LEVELS:
        distances = {
            group: separation.total_variation_distance(codes[filled], rows[filled]) for group, rows in groups.items()
        }
        yield _Comparison("levels", filled, len(levels), distances)
    else:
        order = np.argsort(column)[: filled.sum()]  # NaN sorts last
        ordered: Floats = column[order]
        distances = {group: separation.ks_distance(ordered, rows[order]) for group, rows in groups.items()}
        yield _Comparison("values", filled, 2, distances)


def _p_value(comparison: _Comparison, distance: float, in_group: Mask, patient: Ints) -> float:
    """The sample sizes are counted in patients, since one patient's rows are not independent."""
    patients_inside = len(np.unique(patient[comparison.rows & in_group]))
    patients_outside = len(np.unique(patient[comparison.rows & ~in_group]))
    return separation.p_value_bound(distance, patients_inside, patients_outside, comparison.levels)


def _describe(cells: Array, title: str) -> dict[str, str]:
    values = pd.Series(cells)
    return {
        "Rows": title,
        "n": f"{len(values):,}",
        "Empty": f"{values.isna().mean():.0%}",
        "Values": typical_values(values),
    }
