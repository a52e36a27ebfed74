"""Lists the scans in a folder, with the class, patient and split that their paths state."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from amsler.data.imaging.scan_names import public_patient
from amsler.errors import InputError, listing
from amsler.io import vendor
from amsler.io.scan_files import is_scan
from amsler.names import EYE_SPELLINGS, SPLIT_SPELLINGS, key, natural_sort_key

LAYOUTS = "CLASS/file or CLASS/PATIENT/file, optionally under train/, val/ and test/"
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")


def list_scans(folder: Path) -> list[str]:
    """The paths below the folder, in natural order."""
    found = sorted(walk(folder), key=natural_sort_key)
    if not found:
        raise InputError(f"{folder} holds no scans (such as .png, .jpeg, .tif or .dcm files).")
    return found


def describe_paths(folder: Path, paths: list[str], classes: Collection[str]) -> pd.DataFrame:
    """For each path its label, patient, eye and split, or '' for those that it does not state."""
    parents = _below_wrapper([path.split("/")[:-1] for path in paths], classes)
    tops = {names[0] for names in parents if names}
    if not tops:
        raise InputError(f"{folder} has no class folders. Arrange the scans as {LAYOUTS}.")
    others = sorted(top for top in tops if key(top) not in SPLIT_SPELLINGS)
    if others and len(others) < len(tops):
        raise InputError(f"{folder} has {listing(others)} beside its split folders. Use {LAYOUTS}.")
    has_splits = not others

    # Folders such as R and L are eyes, unless they stand among other patients' folders.
    depth = 2 if has_splits else 1
    eyes_come_first = all(key(names[depth]) in EYE_SPELLINGS for names in parents if len(names) > depth)
    patient_level = 1 if eyes_come_first else 0
    rows = []
    for path, names in zip(paths, parents, strict=True):
        split = SPLIT_SPELLINGS[key(names.pop(0))] if names and has_splits else ""
        label, *below = names or [""]
        patient = below.pop(patient_level) if len(below) > patient_level else ""
        eye = next((EYE_SPELLINGS[key(name)] for name in below if key(name) in EYE_SPELLINGS), "")
        rows.append((label.strip(), public_patient(path) or patient, eye, split))
    return pd.DataFrame(rows, columns=["label", "patient", "eye", "split"])


def _below_wrapper(parents: list[list[str]], classes: Collection[str]) -> list[list[str]]:
    """Each scan's folders, without the single top folders that unpacking an archive adds."""
    known = {key(name) for name in classes} | set(SPLIT_SPELLINGS)
    while any(len(names) > 1 for names in parents):
        tops = {names[0] for names in parents if names}
        if len(tops) > 1 or key(tops.pop()) in known:
            break
        parents = [names[1:] for names in parents]
    return parents


def walk(folder: Path, prefix: str = "", above: frozenset[Path] = frozenset(), depth: int = 100) -> Iterator[str]:
    """The relative path of every scan below the folder."""
    real = folder.resolve()
    if real in above or len(above) > depth:  # a link may lead back to a parent
        return
    subfolders = []
    files = []
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
            continue
        if path.is_dir():
            subfolders.append(path)
        elif is_scan(path):
            files.append(path)
    # Beside an XML export, pictures of its type are its frames and its fundus view, not scans of their own.
    exports = filter(vendor.is_heyex_export, files)
    exported = {picture.suffix for export in exports for picture in vendor.exported_pictures(export)}
    yield from (prefix + path.name for path in files if path.suffix not in exported)
    for subfolder in subfolders:
        yield from walk(subfolder, f"{prefix}{subfolder.name}/", above | {real}, depth)
