"""Reads one DATA argument, of whichever kind, as samples and the inputs a model sees."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Mask
from amsler.data import folders
from amsler.data.cache import Cache
from amsler.data.measurements import Columns, Measurements, choose_columns, read_measurements
from amsler.data.pictures import SCAN_SUFFIXES
from amsler.data.roles import Roles, find_roles
from amsler.data.scans import Scans, read_scans
from amsler.data.tables import Table, check_exists, read_table
from amsler.errors import InputError, listing
from amsler.findings import Finding, count, singly
from amsler.names import EYE_SPELLINGS, SPLIT_SPELLINGS, key
from amsler.study import Data, Study

Inputs = Scans | Measurements
FIELDS = ["id", "label", "patient", "eye", "site", "split"]
DESCRIBED = "described "  # keeps the user's column names apart from ours


@dataclass(frozen=True)
class Source:
    samples: pd.DataFrame  # FIELDS and the described columns, all text, '' where unknown
    inputs: Inputs
    read: int  # samples met, usable or not
    roles: Roles | None = None
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def without(self, unwanted: Mask, *findings: Finding) -> Self:
        if not unwanted.any():
            return self
        rows = np.flatnonzero(~unwanted)
        samples = self.samples.iloc[rows].reset_index(drop=True)
        return replace(self, samples=samples, inputs=self.inputs[rows], findings=[*self.findings, *findings])


@dataclass(frozen=True)
class Expected:
    """What later data must be like to suit a model."""

    classes: Collection[str]
    columns: Columns | None  # None for scans


def data_name(data: Data) -> str:
    return data.resolve().name if isinstance(data, Path) else "DataFrame"


def read_source(data: Data, study: Study, expected: Expected | None = None, labelled: bool = True) -> Source:
    if isinstance(data, Path):
        check_exists(data)
        if data.is_dir() or data.suffix.lower() in SCAN_SUFFIXES:
            if expected and expected.columns:
                raise InputError(f"{data} holds scans, but the model works on a table of measurements.")
            return _read_folder(data, study, expected, labelled)
    table = read_table(data, study.sheet)
    roles = find_roles(table, study, strict=expected is None)
    samples = _samples(table, roles, labelled)
    notes = [roles.summary()]
    if roles.path and not (expected and expected.columns):
        listed = [cell.replace("\\", "/") for cell in table.filled(roles.path, "Every row needs its scan.")]
        samples["id"] = _numbered_if_repeated(listed)
        if not roles.patient:
            samples["patient"] = [folders.patient_in_name(path) for path in listed]
        folder = data.parent if isinstance(data, Path) else Path()
        source = _read_scans(table.name, samples, [folder / path for path in listed], study)
        return replace(source, roles=roles, notes=notes)
    if expected is None:
        columns, remarks = choose_columns(table, roles)
        notes += remarks
    elif expected.columns is None:
        raise InputError(f"{table.name} has no 'path' column that lists scans, and the model works on scans.")
    else:
        columns = expected.columns
    return Source(samples, read_measurements(table, columns), len(table), roles, notes)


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
    eyes = {cell: EYE_SPELLINGS.get(key(cell), cell) for cell in set(cells)}
    return [eyes[cell] for cell in cells]


def patient_ids(table: Table, column: str) -> list[str]:
    return table.filled(column, "Every row needs its patient, to keep patients apart. Fill it in.")


def described_values(table: Table, column: str) -> list[str]:
    if not table.is_numeric(column):
        return table.text(column)
    return ["" if np.isnan(value) else f"{value:.12g}" for value in table.numbers(column)]


def _samples(table: Table, roles: Roles, labelled: bool) -> pd.DataFrame:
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


def _numbered_if_repeated(ids: list[str]) -> pd.Series:
    names = pd.Series(ids)
    repeat = names.groupby(names).cumcount()
    return names.where(repeat == 0, names + " (" + (repeat + 1).astype(str) + ")")


def _read_folder(data: Path, study: Study, expected: Expected | None, labelled: bool) -> Source:
    if labelled and not data.is_dir():
        raise InputError(f"{data} is one scan. Give a folder arranged as {folders.LAYOUTS}.")
    options = ("label", "patient", "site", "eye", "ignore", "describe", "sheet")
    if expected is None and (given := [name for name in options if getattr(study, name)]):
        raise InputError(f"--{given[0]} is for tables, but {data} is a folder. List the scans in a table.")
    folder, ids = (data, folders.list_scans(data)) if data.is_dir() else (data.parent, [data.name])
    samples = pd.DataFrame()
    if labelled:
        samples = folders.describe_paths(data, ids, expected.classes if expected else ())
    samples = samples.reindex(index=range(len(ids)), columns=FIELDS, fill_value="").assign(id=ids)
    return _read_scans(str(data), samples, [folder / path for path in ids], study)


def _read_scans(name: str, samples: pd.DataFrame, paths: list[Path], study: Study) -> Source:
    scans, failed = read_scans(paths, Cache(study.cache), study.jobs)
    if not failed:
        return Source(samples, scans, len(paths))
    ids = samples["id"].iloc[list(failed)].tolist()
    reasons = "; ".join(f"{one} ({why})" for one, why in list(zip(ids, failed.values(), strict=True))[:10])
    if not len(scans):
        raise InputError(f"No scan in {name} can be read: {reasons}.")
    message = f"Left out {count(len(ids), 'file')} that cannot be read: {reasons}."
    finding = Finding("unreadable", "caution", message, singly(ids))
    return Source(samples.drop(index=list(failed)).reset_index(drop=True), scans, len(paths), findings=[finding])
