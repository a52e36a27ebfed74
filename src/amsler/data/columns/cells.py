"""What a column's cells mean: measurements on one scale, or outcomes, with NaN or '' for what is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.config import ReadOptions
from amsler.data.columns.acuity_columns import Acuities, Scales, holds_acuities
from amsler.data.columns.outliers import CODES, absurd, missing_codes
from amsler.errors import AmbiguityError
from amsler.findings import count
from amsler.io.acuity import is_named_as_acuity
from amsler.io.numbers import roughly
from amsler.io.tables import Table

MOST_CELLS_NAMED = 10
COMMON_CLASS = 0.2  # of the rows, from which a label of -1 is taken as a class


@dataclass(frozen=True)
class Coding:
    """How a column of numbers was read in training. It is stored, so that later data is read alike."""

    codes: list[float] = field(default_factory=list)  # for a missing value
    as_typed: bool = False  # no number is a code, or absurd
    acuity: Scales | None = None

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["codes"], stored["as_typed"], stored["acuity"] and Scales(**stored["acuity"]))


def read_numbers(
    table: Table, column: str, options: ReadOptions, trained: Coding | None = None, usual: Sequence[float] = ()
) -> tuple[Floats, Coding, list[str]]:
    """The values, how they were read, and notes on it. Later data comes with the `trained` coding and `usual` range."""
    scales = trained.acuity if trained else None
    is_acuity = bool(scales) if trained else holds_acuities(table, column) or is_named_as_acuity(column)
    acuities = Acuities.of(table, column) if is_acuity else None
    if scales:  # then `usual` is on the model's scale, and the cells may not be
        usual = [0, 100 if scales.typed == "letters" else 3]
    values = acuities.plain if acuities else table.numbers(column)

    as_typed = _is_as_typed(table, column, options) or bool(trained and trained.as_typed)
    codes = [] if as_typed else sorted({*missing_codes(values, usual), *(trained.codes if trained else ())})
    notes = []
    if (coded := np.isin(values, codes)).any():
        notes.append(_note_on_codes(column, np.unique(values[coded]).tolist(), int(coded.sum())))
        values = np.where(coded, np.nan, values)
    # A later value that is far out may be severe disease, so `predict` keeps it and flags its row.
    if not as_typed and (stray := absurd(column, values)).any():
        notes.append(_note_on_absurd(table, column, stray, is_kept=trained is not None))
        values = values if trained else np.where(stray, np.nan, values)

    if acuities is None:
        return values, Coding(codes, as_typed), notes
    values, scales, on_scale = replace(acuities, plain=values).convert(options.acuity, scales)
    return values, Coding(codes, as_typed, scales), notes + on_scale


def read_labels(table: Table, column: str, options: ReadOptions) -> tuple[list[str], list[str]]:
    """Each row's class, or '' where it is missing, and notes."""
    labels = table.labels(column)
    if _is_as_typed(table, column, options):
        return labels, []
    numbers = {label: roughly(label) for label in set(labels) - {""}}
    values = np.array([numbers.get(label, np.nan) for label in labels])
    if np.isnan(list(numbers.values())).sum() >= 2:  # classes that are words
        codes = [value for value in set(numbers.values()) if value in CODES]
    else:
        codes = missing_codes(values)
    if -1 not in codes and {-1, 0, 1} <= set(numbers.values()) and (values == -1).mean() < COMMON_CLASS:
        raise AmbiguityError(
            f"{table.name}, column {column!r}: the label -1 could be a class, or mean that there is none.",
            {
                "If it is a class": {"as_typed": [*options.as_typed, column]},
                "If it means missing": {"missing": [*options.missing, "-1"]},
            },
        )
    coded = np.isin(values, codes)
    notes = [_note_on_codes(column, sorted(codes), int(coded.sum()))] if codes else []
    return ["" if is_code else label for label, is_code in zip(labels, coded, strict=True)], notes


def _is_as_typed(table: Table, column: str, options: ReadOptions) -> bool:
    return any(table.matches(column, pattern) for pattern in options.as_typed)


def _note_on_codes(column: str, codes: list[float], cells: int) -> str:
    named = " and ".join(f"{code:g}" for code in codes)
    return f"Column {column!r}: {named} read as a code for a missing value, in {count(cells, 'cell')} (see --as-typed)."


def _note_on_absurd(table: Table, column: str, stray: Mask, is_kept: bool) -> str:
    cells = [f"{table.columns[column][index]} in row {table.rows[index]}" for index in np.flatnonzero(stray)]
    more = f" and {len(cells) - MOST_CELLS_NAMED:,} more" if len(cells) > MOST_CELLS_NAMED else ""
    action = "Check the file." if is_kept else "Read as missing; correct the file, or see --as-typed."
    return f"Column {column!r} has implausible values: {', '.join(cells[:MOST_CELLS_NAMED])}{more}. {action}"
