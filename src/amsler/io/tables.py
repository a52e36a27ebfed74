"""A table as text, and its columns as numbers or names."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.config import Data
from amsler.errors import InputError, listing
from amsler.findings import Finding, count
from amsler.io import numbers, spreadsheets
from amsler.io.headers import distinct, find_table
from amsler.names import column_key, key

MOST_GRADES = 6  # whole numbers with more values than this are a measurement, not grades such as 1, 2, 3a
MOST_ROWS_NAMED = 20
_PLAIN = re.compile(r"[\d.eE+\-\n]*")


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, list[str]]
    rows: list[int]  # each row's number as the user sees it
    typed: bool  # whether a workbook or DataFrame held real numbers, whose decimal mark is the point
    skipped: dict[int, str] = field(default_factory=dict)  # by its number, why a row is no data
    notes: list[str] = field(default_factory=list)  # on how it was read
    # Many checks ask for each column, so it is parsed once.
    _texts: dict[str, list[str]] = field(default_factory=dict, init=False)
    _plain: dict[str, Floats | None] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, column: str, index: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.rows[index]}, column {column!r}: {problem}")

    def find(self, *names: str) -> str | None:
        """The first of these columns that is there, whatever its case."""
        found = (name if name in self.columns else self._by_key.get(column_key(name)) for name in names)
        return next((name for name in found if name), None)

    def require(self, name: str, purpose: str) -> str:
        if found := self.find(name):
            return found
        raise InputError(f"{self.name} has no column {name!r} ({purpose}). Its columns: {listing(self.columns, 30)}.")

    def matching(self, pattern: str) -> list[str]:
        """The column of this name, or else those that it matches as a shell pattern."""
        if found := self.find(pattern):
            return [found]
        return [name for name in self.columns if self.matches(name, pattern)]

    def matches(self, column: str, pattern: str) -> bool:
        found = self.find(pattern)
        return column == found if found else fnmatchcase(column_key(column), column_key(pattern))

    def emptied(self, codes: Collection[str], keep: Collection[str | None] = ()) -> Self:
        """With these missing-value codes as empty cells, except in the columns to `keep`."""
        if not codes:
            return self
        keys, columns = set(map(key, codes)), dict(self.columns)
        for name in columns.keys() - set(keep):
            coded = {cell for cell in set(columns[name]) if key(cell) in keys}
            columns[name] = ["" if cell in coded else cell for cell in columns[name]]
        return replace(self, columns=columns)

    def findings(self) -> list[Finding]:
        """That count and name the rows that are no data."""
        if not self.skipped:
            return []
        rows = [f"row {number} ({why})" for number, why in sorted(self.skipped.items())]
        more = f" and {len(rows) - MOST_ROWS_NAMED:,} more" if len(rows) > MOST_ROWS_NAMED else ""
        message = f"Skipped {count(len(rows), 'row')} of {self.name}: {', '.join(rows[:MOST_ROWS_NAMED])}{more}."
        return [Finding("skipped-rows", "info", message, [[row] for row in rows])]

    def text(self, column: str) -> list[str]:
        """The column's cells, with '' for every way of writing that one is missing."""
        if column not in self._texts:
            cells = self.columns[column]
            missing = self._missing(cells)
            self._texts[column] = ["" if cell in missing else cell for cell in cells] if missing - {""} else cells
        return self._texts[column]

    def filled(self, column: str, advice: str) -> list[str]:
        cells = self.text(column)
        if "" in cells:
            raise self.error(column, cells.index(""), f"the cell is empty. {advice}")
        return cells

    def labels(self, column: str) -> list[str]:
        """Like `text`, except that among words 'NA' is a class."""
        cells = self.columns[column]
        names = set(cells)
        missing = self._missing(names) | set(filter(numbers.is_not_known, names))
        if not all(map(numbers.readings, names - missing)):
            missing -= {"NA", "ND"}
        return ["" if cell in missing else cell for cell in cells]

    def measured(self, column: str) -> list[str]:
        """Like `text`, for a column of measurements: there 'not done' is missing too."""
        cells = self.text(column)
        if self.is_plain(column):
            return cells
        unknown = set(filter(numbers.is_not_known, set(cells)))
        return ["" if cell in unknown else cell for cell in cells] if unknown else cells

    def is_plain(self, column: str) -> bool:
        """Whether the column holds nothing but numbers as Python writes them."""
        return self._plain_numbers(column) is not None

    def is_numeric(self, column: str) -> bool:
        """Whether the column is meant as numbers, even if a cell or two are not."""
        if self.is_plain(column):
            return True
        cells = self.measured(column)
        values = {cell: found for cell in set(cells) if (found := numbers.readings(cell))}
        parsed, filled = sum(cell in values for cell in cells), len(cells) - cells.count("")
        fractional = any(value % 1 for found in values.values() for value in found.values())
        return 0 < parsed == filled or (parsed > filled / 2 and (fractional or len(values) > MOST_GRADES))

    def numbers(self, column: str) -> Floats:
        """The column's values, with NaN where one is missing."""
        if (plain := self._plain_numbers(column)) is not None:
            return plain
        cells = self.measured(column)
        different = [cell for cell in dict.fromkeys(cells) if cell]
        if len(units := set(map(numbers.unit, different)) - {""}) > 1:
            raise InputError(f"{self.name}, column {column!r} mixes units: {listing(sorted(units))}. Use one.")
        marks = numbers.decimal_marks(different) or self._decimal_marks
        values = {"": np.nan} | {cell: self._number(column, cell, marks) for cell in different}
        return np.array([values[cell] for cell in cells])

    def shares(self, column: str) -> Floats:
        """Like `numbers`, with '45%' read as 0.45."""
        percent = np.array([cell.endswith("%") for cell in self.columns[column]])
        return self.numbers(column) / np.where(percent, 100, 1)

    def _number(self, column: str, cell: str, marks: set[str]) -> float:
        found = numbers.readings(cell)
        if len(set(found.values())) > 1:
            if len(marks) == 1 and not (self.typed and "." in cell):
                found = {mark: found[mark] for mark in marks}
            elif "." in cell:
                found = {".": found["."]}
        values = set(found.values())
        if len(values) == 1 and np.isfinite(value := values.pop()):
            return value
        problem = (
            f"{cell!r} could be {found[',']:g} or {found['.']:g}. Write it with a decimal point only."
            if len(values) > 1
            else f"{cell!r} is not a number. Correct or empty the cell, or leave the column out with --ignore."
        )
        raise self.error(column, self.columns[column].index(cell), problem)

    def _plain_numbers(self, column: str) -> Floats | None:
        if column not in self._plain:
            self._plain[column] = self._parse_plainly(column)
        return self._plain[column]

    def _parse_plainly(self, column: str) -> Floats | None:
        """The quick way, which serves most columns."""
        cells = self.columns[column]
        if not _PLAIN.fullmatch(joined := "\n".join(cells)):
            cells = self.text(column)
            if not _PLAIN.fullmatch(joined := "\n".join(cells)):
                return None
        try:
            values = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            return None
        could_be_thousands = "." in joined and not self.typed and self._decimal_marks == {","}
        return None if could_be_thousands or np.isinf(values).any() else values

    @staticmethod
    def _missing(cells: Iterable[str]) -> set[str]:
        different = set(cells)
        signs = {"-"} if "+" in different else set()
        return set(filter(numbers.is_missing, different)) - signs

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {column_key(name): name for name in reversed(self.columns)}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        if not any("," in "".join(cells) for cells in self.columns.values()):
            return {"."}
        return numbers.decimal_marks({cell for cells in self.columns.values() for cell in cells[:1000]})


