"""From a list of files to a sample for each B-scan in them."""

from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from amsler.config import Study
from amsler.data.columns.resemblance import share_outcomes
from amsler.data.columns.roles import Roles
from amsler.data.imaging import folders
from amsler.data.imaging.cache import Cache
from amsler.data.imaging.scan_names import eye_in_name, patients_in_names
from amsler.data.imaging.scans import BLANK, Scans, read_files
from amsler.data.samples import note_on_names
from amsler.errors import InputError, listing
from amsler.findings import Finding, count, singly
from amsler.io.tables import Table

DEEPEST_SEARCH = 3
FRAME = "#"  # between a volume's path and a frame's number, in an id


def listed_files(table: Table, roles: Roles, folder: Path) -> list[str]:
    """The scans that a table lists, relative to its folder. Empty for a table of measurements."""
    if roles.path:
        return [cell.replace("\\", "/") for cell in table.filled(roles.path, "Every row needs its scan.")]
    if not roles.file_name:
        return []
    # Bare names, as in OCTDL's labels: look for each in the folders below the table.
    homes: dict[str, list[str]] = {}
    with suppress(PermissionError):  # a table of measurements may lie among other people's folders
        for path in folders.walk(folder, depth=DEEPEST_SEARCH):
            for name in {path, PurePosixPath(path).name, PurePosixPath(path).stem}:
                homes.setdefault(name, []).append(path)
    names = [cell.replace("\\", "/") for cell in table.text(roles.file_name)]
    if sum(name in homes for name in names) <= len(names) / 2:
        return []
    for index, name in enumerate(names):
        if len(homes.get(name, ())) > 1:
            raise table.error(roles.file_name, index, f"could be {listing(homes[name])}. Use a 'path' column.")
    return [homes.get(name, [name])[0] for name in names]


def read_listed(
    name: str, samples: pd.DataFrame, folder: Path, paths: list[str], study: Study, keep_blank: bool
) -> tuple[pd.DataFrame, Scans, int, list[Finding]]:
    """The readable scans' samples and pixels, how many were met, and a finding on the others.

    A blank picture can teach nothing, but `predict` keeps it to flag it, unless it would have a say in a volume.
    """
    cache = Cache(study.cache)
    outcomes = read_files([folder / path for path in paths], cache, study.jobs)
    rows, ids, frames, failed = [], [], [], {}
    for row, (path, outcome) in enumerate(zip(_numbered_if_repeated(paths), outcomes, strict=True)):
        if isinstance(outcome, str):
            failed[path] = outcome
            continue
        for number, frame in enumerate(outcome, 1):
            scan = f"{path}{FRAME}{number}" if len(outcome) > 1 else path
            if not frame.blank or (keep_blank and len(outcome) == 1):
                rows.append(row)
                ids.append(scan)
                frames.append(frame)
            else:
                failed[scan] = BLANK
    reasons = "; ".join(f"{scan} ({why})" for scan, why in list(failed.items())[:10])
    if not frames:
        raise InputError(f"No scan in {name} can be read: {reasons}.")
    samples = samples.iloc[rows].reset_index(drop=True).assign(id=ids)
    samples["eye"] = samples["eye"].where(samples["eye"] != "", [frame.eye for frame in frames])
    samples["patient"] = _with_headers(samples["patient"], pd.Series([frame.patient for frame in frames]))
    message = f"Left out {count(len(failed), 'scan')} that cannot be read: {reasons}."
    findings = [Finding("unreadable", "caution", message, singly(failed))] if failed else []
    return samples, Scans(cache, np.array(frames, object)), len(frames) + len(failed), findings


def with_patients_from_names(samples: pd.DataFrame, study: Study, in_folders: bool) -> tuple[pd.DataFrame, list[str]]:
    """Where no scan has a patient yet, the one in each file's name. A patient's folder may name an eye too."""
    labels, classes = samples["label"].to_numpy(), samples["label"].nunique()
    files = samples["id"].str.replace(rf"{FRAME}\d+$", "", regex=True)
    are_alike = partial(share_outcomes, labels=labels)
    if samples["patient"].any():
        if not in_folders:
            return samples, []
        attempts = [(samples["patient"], False)]
    else:
        # Scans cannot be compared here. But to keep numbered files together can flatter no model.
        attempts = [(files.str.rpartition("/")[2], True), (files, False)]
    for names, is_trusted in attempts[-1:] if study.patient_pattern else attempts:
        found = pd.Series(patients_in_names(names.tolist(), study.patient_pattern, are_alike, classes, is_trusted))
        if (changed := found != names).any():
            eyes = samples["eye"].mask(changed & (samples["eye"] == ""), names.map(eye_in_name))
            named = samples.assign(patient=found.where(changed, samples["patient"]), eye=eyes)
            return named, note_on_names(names.tolist(), found.tolist())
    return samples, []


def _with_headers(stated: pd.Series, header: pd.Series) -> pd.Series:
    """The stated patient, or else the header's. Patients who share a header's id are one.

    An id that most patients share was put there by an anonymiser, and says nothing.
    """
    patients = stated.where(stated != "", header)
    if not header.any():
        return patients
    sharing = patients.groupby(header).transform("nunique")
    links = (header != "") & (sharing > 1) & (sharing <= max(2, patients.nunique() / 2))
    for names in patients[links].groupby(header[links]).groups.values():
        patients = patients.mask(patients.isin(patients[names]), patients[names].min())
    return patients


def _numbered_if_repeated(paths: list[str]) -> list[str]:
    repeats = pd.Series(paths).groupby(paths).cumcount()
    return [f"{path} ({repeat + 1})" if repeat else path for path, repeat in zip(paths, repeats, strict=True)]
