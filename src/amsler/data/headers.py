"""Finds the table in a sheet: under any title, below one or two header rows, above any footnotes."""

import re
from collections import Counter

from amsler.data.numbers import is_missing, readings
from amsler.data.sheets import Grid
from amsler.errors import InputError

UNNAMED = "unnamed column"
_BLANK = frozenset(["", "-", "--", "---", "–", "—", "```"])  # a row of only these is a rule, not data
_STATISTIC = r"(totals?|sum|mean|average|median|sd|std|min|max|count)"
_QUALIFIER = r"(all|of|dev|sem?|iqr|range|values?|eyes|patients|rows|cases|n|n ?= ?\d+)"
_SUMMARY = re.compile(rf"(grand )?{_STATISTIC}(\W+({_STATISTIC}|{_QUALIFIER}))*\W*", re.IGNORECASE)  # but not SD-104


def find_table(grid: Grid, name: str) -> tuple[list[str], list[int], list[list[str]]]:
    """The column names, each data row's number in the file, and the columns' cells."""
    stripped = (list(map(str.strip, row)) for row in grid)
    numbered = {number: cells for number, cells in enumerate(stripped, 1) if not _BLANK.issuperset(cells)}
    if not numbered:
        raise InputError(f"{name} is empty.")
    lengths = {number: len(row) for number, row in numbered.items()}
    width = max(lengths.values())
    for row in numbered.values():
        row.extend([""] * (width - len(row)))
    numbers, rows = list(numbered), list(numbered.values())

    start = _header_row(rows)
    end, header = start + 1, rows[start]
    if _continues_header(header, rows[end : end + 30]):
        end, header = end + 1, _join(header, rows[end])
    elif start and _needs_row_above(header, rows[start - 1]):
        header = _join(rows[start - 1], header)

    stop = len(rows)
    while stop > end and _is_footer(rows[stop - 1], _filled(header)):
        stop -= 1
    body = [index for index in range(end, stop) if rows[index] != rows[start]]  # pasted tables repeat it
    if not body:
        raise InputError(f"{name} has a header but no rows.")
    named = max(lengths[number] for number in numbers[:end])
    if named < width and (long := next((i for i in body if any(rows[i][named:])), None)) is not None:
        raise InputError(
            f"{name}, row {numbers[long]}: more cells than the header has names. "
            "Put quotation marks around cells that hold the separator, or name the extra column."
        )
    columns = zip(header, zip(*(rows[index] for index in body), strict=True), strict=True)
    kept = [(title, list(cells)) for title, cells in columns if title or any(cells)]
    return distinct([title for title, _ in kept]), [numbers[i] for i in body], [cells for _, cells in kept]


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
    first = next(index for index, title in enumerate(header) if title)
    under_merged = any(low and not high for high, low in zip(header[first:], second[first:], strict=True))
    if under_merged and second[first] in ("", header[first]):
        return True
    # A row of units, or of sectors: words where the rows below have numbers.
    over_numbers = [
        cell
        for index, cell in enumerate(second)
        if not is_missing(cell) and sum(bool(readings(row[index])) for row in body[:5]) > len(body[:5]) / 2
    ]
    return bool(over_numbers) and not any(re.search(r"^\W*\d", cell) for cell in over_numbers)


def _needs_row_above(header: list[str], above: list[str]) -> bool:
    if not any(above[1:]):  # a title
        return False
    completes = any(high and low in ("", high) for high, low in zip(above, header, strict=True))
    return completes or len(set(header) - {""}) < _filled(header)


def _join(upper: list[str], lower: list[str]) -> list[str]:
    names, group = [], ""
    for high, low in zip(upper, lower, strict=True):
        group = high or group  # a merged cell holds its text at the left
        names.append(f"{group} {low}" if low and low != group else high)
    return names


def _is_footer(row: list[str], width: int) -> bool:
    first, *others = filter(None, row)
    is_note = not others and width > 1 and " " in first
    has_words = any(cell.isalpha() and not is_missing(cell) for cell in others)  # a patient may be called Max
    return is_note or (bool(_SUMMARY.fullmatch(first)) and not has_words)
