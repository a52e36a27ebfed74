"""Parses numbers as people type them: with either decimal mark, thousands separators, units and missing values."""

import math
import re
from collections.abc import Iterable

from amsler.names import column_key

MISSING = {
    "", "na", "n/a", "n.a.", "n.a", "nan", "null", "nd", "n.d.", "missing", "<na>",
    "/", "?", ".", "-", "--", "–", "—",
    "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?",
}  # fmt: skip
MAX_NUMBER_LENGTH = 40  # characters

_NOT_KNOWN = re.compile(
    r"unknown|unk|n/?k|n/r|n/d|(not|un) ?(known|done|recorded|measured|available|assessed|tested|gradable)",
    re.IGNORECASE,
)
_UNITS = r"%|°|microns?|[µμumc]m[²³23]?|mmhg|db|d|kg|years?|yrs?"
_NUMBER = re.compile(
    rf"(?P<sign>[-+−–]?) ?(?P<digits>[\d.,][\d.,'’\s]*?)(?P<power>e[-+−]?\d+)?\s*(?P<unit>{_UNITS})?", re.IGNORECASE
)
_ACCOUNTING_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")  # '(1.5)' or '1.5-'
# East Asian keyboards type full-width digits and signs, which Unicode puts at a fixed distance from ASCII.
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
# For each decimal mark, the digits that are valid with it. The other mark may separate thousands.
_VALID_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,'’\s]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d*)?"),
}


def is_missing(cell: str) -> bool:
    """Whether the cell is one of the usual ways to write no value, such as '', 'NA' or '#DIV/0!'."""
    return cell.casefold() in MISSING


def is_not_known(cell: str) -> bool:
    """Whether the cell says 'unknown', 'not done' or the like.

    Among numbers and outcomes that is a missing value. Among categories it is a category, since it can be an answer.
    """
    return bool(_NOT_KNOWN.fullmatch(cell))


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number.

    '1,234' gives {'.': 1234.0, ',': 1.234}, '0,5' gives {',': 0.5}, and a cell that is no number gives {}.
    """
    number = _match_number(cell)
    if not number or not re.search(r"\d", number["digits"]):
        return {}
    sign = "" if number["sign"] in ("", "+") else "-"
    exponent = (number["power"] or "").replace("−", "-")
    values = {}
    for mark, valid_digits in _VALID_DIGITS.items():
        if valid_digits.fullmatch(number["digits"]):
            ungrouped = re.sub(rf"[^\d{mark}]", "", number["digits"])
            values[mark] = float(sign + ungrouped.replace(",", ".") + exponent)
    return values


def guess_number(cell: str) -> float:
    """The cell's most likely value, or NaN. This guesses, so use it to inspect a table, never for a model's input."""
    try:
        value = float(cell)
    except ValueError:
        value = min(readings(cell).values(), key=abs, default=math.nan)
    return value if math.isfinite(value) else math.nan


def unit(cell: str) -> str:
    """The unit after the cell's number, in one spelling and in the singular, or ''."""
    number = _match_number(cell)
    if not number:
        return ""
    return column_key(number["unit"] or "").rstrip("s")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove: '0,5' proves the comma, and '1,234' proves nothing."""
    marks: set[str] = set()
    for cell in cells:
        values_by_mark = readings(cell)
        if len(values_by_mark) == 1:
            marks.update(values_by_mark)
    return marks


def _match_number(cell: str) -> re.Match[str] | None:
    """Split a cell into the groups sign, digits, power and unit, if it looks like a number."""
    if len(cell) > MAX_NUMBER_LENGTH:
        return None
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    if not cell.isascii():
        cell = cell.translate(_FULL_WIDTH_TO_ASCII)
    return _NUMBER.fullmatch(cell)
