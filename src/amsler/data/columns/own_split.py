"""The user's own split into training, validation and test sets."""

import re

from amsler.data.columns import column_kinds as kinds
from amsler.errors import AmbiguityError, listing
from amsler.io.tables import Table
from amsler.names import SPLIT_SPELLINGS, key, words

_SPELLINGS = SPLIT_SPELLINGS | {"development": "train", "derivation": "train", "tune": "val", "tuning": "val"}
_SPELLINGS |= {"hold out": "holdout", "held out": "holdout", "internal test": "test", "external test": "external"}
_SPELLINGS |= {"internal validation": "val", "external validation": "external"}
_FLAG_NAME = re.compile(r"(?:is|in) (train|test|holdout)\w*(?: set)?|(train|test|holdout)\w* (?:set|flag|split)")
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def find_split(table: Table, columns: list[str], strict: bool) -> str | None:
    """The column whose values are the parts' names, whatever it is called."""
    found = [column for column in columns if holds_parts(table, column)]
    named = [column for column in found if re.fullmatch(kinds.SPLIT[0], words(column))]
    if len(named or found) > 1 and strict:
        raise AmbiguityError(
            f"{table.name}: the split into training and test sets could be any of {listing(found)}.",
            {f"If it is {name!r}": {"split": name} for name in found},
        )
    return next(iter(named or found), None)


def split_names(table: Table, column: str) -> list[str]:
    cells = table.columns[column]
    parts = _parts(column, set(cells))
    names = [parts[cell] for cell in cells]
    if "" in names:
        index = names.index("")
        raise table.error(column, index, f"{cells[index]!r} is not train, val, test, holdout or external.")
    return names


def holds_parts(table: Table, column: str) -> bool:
    cells = table.columns[column]
    is_named = bool(re.fullmatch(kinds.SPLIT[0], words(column)))
    if not is_named and not any(_parts(column, set(cells[:: 1 + len(cells) // 10])).values()):
        return False
    parts = _parts(column, set(cells))
    found = set(parts.values()) - {""}
    if is_named:
        return bool(found)
    # 'Valid' and 'external' are also a scan's quality and a referral's source.
    are_most = sum(bool(parts[cell]) for cell in cells) > len(cells) / 2
    return are_most and len(found) > 1 and bool(found & {"train", "test"})


def _parts(column: str, cells: set[str]) -> dict[str, str]:
    """Each cell's part, or '' if it names none."""
    if (flag := _FLAG_NAME.fullmatch(words(column))) and any(key(cell) in _FLAGS for cell in cells):
        marks_training = (flag[1] or flag[2]) == "train"
        parts = {code: "train" if is_set == marks_training else "test" for code, is_set in _FLAGS.items()}
        return {cell: parts.get(key(cell), "") for cell in cells}
    names = {cell: re.sub(r" (set|cohort|data)$", "", words(cell)) for cell in cells if cell[:1].isalpha()}
    return {cell: _SPELLINGS.get(names.get(cell, ""), "") for cell in cells}
