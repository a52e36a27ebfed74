"""Finds summary rows such as 'Mean' and 'SD', by checking that their numbers are statistics of the other rows."""

import re
from collections import defaultdict

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.io.numbers import guess_number, is_missing
from amsler.io.spreadsheets import Grid

LAST_ROWS = 8  # among so many rows at the end, a summary may have any title, or none
MIN_DATA_ROWS = 3  # above such a summary
MIN_NEW_VALUES = 2  # in such a summary: numbers that no data row has
MIN_MATCHING_SHARE = 0.8  # of a summary's numbers. Not all, since a formula may have been left stale.

_ROUNDING_TOLERANCE = 0.5001  # in units of the last digit that is written
_RELATIVE_TOLERANCE = 1e-9

_STATISTIC = r"(totals?|sum|mean|average|avg|median|sd|std|stdev|min(imum)?|max(imum)?|count|n|sem?|variance)"
_QUALIFIER = r"(all|of|dev|iqr|range|values?|eyes|patients|rows|cases|n ?= ?\d+)"
_SUMMARY_TITLE = re.compile(rf"(grand )?{_STATISTIC}(\W+({_STATISTIC}|{_QUALIFIER}))*\W*", re.IGNORECASE)
_LEADING_NUMBER = re.compile(r"[-+−]?\d[\d.,]*(?=$|[\s±(%])")  # also the 88.4 of '88.4 ± 10.6'


def summary_rows(rows: Grid) -> dict[int, str]:
    """For each row that summarises others, by its index, its title or ''. No row may be empty."""
    sheet = _Sheet(rows)
    first_cells = [next(filter(None, row)) for row in rows]
    titles = set(filter(_SUMMARY_TITLE.fullmatch, set(first_cells)))
    is_data = np.array([cell not in titles for cell in first_cells], bool)
    summaries = {}

    # These come first: counted as data, they would spoil the statistics that the titled summaries are compared with.
    for index in _final_summaries(sheet, is_data):
        has_title = not _LEADING_NUMBER.match(first_cells[index])
        summaries[index] = first_cells[index] if has_title else ""
        is_data[index] = False

    rows_by_title = defaultdict(list)
    for index, cell in enumerate(first_cells):
        if cell in titles:
            rows_by_title[cell].append(index)

    # A block is a run of data rows with the summaries below it. A summary may cover all data, or only its block.
    starts_block = is_data & ~np.roll(is_data, 1)
    blocks = np.cumsum(starts_block)

    def is_summary(index: int) -> bool:
        return sheet.summarises(index, is_data) or sheet.summarises(index, is_data & (blocks == blocks[index]))

    for title, indices in rows_by_title.items():
        # One row that is no summary shows that its title is data, such as the device 'SD'.
        if all(is_summary(index) for index in indices):
            summaries |= dict.fromkeys(indices, title)
    return summaries


def _final_summaries(sheet: "_Sheet", is_data: Mask) -> list[int]:
    """The indices of the summaries among the last rows, which their numbers alone give away, whatever their titles."""
    n_rows = len(is_data)
    for start in range(max(n_rows - LAST_ROWS, MIN_DATA_ROWS), n_rows):
        data_above = is_data & (np.arange(n_rows) < start)
        if sheet.is_certainly_summary(start, data_above):
            return [index for index in range(start, n_rows) if sheet.summarises(index, data_above)]
    return []


class _Sheet:
    """Compares a row with the statistics of others. `is_data` (rows,) selects the rows that these are taken over."""

    def __init__(self, rows: Grid) -> None:
        self._rows = rows
        self._parsed_columns: dict[int, Floats] = {}

    def summarises(self, index: int, is_data: Mask) -> bool:
        """Whether most of the row's numbers are statistics of their columns."""
        title, numbers = _title_and_numbers(self._rows[index])
        if not numbers or not is_data.any():
            return False
        # A patient may be called Max, so a row with such a title must hold that very statistic.
        title_start = title[:3].casefold()
        statistic = title_start if title_start in ("min", "max") else None
        n_matches = sum(
            _is_statistic(number, self._values(column, is_data), statistic) for column, number in numbers.items()
        )
        return n_matches >= MIN_MATCHING_SHARE * len(numbers)

    def is_certainly_summary(self, index: int, is_data: Mask) -> bool:
        """Whether all the row's numbers are the same statistic, and several are values that no data row has."""
        _, numbers = _title_and_numbers(self._rows[index])
        if len(numbers) < MIN_NEW_VALUES or not is_data.any():
            return False
        cells = numbers.items()
        for statistic in ("mean", "sd", "sum"):
            if all(_is_statistic(number, self._values(column, is_data), statistic) for column, number in cells):
                n_new = sum(guess_number(number) not in self._values(column, is_data) for column, number in cells)
                return n_new >= MIN_NEW_VALUES
        return False

    def _values(self, column: int, is_data: Mask) -> Floats:
        """The column's values in the data rows, with NaN for text. A column is parsed once, when it is first needed."""
        if column not in self._parsed_columns:
            cells = [row[column] for row in self._rows]
            parsed = {cell: guess_number(cell) for cell in set(cells)}
            self._parsed_columns[column] = np.array([parsed[cell] for cell in cells])
        return self._parsed_columns[column][is_data]


def _title_and_numbers(row: list[str]) -> tuple[str, dict[int, str]]:
    """The row's first cell of text, and its numbers by column. A row with more text is data, and gives no numbers."""
    texts = []
    numbers = {}
    for column, cell in enumerate(row):
        if is_missing(cell):
            continue
        if number := _LEADING_NUMBER.match(cell):
            numbers[column] = number[0]
        else:
            texts.append(cell)
    title = texts[0] if texts else ""
    if len(texts) > 1:
        return title, {}
    return title, numbers


def _is_statistic(number: str, values: Floats, statistic: str | None) -> bool:
    """Whether the number, to the digits that are written, is this statistic of the values. If None, any will do."""
    target = guess_number(number)
    decimals = re.search(r"[.,](\d+)$", number)
    n_decimals = len(decimals[1]) if decimals else 0
    tolerance = max(_ROUNDING_TOLERANCE * 10.0**-n_decimals, _RELATIVE_TOLERANCE * abs(target))
    with np.errstate(over="ignore", invalid="ignore"):  # a mistyped value may be huge
        statistics = _statistics(values)
    candidates = [value for name, value in statistics if statistic in (None, name)]
    return any(abs(candidate - target) <= tolerance for candidate in candidates)


def _statistics(values: Floats) -> list[tuple[str, float]]:
    """The (name, value) of each statistic that a summary may hold. The count and the SD have two definitions each."""
    known = values[~np.isnan(values)]
    counts: list[tuple[str, float]] = [("count", len(values)), ("count", len(known))]
    if len(known) < 2:
        return counts
    sample_sd = float(known.std(ddof=1))
    return [
        *counts,
        ("mean", known.mean()),
        ("median", float(np.median(known))),
        ("sum", known.sum()),
        ("sd", sample_sd),
        ("sd", known.std()),
        ("se", sample_sd / len(known) ** 0.5),
        ("variance", sample_sd * sample_sd),
        ("min", known.min()),
        ("max", known.max()),
    ]
