"""Who and what each row of a table is: its id, label, patient, eye, site and split."""

import numpy as np
import pandas as pd

from amsler.data.roles import Roles
from amsler.data.tables import Table
from amsler.errors import InputError, listing
from amsler.names import EYE_SPELLINGS, SPLIT_SPELLINGS, key

FIELDS = ["id", "label", "patient", "eye", "site", "split"]
DESCRIBED = "described "  # keeps the user's column names apart from ours


def split_names(table: Table, column: str) -> list[str]:
    cells = table.columns[column]
    splits = {cell: SPLIT_SPELLINGS.get(key(cell), "") for cell in set(cells)}
    names = [splits[cell] for cell in cells]
    if "" in names:
        index = names.index("")
        raise table.error(column, index, f"{cells[index]!r} is not train, val, test, holdout or external.")
    return names


def eye_names(table: Table, column: str) -> list[str]:
    cells = table.text(column)
    eyes = {cell: EYE_SPELLINGS.get(key(cell).rstrip("."), "") for cell in set(cells)}
    return [eyes[cell] for cell in cells] if any(eyes.values()) else cells  # or the user's own code, such as 1 and 2


def patient_ids(table: Table, column: str) -> list[str]:
    return table.filled(column, "Every row needs its patient, to keep patients apart. Fill it in.")


def described_values(table: Table, column: str) -> list[str]:
    if not table.is_numeric(column):
        return table.text(column)
    return ["" if np.isnan(value) else f"{value:.12g}" for value in table.numbers(column)]


def table_samples(table: Table, roles: Roles, labelled: bool) -> pd.DataFrame:
    samples = pd.DataFrame("", index=range(len(table)), columns=FIELDS)
    if roles.patient:
        samples["patient"] = patient_ids(table, roles.patient) if labelled else table.text(roles.patient)
    if roles.eye:
        samples["eye"] = eye_names(table, roles.eye)
    own = table.find("id")
    candidates = [pd.Series(table.text(own))] if own else []
    candidates += [samples["patient"], samples["patient"] + "/" + samples["eye"]] if roles.patient else []
    numbered = pd.Series(range(1, len(table) + 1)).astype(str)
    samples["id"] = next((ids for ids in candidates if ids.is_unique and (ids != "").all()), numbered)
    if not labelled:
        return samples
    if not roles.label:
        raise InputError(
            f"{table.name} has no obvious label column. Name it with --label: {listing(table.columns, 30)}."
        )
    samples["label"] = table.labels(roles.label)
    if roles.site:
        samples["site"] = table.text(roles.site)
    if roles.split:
        samples["split"] = split_names(table, roles.split)
    for column in roles.describe:
        samples[DESCRIBED + column] = described_values(table, column)
    return samples
