"""Finds and reads a column that holds the user's own split into training, validation and test sets."""

import re

from amsler.data.columns import column_kinds as kinds
from amsler.errors import AmbiguityError, listing
from amsler.io.tables import Table
from amsler.names import SPLIT_SPELLINGS, key, words

CELLS_SAMPLED = 10  # spread over a column, to rule most columns out quickly

_SPELLINGS = SPLIT_SPELLINGS | {
    "development": "train",
    "derivation": "train",
    "tune": "val",
    "tuning": "val",
    "internal validation": "val",
    "internal test": "test",
    "hold out": "holdout",
    "held out": "holdout",
    "external test": "external",
    "external validation": "external",
}
# A yes-or-no column such as 'is_train' or 'test set'
_FLAG_NAME = re.compile(r"(?:is|in) (train|test|holdout)\w*(?: set)?|(train|test|holdout)\w* (?:set|flag|split)")
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def find_split(table: Table, columns: list[str], strict: bool) -> str | None:
    """The column that holds a split, preferring one that is named as such. If `strict`, raise when several could."""
    found = [column for column in columns if holds_split(table, column)]
    likeliest = kinds.columns_named(kinds.SPLIT, found) or found
    if len(likeliest) > 1 and strict:
        raise AmbiguityError(
            f"{table.name}: the split into training and test sets could be any of {listing(found)}.",
            {f"If it is {name!r}": {"split": name} for name in found},
        )
    return likeliest[0] if likeliest else None


def split_names(table: Table, column: str) -> list[str]:
    """Each row's split, in its standard spelling. Raise at the first cell that names none."""
    cells = table.columns[column]
    splits = _split_of_each_cell(column, set(cells))
    names = [splits[cell] for cell in cells]
    if "" in names:
        index = names.index("")
        raise table.error(column, index, f"{cells[index]!r} is not train, val, test, holdout or external.")
    return names


def holds_split(table: Table, column: str) -> bool:
    """Whether the column's cells name splits, whatever the column itself is called."""
    cells = table.columns[column]
    if kinds.is_named(kinds.SPLIT, column):
        return _names_any_split(column, cells)
    step = 1 + len(cells) // CELLS_SAMPLED
    if not _names_any_split(column, cells[::step]):
        return False

    splits = _split_of_each_cell(column, set(cells))
    found = set(splits.values()) - {""}
    most_name_a_split = sum(bool(splits[cell]) for cell in cells) > len(cells) / 2
    # 'Valid' and 'external' are not enough: they are also a scan's quality and a referral's source.
    return most_name_a_split and len(found) > 1 and bool(found & {"train", "test"})


def _names_any_split(column: str, cells: list[str]) -> bool:
    return any(_split_of_each_cell(column, set(cells)).values())


def _split_of_each_cell(column: str, cells: set[str]) -> dict[str, str]:
    """Map each cell to its split, or to '' if it names none."""
    flag = _FLAG_NAME.fullmatch(words(column))
    if flag and any(key(cell) in _FLAGS for cell in cells):
        marks_training = (flag[1] or flag[2]) == "train"
        splits = {code: "train" if is_set == marks_training else "test" for code, is_set in _FLAGS.items()}
        return {cell: splits.get(key(cell), "") for cell in cells}
    return {cell: _spelled_split(cell) for cell in cells}


def _spelled_split(cell: str) -> str:
    if not cell[:1].isalpha():
        return ""
    name = re.sub(r" (set|cohort|data)$", "", words(cell))
    return _SPELLINGS.get(name, "")
