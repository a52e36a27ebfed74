"""CSV, Excel, SPSS and Stata files as rows of text, and tables back to CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from amsler.errors import InputError, listing
from amsler.io.numbers import is_missing, is_not_known
from amsler.names import key

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
STATISTICS_FILES = {".sav", ".zsav", ".dta"}
MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000

# Text that a spreadsheet would run. It is written behind an apostrophe, and read back without it.
_FORMULA = re.compile(r"'*(?![+-][\d.,]+(e[+-]?\d+)?\Z)\s*[=+\-@].", re.DOTALL | re.IGNORECASE)

Grid = list[list[str]]


def read_csv(path: Path) -> Grid:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the text's encoding is not UTF-8, so its letters could be misread. "
            "Save the table as 'CSV UTF-8' or as an Excel workbook (.xlsx)."
        ) from None
    text = re.sub(r"\Asep=.(?=\n)", "", text)  # Excel's hint
    try:
        delimiter = max("\t;,|", key=lambda candidate: _rows_that_agree(text, candidate))
        lines = max(text.count("\n"), 1)
        check_size(str(path), lines, text.count(delimiter) // lines + 1)  # by the mean line, which no title can hide
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = list(reader)
    except csv.Error as error:
        raise InputError(f"{path} is not a table, or a quotation mark in it is never closed: {error}") from None
    if reader.line_num > len(rows):
        _check_quotes(path, rows, delimiter)
    if "'" in text:
        return [[cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in r] for r in rows]
    return rows


def _rows_that_agree(text: str, delimiter: str) -> int:
    rows = islice(csv.reader(io.StringIO(text[:2_000_000]), delimiter=delimiter), 50)
    try:
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
    except csv.Error:  # with the wrong delimiter a wide row is one oversized cell
        return 0


def _check_quotes(path: Path, rows: Grid, delimiter: str) -> None:
    """A cell may span lines, but one that holds a whole row has swallowed it."""
    separators = max(map(len, rows)) - 1
    for number, row in enumerate(rows, 1):
        if any(line.count(delimiter) >= separators for cell in row for line in cell.split("\n")[1:]):
            raise InputError(f"{path}, row {number}: a quotation mark is never closed. Remove or close it.")


def read_workbook(path: Path, wanted: str | None, strict: bool) -> tuple[Grid, str]:
    """The wanted sheet, or else the first visible one that has cells, and its name."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            if wanted is None or (not strict and len(book.sheet_names) == 1):
                names = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
            elif not (names := [name for name in book.sheet_names if key(name) == key(wanted)]):
                raise InputError(f"{path} has no sheet {wanted!r}. Its sheets: {listing(book.sheet_names)}.")
            merges = path.suffix.lower() != ".ods"  # the reader does not have them for this format
            sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
            sheet = next((one for one in sheets if one.height), None)
    except CalamineError as error:
        raise InputError(f"{path} cannot be opened as a workbook: {error}. Save it again.") from None
    if sheet is None:
        raise InputError(f"{path} is empty.")
    check_size(str(path), sheet.total_height + 1, sheet.total_width + 1)
    rows = [as_text(row) for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged downwards, such as one patient's id beside two eyes, belongs to each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows, sheet.name


def read_statistics_file(path: Path) -> pd.DataFrame:
    """SPSS or Stata. Declared missing values are empty, and a column whose values all have labels holds those."""
    import pyreadstat

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        _, about = read(str(path), metadataonly=True)
        check_size(str(path), about.number_rows or 0, about.number_columns)
        frame, about = read(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path} cannot be opened as an SPSS or Stata file: {error}. Save it again.") from None
    for column, labels in about.variable_value_labels.items():
        missing = [value for value, label in labels.items() if is_missing(label) or is_not_known(label)]
        values = frame[column].mask(frame[column].isin(missing))
        frame[column] = values.map(labels) if values.dropna().isin(list(labels)).all() else values
    return frame


def as_text(values: Iterable[object]) -> list[str]:
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]


def check_size(name: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns. The limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table so that users' text stays text when a spreadsheet opens it."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    columns = []
    for _, column in table.items():
        if not pd.api.types.is_numeric_dtype(column):
            risky = {cell: inert(cell) for cell in column.unique() if inert(cell) is not cell}
            column = column.map(risky).fillna(column) if risky else column
        columns.append(column.astype(object).where(column.notna(), "").tolist())
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(inert, table.columns))
        writer.writerows(zip(*columns, strict=True))
