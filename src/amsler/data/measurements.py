"""The columns of a table that a model learns from."""

from collections import defaultdict
from collections.abc import Sequence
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


@dataclass(frozen=True)
class Measurements:
    columns: Columns
    numbers: Floats  # (rows, numeric columns), NaN where missing
    categories: Array  # (rows, categorical columns) of str, '' where missing

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self.columns, self.numbers[rows], self.categories[rows])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(parts[0].columns, numbers, np.concatenate([part.categories for part in parts]))

    @classmethod
    def unnamed(cls, numbers: Floats) -> Self:
        return cls(Columns([], []), numbers, np.empty((len(numbers), 0), object))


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
    if not columns.numeric and not columns.categorical:
        raise InputError(f"{table.name} has no column of measurements to learn from, and no 'path' column.")
    notes = [
        f"Features read as {kind}: {listing(names)}."
        for kind, names in (("numbers", columns.numeric), ("categories", columns.categorical))
        if names
    ]
    return columns, notes + [f"Not a feature ({why}): {listing(names)}." for why, names in unused.items()]


def read_measurements(table: Table, columns: Columns) -> Measurements:
    """Read these columns by name, in whatever order the table has them."""
    found = {name: table.find(name) or "" for name in columns.numeric + columns.categorical}
    if absent := [name for name, column in found.items() if not column]:
        raise InputError(
            f"{table.name} lacks columns that the model uses: {listing(absent, 20)}. "
            "Add them (their cells may be empty), or train with --ignore for each."
        )
    numbers = np.empty((len(table), len(columns.numeric)))
    categories = np.empty((len(table), len(columns.categorical)), object)
    for index, name in enumerate(columns.numeric):
        numbers[:, index] = table.numbers(found[name])
    for index, name in enumerate(columns.categorical):
        cells = table.text(found[name])
        keys = {cell: key(cell) for cell in set(cells)}
        categories[:, index] = [keys[cell] for cell in cells]
    return Measurements(columns, numbers, categories)
