"""Lists the scans in a folder, with the class, patient and split that their paths state."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from amsler.data.imaging.scan_names import public_patient
from amsler.data.imaging.scans import is_scan
from amsler.errors import InputError, listing
from amsler.io import vendor
from amsler.names import EYE_SPELLINGS, SPLIT_SPELLINGS, key, natural

LAYOUTS = "CLASS/file or CLASS/PATIENT/file, optionally under train/, val/ and test/"


def list_scans(folder: Path) -> list[str]:
    """The paths below the folder, in natural order."""
    found = sorted(walk(folder), key=natural)
    if not found:
        raise InputError(f"{folder} holds no scans (such as .png, .jpeg, .tif or .dcm files).")
    return found


def describe_paths(folder: Path, paths: list[str], classes: Collection[str]) -> pd.DataFrame:
    """A row a path: its label, patient, eye and split, or '' for those it does not state."""
    trails = [path.split("/")[:-1] for path in paths]
    known = {key(name) for name in classes} | set(SPLIT_SPELLINGS)
    while len(tops := {trail[0] for trail in trails if trail}) == 1 and key(min(tops)) not in known:
        if all(len(trail) <= 1 for trail in trails):
            break
        trails = [trail[1:] for trail in trails]  # an archive's extra top folder
    if not tops:
        raise InputError(f"{folder} has no class folders. Arrange the scans as {LAYOUTS}.")
    others = sorted(top for top in tops if key(top) not in SPLIT_SPELLINGS)
    if others and len(others) < len(tops):
        raise InputError(f"{folder} has {listing(others)} beside its split folders. Use {LAYOUTS}.")

    # Folders such as R and L are eyes, unless they stand among other patients' folders.
    depth = 1 if others else 2
    eyes_first = all(key(trail[depth]) in EYE_SPELLINGS for trail in trails if len(trail) > depth)
    rows = []
    for path, trail in zip(paths, trails, strict=True):
        split = SPLIT_SPELLINGS[key(trail.pop(0))] if trail and not others else ""
        label, *below = trail or [""]
        patient = below.pop(int(eyes_first)) if len(below) > eyes_first else ""
        eye = next((EYE_SPELLINGS[key(name)] for name in below if key(name) in EYE_SPELLINGS), "")
        rows.append((label.strip(), public_patient(path) or patient, eye, split))
    return pd.DataFrame(rows, columns=["label", "patient", "eye", "split"])


def walk(folder: Path, prefix: str = "", above: frozenset[Path] = frozenset(), depth: int = 100) -> Iterator[str]:
    if (real := folder.resolve()) in above or len(above) > depth:  # a link may lead back to a parent
        return
    entries = [e for e in os.scandir(folder) if not e.name.startswith(".") and e.name not in ("__MACOSX", "@eaDir")]
    folders = {entry for entry in entries if Path(entry).is_dir()}  # unlike the entry's own, this survives a link loop
    files = [path for entry in entries if entry not in folders and is_scan(path := Path(entry))]
    # Beside an XML export, pictures of its type are its frames and its fundus view, not scans of their own.
    exported = {one.suffix for path in files if vendor.is_heyex_export(path) for one in vendor.exported_pictures(path)}
    yield from (prefix + path.name for path in files if path.suffix not in exported)
    for entry in entries:
        if entry in folders:
            yield from walk(Path(entry), f"{prefix}{entry.name}/", above | {real}, depth)
