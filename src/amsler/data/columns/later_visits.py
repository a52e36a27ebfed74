"""Finds the columns whose names say that they were measured after the baseline visit."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from amsler.names import words

_UNIT = r"(?:months?|mos?|mths?|weeks?|wks?|years?|yrs?|days?|meses|monate)"
_NUMBER = r"(?:\d+|one|two|three|six|twelve)"
_BASELINE = re.compile(r"\b(baseline|base|bl|pre ?(op\w*|treatment|tx)?|initial|first|before|[tvmwd] 0|0 [mw])\b")
_LOOKS_BACK = re.compile(
    rf"\b(prior|previous|past|before|pre|preceding|history|ago|onset|age|last {_NUMBER}|over|risk)\b|(?<!up )duration"
)
_CLEARLY_LATER = re.compile(
    rf"\b((?!0\b){_NUMBER} {_UNIT}|{_UNIT} (?!0\b)\d+|post ?(op\w*|treatment|tx|surgery|surgical|injection)"
    r"|follow ?up|final|last visit|after (surgery|treatment))\b"
)
# These two mean other things too, as T2 does a temporal sector. So the same measure must be there at another time.
_PERHAPS_LATER = re.compile(r"\b(post|after|last|latest|end|fu( \d+)?|change|delta|gain|improvement)\b")
_NUMBERED = re.compile(r"\b(?:(visit|[vtmwyd]) (\d+)|(\d+) ([mwyd]))\b")

_LETTER_DIGIT_BOUNDARY = re.compile(r"(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)")
_TIME_UNITS = ("m", "w", "y")
_VISIT_UNITS = ("visit", "v", "t")
_OTHER_SECTORS = ("s", "n", "i")  # superior, nasal and inferior, beside a temporal 't'


def later_columns(columns: Iterable[str]) -> list[str]:
    """The columns, such as 'VA at 12 months' or 'CST_M3', that would not be known at the baseline."""
    names = {column: _LETTER_DIGIT_BOUNDARY.sub(" ", words(column)) for column in columns}
    header = _Header(list(names.values()))
    return [column for column, name in names.items() if header.is_later(name)]


class _TimePoint(NamedTuple):
    """The parts of a name such as 'cst m 3'."""

    measure: str
    unit: str
    number: int


class _Header:
    """All column names of a table, as lower-case words. They are the context in which each one is judged."""

    def __init__(self, names: list[str]) -> None:
        self.names = set(names)
        self.baseline_measures = {_measure(name, _BASELINE) for name in names if _BASELINE.search(name)}
        self.series: dict[tuple[str, str], list[int]] = defaultdict(list)  # the numbers of each measure and unit
        for name in names:
            if point := _time_point(name):
                self.series[point.measure, point.unit].append(point.number)

    def is_later(self, name: str) -> bool:
        if _LOOKS_BACK.search(name):
            return False
        if _CLEARLY_LATER.search(name):
            return True
        if _PERHAPS_LATER.search(name):
            measure = _measure(name, _PERHAPS_LATER)
            return bool(measure) and (measure in self.baseline_measures or measure in self.names)
        point = _time_point(name)
        return point is not None and self._is_later_point(point)

    def _is_later_point(self, point: _TimePoint) -> bool:
        measure, unit, number = point
        if not measure or number == 0:
            return False
        if measure in self.baseline_measures:
            return True
        if unit == "t" and any(f"{measure} {sector} {number}" in self.names for sector in _OTHER_SECTORS):
            return False
        series = self.series[measure, unit]
        if unit in _TIME_UNITS:
            return bool(self.baseline_measures) or measure in self.names or len(series) > 1
        return unit in _VISIT_UNITS and number > min(series)


def _time_point(name: str) -> _TimePoint | None:
    match = _NUMBERED.search(name)
    if not match:
        return None
    return _TimePoint(_measure(name, _NUMBERED), unit=match[1] or match[4], number=int(match[2] or match[3]))


def _measure(name: str, time: re.Pattern[str]) -> str:
    """The name without the words that say when it was measured."""
    return " ".join(time.sub(" ", name).split())
