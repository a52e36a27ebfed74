"""Reads one DATA argument, of whichever kind, as samples and the inputs a model sees."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Mask
from amsler.config import Data, Study
from amsler.data.columns import redcap
from amsler.data.columns.both_eyes import by_eye
from amsler.data.columns.predictors import choose_predictors
from amsler.data.columns.roles import NAMED_ROLES, Roles, find_roles
from amsler.data.imaging import folders
from amsler.data.imaging.scan_lists import listed_files, read_listed, with_patients_from_names
from amsler.data.imaging.scan_names import public_patient
from amsler.data.imaging.scans import Scans, is_scan
from amsler.data.measurements import Columns, Measurements, Ranges, read_measurements
from amsler.data.samples import FIELDS, labelled_samples, unlabelled_samples
from amsler.errors import InputError, listing
from amsler.findings import Finding
from amsler.io.tables import Table, check_exists, read_table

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
    on_cells: list[str] = field(default_factory=list)  # those of later data's notes that concern its values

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
    usual: Ranges = field(default_factory=dict)  # of the numeric columns, in training


def data_name(data: Data) -> str:
    return data.resolve().name if isinstance(data, Path) else "DataFrame"


def read_source(data: Data, study: Study, expected: Expected | None = None, labelled: bool = True) -> Source:
    trained = expected.columns if expected else None
    if isinstance(data, Path):
        check_exists(data)
        if data.is_dir() or is_scan(data):
            if trained:
                raise InputError(f"{data} holds scans, but the model works on a table of measurements.")
            return _read_folder(data, study, expected, labelled)
    table, roles = _read_cases(data, study, expected, labelled)
    samples, notes = labelled_samples(table, roles, study) if labelled else (unlabelled_samples(table, roles), [])

    folder = data.parent if isinstance(data, Path) else Path()
    if not trained and (listed := listed_files(table, roles, folder)):
        if study.predictor and expected is None:
            raise InputError(f"{table.name} lists scans, and a model of scans takes no --predictor. Try --describe.")
        if not roles.patient:
            samples["patient"] = list(map(public_patient, listed))
        notes += _unused(table, roles.taken(), "the model reads the scans alone")
        source = _read_scans(table.name, samples, folder, listed, study, labelled, in_folders=False)
    elif expected is None:
        choice = choose_predictors(table, roles, study)
        measurements, on_cells = read_measurements(table, choice.columns, study)
        source = Source(samples, measurements, len(table), choice.findings, notes=choice.notes + on_cells)
    else:
        source = _read_later_measurements(table, roles, samples, study, expected)
    notes = [*table.notes, *roles.summary(), *notes, *source.notes]
    return replace(source, roles=roles, notes=notes, findings=table.findings() + source.findings)


def _read_later_measurements(
    table: Table, roles: Roles, samples: pd.DataFrame, study: Study, expected: Expected
) -> Source:
    if expected.columns is None:
        raise InputError(f"{table.name} has no 'path' column that lists scans, and the model works on scans.")
    measurements, on_cells = read_measurements(table, expected.columns, study, expected.usual)
    found = {name: column for name in expected.columns.names if (column := table.find(name))}
    notes = [f"Predictors: {listing(found.values(), None)}."]
    notes += _unused(table, {*roles.taken(), *found.values()}, "the model was not trained on them")
    absent = [name for name in expected.columns.names if name not in found]
    lacking = {table.name: absent} if absent else {}
    return Source(samples, measurements, len(table), notes=notes + on_cells, absent=lacking, on_cells=on_cells)


def _read_cases(data: Data, study: Study, expected: Expected | None, labelled: bool) -> tuple[Table, Roles]:
    """The table with a row for each case, however the file lays them out, and its columns' roles."""
    trained = expected.columns if expected and expected.columns else Columns([], [])
    table = read_table(data, study.sheet, strict=expected is None or not labelled)
    if record := redcap.record_column(table):
        study = study.with_roles({"patient": record})
        wanted = [*trained.names, *study.predictor, study.label or "label"]
        table = redcap.joined_forms(table, record, study, [one for name in wanted for one in table.matching(name)])
    table = by_eye(table, study.label if labelled else None, trained.names)
    predictors = frozenset(filter(None, map(table.find, trained.names)))
    roles = find_roles(table, study, strict=expected is None, reserved=predictors)
    return table.emptied([*study.missing, *trained.missing], keep=[roles.patient, roles.visit, table.find("id")]), roles


def _unused(table: Table, used: Collection[str], why: str) -> list[str]:
    unused = [column for column in table.columns if column not in used]
    return [f"Not used ({why}): {listing(unused, None)}."] if unused else []


def _read_folder(data: Path, study: Study, expected: Expected | None, labelled: bool) -> Source:
    if labelled and not data.is_dir():
        raise InputError(f"{data} is one file. Give a folder arranged as {folders.LAYOUTS}.")
    options = (*NAMED_ROLES, "predictor", "ignore", "describe", "sheet")
    if expected is None and (given := [name for name in options if getattr(study, name)]):
        raise InputError(f"--{given[0]} is for tables, but {data} is a folder. List the scans in a table.")
    folder, paths = (data, folders.list_scans(data)) if data.is_dir() else (data.parent, [data.name])
    samples = folders.describe_paths(data, paths, expected.classes if expected else ()) if labelled else pd.DataFrame()
    samples = samples.reindex(index=range(len(paths)), columns=FIELDS, fill_value="")
    return _read_scans(str(data), samples, folder, paths, study, labelled, in_folders=True)


def _read_scans(
    name: str, samples: pd.DataFrame, folder: Path, paths: list[str], study: Study, labelled: bool, in_folders: bool
) -> Source:
    samples, scans, met, findings = read_listed(name, samples, folder, paths, study, keep_blank=not labelled)
    samples, notes = with_patients_from_names(samples, study, in_folders) if labelled else (samples, [])
    return Source(samples, scans, met, findings, notes=notes)
