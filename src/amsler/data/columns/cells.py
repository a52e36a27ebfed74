"""Reads a column's cells as measurements or as class labels, with NaN or '' for what is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.config import ReadOptions
from amsler.data.columns.acuity_columns import Acuities, Scales, holds_acuities
from amsler.data.columns.outliers import MISSING_CODES, find_implausible, find_missing_codes
from amsler.errors import AmbiguityError
from amsler.findings import count
from amsler.io.acuity import is_named_as_acuity
from amsler.io.numbers import guess_number
from amsler.io.tables import Table

MAX_CELLS_NAMED = 10  # in one note
MIN_CLASS_SHARE = 0.2  # a label of -1 in at least this share of the rows is taken as a class
LETTERS_RANGE = (0, 100)
LOGMAR_OR_DECIMAL_RANGE = (0, 3)


@dataclass(frozen=True)
class Coding:
    """How a column of numbers was read in training. It is stored, so that later data is read in the same way."""

    codes: list[float] = field(default_factory=list)  # the numbers that stand for a missing value
    as_typed: bool = False  # if so, no number is taken as a code or as implausible
    acuity: Scales | None = None

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        scales = Scales(**stored["acuity"]) if stored["acuity"] else None
        return cls(stored["codes"], stored["as_typed"], scales)


def read_numbers(
    table: Table, column: str, options: ReadOptions, trained: Coding | None = None, training_range: Sequence[float] = ()
) -> tuple[Floats, Coding, list[str]]:
    """Return the column's values (rows,), how they were read, and notes for the user.

    For data that a finished model is applied to, `trained` and `training_range` come from its training.
    """
    if trained:
        scales = trained.acuity
        is_acuity = scales is not None
    else:
        scales = None
        is_acuity = holds_acuities(table, column) or is_named_as_acuity(column)
    if scales:  # the range in training is on the model's scale, which the cells may not be on
        training_range = LETTERS_RANGE if scales.typed == "letters" else LOGMAR_OR_DECIMAL_RANGE
    acuities = Acuities.from_table(table, column) if is_acuity else None
    values = acuities.plain if acuities else table.numbers(column)

    as_typed = _is_as_typed(table, column, options) or bool(trained and trained.as_typed)
    codes: list[float] = []
    notes: list[str] = []
    if not as_typed:
        trained_codes = trained.codes if trained else []
        codes = sorted({*find_missing_codes(values, training_range), *trained_codes})
        values, notes = _clean(table, column, values, codes, keep_implausible=trained is not None)

    if acuities is None:
        return values, Coding(codes, as_typed), notes
    values, scales, scale_notes = replace(acuities, plain=values).convert(options.acuity, scales)
    return values, Coding(codes, as_typed, scales), notes + scale_notes


def read_labels(table: Table, column: str, options: ReadOptions) -> tuple[list[str], list[str]]:
    """Return each row's class, or '' where it is missing, and notes for the user."""
    labels = table.labels(column)
    if _is_as_typed(table, column, options):
        return labels, []

    numbers = {label: guess_number(label) for label in set(labels) - {""}}
    values = np.array([numbers.get(label, np.nan) for label in labels])
    are_classes_words = np.isnan(list(numbers.values())).sum() >= 2
    if are_classes_words:
        codes = [value for value in set(numbers.values()) if value in MISSING_CODES]
    else:
        codes = find_missing_codes(values)
    if -1 not in codes and {-1, 0, 1} <= set(numbers.values()) and (values == -1).mean() < MIN_CLASS_SHARE:
        raise AmbiguityError(
            f"{table.name}, column {column!r}: the label -1 could be a class, or mean that there is none.",
            {
                "If it is a class": {"as_typed": [*options.as_typed, column]},
                "If it means missing": {"missing": [*options.missing, "-1"]},
            },
        )

    is_code = np.isin(values, codes)
    notes = [_note_on_codes(column, sorted(codes), int(is_code.sum()))] if codes else []
    return ["" if is_missing else label for label, is_missing in zip(labels, is_code, strict=True)], notes


def _clean(
    table: Table, column: str, values: Floats, codes: list[float], keep_implausible: bool
) -> tuple[Floats, list[str]]:
    """Replace missing-value codes and implausible values with NaN, and note each kind that was found.

    In later data a value that is far out may be severe disease, so `predict` keeps it and flags its row.
    """
    notes = []
    if codes and (is_code := np.isin(values, codes)).any():
        notes.append(_note_on_codes(column, np.unique(values[is_code]).tolist(), int(is_code.sum())))
        values = np.where(is_code, np.nan, values)

    is_implausible = find_implausible(column, values)
    if is_implausible.any():
        notes.append(_note_on_implausible(table, column, is_implausible, keep_implausible))
        if not keep_implausible:
            values = np.where(is_implausible, np.nan, values)
    return values, notes


def _is_as_typed(table: Table, column: str, options: ReadOptions) -> bool:
    return any(table.matches(column, pattern) for pattern in options.as_typed)


def _note_on_codes(column: str, codes: list[float], n_cells: int) -> str:
    named = " and ".join(f"{code:g}" for code in codes)
    cells = count(n_cells, "cell")
    return f"Column {column!r}: {named} read as a code for a missing value, in {cells} (see --as-typed)."


def _note_on_implausible(table: Table, column: str, is_implausible: Mask, is_kept: bool) -> str:
    cells = [f"{table.columns[column][index]} in row {table.rows[index]}" for index in np.flatnonzero(is_implausible)]
    more = f" and {len(cells) - MAX_CELLS_NAMED:,} more" if len(cells) > MAX_CELLS_NAMED else ""
    action = "Check the file." if is_kept else "Read as missing; correct the file, or see --as-typed."
    return f"Column {column!r} has implausible values: {', '.join(cells[:MAX_CELLS_NAMED])}{more}. {action}"
