"""From a list of files to a sample for each B-scan in them."""

from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from amsler.data.columns.resemblance import share_outcomes
from amsler.data.columns.roles import Roles
from amsler.data.dataset import Dataset, file_ids
from amsler.data.imaging import folders
from amsler.data.imaging.reader import ScanReader
from amsler.data.imaging.scan_names import eye_in_name, patients_in_names
from amsler.data.imaging.scans import Scans
from amsler.data.samples import note_on_names
from amsler.errors import InputError, listing
from amsler.findings import Finding, as_singletons, count
from amsler.io.tables import Table

MAX_SEARCH_DEPTH = 3
MAX_REASONS_SHOWN = 10


def listed_files(table: Table, roles: Roles, folder: Path) -> list[str]:
    """The scans that a table lists, relative to its folder. Empty for a table of measurements."""
    if roles.path:
        return [cell.replace("\\", "/") for cell in table.filled(roles.path, "Every row needs its scan.")]
    if not roles.file_name:
        return []
    # Bare names, as in OCTDL's labels: look for each in the folders below the table.
    homes: dict[str, list[str]] = {}
    with suppress(PermissionError):  # a table of measurements may lie among other people's folders
        for path in folders.walk(folder, depth=MAX_SEARCH_DEPTH):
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
    name: str, files: pd.DataFrame, folder: Path, paths: list[str], reader: ScanReader, keep_blank: bool
) -> tuple[Dataset, int, list[Finding]]:
    """The readable B-scans, how many were met, and a finding on the others. `files` has a row for each path.

    A blank picture can teach nothing. `predict` keeps it so as to flag it, unless it would sway a volume's answer.
    """
    outcomes = reader.read([folder / path for path in paths])
    places = []
    frames = []
    failed = {}
    for row, (path, outcome) in enumerate(zip(_numbered_if_repeated(paths), outcomes, strict=True)):
        if isinstance(outcome, str):
            failed[path] = outcome
            continue
        is_volume = len(outcome) > 1
        for number, frame in enumerate(outcome, 1):
            # The id only names the B-scan for people. Code reads `volume` and `slice`.
            scan_id, volume, position = (f"{path}#{number}", path, number) if is_volume else (path, "", 0)
            if frame.blank and (is_volume or not keep_blank):
                failed[scan_id] = "every pixel has the same value"
            else:
                places.append((row, scan_id, volume, position))
                frames.append(frame)
    reasons = "; ".join(f"{scan} ({why})" for scan, why in list(failed.items())[:MAX_REASONS_SHOWN])
    if not frames:
        raise InputError(f"No scan in {name} can be read: {reasons}.")

    rows, ids, volumes, slices = map(list, zip(*places, strict=True))
    samples = files.iloc[rows].reset_index(drop=True).assign(id=ids, volume=volumes, slice=slices)
    samples["eye"] = samples["eye"].where(samples["eye"] != "", [frame.eye for frame in frames])
    samples["patient"] = _with_headers(samples["patient"], pd.Series([frame.patient for frame in frames]))
    dataset = Dataset.of(samples, scans=Scans(reader.cache, np.array(frames, object)))
    message = f"Left out {count(len(failed), 'scan')} that cannot be read: {reasons}."
    findings = [Finding("unreadable", "caution", message, as_singletons(failed))] if failed else []
    return dataset, len(frames) + len(failed), findings


def with_patients_from_names(
    samples: pd.DataFrame, pattern: str | None, in_folders: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Where no scan has a patient yet, take the one in each file's name. A patient's folder may name an eye too."""
    files = file_ids(samples)
    # Each attempt is the names to search, and whether numbered names are trusted to share a patient.
    if not samples["patient"].any():
        # Scans cannot be compared here. But to keep numbered files together can flatter no model.
        attempts = [(files, False)] if pattern else [(files.str.rpartition("/")[2], True), (files, False)]
    elif in_folders:
        attempts = [(samples["patient"], False)]
    else:
        return samples, []

    are_alike = partial(share_outcomes, labels=samples["label"].to_numpy())
    classes = samples["label"].nunique()
    for names, is_trusted in attempts:
        found = pd.Series(patients_in_names(names.tolist(), pattern, are_alike, classes, is_trusted))
        changed = found != names
        if changed.any():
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
