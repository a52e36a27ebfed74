"""Reads a column of visual acuities in any notation, and converts it to the scale that the model uses."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from amsler.arrays import Floats
from amsler.config import AcuityScale
from amsler.errors import AmbiguityError, InputError
from amsler.io import acuity
from amsler.io.numbers import guess_number
from amsler.io.tables import Table

# A quick search for Snellen fractions and low-vision codes, so that most columns need not be parsed
_SIGN_OF_ACUITY = re.compile(r"[06] ?/|CF|HM|LP|PL")
_SCALE_NAMES = {"logmar": "logMAR", "decimal": "decimal acuities", "letters": "ETDRS letters"}


@dataclass(frozen=True)
class Scales:
    """The acuity scales of a column in training. Either is None where it is not known."""

    typed: AcuityScale | None  # the scale of the plain numbers in the file
    model: AcuityScale | None  # the scale of the values that the model is given


def holds_acuities(table: Table, column: str) -> bool:
    """Whether the column holds acuities that are not all plain numbers."""
    if table.is_plain(column):
        return False
    is_named = acuity.is_named_as_acuity(column)
    if not is_named and not _SIGN_OF_ACUITY.search("\n".join(table.columns[column])):
        return False

    cells = set(table.measured(column)) - {""}
    written = [cell for cell in cells if acuity.is_acuity_in_words(cell)]
    n_plain = sum(np.isfinite(guess_number(cell)) for cell in cells)
    if is_named:
        return bool(written) and len(written) + n_plain > len(cells) / 2

    # Under another name, plain numbers count as acuities only beside a low-vision code such as 'CF'.
    n_acuities = sum(acuity.is_snellen(cell) for cell in cells)
    if any(cell.isalpha() for cell in written):
        n_acuities += n_plain
    return n_acuities > len(cells) / 2


@dataclass(frozen=True)
class Acuities:
    """A column's cells, split into plain numbers, whose scale is still open, and those that show their notation."""

    title: str  # the table and column, for errors
    column: str
    plain: Floats  # (rows,) the plain numbers, with NaN for the other cells
    written: Floats  # (rows,) the logMAR of cells such as '20/40' or 'CF', with NaN for the others

    @classmethod
    def from_table(cls, table: Table, column: str) -> Self:
        """Parse the column. Raise at the first cell that is neither a number nor an acuity."""
        cells = table.measured(column)
        logmar = {cell: value for cell in set(cells) if (value := acuity.parse_notation(cell)) is not None}
        unreadable = {cell for cell in set(cells) - {"", *logmar} if np.isnan(guess_number(cell))}
        if unreadable:
            index = next(index for index, cell in enumerate(cells) if cell in unreadable)
            problem = f"{cells[index]!r} is not a visual acuity such as 20/40, 6/12 or CF. Correct or empty the cell."
            raise table.error(column, index, problem)

        plain_cells = ["" if cell in logmar else cell for cell in cells]
        plain = replace(table, columns=table.columns | {column: plain_cells}).numbers(column)
        written = np.array([logmar.get(cell, np.nan) for cell in cells])
        return cls(f"{table.name}, column {column!r}", column, plain, written)

    def convert(self, given: AcuityScale | None, trained: Scales | None) -> tuple[Floats, Scales | None, list[str]]:
        """Return the values (rows,) on the model's scale, the scales, and a note if any value was converted.

        In training, a column of plain numbers stays as it is, and any other becomes logMAR. Later data is converted
        to the scale that the model was `trained` on. `given` is the scale that the user says plain numbers are on.
        """
        numbers = self.plain[~np.isnan(self.plain)]
        has_numbers = len(numbers) > 0
        is_all_plain = bool(np.isnan(self.written).all())
        possible = acuity.possible_scales(numbers)
        if is_all_plain and not possible:  # no acuities after all: 'VA' may be a vessel area
            return self.plain, None, []

        typed = self._typed_scale(numbers, given, trained) if has_numbers else None
        target = _target_scale(typed, is_all_plain, given, trained)
        if is_all_plain and (typed == target or not has_numbers):
            return self.plain, Scales(typed, target), []

        if not possible:
            raise InputError(
                f"{self.title}: its plain numbers, {numbers.min():g} to {numbers.max():g}, are on no one scale of "
                "visual acuity. Correct them, or write each with its scale, as in '70 letters' or '0.3 logMAR'."
            )
        if target is None:
            raise self._unknown_scale_error("the model's training values were", ["logmar", "decimal"])
        if typed is None and has_numbers:
            raise self._unknown_scale_error("its plain numbers are", possible)

        logmar = np.where(np.isnan(self.written), acuity.to_logmar(self.plain, typed or "logmar"), self.written)
        assumption = f", taking its plain numbers as {_SCALE_NAMES[typed]}" if typed else ""
        note = f"Column {self.column!r}: visual acuity was converted to {_SCALE_NAMES[target]}{assumption}."
        return acuity.from_logmar(logmar, target), Scales(typed, target), [note]

    def _typed_scale(self, numbers: Floats, given: AcuityScale | None, trained: Scales | None) -> AcuityScale | None:
        """The scale of the plain numbers: the first candidate that they fit."""
        candidates = (
            acuity.named_scale(self.column),
            given,
            acuity.evident_scale(numbers),
            trained.typed if trained else None,
        )
        possible = acuity.possible_scales(numbers)
        return next((scale for scale in candidates if scale in possible), None)

    def _unknown_scale_error(self, subject: str, scales: list[AcuityScale]) -> AmbiguityError:
        return AmbiguityError(
            f"{self.title}: nothing shows which scale of visual acuity {subject} on. "
            "A cell may say so itself, as in '0.3 logMAR' or '20/40'.",
            {f"For {_SCALE_NAMES[scale]}": {"acuity": scale} for scale in scales},
        )


def _target_scale(
    typed: AcuityScale | None, is_all_plain: bool, given: AcuityScale | None, trained: Scales | None
) -> AcuityScale | None:
    """The scale that the model is to be given, if it is known."""
    if trained is None:
        return typed if is_all_plain else "logmar"
    if trained.model is None and is_all_plain and typed != "letters":
        # These numbers and the training data are each logMAR or decimal, and presumably on the same scale.
        return typed
    return trained.model or given
