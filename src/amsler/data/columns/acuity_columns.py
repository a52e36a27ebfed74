"""A column of visual acuities, on the one scale that a model sees."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from amsler.arrays import Floats
from amsler.config import AcuityScale
from amsler.errors import AmbiguityError, InputError
from amsler.io import acuity
from amsler.io.numbers import roughly
from amsler.io.tables import Table

_SIGN_OF_ACUITY = re.compile(r"[06] ?/|CF|HM|LP|PL")
_SCALE_NAMES = {"logmar": "logMAR", "decimal": "decimal acuities", "letters": "ETDRS letters"}


@dataclass(frozen=True)
class Scales:
    """Of a column in training. Either is None where it is not known."""

    typed: AcuityScale | None  # of its plain numbers
    model: AcuityScale | None  # that the model sees


def holds_acuities(table: Table, column: str) -> bool:
    """Whether the column holds acuities that are not all plain numbers."""
    if table.is_plain(column):
        return False
    is_named = acuity.is_named_as_acuity(column)
    if not is_named and not _SIGN_OF_ACUITY.search("\n".join(table.columns[column])):
        return False
    cells = set(table.measured(column)) - {""}
    written = list(filter(acuity.is_acuity_in_words, cells))
    plain = sum(np.isfinite(roughly(cell)) for cell in cells)
    if is_named:
        return bool(written) and len(written) + plain > len(cells) / 2
    has_low_vision = any(map(str.isalpha, written))
    return sum(map(acuity.is_snellen, cells)) + (plain if has_low_vision else 0) > len(cells) / 2


@dataclass(frozen=True)
class Acuities:
    title: str
    column: str
    plain: Floats  # the plain numbers, with NaN for the other cells
    written: Floats  # the logMAR of cells that show their notation, with NaN for the others

    @classmethod
    def of(cls, table: Table, column: str) -> Self:
        cells = table.measured(column)
        logmar = {cell: value for cell in set(cells) if (value := acuity.written_out(cell)) is not None}
        if strange := {cell for cell in set(cells) - {"", *logmar} if np.isnan(roughly(cell))}:
            index = next(index for index, cell in enumerate(cells) if cell in strange)
            problem = f"{cells[index]!r} is not a visual acuity such as 20/40, 6/12 or CF. Correct or empty the cell."
            raise table.error(column, index, problem)
        rest = replace(table, columns=table.columns | {column: ["" if cell in logmar else cell for cell in cells]})
        written = np.array([logmar.get(cell, np.nan) for cell in cells])
        return cls(f"{table.name}, column {column!r}", column, rest.numbers(column), written)

    def convert(self, given: AcuityScale | None, trained: Scales | None) -> tuple[Floats, Scales | None, list[str]]:
        """In training, a column of plain numbers stays as it is, and any other becomes logMAR. Later data follows.

        Returns the values, their scales, and a note. `given` is the scale that the user says plain numbers are on.
        """
        numbers = self.plain[~np.isnan(self.plain)]
        is_plain = bool(np.isnan(self.written).all())
        possible = acuity.possible_scales(numbers)
        if is_plain and not possible:  # 'VA' may be a vessel area
            return self.plain, None, []
        typed = self._scale_of(numbers, given, trained) if len(numbers) else None
        if trained is None:
            wanted = typed if is_plain else "logmar"
        elif trained.model is None and is_plain and typed != "letters":  # both are logMAR or decimal, presumably alike
            wanted = typed
        else:
            wanted = trained.model or given
        if is_plain and (typed == wanted or not len(numbers)):
            return self.plain, Scales(typed, wanted), []

        if not possible:
            raise InputError(
                f"{self.title}: its plain numbers, {numbers.min():g} to {numbers.max():g}, are on no one scale of "
                "visual acuity. Correct them, or write each with its scale, as in '70 letters' or '0.3 logMAR'."
            )
        if wanted is None:
            raise self._doubt("the model's training values were", ["logmar", "decimal"])
        if typed is None and len(numbers):
            raise self._doubt("its plain numbers are", possible)
        logmar = np.where(np.isnan(self.written), acuity.to_logmar(self.plain, typed or "logmar"), self.written)
        taking = f", taking its plain numbers as {_SCALE_NAMES[typed]}" if typed else ""
        note = f"Column {self.column!r}: visual acuity was converted to {_SCALE_NAMES[wanted]}{taking}."
        return acuity.from_logmar(logmar, wanted), Scales(typed, wanted), [note]

    def _scale_of(self, numbers: Floats, given: AcuityScale | None, trained: Scales | None) -> AcuityScale | None:
        """The first that fits: by the column's name, the user's word, the numbers, and what they were in training."""
        claims = (acuity.named_scale(self.column), given, acuity.evident_scale(numbers), trained and trained.typed)
        return next((scale for scale in claims if scale and scale in acuity.possible_scales(numbers)), None)

    def _doubt(self, whose: str, scales: list[AcuityScale]) -> AmbiguityError:
        return AmbiguityError(
            f"{self.title}: nothing shows which scale of visual acuity {whose} on. "
            "A cell may say so itself, as in '0.3 logMAR' or '20/40'.",
            {f"For {_SCALE_NAMES[scale]}": {"acuity": scale} for scale in scales},
        )
