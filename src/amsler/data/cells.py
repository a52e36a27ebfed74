"""What a column's cells mean: measurements on one scale, or outcomes, with NaN or '' for what is missing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from amsler.arrays import Floats, Mask
from amsler.data import acuity
from amsler.data.numbers import roughly
from amsler.data.outliers import CODES, absurd, missing_codes
from amsler.data.tables import Table
from amsler.errors import AmbiguityError, InputError
from amsler.findings import count
from amsler.study import AcuityScale, Study

MOST_CELLS_NAMED = 10
COMMON_CLASS = 0.2  # of the rows, from which a label of -1 is taken as a class
_SIGN_OF_ACUITY = re.compile(r"[06] ?/|CF|HM|LP|PL")
_SCALE_NAMES = {"logmar": "logMAR", "decimal": "decimal acuities", "letters": "ETDRS letters"}


@dataclass(frozen=True)
class Coding:
    """How a column of numbers was read in training. It is stored, so that later data is read alike."""

    codes: list[float] = field(default_factory=list)  # for a missing value
    as_typed: bool = False  # no number is a code, or absurd
    is_acuity: bool = False
    typed_scale: AcuityScale | None = None  # of an acuity's plain numbers, if known
    model_scale: AcuityScale | None = None  # that the model sees, if known


def is_acuity(table: Table, column: str, in_training: bool = False) -> bool:
    """Whether the column holds acuities that are not all plain numbers. It may have held acuities `in_training`."""
    if table.is_plain(column):
        return False
    is_named = in_training or acuity.is_named_as_acuity(column)
    if not is_named and not _SIGN_OF_ACUITY.search("\n".join(table.columns[column])):
        return False
    cells = set(table.measured(column)) - {""}
    written = sum(map(acuity.is_acuity_in_words, cells))
    plain = sum(np.isfinite(roughly(cell)) for cell in cells)
    if is_named:
        return written > 0 and written + plain > len(cells) / 2
    has_low_vision = any(cell.isalpha() and acuity.is_acuity_in_words(cell) for cell in cells)
    return sum(map(acuity.is_snellen, cells)) + (plain if has_low_vision else 0) > len(cells) / 2


def read_numbers(
    table: Table, column: str, study: Study, trained: Coding | None = None, usual: Sequence[float] = ()
) -> tuple[Floats, Coding, list[str]]:
    """The values, how they were read, and notes on it. Later data comes with the `trained` coding and `usual` range."""
    written_out = (trained is None or trained.is_acuity) and is_acuity(table, column, in_training=bool(trained))
    plain, logmar = _apart_from_notations(table, column) if written_out else (table.numbers(column), None)
    as_typed = _is_as_typed(table, column, study) or bool(trained and trained.as_typed)
    if trained and trained.is_acuity:
        usual = [0, 100 if trained.typed_scale == "letters" else 3]  # it may come on another scale
    codes = [] if as_typed else sorted({*missing_codes(plain, usual), *(trained.codes if trained else ())})
    notes = []
    if (coded := np.isin(plain, codes)).any():
        notes.append(_note_on_codes(column, np.unique(plain[coded]).tolist(), int(coded.sum())))
        plain = np.where(coded, np.nan, plain)
    # A later value that is far out may be severe disease, so `predict` keeps it and flags its row.
    if not as_typed and (stray := absurd(column, plain)).any():
        notes.append(_note_on_absurd(table, column, stray, is_kept=trained is not None))
        plain = plain if trained else np.where(stray, np.nan, plain)

    coding = Coding(codes, as_typed)
    if written_out or (trained.is_acuity if trained else acuity.is_named_as_acuity(column)):
        return _acuities(table, column, plain, logmar, study, trained, coding, notes)
    return plain, coding, notes


def read_labels(table: Table, column: str, study: Study) -> tuple[list[str], list[str]]:
    """Each row's class, or '' where it is missing, and notes."""
    labels = table.labels(column)
    if _is_as_typed(table, column, study):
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
                "If it is a class": {"as_typed": [*study.as_typed, column]},
                "If it means missing": {"missing": [*study.missing, "-1"]},
            },
        )
    coded = np.isin(values, codes)
    notes = [_note_on_codes(column, sorted(codes), int(coded.sum()))] if codes else []
    return ["" if is_code else label for label, is_code in zip(labels, coded, strict=True)], notes


