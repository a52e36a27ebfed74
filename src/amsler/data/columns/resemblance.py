"""Tests whether the rows of a group resemble each other as one patient's rows do."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints, Mask
from amsler.io.numbers import guess_number
from amsler.io.tables import Table

MAX_ROWS = 3_000
MAX_COLUMNS = 20
MAX_COLUMNS_TRIED = 3 * MAX_COLUMNS  # spread evenly over a wide table
MIN_DISTINCT_VALUES = 8  # a column with fewer cannot tell patients apart
# Limits on the ratio of the differences within a group to those between any two rows
SIMILAR_RATIO = 0.5
CONSTANT_RATIO = 0.1
MIN_Z_SCORE = 4.5  # how many standard errors below 1 the ratio must be


@dataclass(frozen=True)
class Resemblance:
    """A sample of a table's first rows, in a random order, on which groupings are tested."""

    rows: Ints  # (sample,) positions in the table
    ranks: dict[str, Floats]  # (sample,) for each measurement, scaled to a variance of 1
    labels: Array | None  # (sample,)

    @classmethod
    def from_table(cls, table: Table, columns: list[str], label: str | None) -> Self:
        rows = np.random.default_rng(0).permutation(min(len(table), MAX_ROWS))
        ranks: dict[str, Floats] = {}
        step = 1 + len(columns) // MAX_COLUMNS_TRIED
        for column in columns[::step]:
            cells = table.columns[column][:MAX_ROWS]
            values = {cell: guess_number(cell) for cell in set(cells)}
            rank = pd.Series([values[cell] for cell in cells]).rank()
            if rank.nunique() >= MIN_DISTINCT_VALUES:
                ranks[column] = (rank / rank.std()).to_numpy()[rows]
            if len(ranks) == MAX_COLUMNS:
                break
        labels = np.array(table.columns[label][:MAX_ROWS], object)[rows] if label else None
        return cls(rows, ranks, labels)

    def in_measurements(self, groups: Array, column: str) -> bool:
        """Whether most measurements are similar within the groups, or one of them never changes there.

        `groups` (table rows,) come from `column`, which is therefore not used as evidence.
        """
        order, is_same_group = _neighbours(groups[self.rows])
        ratios = []
        for name, ranks in self.ranks.items():
            if name == column:
                continue
            variances = np.diff(ranks[order]) ** 2 / 2  # of each pair of neighbours
            is_known = ~np.isnan(variances)
            within = variances[is_same_group & is_known]
            between = variances[~is_same_group & is_known]
            if len(within) and len(between):
                ratios.append(_variance_ratio(within, between))
        if not ratios:
            return False
        return bool(min(ratios) < CONSTANT_RATIO or np.median(ratios) < SIMILAR_RATIO)

    def in_outcome_or_measurements(self, groups: Array, column: str) -> bool:
        """Like `in_measurements`, but it is also enough that a group's rows share their label."""
        if self.labels is not None and share_outcomes(groups[self.rows], self.labels):
            return True
        return self.in_measurements(groups, column)


def share_outcomes(groups: Array, labels: Array) -> bool:
    """Whether a group's rows have the same label far more often than any two rows do. Both arrays are (rows,)."""
    order, is_same_group = _neighbours(groups)
    sorted_labels = labels[order]
    differs = (sorted_labels[1:] != sorted_labels[:-1])[is_same_group]
    differs_by_chance = 1 - (pd.Series(labels).value_counts(normalize=True) ** 2).sum()
    if not len(differs) or not differs_by_chance:
        return False
    ratio = differs.mean() / differs_by_chance
    effective_pairs = len(differs) * differs_by_chance / (1 - differs_by_chance)
    return bool(ratio < SIMILAR_RATIO and _is_significant(ratio, effective_pairs))


def _neighbours(groups: Array) -> tuple[Ints, Mask]:
    """The order (rows,) that sorts the groups, and whether each row in it is in the next one's group (rows - 1,)."""
    order = np.argsort(groups, kind="stable")
    sorted_groups = groups[order]
    return order, sorted_groups[1:] == sorted_groups[:-1]


def _variance_ratio(within: Floats, between: Floats) -> float:
    """The variance within groups over that between neighbouring groups, or 1 if it is no evidence of resemblance."""
    # Grouping by a measurement also gives similar rows, but then the next value's rows are similar to them too.
    if between.mean() <= SIMILAR_RATIO:
        return 1.0
    ratio = float(within.mean()) / min(float(between.mean()), 1)
    return ratio if _is_significant(ratio, len(within)) else 1.0


def _is_significant(ratio: float, n_pairs: float) -> bool:
    return bool((1 - ratio) * np.sqrt(n_pairs) > MIN_Z_SCORE)
