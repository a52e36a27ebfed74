"""Reads CSV, Excel, SPSS and Stata files, and writes CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from amsler.errors import InputError, listing
from amsler.io.numbers import is_missing, is_not_known
from amsler.names import key

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
STATISTICS_FILES = {".sav", ".zsav", ".dta"}
MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000

_DELIMITERS = "\t;,|"  # of those that fit equally well, the first wins
# The delimiter is chosen from the start of the file.
_SAMPLE_CHARACTERS = 2_000_000
_SAMPLE_ROWS = 50

# Text that a spreadsheet would run as a formula. It is written behind an apostrophe, and read back without it.
_FORMULA = re.compile(r"'*(?![+-][\d.,]+(e[+-]?\d+)?\Z)\s*[=+\-@].", re.DOTALL | re.IGNORECASE)

Grid = list[list[str]]  # rows of cells; the rows may differ in length


def read_csv(path: Path) -> Grid:
    """Read a UTF-8 text table, with whichever of the usual delimiters it has."""
    text = _read_utf8(path)
    text = re.sub(r"\Asep=.(?=\n)", "", text)  # a first line with which Excel states the delimiter
    try:
        delimiter = max(_DELIMITERS, key=lambda candidate: _count_rows_of_equal_width(text, candidate))
        n_lines = max(text.count("\n"), 1)
        mean_width = text.count(delimiter) // n_lines + 1  # unlike the first line's width, no title can hide this
        check_size(str(path), n_lines, mean_width)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = list(reader)
    except csv.Error as error:
        raise InputError(f"{path} is not a table, or a quotation mark in it is never closed: {error}") from None
    if reader.line_num > len(rows):  # some cell spans lines
        _check_quotes(path, rows, delimiter)
    if "'" in text:
        return [_unescape_formulas(row) for row in rows]
    return rows


def _read_utf8(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the text's encoding is not UTF-8, so its letters could be misread. "
            "Save the table as 'CSV UTF-8' or as an Excel workbook (.xlsx)."
        ) from None


def _count_rows_of_equal_width(text: str, delimiter: str) -> int:
    """How well a delimiter fits: how many of the first rows it splits into the same number of cells, two or more."""
    reader = csv.reader(io.StringIO(text[:_SAMPLE_CHARACTERS]), delimiter=delimiter)
    try:
        widths = Counter(len(row) for row in islice(reader, _SAMPLE_ROWS) if len(row) > 1)
    except csv.Error:  # with the wrong delimiter a wide row is one oversized cell
        return 0
    return max(widths.values(), default=0)


def _check_quotes(path: Path, rows: Grid, delimiter: str) -> None:
    """Raise if a quotation mark is never closed. A cell may span lines, but not hold a line as wide as a whole row."""
    delimiters_per_row = max(map(len, rows)) - 1
    for number, row in enumerate(rows, 1):
        later_lines = (line for cell in row for line in cell.split("\n")[1:])
        if any(line.count(delimiter) >= delimiters_per_row for line in later_lines):
            raise InputError(f"{path}, row {number}: a quotation mark is never closed. Remove or close it.")


def read_workbook(path: Path, wanted: str | None, strict: bool) -> tuple[Grid, str]:
    """The rows and the name of the `wanted` sheet, or else of the first visible sheet that has cells.

    Unless `strict`, the only sheet of a workbook is read whatever its name.
    """
    load_merged_cells = path.suffix.lower() != ".ods"  # calamine does not read them for this format
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = _candidate_sheets(book, path, wanted, strict)
            sheets = (book.get_sheet_by_name(name, load_merged_cells=load_merged_cells) for name in names)
            sheet = next((sheet for sheet in sheets if sheet.height), None)
    except CalamineError as error:
        raise InputError(f"{path} cannot be opened as a workbook: {error}. Save it again.") from None
    if sheet is None:
        raise InputError(f"{path} is empty.")
    check_size(str(path), sheet.total_height + 1, sheet.total_width + 1)
    rows = [as_text(row) for row in sheet.to_python(skip_empty_area=False)]
    if load_merged_cells:
        _fill_merged_cells_down(rows, sheet)
    return rows, sheet.name


def _candidate_sheets(book: CalamineWorkbook, path: Path, wanted: str | None, strict: bool) -> list[str]:
    """The names of the sheets that may hold the table."""
    if wanted is None or (not strict and len(book.sheet_names) == 1):
        return [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    names = [name for name in book.sheet_names if key(name) == key(wanted)]
    if not names:
        raise InputError(f"{path} has no sheet {wanted!r}. Its sheets: {listing(book.sheet_names)}.")
    return names


def _fill_merged_cells_down(rows: Grid, sheet: CalamineSheet) -> None:
    """Copy a cell that is merged downwards, such as one patient's id beside two eyes, into each of its rows."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]  # slices, since the range may lie beyond the last cell


def read_statistics_file(path: Path) -> pd.DataFrame:
    """Read an SPSS or Stata file.

    Values that are declared or labelled as missing become NaN. A column whose values all have labels holds the labels.
    """
    import pyreadstat

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        _, metadata = read(str(path), metadataonly=True)
        check_size(str(path), metadata.number_rows or 0, metadata.number_columns)
        frame, metadata = read(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path} cannot be opened as an SPSS or Stata file: {error}. Save it again.") from None
    for column, labels in metadata.variable_value_labels.items():
        missing_codes = [code for code, label in labels.items() if is_missing(label) or is_not_known(label)]
        values = frame[column].mask(frame[column].isin(missing_codes))
        all_labelled = values.dropna().isin(list(labels)).all()
        frame[column] = values.map(labels) if all_labelled else values
    return frame


def as_text(values: Iterable[object]) -> list[str]:
    """The values as a spreadsheet shows them, with whole numbers such as 3.0 as '3'."""
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]


def blank_missing(column: pd.Series | pd.Index) -> pd.Series | pd.Index:
    """The column as Python objects, with '' for each missing value."""
    return column.astype(object).where(column.notna(), "")


def check_size(name: str, rows: int, columns: int) -> None:
    """Raise if the table called `name` is too large."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns. The limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table so that a spreadsheet that opens it runs none of the users' text as a formula (CSV injection)."""
    columns = [blank_missing(_escape_formulas(column)).tolist() for _, column in table.items()]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(f"'{name}" if _is_formula(name) else name for name in table.columns)
        writer.writerows(zip(*columns, strict=True))


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and _FORMULA.match(cell) is not None


def _escape_formulas(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    escaped = {cell: f"'{cell}" for cell in column.unique() if _is_formula(cell)}
    return column.map(escaped).fillna(column) if escaped else column


def _unescape_formulas(row: list[str]) -> list[str]:
    return [cell[1:] if cell[:1] == "'" and _is_formula(cell) else cell for cell in row]
