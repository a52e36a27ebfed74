"""contents.csv: what a run was developed on, so that later data can be checked against it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from amsler.audit.duplicates.rows import row_keys, telling
from amsler.audit.duplicates.scans import duplicate_scans
from amsler.config import Study
from amsler.data.cohort import Cohort
from amsler.data.imaging.scan_names import as_known_patients, patients_in_names
from amsler.data.imaging.scans import PREPARATION, Frame, Scans
from amsler.data.measurements import Columns, Measurements
from amsler.data.sources import read_source
from amsler.errors import InputError
from amsler.findings import Finding, count
from amsler.io.spreadsheets import write_csv
from amsler.io.tables import read_table
from amsler.names import NO_PATIENT, key
from amsler.run import folder


def write_contents(cohort: Cohort, columns: Columns | None, where: Path) -> None:
    """Of a table, by the `columns` that later data must have."""
    inputs = cohort.inputs.only(columns) if columns and isinstance(cohort.inputs, Measurements) else cohort.inputs
    content = np.where(telling(inputs), row_keys(inputs), "") if isinstance(inputs, Measurements) else inputs.keys
    table = cohort.samples[["id", "patient"]].assign(content=content)
    write_csv(table[cohort.samples["split"] != "external"], where / folder.CONTENTS)


def without_known(cohort: Cohort, run: Path, study: Study) -> Cohort:
    """The model cannot unlearn, so here it is the new samples that are left out."""
    known, samples = pd.DataFrame(read_table(run / folder.CONTENTS).columns), cohort.samples
    findings: list[Finding] = []
    if isinstance(cohort.inputs, Measurements):
        content = row_keys(cohort.inputs)
    else:
        content, findings = _as_known_scans(cohort.inputs, known["content"].unique(), run, study)
    named = known[~known["patient"].str.startswith(NO_PATIENT)]
    # A run may have stored a scan's whole name as its patient.
    named = named.assign(patient=patients_in_names(named["patient"].tolist(), None, lambda _: False, classes=2))
    patients = pd.Series(as_known_patients(samples["patient"], set(named["patient"])))
    matches = {
        "duplicate": (pd.Series(content), known["content"], known, "copying one of"),
        "patient-overlap": (patients.map(key), named["patient"].map(key), named, "from a patient in"),
    }
    seen = pd.Series(False, index=samples.index)
    for code, (new, old, rows, relation) in matches.items():
        if len(twins := new.map(rows["id"].groupby(old).first()).dropna()):
            message = f"Not scored: {count(len(twins), 'sample')} {relation} the run's own data."
            items = [list(pair) for pair in zip(samples["id"][twins.index], twins, strict=True)]
            findings.append(Finding(code, "caution", message, items))
            seen[twins.index] = True
    seen = samples["patient"].isin(samples["patient"][seen])
    if seen.all():
        raise InputError(
            f"All {len(seen):,} samples overlap the data of {run}: they are duplicates of its samples, or share its "
            "patient ids. If two hospitals merely number their patients alike, give the new ids a prefix."
        )
    return replace(cohort, findings=cohort.findings + findings).without(seen.to_numpy())


def _as_known_scans(new: Scans, keys: np.ndarray, run: Path, study: Study) -> tuple[np.ndarray, list[Finding]]:
    """Each new scan's key, or that of the run's scan that it is a copy of. The run stores no pixels."""

    def cached() -> list[str]:
        return [one for one in keys if new.cache.get(PREPARATION, one)]

    if len(available := cached()) < len(keys):
        with suppress(InputError):  # the data has moved
            then = Study.of(run / folder.STUDY, cache=study.cache, jobs=study.jobs)
            read_source(then.data, then)
        available = cached()
    both = Scans.join([Scans(new.cache, np.array([Frame(one) for one in available], object)), new])
    originals = pd.Series(both.keys).groupby(duplicate_scans(both, study.jobs)).transform("first")
    message = (
        f"Of the run's scans, {len(keys) - len(available):,} are neither in the cache nor where they were. "
        "Exact copies of them were looked for, but re-saved or edited ones could not be."
    )
    return originals.to_numpy()[len(available) :], [Finding("duplicate", "caution", message)] * (
        len(available) < len(keys)
    )
