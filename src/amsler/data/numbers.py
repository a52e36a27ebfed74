"""Numbers as people type them."""

import re
from collections.abc import Iterable

MISSING = {
    *("", "na", "n/a", "n.a.", "n.a", "nan", "null", "nd", "n.d.", "missing", "<na>"),
    *("/", "?", ".", "-", "--", "–", "—"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
}
_UNITS = r"%|°|[µμumc]m[²³23]?|mmhg|db|d|kg|years?|yrs?"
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


def unit(cell: str) -> str:
    parts = _parts(cell)
    return (parts["unit"] or "").casefold().replace("μ", "u").rstrip("s") if parts else ""


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove: '0,5' proves the comma, '1,234' nothing."""
    return {mark for cell in cells if len(marks := readings(cell)) == 1 for mark in marks}


def _parts(cell: str) -> re.Match[str] | None:
    if len(cell) > 40:
        return None
    if negative := _ACCOUNTANTS_NEGATIVE.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    return _NUMBER.fullmatch(cell if cell.isascii() else cell.translate(_FULL_WIDTH))
