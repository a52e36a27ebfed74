"""Rows such as 'Mean' and 'SD', which are told from patients by their numbers."""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.io.numbers import is_missing, roughly
from amsler.io.spreadsheets import Grid

LAST_ROWS = 8  # in which a summary may have any title, or none
MATCHING_SHARE = 0.8  # of a titled summary's numbers; a formula may have been left stale
_STATISTIC = r"(totals?|sum|mean|average|avg|median|sd|std|stdev|min(imum)?|max(imum)?|count|n|sem?|variance)"
_QUALIFIER = r"(all|of|dev|iqr|range|values?|eyes|patients|rows|cases|n ?= ?\d+)"
_TITLE = re.compile(rf"(grand )?{_STATISTIC}(\W+({_STATISTIC}|{_QUALIFIER}))*\W*", re.IGNORECASE)
_LEADING_NUMBER = re.compile(r"[-+−]?\d[\d.,]*(?=$|[\s±(%])")  # of '88.4 ± 10.6' too


def summary_rows(rows: Grid) -> dict[int, str]:
    """By its place, the title of each row that summarises others."""
    firsts = [next(filter(None, row)) for row in rows]
    titles = set(filter(_TITLE.fullmatch, set(firsts)))
    places = defaultdict(list)
    for place, first in enumerate(firsts):
        if first in titles:
            places[first].append(place)
    sheet, found = _Sheet(rows), {}
    untitled = np.array([first not in titles for first in firsts], bool)

    # A last summary in other words would spoil the figures of those around it, so look for it first.
    for start in range(max(len(rows) - LAST_ROWS, 3), len(rows)):
        data = untitled & (np.arange(len(rows)) < start)
        if sheet.is_surely_summary(start, data):
            last = [place for place in range(start, len(rows)) if sheet.summarises(place, data)]
            found = {place: "" if _LEADING_NUMBER.match(firsts[place]) else firsts[place] for place in last}
            untitled[last] = False
            break

    # One row that is no summary shows that its title is data, such as the device 'SD'.
    block = np.cumsum(untitled & ~np.roll(untitled, 1))  # each run of data rows, with the summaries below it
    for title, own in places.items():
        if all(
            sheet.summarises(place, untitled) or sheet.summarises(place, untitled & (block == block[place]))
            for place in own
        ):
            found |= dict.fromkeys(own, title)
    return found


class _Sheet:
    def __init__(self, rows: Grid) -> None:
        self.rows = rows
        self._columns: dict[int, _Column] = {}

    def summarises(self, place: int, data: Mask) -> bool:
        """Whether the row's numbers are statistics of the `data` rows."""
        title, numbers = self._parts(place)
        if not numbers or not data.any():
            return False
        extreme = title[:3].casefold()  # a patient may be called Max
        wanted = [extreme] if extreme in ("min", "max") else None
        matches = sum(self._column(index).has(number, data, wanted) for index, number in numbers.items())
        return matches >= MATCHING_SHARE * len(numbers)

    def is_surely_summary(self, place: int, data: Mask) -> bool:
        """Whatever its title: all its numbers are one statistic, and two of them are values that no patient has."""
        _, numbers = self._parts(place)
        if len(numbers) < 2 or not data.any():
            return False
        for statistic in ("mean", "sd", "sum"):
            if all(self._column(index).has(number, data, [statistic]) for index, number in numbers.items()):
                novel = [roughly(number) not in self._column(index).values[data] for index, number in numbers.items()]
                return sum(novel) >= 2
        return False

    def _parts(self, place: int) -> tuple[str, dict[int, str]]:
        """The row's title, and its numbers by column. A row with further words has none."""
        cells = {index: cell for index, cell in enumerate(self.rows[place]) if not is_missing(cell)}
        numbers = {index: found[0] for index, cell in cells.items() if (found := _LEADING_NUMBER.match(cell))}
        others = [cell for index, cell in cells.items() if index not in numbers]
        return "".join(others[:1]), numbers if len(others) <= 1 else {}

    def _column(self, index: int) -> "_Column":
        if index not in self._columns:
            self._columns[index] = _Column([row[index] for row in self.rows])
        return self._columns[index]


class _Column:
    def __init__(self, cells: list[str]) -> None:
        self.cells = cells

    @cached_property
    def values(self) -> Floats:
        values = {cell: roughly(cell) for cell in set(self.cells)}
        return np.array([values[cell] for cell in self.cells])

    def has(self, number: str, data: Mask, wanted: list[str] | None) -> bool:
        """Whether the number, as far as it is written out, is one of the `wanted` statistics, or any."""
        decimals = len(found[1]) if (found := re.search(r"[.,](\d+)$", number)) else 0
        tolerance = max(0.5001 * 10.0**-decimals, 1e-9 * abs(roughly(number)))
        with np.errstate(over="ignore", invalid="ignore"):  # a mistyped value may be huge
            statistics = _statistics(self.values[data])
        return any(abs(one - roughly(number)) <= tolerance for name in wanted or statistics for one in statistics[name])


def _statistics(values: Floats) -> dict[str, list[float]]:
    known = values[~np.isnan(values)]
    statistics = defaultdict[str, list[float]](list, count=[len(values), len(known)])
    if len(known) > 1:
        sd = float(known.std(ddof=1))
        statistics.update(mean=[known.mean()], median=[float(np.median(known))], sum=[known.sum()])
        statistics.update(sd=[sd, known.std()], se=[sd / len(known) ** 0.5], variance=[sd * sd])
        statistics.update(min=[known.min()], max=[known.max()])
    return statistics
