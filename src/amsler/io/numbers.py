"""Numbers as people type them."""

import math
import re
from collections.abc import Iterable

from amsler.names import column_key

MISSING = {
    *("", "na", "n/a", "n.a.", "n.a", "nan", "null", "nd", "n.d.", "missing", "<na>"),
    *("/", "?", ".", "-", "--", "–", "—"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
}
# Missing among numbers and outcomes. Among categories each is one, since 'unknown' can be an answer.
_NOT_KNOWN = re.compile(
    r"unknown|unk|n/?k|n/r|n/d|(not|un) ?(known|done|recorded|measured|available|assessed|tested|gradable)",
    re.IGNORECASE,
)
_UNITS = r"%|°|microns?|[µμumc]m[²³23]?|mmhg|db|d|kg|years?|yrs?"
_NUMBER = re.compile(
    rf"(?P<sign>[-+−–]?) ?(?P<digits>[\d.,][\d.,'’\s]*?)(?P<power>e[-+−]?\d+)?\s*(?P<unit>{_UNITS})?", re.IGNORECASE
)
_ACCOUNTANTS_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_GROUPED = {
    decimal: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{thousands}'’\s]\d{{3}})+)(\{decimal}\d*)?")
    for decimal, thousands in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def is_not_known(cell: str) -> bool:
    return bool(_NOT_KNOWN.fullmatch(cell))


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number: '1,234' has two."""
    parts = _parts(cell)
    if not parts or not re.search(r"\d", parts["digits"]):
        return {}
    sign = "-" if parts["sign"] not in "+" else ""
    power = (parts["power"] or "").replace("−", "-")
    return {
        mark: float(sign + re.sub(rf"[^\d{mark}]", "", parts["digits"]).replace(",", ".") + power)
        for mark, pattern in _GROUPED.items()
        if pattern.fullmatch(parts["digits"])
    }


def roughly(cell: str) -> float:
    """The cell's likeliest value, or NaN. For looking a table over, never for a model."""
    try:
        value = float(cell)
    except ValueError:
        value = min(readings(cell).values(), key=abs, default=math.nan)
    return value if math.isfinite(value) else math.nan


def unit(cell: str) -> str:
    parts = _parts(cell)
    return column_key(parts["unit"] or "").rstrip("s") if parts else ""


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove: '0,5' proves the comma, '1,234' nothing."""
    return {mark for cell in cells if len(marks := readings(cell)) == 1 for mark in marks}


def _parts(cell: str) -> re.Match[str] | None:
    if len(cell) > 40:
        return None
    if negative := _ACCOUNTANTS_NEGATIVE.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    return _NUMBER.fullmatch(cell if cell.isascii() else cell.translate(_FULL_WIDTH))
