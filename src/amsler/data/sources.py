"""Reads one DATA argument, of whichever kind, as samples and the inputs a model sees."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Mask
from amsler.data import folders
from amsler.data.measurements import Columns, Measurements, choose_columns, read_measurements
from amsler.data.roles import NAMED_ROLES, Roles, find_roles
from amsler.data.samples import FIELDS, table_samples
from amsler.data.scan_lists import listed_files, read_listed
from amsler.data.scans import Scans, is_scan
from amsler.data.tables import check_exists, read_table
from amsler.errors import InputError, listing
from amsler.findings import Finding
from amsler.study import Data, Study

Inputs = Scans | Measurements


@dataclass(frozen=True)
class Source:
    samples: pd.DataFrame  # FIELDS and the described columns, all text, '' where unknown
    inputs: Inputs
    read: int  # samples met, usable or not
    findings: list[Finding] = field(default_factory=list)
    roles: Roles | None = None
    notes: list[str] = field(default_factory=list)
    absent: dict[str, list[str]] = field(default_factory=dict)  # by table, the expected columns that it lacks

    def without(self, unwanted: Mask, *findings: Finding) -> Self:
        if not unwanted.any():
            return self
        rows = np.flatnonzero(~unwanted)
        samples = self.samples.iloc[rows].reset_index(drop=True)
        return replace(self, samples=samples, inputs=self.inputs[rows], findings=[*self.findings, *findings])

    def lacks(self) -> list[str]:
        return [
            f"{name} lacks columns that the model uses: {listing(columns, 20)}. "
            "Add them (their cells may be empty), or train with --ignore for each."
            for name, columns in self.absent.items()
        ]

    def require_columns(self) -> None:
        if self.absent:
            raise InputError(" ".join(self.lacks()))


@dataclass(frozen=True)
class Expected:
    """What later data must be like to suit a model."""

    classes: Collection[str]
    columns: Columns | None  # None for scans


def data_name(data: Data) -> str:
    return data.resolve().name if isinstance(data, Path) else "DataFrame"


def read_source(data: Data, study: Study, expected: Expected | None = None, labelled: bool = True) -> Source:
    wants_table = bool(expected and expected.columns)
    if isinstance(data, Path):
        check_exists(data)
        if data.is_dir() or is_scan(data):
            if wants_table:
                raise InputError(f"{data} holds scans, but the model works on a table of measurements.")
            return _read_folder(data, study, expected, labelled)
    table = read_table(data, study.sheet, strict=expected is None or not labelled)
    roles = find_roles(table, study, strict=expected is None)
    samples = table_samples(table, roles, labelled)
    notes = [f"Read the sheet {table.sheet!r}."] * bool(table.sheet) + [roles.summary()]
    folder = data.parent if isinstance(data, Path) else Path()
    if not wants_table and (listed := listed_files(table, roles, folder)):
        if not roles.patient:
            samples["patient"] = [folders.patient_in_name(path) for path in listed]
        return Source(*read_listed(table.name, samples, folder, listed, study, not labelled), roles, notes)
    if expected is None:
        columns, remarks = choose_columns(table, roles)
        notes += remarks
    elif expected.columns is None:
        raise InputError(f"{table.name} has no 'path' column that lists scans, and the model works on scans.")
    else:
        columns = expected.columns
    measurements, absent = read_measurements(table, columns)
    return Source(samples, measurements, len(table), [], roles, notes, {table.name: absent} if absent else {})


def _read_folder(data: Path, study: Study, expected: Expected | None, labelled: bool) -> Source:
    if labelled and not data.is_dir():
        raise InputError(f"{data} is one file. Give a folder arranged as {folders.LAYOUTS}.")
    options = (*NAMED_ROLES, "ignore", "describe", "sheet")
    if expected is None and (given := [name for name in options if getattr(study, name)]):
        raise InputError(f"--{given[0]} is for tables, but {data} is a folder. List the scans in a table.")
    folder, paths = (data, folders.list_scans(data)) if data.is_dir() else (data.parent, [data.name])
    samples = folders.describe_paths(data, paths, expected.classes if expected else ()) if labelled else pd.DataFrame()
    samples = samples.reindex(index=range(len(paths)), columns=FIELDS, fill_value="")
    return Source(*read_listed(str(data), samples, folder, paths, study, not labelled))
