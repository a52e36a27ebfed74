"""contents.csv: what a run was developed on, so that later data can be checked against it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from amsler.arrays import Array
from amsler.audit.duplicates.rows import distinctive_rows, row_keys
from amsler.audit.duplicates.scans import duplicate_scans
from amsler.config import ReadOptions, Study
from amsler.data.cohort import Cohort
from amsler.data.dataset import Dataset
from amsler.data.imaging.reader import ScanReader
from amsler.data.imaging.scan_names import as_known_patients, patients_in_names
from amsler.data.imaging.scans import RESIZED, Scans
from amsler.data.measurements import Columns
from amsler.data.sources import read_source
from amsler.errors import InputError
from amsler.findings import Finding, count
from amsler.io.spreadsheets import write_csv
from amsler.io.tables import read_table
from amsler.names import NO_PATIENT, key
from amsler.run import folder


def write_contents(dataset: Dataset, columns: Columns, where: Path) -> None:
    """A sample is known by its scan, or else by its values in the `columns` that later data must have."""
    if dataset.scans is not None:
        content = dataset.scans.keys
    else:
        table = dataset.table.only(columns)
        content = np.where(distinctive_rows(table), row_keys(table), "")
    contents = dataset.samples[["id", "patient"]].assign(content=content)
    write_csv(contents[dataset.samples["split"] != "external"], where / folder.CONTENTS)


def without_known(cohort: Cohort, run: Path, reader: ScanReader) -> Cohort:
    """Leave out the new patients who overlap the run's own data, since the model cannot unlearn that."""
    known = pd.DataFrame(read_table(run / folder.CONTENTS).columns)
    samples = cohort.samples
    findings: list[Finding] = []
    if cohort.dataset.scans is not None:
        content, findings = _as_known_scans(cohort.dataset.scans, known["content"].unique(), run, reader)
    else:
        content = row_keys(cohort.dataset.table)

    is_known = pd.Series(False, index=samples.index)
    for code, relation, matches in (
        ("duplicate", "copying one of", _matches(pd.Series(content), known["content"], known["id"])),
        ("patient-overlap", "from a patient in", _patient_matches(samples["patient"], known)),
    ):
        if len(matches):
            message = f"Not scored: {count(len(matches), 'sample')} {relation} the run's own data."
            pairs = [list(pair) for pair in zip(samples["id"][matches.index], matches, strict=True)]
            findings.append(Finding(code, "caution", message, pairs))
            is_known[matches.index] = True
    is_known = samples["patient"].isin(samples["patient"][is_known])
    if is_known.all():
        raise InputError(
            f"All {len(is_known):,} samples overlap the data of {run}: they are duplicates of its samples, or share "
            "its patient ids. If two hospitals merely number their patients alike, give the new ids a prefix."
        )
    return cohort.with_findings(findings).without(is_known.to_numpy())


def _matches(new: pd.Series, old: pd.Series, old_ids: pd.Series) -> pd.Series:
    """For each new value that is among the old, the id of the first old sample that has it."""
    return new.map(old_ids.groupby(old).first()).dropna()


def _patient_matches(patients: pd.Series, known: pd.DataFrame) -> pd.Series:
    named = known[~known["patient"].str.startswith(NO_PATIENT)]
    # A run may have stored a scan's whole name as its patient.
    old = pd.Series(patients_in_names(named["patient"].tolist(), None, lambda _: False, classes=2), named.index)
    new = pd.Series(as_known_patients(patients, set(old)))
    return _matches(new.map(key), old.map(key), named["id"])


def _as_known_scans(new: Scans, keys: Array, run: Path, reader: ScanReader) -> tuple[Array, list[Finding]]:
    """Each new scan's key, or that of the run's scan that it duplicates. The run stores no pixels; the cache may."""
    old = Scans.of_keys(new.cache, keys)
    lost = old.lacking(RESIZED)
    if len(lost):
        with suppress(InputError):  # the data has moved
            earlier = Study.of(run / folder.STUDY)
            read_source(earlier.data, earlier.only(ReadOptions), reader)
        lost = lost.lacking(RESIZED)
    available = old[np.flatnonzero(~pd.Index(keys).isin(lost.keys))]
    both = Scans.join([available, new])
    originals = pd.Series(both.keys).groupby(duplicate_scans(both, reader.jobs)).transform("first")
    message = (
        f"Of the run's scans, {len(lost):,} are neither in the cache nor where they were. "
        "Exact copies of them were looked for, but re-saved or edited ones could not be."
    )
    findings = [Finding("duplicate", "caution", message)] if len(lost) else []
    return originals.to_numpy()[len(available) :], findings
