"""A table as text, and its columns as numbers or names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from amsler.arrays import Floats
from amsler.data import numbers, sheets
from amsler.data.headers import distinct, find_table
from amsler.errors import InputError, listing
from amsler.names import key
from amsler.study import Data

MOST_GRADES = 6  # whole numbers with more values than this are a measurement, not grades such as 1, 2, 3a
_PLAIN = re.compile(r"[\d.eE+\-\n]*")


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, list[str]]
    rows: list[int]  # each row's number as the user sees it
    typed: bool  # whether a workbook or DataFrame held real numbers, whose decimal mark is the point
    sheet: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, column: str, index: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.rows[index]}, column {column!r}: {problem}")

    def find(self, *names: str) -> str | None:
        """The first of these columns that is there, whatever its case."""
        found = (name if name in self.columns else self._by_key.get(key(name)) for name in names)
        return next((name for name in found if name), None)

    def require(self, name: str, purpose: str) -> str:
        if found := self.find(name):
            return found
        raise InputError(f"{self.name} has no column {name!r} ({purpose}). Its columns: {listing(self.columns, 30)}.")

    def text(self, column: str) -> list[str]:
        """The column's cells, with '' for every way of writing that one is missing."""
        cells = self.columns[column]
        missing = self._missing(cells)
        return ["" if cell in missing else cell for cell in cells] if missing - {""} else cells

    def filled(self, column: str, advice: str) -> list[str]:
        cells = self.text(column)
        if "" in cells:
            raise self.error(column, cells.index(""), f"the cell is empty. {advice}")
        return cells

    def labels(self, column: str) -> list[str]:
        """Like `text`, except that among words 'NA' is a class."""
        cells = self.columns[column]
        names = set(cells)
        missing = self._missing(names)
        if not all(map(numbers.readings, names - missing)):
            missing -= {"NA", "ND"}
        return ["" if cell in missing else cell for cell in cells]

    def is_numeric(self, column: str) -> bool:
        """Whether the column is meant as numbers, even if a cell or two are not."""
        cells = self.text(column)
        if self._plain_numbers(column) is not None:
            return True
        values = {cell: found for cell in set(cells) if (found := numbers.readings(cell))}
        parsed, filled = sum(cell in values for cell in cells), len(cells) - cells.count("")
        fractional = any(value % 1 for found in values.values() for value in found.values())
        return parsed == filled or (parsed > filled / 2 and (fractional or len(values) > MOST_GRADES))

    def numbers(self, column: str) -> Floats:
        """The column's values, with NaN where one is missing."""
        if (plain := self._plain_numbers(column)) is not None:
            return plain
        cells = self.text(column)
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
        """The quick way, for a column that holds nothing but numbers as Python writes them."""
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
        return {key(name): name for name in reversed(self.columns)}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        if not any("," in "".join(cells) for cells in self.columns.values()):
            return {"."}
        return numbers.decimal_marks({cell for cells in self.columns.values() for cell in cells[:1000]})


def read_table(data: Data, sheet: str | None = None, strict: bool = True) -> Table:
    """Unless `strict`, a workbook of one sheet need not have the `sheet` named."""
    if isinstance(data, pd.DataFrame):
        return _from_frame(data)
    check_exists(data)
    if data.is_dir():
        raise InputError(f"{data} is a folder, but a CSV or Excel file is needed here.")
    if data.stat().st_size > sheets.MAX_BYTES:
        raise InputError(f"{data} is larger than the limit of {sheets.MAX_BYTES // 10**6:,} MB for a table.")
    typed = data.suffix.lower() in sheets.WORKBOOKS
    if typed:
        grid, sheet = sheets.read_workbook(data, sheet, strict)
        name = f"{data}, sheet {sheet!r}"
    else:
        grid, name, sheet = sheets.read_csv(data), str(data), None
    titles, rows, columns = find_table(grid, name)
    sheets.check_size(name, len(rows), len(titles))
    return Table(name, dict(zip(titles, columns, strict=True)), rows, typed, sheet)


def check_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the spelling and the current folder.")


def _from_frame(frame: pd.DataFrame) -> Table:
    name = "The DataFrame"
    if frame.empty:
        raise InputError(f"{name} is empty.")
    sheets.check_size(name, *frame.shape)
    if all(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()  # a named index often holds the patient
    columns = [
        [cell.strip() for cell in sheets.as_text(column.astype(object).where(column.notna(), ""))]
        for _, column in frame.items()
    ]
    titles = distinct([str(title) for title in frame.columns])
    return Table(name, dict(zip(titles, columns, strict=True)), list(range(1, len(frame) + 1)), typed=True)
