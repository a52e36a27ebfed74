"""Reads a table as cells of text, and parses its columns as numbers or labels on demand."""

import re
from collections.abc import Collection, Hashable, Iterable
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

MAX_GRADES = 6  # whole numbers with more distinct values than this are a measurement, not grades such as 1, 2, 3a
MAX_ROWS_LISTED = 20  # in a message
MAX_COLUMNS_LISTED = 30
DECIMAL_MARK_SAMPLE_ROWS = 1000  # the table's decimal mark is inferred from so many rows
_PLAIN_NUMBER_LINES = re.compile(r"[\d.eE+\-\n]*")


@dataclass(frozen=True)
class Table:
    """A table whose cells are text, as the user typed them."""

    name: str  # the file and sheet, for messages
    columns: dict[str, list[str]]
    rows: list[int]  # each row's number as the user sees it
    typed: bool  # whether a workbook or DataFrame held real numbers, whose decimal mark is the point
    skipped: dict[int, str] = field(default_factory=dict)  # for each row that is not data, by its number, the reason
    notes: list[str] = field(default_factory=list)  # on how the table was read
    # Many checks ask for each column, so it is parsed once.
    _text_cache: dict[str, list[str]] = field(default_factory=dict, init=False)
    _plain_number_cache: dict[str, Floats | None] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, column: str, index: int, problem: str) -> InputError:
        """An error that names the cell at this position in the column."""
        return InputError(f"{self.name}, row {self.rows[index]}, column {column!r}: {problem}")

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has, in the table's own spelling, or None."""
        for name in names:
            column = name if name in self.columns else self._columns_by_key.get(column_key(name))
            if column:
                return column
        return None

    def require(self, name: str, purpose: str) -> str:
        """Like `find`, but a missing column raises an error that says what it is needed for."""
        if column := self.find(name):
            return column
        available = listing(self.columns, MAX_COLUMNS_LISTED)
        raise InputError(f"{self.name} has no column {name!r} ({purpose}). Its columns: {available}.")

    def matching(self, pattern: str) -> list[str]:
        """The column of this name, or else the columns that it matches as a shell pattern."""
        if named := self.find(pattern):
            return [named]
        return [column for column in self.columns if self.matches(column, pattern)]

    def matches(self, column: str, pattern: str) -> bool:
        """Whether the column matches a shell pattern. A column's name is never read as a pattern."""
        if named := self.find(pattern):
            return column == named
        return fnmatchcase(column_key(column), column_key(pattern))

    def emptied(self, codes: Collection[str], keep: Collection[str | None] = ()) -> Self:
        """The table with these missing-value codes as empty cells, except in the columns to `keep`."""
        if not codes:
            return self
        code_keys = {key(code) for code in codes}
        columns = dict(self.columns)
        for name in columns.keys() - set(keep):
            coded = {cell for cell in set(columns[name]) if key(cell) in code_keys}
            columns[name] = _blank_out(columns[name], coded)
        return replace(self, columns=columns)

    def findings(self) -> list[Finding]:
        """A finding that counts and lists the skipped rows, if there are any."""
        if not self.skipped:
            return []
        rows = [f"row {number} ({reason})" for number, reason in sorted(self.skipped.items())]
        listed = ", ".join(rows[:MAX_ROWS_LISTED])
        if len(rows) > MAX_ROWS_LISTED:
            listed += f" and {len(rows) - MAX_ROWS_LISTED:,} more"
        message = f"Skipped {count(len(rows), 'row')} of {self.name}: {listed}."
        return [Finding("skipped-rows", "info", message, [[row] for row in rows])]

    def text(self, column: str) -> list[str]:
        """The column's cells, with '' for every way of writing that a value is missing."""
        if column not in self._text_cache:
            cells = self.columns[column]
            spelled_out = _missing_values(cells) - {""}
            self._text_cache[column] = _blank_out(cells, spelled_out) if spelled_out else cells
        return self._text_cache[column]

    def filled(self, column: str, advice: str) -> list[str]:
        """Like `text`, but a missing value raises an error that ends with `advice`."""
        cells = self.text(column)
        if "" in cells:
            raise self.error(column, cells.index(""), f"the cell is empty. {advice}")
        return cells

    def labels(self, column: str) -> list[str]:
        """Like `text`, for an outcome: 'unknown' is missing too, and among words 'NA' and 'ND' are classes."""
        cells = self.columns[column]
        distinct_cells = set(cells)
        missing = _missing_values(distinct_cells) | set(filter(numbers.is_not_known, distinct_cells))
        all_numbers = all(numbers.readings(cell) for cell in distinct_cells - missing)
        if not all_numbers:
            missing -= {"NA", "ND"}
        return _blank_out(cells, missing)

    def measured(self, column: str) -> list[str]:
        """Like `text`, for a column of measurements: 'unknown' and 'not done' are missing too."""
        cells = self.text(column)
        if self.is_plain(column):
            return cells
        unknown = set(filter(numbers.is_not_known, set(cells)))
        return _blank_out(cells, unknown) if unknown else cells

    def is_plain(self, column: str) -> bool:
        """Whether the column holds nothing but missing values and numbers as Python writes them."""
        return self._plain_numbers(column) is not None

    def is_numeric(self, column: str) -> bool:
        """Whether the column is meant as numbers, even if a cell or two are not."""
        if self.is_plain(column):
            return True
        cells = self.measured(column)
        readings = {cell: values for cell in set(cells) if (values := numbers.readings(cell))}
        n_numbers = sum(cell in readings for cell in cells)
        n_filled = len(cells) - cells.count("")
        if n_numbers <= n_filled / 2:
            return False
        if n_numbers == n_filled:
            return True
        # Mostly numbers: a measurement with typing errors, unless they look like grades.
        has_fractions = any(value % 1 for values in readings.values() for value in values.values())
        return has_fractions or len(readings) > MAX_GRADES

    def numbers(self, column: str) -> Floats:
        """The column's values (rows,), with NaN where one is missing. A cell that is no number raises an error."""
        plain = self._plain_numbers(column)
        if plain is not None:
            return plain
        cells = self.measured(column)
        distinct_cells = [cell for cell in dict.fromkeys(cells) if cell]  # in order, so an error names the first
        units = {numbers.unit(cell) for cell in distinct_cells} - {""}
        if len(units) > 1:
            raise InputError(f"{self.name}, column {column!r} mixes units: {listing(sorted(units))}. Use one.")
        marks = numbers.decimal_marks(distinct_cells) or self._decimal_marks
        values = {cell: self._parse_cell(column, cell, marks) for cell in distinct_cells}
        values[""] = np.nan
        return np.array([values[cell] for cell in cells])

    def shares(self, column: str) -> Floats:
        """Like `numbers`, with '45%' read as 0.45."""
        is_percent = np.array([cell.endswith("%") for cell in self.columns[column]])
        return self.numbers(column) / np.where(is_percent, 100, 1)

    def _parse_cell(self, column: str, cell: str, marks: set[str]) -> float:
        """The cell's value. `marks` are the decimal marks in use, which settle a cell such as '1,234'."""
        readings = numbers.readings(cell)
        values = set(readings.values())
        if len(values) > 1:
            values = {readings[self._choose_decimal_mark(column, cell, marks)]}
        if values:
            [value] = values
            if np.isfinite(value):
                return value
        problem = f"{cell!r} is not a number. Correct or empty the cell, or leave the column out with --ignore."
        raise self.error(column, self.columns[column].index(cell), problem)

    def _choose_decimal_mark(self, column: str, cell: str, marks: set[str]) -> str:
        """The decimal mark of a cell that has two readings. Raises if nothing settles it."""
        if "." in cell and (self.typed or len(marks) != 1):
            return "."
        if len(marks) == 1:
            [mark] = marks
            return mark
        readings = numbers.readings(cell)
        problem = f"{cell!r} could be {readings[',']:g} or {readings['.']:g}. Write it with a decimal point only."
        raise self.error(column, self.columns[column].index(cell), problem)

    def _plain_numbers(self, column: str) -> Floats | None:
        if column not in self._plain_number_cache:
            self._plain_number_cache[column] = self._parse_plain_numbers(column)
        return self._plain_number_cache[column]

    def _parse_plain_numbers(self, column: str) -> Floats | None:
        """The fast path, which serves most columns: parse with `float`. None if the column needs more than that."""
        cells = self.columns[column]
        lines = "\n".join(cells)
        if not _PLAIN_NUMBER_LINES.fullmatch(lines):  # try again without cells such as 'NA'
            cells = self.text(column)
            lines = "\n".join(cells)
            if not _PLAIN_NUMBER_LINES.fullmatch(lines):
                return None
        try:
            values = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            return None
        point_may_separate_thousands = "." in lines and not self.typed and self._decimal_marks == {","}
        if point_may_separate_thousands or np.isinf(values).any():
            return None
        return values

    @cached_property
    def _columns_by_key(self) -> dict[str, str]:
        return {column_key(name): name for name in reversed(self.columns)}  # reversed, so that the first column wins

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks that the table as a whole uses."""
        if not any("," in "".join(cells) for cells in self.columns.values()):
            return {"."}
        sample = {cell for cells in self.columns.values() for cell in cells[:DECIMAL_MARK_SAMPLE_ROWS]}
        return numbers.decimal_marks(sample)


def _missing_values(cells: Iterable[str]) -> set[str]:
    """The distinct cells of a column that stand for a missing value."""
    distinct_cells = set(cells)
    missing = set(filter(numbers.is_missing, distinct_cells))
    if "+" in distinct_cells:  # then '-' is a negative result
        missing.discard("-")
    return missing


def _blank_out(cells: list[str], unwanted: set[str]) -> list[str]:
    return ["" if cell in unwanted else cell for cell in cells]


def read_table(data: Data, sheet: str | None = None, strict: bool = True) -> Table:
    """Read a DataFrame, or a CSV, Excel, SPSS or Stata file.

    Args:
        data: The DataFrame, or the file's path.
        sheet: The sheet of a workbook. By default, the first visible one that has cells.
        strict: If False, the only sheet of a workbook is read even if `sheet` names another.
    """
    if isinstance(data, pd.DataFrame):
        return _from_frame(data, "The DataFrame")
    _check_table_file(data)
    suffix = data.suffix.lower()
    if suffix in spreadsheets.STATISTICS_FILES:
        return _from_frame(spreadsheets.read_statistics_file(data), str(data))
    if suffix in spreadsheets.WORKBOOKS:
        grid, sheet = spreadsheets.read_workbook(data, sheet, strict)
        name = f"{data}, sheet {sheet!r}"
        columns, rows, skipped = find_table(grid, name)
        return Table(name, columns, rows, typed=True, skipped=skipped, notes=[f"Read the sheet {sheet!r}."])
    columns, rows, skipped = find_table(spreadsheets.read_csv(data), str(data))
    return Table(str(data), columns, rows, typed=False, skipped=skipped)


def check_exists(path: Path) -> None:
    """Raise if there is no such file or folder."""
    if path.exists():
        return
    if path.is_symlink():
        raise InputError(f"{path} is a link that leads nowhere, or back to itself. Give the file or folder itself.")
    raise InputError(f"{path} does not exist. Check the spelling and the current folder.")


def _check_table_file(path: Path) -> None:
    check_exists(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a table is needed here: CSV, Excel, SPSS or Stata.")
    if path.stat().st_size > spreadsheets.MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {spreadsheets.MAX_BYTES // 10**6:,} MB for a table.")


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    if frame.empty:
        raise InputError(f"{name} is empty.")
    spreadsheets.check_size(name, *frame.shape)
    titles = []
    columns = []
    for title, column in [*_index_columns(frame), *frame.items()]:
        title_parts = title if isinstance(title, tuple) else [title]  # a tuple if the header has several levels
        titles.append(" ".join(map(str, title_parts)))
        cells = spreadsheets.as_text(spreadsheets.blank_missing(column))
        columns.append([cell.strip() for cell in cells])
    row_numbers = list(range(1, len(frame) + 1))
    return Table(name, dict(zip(distinct(titles), columns, strict=True)), row_numbers, typed=True)


def _index_columns(frame: pd.DataFrame) -> list[tuple[Hashable, pd.Index]]:
    """The levels of the index as (title, values), since an index often holds the patient id."""
    index = frame.index
    only_numbers_the_rows = index.nlevels == 1 and index.name is None and index.dtype.kind in "iuf"
    if only_numbers_the_rows:
        return []
    columns = []
    for level, title in enumerate(index.names):
        if title in frame.columns:
            continue
        if title is None:
            title = f"index level {level + 1} id"
        columns.append((title, index.get_level_values(level)))
    return columns
