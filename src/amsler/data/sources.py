"""Reads one DATA argument, be it a folder, a list of scans or a table, as a Dataset."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Mask
from amsler.config import Data, ReadOptions
from amsler.data.columns import redcap
from amsler.data.columns.both_eyes import one_row_per_eye
from amsler.data.columns.predictors import choose_predictors
from amsler.data.columns.roles import NAMED_ROLES, Roles, find_roles
from amsler.data.dataset import Dataset, Inputs
from amsler.data.imaging import folders
from amsler.data.imaging.reader import ScanReader
from amsler.data.imaging.scan_lists import listed_files, read_listed, with_patients_from_names
from amsler.data.imaging.scan_names import public_patient
from amsler.data.measurements import Columns, read_measurements
from amsler.data.samples import FIELDS, labelled_samples, unlabelled_samples
from amsler.errors import InputError, listing
from amsler.findings import Finding
from amsler.io.scan_files import is_scan
from amsler.io.tables import Table, check_exists, read_table

_TABLE_OPTIONS = (*NAMED_ROLES, "predictor", "ignore", "describe", "sheet")


@dataclass(frozen=True)
class Source:
    """A dataset, with the account of how it was read."""

    dataset: Dataset
    read: int  # samples met, usable or not
    findings: list[Finding] = field(default_factory=list)
    roles: Roles | None = None
    notes: list[str] = field(default_factory=list)
    absent: dict[str, list[str]] = field(default_factory=dict)  # by table, the expected columns that it lacks
    cell_notes: list[str] = field(default_factory=list)  # those of later data's notes that concern its values

    @property
    def samples(self) -> pd.DataFrame:
        return self.dataset.samples

    @property
    def absent_columns(self) -> set[str]:
        return {column for columns in self.absent.values() for column in columns}

    def with_samples(self, samples: pd.DataFrame) -> Self:
        return replace(self, dataset=replace(self.dataset, samples=samples))

    def with_findings(self, findings: list[Finding]) -> Self:
        return replace(self, findings=self.findings + findings)

    def without(self, unwanted: Mask, *findings: Finding) -> Self:
        """Leave rows out. The findings that account for them are added only if there are any such rows."""
        if not unwanted.any():
            return self
        return replace(self, dataset=self.dataset[np.flatnonzero(~unwanted)], findings=[*self.findings, *findings])

    def absence_messages(self) -> list[str]:
        return [
            f"{name} lacks columns that the model uses: {listing(columns, 20)}. "
            "Add them (their cells may be empty), or train with --ignore for each."
            for name, columns in self.absent.items()
        ]

    def require_columns(self) -> None:
        if self.absent:
            raise InputError(" ".join(self.absence_messages()))


@dataclass(frozen=True)
class Expected:
    """What later data must be like to suit a model."""

    classes: Collection[str]
    inputs: Inputs


def data_name(data: Data) -> str:
    return data.resolve().name if isinstance(data, Path) else "DataFrame"


def read_source(
    data: Data, options: ReadOptions, scan_reader: ScanReader, expected: Expected | None = None, labelled: bool = True
) -> Source:
    """`expected` is None for the data that a model is developed on. Data for `predict` is not `labelled`."""
    reader = _SourceReader(options, scan_reader, expected, labelled)
    if isinstance(data, Path):
        check_exists(data)
        if data.is_dir() or is_scan(data):
            return reader.read_folder(data)
    return reader.read_table(data)


@dataclass(frozen=True)
class _SourceReader:
    options: ReadOptions
    scan_reader: ScanReader
    expected: Expected | None
    labelled: bool

    @property
    def is_development(self) -> bool:
        return self.expected is None

    @property
    def accepts_scans(self) -> bool:
        return self.expected is None or self.expected.inputs.scans

    def read_folder(self, data: Path) -> Source:
        """`data` may also be one scan's file."""
        if not self.accepts_scans:
            raise InputError(f"{data} holds scans, but the model works on a table of measurements.")
        if self.labelled and not data.is_dir():
            raise InputError(f"{data} is one file. Give a folder arranged as {folders.LAYOUTS}.")
        given = [name for name in _TABLE_OPTIONS if getattr(self.options, name)]
        if given and self.is_development:
            raise InputError(f"--{given[0]} is for tables, but {data} is a folder. List the scans in a table.")

        folder = data if data.is_dir() else data.parent
        paths = folders.list_scans(data) if data.is_dir() else [data.name]
        samples = pd.DataFrame()
        if self.labelled:
            samples = folders.describe_paths(data, paths, self.expected.classes if self.expected else ())
        samples = samples.reindex(index=range(len(paths)), columns=FIELDS, fill_value="")
        return self._read_scans(str(data), samples, folder, paths, in_folders=True)

    def read_table(self, data: Data) -> Source:
        table, roles = self._read_cases(data)
        notes = [*table.notes, *roles.summary()]
        if self.labelled:
            samples, on_samples = labelled_samples(table, roles, self.options)
            notes += on_samples
        else:
            samples = unlabelled_samples(table, roles)

        folder = data.parent if isinstance(data, Path) else Path()
        paths = listed_files(table, roles, folder) if self.accepts_scans else []
        if paths:
            source = self._read_scan_list(table, roles, samples, folder, paths)
        elif self.expected is None:
            source = self._read_predictors(table, roles, samples)
        else:
            source = self._read_later_predictors(table, roles, samples, self.expected.inputs)
        return replace(source, roles=roles, notes=notes + source.notes, findings=table.findings() + source.findings)

    def _read_cases(self, data: Data) -> tuple[Table, Roles]:
        """The table with a row for each case, however the file lays them out, and its columns' roles."""
        options = self.options
        trained = self.expected.inputs.columns if self.expected else Columns()
        table = read_table(data, options.sheet, strict=self.is_development or not self.labelled)
        if record := redcap.record_column(table):
            options = options.with_roles({"patient": record})
            patterns = [*trained.names, *options.predictor, options.label or "label"]
            wanted = [column for pattern in patterns for column in table.matching(pattern)]
            table = redcap.join_forms(table, record, options, wanted)
        table = one_row_per_eye(table, options.label if self.labelled else None, trained.names)
        predictors = frozenset(filter(None, map(table.find, trained.names)))
        roles = find_roles(table, options, strict=self.is_development, reserved=predictors)
        identifiers = [roles.patient, roles.visit, table.find("id")]  # an id may look like a missing-value code
        return table.emptied([*options.missing, *trained.missing], keep=identifiers), roles

    def _read_predictors(self, table: Table, roles: Roles, samples: pd.DataFrame) -> Source:
        choice = choose_predictors(table, roles, self.options)
        measurements, cell_notes = read_measurements(table, choice.columns, self.options)
        return Source(Dataset.of(samples, measurements), len(table), choice.findings, notes=choice.notes + cell_notes)

    def _read_later_predictors(self, table: Table, roles: Roles, samples: pd.DataFrame, inputs: Inputs) -> Source:
        if inputs.scans:
            raise InputError(f"{table.name} has no 'path' column that lists scans, and the model works on scans.")
        measurements, cell_notes = read_measurements(table, inputs.columns, self.options, inputs.usual)
        found = {name: column for name in inputs.columns.names if (column := table.find(name))}
        absent = [name for name in inputs.columns.names if name not in found]
        unused = _note_on_unused(table, {*roles.taken(), *found.values()}, "the model was not trained on them")
        return Source(
            Dataset.of(samples, measurements),
            read=len(table),
            notes=[f"Predictors: {listing(found.values(), None)}.", *unused, *cell_notes],
            absent={table.name: absent} if absent else {},
            cell_notes=cell_notes,
        )

    def _read_scan_list(
        self, table: Table, roles: Roles, samples: pd.DataFrame, folder: Path, paths: list[str]
    ) -> Source:
        if self.options.predictor and self.is_development:
            raise InputError(f"{table.name} lists scans, and a model of scans takes no --predictor. Try --describe.")
        if not roles.patient:
            samples = samples.assign(patient=[public_patient(path) for path in paths])
        source = self._read_scans(table.name, samples, folder, paths, in_folders=False)
        unused = _note_on_unused(table, roles.taken(), "the model reads the scans alone")
        return replace(source, notes=unused + source.notes)

    def _read_scans(self, name: str, samples: pd.DataFrame, folder: Path, paths: list[str], in_folders: bool) -> Source:
        dataset, met, findings = read_listed(name, samples, folder, paths, self.scan_reader, not self.labelled)
        source = Source(dataset, met, findings)
        if not self.labelled:
            return source
        samples, notes = with_patients_from_names(dataset.samples, self.options.patient_pattern, in_folders)
        return replace(source.with_samples(samples), notes=notes)


def _note_on_unused(table: Table, used: Collection[str], why: str) -> list[str]:
    unused = [column for column in table.columns if column not in used]
    return [f"Not used ({why}): {listing(unused, None)}."] if unused else []
