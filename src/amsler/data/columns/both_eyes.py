"""Reshapes a table that has both eyes in one row, each with its own outcome, into a row for each eye."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from amsler.data.columns import column_kinds as kinds
from amsler.io.headers import distinct
from amsler.io.tables import Table
from amsler.names import EYE_SPELLINGS, column_key

T = TypeVar("T")

_GAP = r"[\s_.:,-]"
_SIDE = rf"(?i:{'|'.join(EYE_SPELLINGS)})"
_EYE_WORD = rf"(?:{_GAP}?(?i:eye))?"
_EYE_IN_NAME = re.compile(
    rf"{_GAP}*[(\[]({_SIDE}){_EYE_WORD}[)\]]"  # RNFL (OD)
    rf"|^({_SIDE}){_EYE_WORD}(?:{_GAP}+|(?<=[a-z])(?=[A-Z]))"  # OD RNFL
    rf"|(?:{_GAP}+|(?<=[a-z])(?=[A-Z]))({_SIDE}){_EYE_WORD}(?={_GAP}|$)"  # RNFL_OD, RNFL_OD_sup
)


def one_row_per_eye(table: Table, label: str | None, needed: Collection[str] = ()) -> Table:
    """Give each eye its own row, if the `label` or a column that a model has `needed` exists only once for each eye.

    Any other table is returned as it is.
    """
    pairs = _column_pairs(table)
    if not pairs or not _needs_row_per_eye(table, pairs, label, needed):
        return table

    titles, columns = _stack_eyes(table, pairs)
    added = {"eye": ["OD", "OS"] * len(table)}
    if not kinds.columns_named(kinds.PATIENT_ID, titles):
        patients = _patient_per_row(table)
        added["patient"] = _interleaved(patients, patients)
    note = f"Each row holds both eyes, so {len(table):,} rows were read as {2 * len(table):,} eyes."
    return replace(
        table,
        columns=dict(zip(distinct([*added, *titles]), [*added.values(), *columns], strict=True)),
        rows=_interleaved(table.rows, table.rows),
        notes=[*table.notes, note],
    )


def _column_pairs(table: Table) -> dict[str, tuple[str, str]]:
    """Map the name that they share to the right and the left eye's column.

    Both must be there, since a lone 'OS' may be the outer segments.
    """
    sides: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for column in table.columns:
        for match in _EYE_IN_NAME.finditer(column):
            stem = column[: match.start()] + column[match.end() :]
            eye = EYE_SPELLINGS[(match[1] or match[2] or match[3]).lower()]
            sides[column_key(stem)].setdefault(eye, (stem, column))

    pairs = {}
    for eyes in sides.values():
        if len(eyes) == 2:
            stem, right = eyes["OD"]
            _, left = eyes["OS"]
            pairs[stem] = (right, left)
    return pairs


def _needs_row_per_eye(
    table: Table, pairs: dict[str, tuple[str, str]], label: str | None, needed: Collection[str]
) -> bool:
    if label or needed:
        stems = {column_key(stem) for stem in pairs}
        return any(column_key(name) in stems and not table.find(name) for name in (label, *needed) if name)
    has_label_per_eye = any(kinds.is_label(stem) for stem in pairs)
    return has_label_per_eye and not any(kinds.is_label(column) for column in table.columns)


def _stack_eyes(table: Table, pairs: dict[str, tuple[str, str]]) -> tuple[list[str], list[list[str]]]:
    """The titles and cells with two rows for each old one. A pair becomes one column, and other cells are repeated."""
    stems = {column: stem for stem, pair in pairs.items() for column in pair}
    titles = []
    columns = []
    for column, cells in table.columns.items():
        if column not in stems:
            titles.append(column)
            columns.append(_interleaved(cells, cells))
            continue
        right, left = pairs[stems[column]]
        if column == right:
            titles.append(stems[column])
            columns.append(_interleaved(cells, table.columns[left]))
    return titles, columns


def _patient_per_row(table: Table) -> list[str]:
    """Made-up ids. They hold the table's checksum, so that another table's rows are other patients."""
    checksum = zlib.crc32(repr(table.columns).encode())
    return [f"row {number} of {checksum:08x}" for number in table.rows]


def _interleaved(right: list[T], left: list[T]) -> list[T]:
    return [cell for pair in zip(right, left, strict=True) for cell in pair]
