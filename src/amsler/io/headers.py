"""Finds the table in a sheet: under any title, below its header rows, and without summaries and footnotes."""

import re
from collections import Counter
from typing import NamedTuple

from amsler.errors import InputError
from amsler.io.acuity import is_acuity_in_words
from amsler.io.numbers import is_missing, is_not_known, readings
from amsler.io.spreadsheets import Grid, check_size
from amsler.io.summaries import summary_rows

UNNAMED = "unnamed column"
MAX_HEADER_ROWS = 4

# How many rows are looked at to find the table's width, a column's categories, and whether a column is numeric
_WIDTH_SAMPLE_ROWS = 50
_CATEGORY_SAMPLE_ROWS = 29
_NUMBER_SAMPLE_ROWS = 5

_BLANK_CELLS = frozenset(["", "-", "--", "---", "–", "—", "```"])  # a row of only these is a ruled line, not data


class Layout(NamedTuple):
    """The table that was found. Rows are numbered from 1, as the user sees them in the file."""

    columns: dict[str, list[str]]
    rows: list[int]  # each data row's number
    skipped: dict[int, str]  # for each row that is not data, by its number, the reason


class _Header(NamedTuple):
    names: list[str]  # of the columns, joined from all header rows; '' for a column without a name
    start: int  # the index of the first header row
    end: int  # the index of the first row below the header


def find_table(grid: Grid, name: str) -> Layout:
    """Find the columns and the data rows in a sheet. `name` is the sheet's name for messages."""
    rows, row_numbers = _non_blank_rows(grid, name)
    header = _find_header(rows)
    skipped = _rows_to_skip(rows, header)
    body = [index for index in range(header.end, len(rows)) if index not in skipped]
    if not body:
        raise InputError(f"{name} has a header but no rows.")
    data_rows = [rows[index] for index in body]
    data_numbers = [row_numbers[index] for index in body]

    header_width = max(len(grid[number - 1]) for number in row_numbers[: header.end])
    _check_no_extra_cells(data_rows, data_numbers, header_width, name)

    reasons = {row_numbers[index]: reason for index, reason in skipped.items()}
    blank_numbers = set(range(data_numbers[0], data_numbers[-1])) - set(row_numbers)
    reasons |= dict.fromkeys(blank_numbers, "empty")
    return Layout(_as_columns(header.names, data_rows), data_numbers, reasons)


def distinct(names: list[str]) -> list[str]:
    """Make column names unique by numbering repeats: 'RNFL', 'RNFL (2)'. An empty name becomes UNNAMED."""
    unique: dict[str, None] = {}  # an ordered set
    repeats: Counter[str] = Counter()
    for typed in names:
        name = " ".join(typed.split()) or UNNAMED
        candidate = name
        while candidate in unique:
            repeats[name] += 1
            candidate = f"{name} ({repeats[name] + 1})"
        unique[candidate] = None
    return list(unique)


def _non_blank_rows(grid: Grid, name: str) -> tuple[Grid, list[int]]:
    """The rows that have content, stripped and padded to one width, and their numbers in the file."""
    rows = []
    row_numbers = []
    for number, row in enumerate(map(_trim, grid), 1):
        if not _BLANK_CELLS.issuperset(row):
            rows.append(row)
            row_numbers.append(number)
    if not rows:
        raise InputError(f"{name} is empty.")
    width = max(map(len, rows))
    check_size(name, len(rows), width)  # before padding takes up the memory
    for row in rows:
        row.extend([""] * (width - len(row)))
    return rows, row_numbers


def _trim(row: list[str]) -> list[str]:
    """Strip each cell, and drop the empty cells at the end."""
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _count_filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _rows_to_skip(rows: Grid, header: _Header) -> dict[int, str]:
    """For each title, repeated header, footnote and summary, by its index, the reason to skip it."""
    skipped = dict.fromkeys(range(header.start), "a title")
    below_header = range(header.end, len(rows))

    header_rows = rows[header.start : header.end]
    for index in below_header:
        if rows[index] in header_rows:
            skipped[index] = "the header again"

    n_columns = _count_filled(header.names)
    for index in reversed(below_header):
        if not _is_footnote(rows[index], n_columns):
            break
        skipped[index] = "a footnote"

    remaining = [index for index in below_header if index not in skipped]
    for position, title in summary_rows([rows[index] for index in remaining]).items():
        skipped[remaining[position]] = f"the summary {title!r}" if title else "a summary"
    return skipped


def _is_footnote(row: list[str], n_columns: int) -> bool:
    """Whether the row is a single cell of several words, in a table of several columns."""
    first, *others = filter(None, row)
    return not others and n_columns > 1 and " " in first


def _check_no_extra_cells(rows: Grid, row_numbers: list[int], header_width: int, name: str) -> None:
    if header_width >= len(rows[0]):
        return
    for number, row in zip(row_numbers, rows, strict=True):
        if any(row[header_width:]):
            raise InputError(
                f"{name}, row {number}: more cells than the header has names. "
                "Put quotation marks around cells that hold the separator, or name the extra column."
            )


