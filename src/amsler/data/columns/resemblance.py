"""Whether rows that share a value resemble each other as one patient's rows do."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats
from amsler.io.numbers import roughly
from amsler.io.tables import Table

MOST_ROWS = 3_000
MOST_COLUMNS = 20
FEWEST_VALUES = 8  # of a column that could tell patients apart
# Differences within a group, as a share of those between any two rows
ALIKE = 0.5
SAME = 0.1
STANDARD_ERRORS = 4.5


@dataclass(frozen=True)
class Resemblance:
    """The first rows of a table, in a random order, as ranks that each have a variance of 1."""

    rows: Array
    ranks: dict[str, Floats]
    labels: Array | None

    @classmethod
    def of(cls, table: Table, columns: list[str], label: str | None) -> Self:
        rows = np.random.default_rng(0).permutation(min(len(table), MOST_ROWS))
        ranks: dict[str, Floats] = {}
        for column in columns[:: 1 + len(columns) // (3 * MOST_COLUMNS)]:
            cells = table.columns[column][:MOST_ROWS]
            values = {cell: roughly(cell) for cell in set(cells)}
            rank = pd.Series([values[cell] for cell in cells]).rank()
            if rank.nunique() >= FEWEST_VALUES and len(ranks) < MOST_COLUMNS:
                ranks[column] = (rank / rank.std()).to_numpy()[rows]
        return cls(rows, ranks, np.array(table.columns[label][:MOST_ROWS], object)[rows] if label else None)

    def in_measurements(self, groups: Array, column: str) -> bool:
        """Most measurements are alike within the `groups` that the column gives, or one of them never changes.

        Rows with close values of a measurement are alike too. So the next value's rows must be unlike them.
        """
        groups = groups[self.rows]
        order = np.argsort(groups, kind="stable")
        together = groups[order][1:] == groups[order][:-1]
        shares, unchanging = [], False
        for ranks in (ranks for name, ranks in self.ranks.items() if name != column):
            squares = np.diff(ranks[order]) ** 2 / 2
            within, between = (squares[pairs & ~np.isnan(squares)] for pairs in (together, ~together))
            if len(within) and len(between):
                share = within.mean() / min(between.mean(), 1) if between.mean() > ALIKE else 1.0
                shares.append(share if _beyond_chance(share, len(within)) else 1.0)
                unchanging |= shares[-1] < SAME
        return unchanging or bool(shares and np.median(shares) < ALIKE)

    def in_any_way(self, groups: Array, column: str) -> bool:
        same_outcome = self.labels is not None and share_outcomes(groups[self.rows], self.labels)
        return same_outcome or self.in_measurements(groups, column)


def share_outcomes(groups: Array, labels: Array) -> bool:
    """Whether a group's rows have one label far more often than any two rows do."""
    order = np.argsort(groups, kind="stable")
    together = groups[order][1:] == groups[order][:-1]
    differ = (labels[order][1:] != labels[order][:-1])[together]
    by_chance = 1 - (pd.Series(labels).value_counts(normalize=True) ** 2).sum()
    if not (len(differ) and by_chance):
        return False
    share = differ.mean() / by_chance
    return bool(share < ALIKE and _beyond_chance(share, len(differ) * by_chance / (1 - by_chance)))


def _beyond_chance(share: float, pairs: float) -> bool:
    return bool((1 - share) * np.sqrt(pairs) > STANDARD_ERRORS)
