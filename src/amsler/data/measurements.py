"""The columns of a table that a model learns from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from amsler.arrays import Array, Floats, Ints
from amsler.config import ReadOptions
from amsler.data.columns.cells import Coding, read_numbers
from amsler.io.tables import Table
from amsler.names import key

USUAL_DEVIATIONS = 2.5  # either side of a column's mean
Ranges = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Columns:
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    # How training read the cells, so that later data is read alike
    codings: dict[str, Coding] = field(default_factory=dict, compare=False)
    missing: list[str] = field(default_factory=list, compare=False)  # the codes given as --missing

    @property
    def names(self) -> list[str]:
        return self.numeric + self.categorical

    def only(self, names: Collection[str]) -> Self:
        return replace(
            self,
            numeric=[name for name in self.numeric if name in names],
            categorical=[name for name in self.categorical if name in names],
            codings={name: coding for name, coding in self.codings.items() if name in names},
        )

    def usual_ranges(self, means: Floats, deviations: Floats) -> Ranges:
        ends = np.column_stack([means - USUAL_DEVIATIONS * deviations, means + USUAL_DEVIATIONS * deviations])
        ranges = zip(self.numeric, ends.tolist(), strict=True)
        return {name: bounds for name, bounds in ranges if np.isfinite(bounds).all()}

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        codings = {name: Coding.restore(coding) for name, coding in stored.get("codings", {}).items()}
        return cls(stored["numeric"], stored["categorical"], codings, stored.get("missing", []))


@dataclass(frozen=True)
class Measurements:
    columns: Columns
    numbers: Floats  # (rows, numeric columns), NaN where missing
    categories: Array  # (rows, categorical columns) of str, '' where missing
    one_unit: bool = False  # the columns share one unit, so they need no z-scores

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(self.columns, self.numbers[rows], self.categories[rows], self.one_unit)

    @property
    def missing_share(self) -> float | None:
        """Of the cells, if there are any."""
        cells = self.numbers.size + self.categories.size
        missing = np.isnan(self.numbers).sum() + (self.categories == "").sum()
        return float(missing / cells) if cells else None

    def by_name(self) -> dict[str, Array]:
        """Each column's values, with NaN or None where one is missing."""
        words = self.categories.copy()
        words[words == ""] = None
        return dict(zip(self.columns.names, [*self.numbers.T, *words.T], strict=True))

    def without_columns(self, names: Collection[str]) -> Self:
        return self.only(self.columns.only(set(self.columns.names) - set(names)))

    def only(self, columns: Columns) -> Self:
        if columns == self.columns:
            return self
        names = set(columns.names)
        numeric = [name in names for name in self.columns.numeric]
        categorical = [name in names for name in self.columns.categorical]
        return type(self)(columns, self.numbers[:, numeric], self.categories[:, categorical])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(parts[0].columns, numbers, np.concatenate([part.categories for part in parts]))

    @classmethod
    def unnamed(cls, numbers: Floats, one_unit: bool = False) -> Self:
        return cls(Columns(), numbers, np.empty((len(numbers), 0), object), one_unit)


def read_measurements(
    table: Table, columns: Columns, options: ReadOptions, usual: Ranges | None = None
) -> tuple[Measurements, list[str]]:
    """These columns by name, in whatever order the table has them, and notes on their cells.

    Later data comes with the `usual` ranges of training, and is read as that was. A column that it lacks is empty.
    """
    numbers = np.full((len(table), len(columns.numeric)), np.nan)
    categories = np.full((len(table), len(columns.categorical)), "", object)
    codings = {}
    notes = []
    for index, name in enumerate(columns.numeric):
        if column := table.find(name):
            trained = None if usual is None else columns.codings.get(name, Coding())
            usual_range = usual.get(name, ()) if usual else ()
            numbers[:, index], coding, on_column = read_numbers(table, column, options, trained, usual_range)
            notes += on_column
            if coding != Coding():
                codings[name] = coding
    for index, name in enumerate(columns.categorical):
        if column := table.find(name):
            cells = table.text(column)
            keys = {cell: key(cell) for cell in set(cells)}
            categories[:, index] = [keys[cell] for cell in cells]
    if usual is None:
        columns = replace(columns, codings=codings, missing=options.missing)
    return Measurements(columns, numbers, categories), notes
