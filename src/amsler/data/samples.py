"""Who and what each row of a table is: its id, label, patient, eye, visit, site and split."""

import re

import numpy as np
import pandas as pd

from amsler.config import ReadOptions
from amsler.data.columns import column_kinds as kinds
from amsler.data.columns.cells import read_labels, read_numbers
from amsler.data.columns.roles import Roles
from amsler.data.columns.user_split import split_names
from amsler.data.imaging.scan_names import eye_in_name
from amsler.errors import InputError, listing
from amsler.io.tables import Table
from amsler.names import EYE_SPELLINGS, key

FIELDS = ["id", "label", "patient", "eye", "visit", "site", "split"]
DESCRIBED = "described "  # keeps the user's column names apart from ours
GIVEN = "given "  # before a cell that `predict` hands back as it was typed
_ANY_WORD = re.compile(r"[^\W\d_]{2}\D*")
_LIKE_A_NAME = re.compile(r"[A-ZÀ-Þ][a-zß-ÿ]{2}\D*|\D{2,}[ ,]\D{2,}")  # capitalised, or of several words


def labelled_samples(table: Table, roles: Roles, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """The samples, and notes on how they were read."""
    if not roles.label:
        raise InputError(
            f"{table.name} has no obvious label column. Name it with --label: {listing(table.columns, 30)}."
        )
    if roles.patient:
        table.filled(roles.patient, "Every row needs its patient, to keep patients apart. Fill it in.")
    samples = _identities(table, roles)
    samples["label"], notes = read_labels(table, roles.label, options)
    if roles.site:
        samples["site"] = table.text(roles.site)
    if roles.split:
        samples["split"] = split_names(table, roles.split)
    for column in roles.describe:
        samples[DESCRIBED + column] = _described_values(table, column, options)
    if roles.patient:
        notes += note_on_names(table.text(roles.patient), roles.patients)
    return samples, notes


def unlabelled_samples(table: Table, roles: Roles) -> pd.DataFrame:
    samples = _identities(table, roles)
    patient = roles.patient or next(filter(kinds.may_be_patient_id, table.columns), None)
    for role, column in (("patient", patient), ("eye", roles.eye), ("visit", roles.visit)):
        if column:
            samples[GIVEN + role] = table.columns[column]
    samples[GIVEN + "row"] = table.rows
    return samples


def note_on_names(names: list[str], patients: list[str]) -> list[str]:
    """Says so if patients were taken from inside longer names."""
    changed = [(name, patient) for name, patient in zip(names, patients, strict=True) if name != patient]
    if not changed:
        return []
    name, patient = changed[0]
    example = (
        f" ({name!r} is of {patient!r})" if re.search(r"\d", patient) else ""
    )  # without a digit, it may be a person's
    return [f"Patients were read from inside names{example}. If that is wrong, see --patient-pattern."]


def _identities(table: Table, roles: Roles) -> pd.DataFrame:
    samples = pd.DataFrame(dict.fromkeys(FIELDS, "") | {"patient": roles.patients})
    cells = table.text(roles.patient) if roles.patient else roles.patients
    if roles.eye:
        samples["eye"] = _eye_names(table, roles.eye)
    elif cells != roles.patients:
        samples["eye"] = list(map(eye_in_name, cells))
    if roles.visit:
        samples["visit"] = table.text(roles.visit)

    samples["id"] = _ids(table, roles, samples, cells)
    return samples


def _ids(table: Table, roles: Roles, samples: pd.DataFrame, patient_cells: list[str]) -> pd.Series:
    """Ids are shown in reports and pages, so none is made from what could be people's names."""
    candidates = []
    column = table.find("id")
    if column and not _could_be_names(column, table.text(column)):
        candidates.append(pd.Series(table.text(column)))
    if roles.patient and not _could_be_names(roles.patient, roles.patients):
        candidates += [pd.Series(patient_cells), samples["patient"] + "/" + samples["eye"]]
    for ids in candidates:
        if ids.is_unique and (ids != "").all():
            return ids
    return pd.Series(range(1, len(table) + 1)).astype(str)


def _could_be_names(column: str, cells: list[str]) -> bool:
    pattern = _ANY_WORD if kinds.is_persons_name(column) else _LIKE_A_NAME
    first = cells[:100]
    return sum(bool(pattern.fullmatch(cell)) for cell in first) > len(first) / 2


def _eye_names(table: Table, column: str) -> list[str]:
    cells = table.text(column)
    eyes = {cell: EYE_SPELLINGS.get(key(cell).rstrip("."), "") for cell in set(cells)}
    return [eyes[cell] for cell in cells] if any(eyes.values()) else cells  # or the user's own code, such as 1 and 2


def _described_values(table: Table, column: str, options: ReadOptions) -> list[str]:
    cells = table.text(column)
    filled = [cell for cell in cells if cell]
    if filled and (kinds.is_identifying(column, filled) or kinds.is_remark(column, filled)):
        raise InputError(
            f"--describe {column!r}: the column could identify people, so it cannot be shown in a report. "
            "Replace its cells with codes, under another name."
        )
    if not table.is_numeric(column):
        return cells
    values, _, _ = read_numbers(table, column, options)
    return ["" if np.isnan(value) else f"{value:.12g}" for value in values]