def _is_as_typed(table: Table, column: str, study: Study) -> bool:
    return any(table.matches(column, pattern) for pattern in study.as_typed)


def _note_on_codes(column: str, codes: list[float], cells: int) -> str:
    named = " and ".join(f"{code:g}" for code in codes)
    return f"Column {column!r}: {named} read as a code for a missing value, in {count(cells, 'cell')} (see --as-typed)."


def _note_on_absurd(table: Table, column: str, stray: Mask, is_kept: bool) -> str:
    cells = [f"{table.columns[column][index]} in row {table.rows[index]}" for index in np.flatnonzero(stray)]
    more = f" and {len(cells) - MOST_CELLS_NAMED:,} more" if len(cells) > MOST_CELLS_NAMED else ""
    action = "Check the file." if is_kept else "Read as missing; correct the file, or see --as-typed."
    return f"Column {column!r} has implausible values: {', '.join(cells[:MOST_CELLS_NAMED])}{more}. {action}"


def _apart_from_notations(table: Table, column: str) -> tuple[Floats, Floats]:
    """An acuity's plain numbers, and the logMAR of its other cells. Each has NaN in the other's places."""
    cells = table.measured(column)
    logmar = {cell: value for cell in set(cells) if (value := acuity.written_out(cell)) is not None}
    if strange := {cell for cell in set(cells) - {"", *logmar} if np.isnan(roughly(cell))}:
        index = next(index for index, cell in enumerate(cells) if cell in strange)
        problem = f"{cells[index]!r} is not a visual acuity such as 20/40, 6/12 or CF. Correct or empty the cell."
        raise table.error(column, index, problem)
    plain = replace(table, columns={column: ["" if cell in logmar else cell for cell in cells]})
    return plain.numbers(column), np.array([logmar.get(cell, np.nan) for cell in cells])


def _acuities(
    table: Table,
    column: str,
    plain: Floats,
    logmar: Floats | None,
    study: Study,
    trained: Coding | None,
    coding: Coding,
    notes: list[str],
) -> tuple[Floats, Coding, list[str]]:
    """In training, plain numbers stay as they are and other notations become logMAR. Later data follows that."""
    known = plain[~np.isnan(plain)]
    possible = acuity.possible_scales(known)
    typed = acuity.evident_scale(column, known) if len(known) else None
    if typed is None and len(known):
        offered = (study.acuity, trained.typed_scale if trained else None)
        typed = next((scale for scale in offered if scale in possible), None)
    elif study.acuity in possible and {study.acuity, typed} == {"logmar", "decimal"}:
        typed = study.acuity

    if trained is None:
        wanted = typed if logmar is None else "logmar"
        coding = replace(coding, is_acuity=logmar is not None or bool(possible), typed_scale=typed, model_scale=wanted)
    else:
        wanted = trained.model_scale or (None if logmar is None and typed != "letters" else study.acuity)
    if logmar is None and (typed == wanted or not len(known) or (wanted is None and typed != "letters")):
        return plain, coding, notes
    if len(known) and not possible:
        raise InputError(
            f"{table.name}, column {column!r}: its plain numbers, {known.min():g} to {known.max():g}, are on no one "
            "scale of visual acuity. Correct them, or write each with its scale, as in '70 letters' or '0.3 logMAR'."
        )
    if wanted is None or (typed is None and len(known)):
        whose = "its plain numbers are" if wanted else "the model's training values were"
        scales = possible if wanted else ["logmar", "decimal"]
        raise AmbiguityError(
            f"{table.name}, column {column!r}: nothing shows which scale of visual acuity {whose} on. "
            "A cell may say so itself, as in '0.3 logMAR' or '20/40'.",
            {f"For {_SCALE_NAMES[scale]}": {"acuity": scale} for scale in scales},
        )
    values = acuity.to_logmar(plain, typed or "logmar")
    if logmar is not None:
        values = np.where(np.isnan(logmar), values, logmar)
    numbers = f", taking its plain numbers as {_SCALE_NAMES[typed]}" if typed else ""
    note = f"Column {column!r}: visual acuity was converted to {_SCALE_NAMES[wanted]}{numbers}."
    return acuity.from_logmar(values, wanted), coding, [*notes, note]
