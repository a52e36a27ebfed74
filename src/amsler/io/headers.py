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
MOST_HEADER_ROWS = 4
_BLANK = frozenset(["", "-", "--", "---", "–", "—", "```"])  # a row of only these is a rule, not data


class Layout(NamedTuple):
    columns: dict[str, list[str]]
    rows: list[int]  # each data row's number in the file
    skipped: dict[int, str]  # by its number, why a row is no data


def find_table(grid: Grid, name: str) -> Layout:
    trimmed = {number: _trimmed(row) for number, row in enumerate(grid, 1)}
    numbers = [number for number, row in trimmed.items() if not _BLANK.issuperset(row)]
    if not numbers:
        raise InputError(f"{name} is empty.")
    width = max(len(trimmed[number]) for number in numbers)
    check_size(name, len(numbers), width)  # before short rows are filled up
    rows = [trimmed[number] for number in numbers]
    for row in rows:
        row.extend([""] * (width - len(row)))

    header, start, end = _find_header(rows)
    header_rows = rows[start:end]
    skipped = dict.fromkeys(range(start), "a title")
    skipped |= {index: "the header again" for index in range(end, len(rows)) if rows[index] in header_rows}
    for index in reversed(range(end, len(rows))):
        if not _is_footnote(rows[index], _filled(header)):
            break
        skipped[index] = "a footnote"
    body = [index for index in range(end, len(rows)) if index not in skipped]
    for place, title in summary_rows([rows[index] for index in body]).items():
        skipped[body[place]] = f"the summary {title!r}" if title else "a summary"
    body = [index for index in body if index not in skipped]
    if not body:
        raise InputError(f"{name} has a header but no rows.")

    named = max(len(grid[number - 1]) for number in numbers[:end])
    if named < width and (long := next((i for i in body if any(rows[i][named:])), None)) is not None:
        raise InputError(
            f"{name}, row {numbers[long]}: more cells than the header has names. "
            "Put quotation marks around cells that hold the separator, or name the extra column."
        )
    columns = zip(header, zip(*(rows[index] for index in body), strict=True), strict=True)
    kept = [(title, list(cells)) for title, cells in columns if title or any(cells)]
    titles = distinct([title for title, _ in kept])
    empty = set(range(numbers[body[0]], numbers[body[-1]])) - set(numbers)
    return Layout(
        dict(zip(titles, (cells for _, cells in kept), strict=True)),
        [numbers[index] for index in body],
        {numbers[index]: why for index, why in skipped.items()} | dict.fromkeys(empty, "empty"),
    )


def distinct(names: list[str]) -> list[str]:
    """Number repeated names: 'RNFL', 'RNFL (2)'."""
    unique: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for typed in names:
        name = candidate = " ".join(typed.split()) or UNNAMED
        while candidate in unique:
            seen[name] += 1
            candidate = f"{name} ({seen[name] + 1})"
        unique[candidate] = None
    return list(unique)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _trimmed(row: list[str]) -> list[str]:
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_header(rows: Grid) -> tuple[list[str], int, int]:
    """The columns' names, the first header row, and the first row after the header."""
    start = _header_row(rows)
    end = start + 1
    header = rows[start]
    while end - start < MOST_HEADER_ROWS and _continues_header(header, rows[end : end + 30]):
        header = _join(header, rows[end])
        end += 1
    while end - start < MOST_HEADER_ROWS and start and _needs_row_above(header, rows[start - 1]):
        start -= 1
        header = _join(rows[start], header)
    return header, start, end


def _header_row(rows: Grid) -> int:
    """Titles and notes fill a cell or two; the header fills most of the table's width."""
    width = max(map(_filled, rows[:50]))
    for index, row in enumerate(rows):
        is_note = _filled(row) == 2 < width and row[0].endswith(":")
        if _filled(row) > width / 2 and not is_note and not row[0].startswith("# "):
            return index
    return 0


def _continues_header(header: list[str], below: Grid) -> bool:
    if len(below) < 2:
        return False
    second, body = below[0], below[1:]
    if all(not high and not re.search(r"\d", low) for high, low in zip(header, second, strict=True) if low):
        return True  # it names only columns that had no name, as pandas writes an index's
    first = next(index for index, title in enumerate(header) if title)
    under_merged = any(low and not high for high, low in zip(header[first:], second[first:], strict=True))
    if under_merged and second[first] in ("", header[first]):
        return True
    if any(
        _is_word(cell) and cell in (row[index] for row in body if row != second) for index, cell in enumerate(second)
    ):
        return False  # it has a category that later rows have too
    # A row of units, or of sectors: words where the rows below have numbers.
    over_numbers = [
        cell
        for index, cell in enumerate(second)
        if not is_missing(cell)
        and not is_not_known(cell)
        and not is_acuity_in_words(cell)
        and sum(bool(readings(row[index])) for row in body[:5]) > len(body[:5]) / 2
    ]
    return bool(over_numbers) and not any(re.search(r"^\W*\d", cell) for cell in over_numbers)


def _is_word(cell: str) -> bool:
    return cell.isalpha() and not is_missing(cell)


def _needs_row_above(header: list[str], above: list[str]) -> bool:
    if not any(above[1:]):  # a title
        return False
    completes = any(high and low in ("", high) for high, low in zip(above, header, strict=True))
    return completes or len(set(header) - {""}) < _filled(header)


def _join(upper: list[str], lower: list[str]) -> list[str]:
    names, group = [], ""
    for high, low in zip(upper, lower, strict=True):
        group = high or group  # a merged cell holds its text at the left
        names.append(f"{group} {low}" if low and not f" {group}".endswith(f" {low}") else high)
    return names


def _is_footnote(row: list[str], width: int) -> bool:
    first, *others = filter(None, row)
    return not others and width > 1 and " " in first
