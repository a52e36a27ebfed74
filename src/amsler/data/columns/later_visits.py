"""Columns whose names say that they were measured after the baseline."""

import re
from collections import defaultdict
from collections.abc import Iterable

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
# These mean other things too, as T2 does a temporal sector. So the same measure must be there at another time.
_PERHAPS_LATER = re.compile(r"\b(post|after|last|latest|end|fu( \d+)?|change|delta|gain|improvement)\b")
_NUMBERED = re.compile(r"\b(?:(visit|[vtmwyd]) (\d+)|(\d+) ([mwyd]))\b")


def later_columns(columns: Iterable[str]) -> list[str]:
    names = {column: re.sub(r"(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)", " ", words(column)) for column in columns}
    baselines = {_measure(name, _BASELINE) for name in names.values() if _BASELINE.search(name)}
    plain = set(names.values())
    series = defaultdict(list)
    for name in names.values():
        if numbered := _NUMBERED.search(name):
            series[_measure(name, _NUMBERED), numbered[1] or numbered[4]].append(int(numbered[2] or numbered[3]))

    def is_later(name: str) -> bool:
        if _LOOKS_BACK.search(name):
            return False
        if _CLEARLY_LATER.search(name):
            return True
        if _PERHAPS_LATER.search(name):
            return bool(measure := _measure(name, _PERHAPS_LATER)) and (measure in baselines or measure in plain)
        if not (numbered := _NUMBERED.search(name)):
            return False
        measure, unit = _measure(name, _NUMBERED), numbered[1] or numbered[4]
        number = int(numbered[2] or numbered[3])
        if not measure or not number:
            return False
        if measure in baselines:
            return True
        if unit == "t" and any(f"{measure} {sector} {number}" in plain for sector in "sni"):
            return False
        is_time = unit in ("m", "w", "y") and (bool(baselines) or measure in plain or len(series[measure, unit]) > 1)
        return is_time or (unit in ("visit", "v", "t") and number > min(series[measure, unit]))

    return [column for column, name in names.items() if is_later(name)]


def _measure(name: str, time: re.Pattern[str]) -> str:
    return " ".join(time.sub(" ", name).split())
