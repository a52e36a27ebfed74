"""The columns of a table that a model learns from."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from amsler.arrays import Array, Floats, Ints
from amsler.data.roles import Roles, why_no_feature
from amsler.data.tables import Table
from amsler.errors import InputError, listing
from amsler.names import key


@dataclass(frozen=True)
class Columns:
    numeric: list[str]
    categorical: list[str]

    @property
    def names(self) -> list[str]:
        return self.numeric + self.categorical

    def only(self, names: Collection[str]) -> Self:
        return type(self)(*([name for name in kind if name in names] for kind in (self.numeric, self.categorical)))


@dataclass(frozen=True)
class Measurements:
    columns: Columns
    numbers: Floats  # (rows, numeric columns), NaN where missing
    categories: Array  # (rows, categorical columns) of str, '' where missing
    one_unit: bool = False  # the numbers compare as they are, and need no z-scores

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self.columns, self.numbers[rows], self.categories[rows], self.one_unit)

    def by_name(self) -> dict[str, Array]:
        """Each column, with NaN or None for a gap."""
        words = self.categories.copy()
        words[words == ""] = None
        return dict(zip(self.columns.names, [*self.numbers.T, *words.T], strict=True))

    def without_columns(self, names: Collection[str]) -> Self:
        return self.only(self.columns.only(set(self.columns.names) - set(names)))

    def only(self, columns: Columns) -> Self:
        if columns == self.columns:
            return self
        names = set(columns.names)
        numeric, categorical = ([name in names for name in kind] for kind in vars(self.columns).values())
        return type(self)(columns, self.numbers[:, numeric], self.categories[:, categorical])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(parts[0].columns, numbers, np.concatenate([part.categories for part in parts]))

    @classmethod
    def unnamed(cls, numbers: Floats, one_unit: bool = False) -> Self:
        return cls(Columns([], []), numbers, np.empty((len(numbers), 0), object), one_unit)


def choose_columns(table: Table, roles: Roles) -> tuple[Columns, list[str]]:
    """Every column without another role that can be a feature, and notes on the choice."""
    columns, unused, taken = Columns([], []), defaultdict(list), roles.taken()
    for column in table.columns:
        if column in taken:
            continue
        if reason := why_no_feature(table, column):
            unused[reason].append(column)
        else:
            (columns.numeric if table.is_numeric(column) else columns.categorical).append(column)
    if not columns.names:
        raise InputError(f"{table.name} has no column of measurements to learn from, and no 'path' column.")
    notes = [
        f"Features read as {kind}: {listing(names)}."
        for kind, names in (("numbers", columns.numeric), ("categories", columns.categorical))
        if names
    ]
    return columns, notes + [f"Not a feature ({why}): {listing(names)}." for why, names in unused.items()]


def read_measurements(table: Table, columns: Columns) -> tuple[Measurements, list[str]]:
    """Read these columns by name, in whatever order the table has them, and say which it lacks."""
    found = {name: table.find(name) for name in columns.names}
    numbers = np.full((len(table), len(columns.numeric)), np.nan)
    categories = np.full((len(table), len(columns.categorical)), "", object)
    for index, name in enumerate(columns.numeric):
        if column := found[name]:
            numbers[:, index] = table.numbers(column)
    for index, name in enumerate(columns.categorical):
        if column := found[name]:
            keys = {cell: key(cell) for cell in set(table.text(column))}
            categories[:, index] = [keys[cell] for cell in table.text(column)]
    return Measurements(columns, numbers, categories), [name for name, column in found.items() if not column]