def _as_columns(names: list[str], rows: Grid) -> dict[str, list[str]]:
    """Transpose the rows into uniquely named columns, without those that have neither a name nor a value."""
    kept_names = []
    kept_columns = []
    for name, cells in zip(names, zip(*rows, strict=True), strict=True):
        if name or any(cells):
            kept_names.append(name)
            kept_columns.append(list(cells))
    return dict(zip(distinct(kept_names), kept_columns, strict=True))


def _find_header(rows: Grid) -> _Header:
    """Find the main header row, and join to it the header rows below and above."""
    start = _main_header_row(rows)
    end = start + 1
    names = rows[start]
    while end - start < MAX_HEADER_ROWS and _continues_header(names, rows, end):
        names = _join_header_rows(names, rows[end])
        end += 1
    while end - start < MAX_HEADER_ROWS and start > 0 and _needs_row_above(names, rows[start - 1]):
        start -= 1
        names = _join_header_rows(rows[start], names)
    return _Header(names, start, end)


def _main_header_row(rows: Grid) -> int:
    """The index of the first row that fills most of the table's width. Titles and notes fill only a cell or two."""
    width = max(map(_count_filled, rows[:_WIDTH_SAMPLE_ROWS]))
    for index, row in enumerate(rows):
        n_filled = _count_filled(row)
        is_note = n_filled == 2 and width > 2 and row[0].endswith(":")  # such as 'Exported:', '2024-05-01'
        is_comment = row[0].startswith("# ")
        if n_filled > width / 2 and not is_note and not is_comment:
            return index
    return 0


def _continues_header(names: list[str], rows: Grid, index: int) -> bool:
    """Whether the row at `index` is a further row of the header, which has given these `names` so far."""
    body = rows[index + 1 : index + 1 + _CATEGORY_SAMPLE_ROWS]
    if not body:
        return False
    row = rows[index]
    if _names_only_unnamed_columns(names, row) or _lies_under_merged_cells(names, row):
        return True
    if _shares_a_category(row, body):
        return False
    return _has_words_above_numbers(row, body[:_NUMBER_SAMPLE_ROWS])


def _names_only_unnamed_columns(names: list[str], row: list[str]) -> bool:
    """Whether the row has only words, and only where there is no name yet. pandas writes an index's name so."""
    return all(not name and not re.search(r"\d", cell) for name, cell in zip(names, row, strict=True) if cell)


def _lies_under_merged_cells(names: list[str], row: list[str]) -> bool:
    """Whether the row fills gaps that merged cells left in the names, and has no value in the first named column."""
    first = next(index for index, name in enumerate(names) if name)
    fills_a_gap = any(cell and not name for name, cell in zip(names[first:], row[first:], strict=True))
    return fills_a_gap and row[first] in ("", names[first])


def _shares_a_category(row: list[str], body: Grid) -> bool:
    """Whether the row has a word that a later row has in the same column, which shows that it is data."""
    other_rows = [other for other in body if other != row]
    for column, cell in enumerate(row):
        is_word = cell.isalpha() and not is_missing(cell)
        if is_word and any(other[column] == cell for other in other_rows):
            return True
    return False


def _has_words_above_numbers(row: list[str], body: Grid) -> bool:
    """Whether the row has words, and no numbers, where the rows below have numbers: a row of units or of sectors."""
    above_numbers = []
    for column, cell in enumerate(row):
        if is_missing(cell) or is_not_known(cell) or is_acuity_in_words(cell):
            continue  # a data row can have these among numbers too
        n_numbers = sum(bool(readings(other[column])) for other in body)
        if n_numbers > len(body) / 2:
            above_numbers.append(cell)
    return bool(above_numbers) and not any(re.match(r"\W*\d", cell) for cell in above_numbers)


def _needs_row_above(names: list[str], above: list[str]) -> bool:
    """Whether the row above belongs to the header: it supplies missing names, or tells repeated names apart."""
    is_title = not any(above[1:])
    if is_title:
        return False
    supplies_a_name = any(cell and name in ("", cell) for cell, name in zip(above, names, strict=True))
    has_repeated_names = len(set(names) - {""}) < _count_filled(names)
    return supplies_a_name or has_repeated_names


def _join_header_rows(upper: list[str], lower: list[str]) -> list[str]:
    """Join two header rows: 'RNFL' above 'Superior' and 'Inferior' gives 'RNFL Superior' and 'RNFL Inferior'."""
    names = []
    group = ""
    for upper_cell, lower_cell in zip(upper, lower, strict=True):
        group = upper_cell or group  # a merged cell holds its text in its leftmost column
        repeats_group = f" {group}".endswith(f" {lower_cell}")
        if lower_cell and not repeats_group:
            names.append(f"{group} {lower_cell}")
        else:
            names.append(upper_cell)
    return names
