"""A table with both eyes in one row, each with its own outcome, as a row for each eye."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from amsler.data.columns import column_kinds as kinds
from amsler.io.headers import distinct
from amsler.io.tables import Table
from amsler.names import EYE_SPELLINGS, column_key, words

_GAP = r"[\s_.:,-]"
_SIDE = rf"(?i:{'|'.join(EYE_SPELLINGS)})"
_EYE_WORD = rf"(?:{_GAP}?(?i:eye))?"
_IN_NAME = re.compile(
    rf"{_GAP}*[(\[]({_SIDE}){_EYE_WORD}[)\]]"  # RNFL (OD)
    rf"|^({_SIDE}){_EYE_WORD}(?:{_GAP}+|(?<=[a-z])(?=[A-Z]))"  # OD RNFL
    rf"|(?:{_GAP}+|(?<=[a-z])(?=[A-Z]))({_SIDE}){_EYE_WORD}(?={_GAP}|$)"  # RNFL_OD, RNFL_OD_sup
)


def by_eye(table: Table, label: str | None, needed: Collection[str] = ()) -> Table:
    """The table as it is, unless its `label`, or a column that a model has `needed`, is there only for each eye."""
    pairs = _pairs(table)
    if not pairs or not _is_by_eye(table, pairs, label, needed):
        return table
    stems = {column: stem for stem, pair in pairs.items() for column in pair}
    titles, columns = [], []
    for column, cells in table.columns.items():
        if column not in stems:
            titles.append(column)
            columns.append(_interleaved(cells, cells))
        elif column == (pair := pairs[stems[column]])[0]:
            titles.append(stems[column])
            columns.append(_interleaved(*(table.columns[one] for one in pair)))
    added = {"eye": ["OD", "OS"] * len(table)}
    if not any(re.fullmatch(pattern, words(title)) for pattern in kinds.PATIENT[:3] for title in titles):
        mark = zlib.crc32(repr(table.columns).encode())  # so that another table's rows are other patients
        rows = [f"row {number} of {mark:08x}" for number in table.rows]
        added["patient"] = _interleaved(rows, rows)
    note = f"Each row holds both eyes, so {len(table):,} rows were read as {2 * len(table):,} eyes."
    return replace(
        table,
        columns=dict(zip(distinct([*added, *titles]), [*added.values(), *columns], strict=True)),
        rows=[number for number in table.rows for _ in range(2)],
        notes=[*table.notes, note],
    )


def _is_by_eye(table: Table, pairs: dict[str, tuple[str, str]], label: str | None, needed: Collection[str]) -> bool:
    stems = set(map(column_key, pairs))
    if any(column_key(name) in stems and not table.find(name) for name in filter(None, [label, *needed])):
        return True
    if label or needed:
        return False
    return any(map(kinds.is_label, pairs)) and not any(map(kinds.is_label, table.columns))


def _pairs(table: Table) -> dict[str, tuple[str, str]]:
    """By their shared name, the right and left columns. A lone 'OS' may be the outer segments."""
    sides: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for column in table.columns:
        for match in _IN_NAME.finditer(column):
            stem = column[: match.start()] + column[match.end() :]
            eye = EYE_SPELLINGS[(match[1] or match[2] or match[3]).lower()]
            sides[column_key(stem)].setdefault(eye, (stem, column))
    return {eyes["OD"][0]: (eyes["OD"][1], eyes["OS"][1]) for eyes in sides.values() if len(eyes) == 2}


def _interleaved(right: list[str], left: list[str]) -> list[str]:
    return [cell for pair in zip(right, left, strict=True) for cell in pair]