def read_table(data: Data, sheet: str | None = None, strict: bool = True) -> Table:
    """Unless `strict`, a workbook of one sheet need not have the `sheet` named."""
    if isinstance(data, pd.DataFrame):
        return _from_frame(data, "The DataFrame")
    check_exists(data)
    if data.is_dir():
        raise InputError(f"{data} is a folder, but a table is needed here: CSV, Excel, SPSS or Stata.")
    if data.stat().st_size > spreadsheets.MAX_BYTES:
        raise InputError(f"{data} is larger than the limit of {spreadsheets.MAX_BYTES // 10**6:,} MB for a table.")
    if data.suffix.lower() in spreadsheets.STATISTICS_FILES:
        return _from_frame(spreadsheets.read_statistics_file(data), str(data))
    if data.suffix.lower() in spreadsheets.WORKBOOKS:
        grid, sheet = spreadsheets.read_workbook(data, sheet, strict)
        name = f"{data}, sheet {sheet!r}"
        columns, rows, skipped = find_table(grid, name)
        return Table(name, columns, rows, typed=True, skipped=skipped, notes=[f"Read the sheet {sheet!r}."])
    columns, rows, skipped = find_table(spreadsheets.read_csv(data), str(data))
    return Table(str(data), columns, rows, typed=False, skipped=skipped)


def check_exists(path: Path) -> None:
    if path.exists():
        return
    if path.is_symlink():
        raise InputError(f"{path} is a link that leads nowhere, or back to itself. Give the file or folder itself.")
    raise InputError(f"{path} does not exist. Check the spelling and the current folder.")


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    if frame.empty:
        raise InputError(f"{name} is empty.")
    spreadsheets.check_size(name, *frame.shape)
    # An index often holds the patient. One that has no name, and only numbers the rows, does not.
    is_numbering = frame.index.nlevels == 1 and frame.index.name is None and frame.index.dtype.kind in "iuf"
    levels = [
        (f"index level {level + 1} id" if title is None else title, frame.index.get_level_values(level))
        for level, title in enumerate(frame.index.names)
        if not is_numbering and title not in frame.columns
    ]
    titles, columns = [], []
    for title, column in (*levels, *frame.items()):
        titles.append(" ".join(map(str, title)) if isinstance(title, tuple) else str(title))
        columns.append([cell.strip() for cell in spreadsheets.as_text(column.astype(object).where(column.notna(), ""))])
    return Table(name, dict(zip(distinct(titles), columns, strict=True)), list(range(1, len(frame) + 1)), typed=True)
