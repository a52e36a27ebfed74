"""Compares the names of classes, columns, splits and eyes, whatever their spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

SPLITS = ("train", "val", "test", "holdout", "external")
SPLIT_SPELLINGS = {split: split for split in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "testing": "test",
}
EYE_SPELLINGS = {
    **dict.fromkeys(("od", "r", "re", "right"), "OD"),
    **dict.fromkeys(("os", "oi", "oe", "og", "l", "le", "left"), "OS"),  # oi, oe, og: Spanish, Portuguese, French
}
NO_PATIENT = "unknown:"  # a sample that names no patient gets this prefix and its own id as its patient id
SYNTHETIC = "synthetic"  # generated patients' ids start with this, so the mark travels with the data


def key(name: str) -> str:
    """Normalise a name for comparison: 'Yes', 'yes ' and 'YES' have the same key, as do '1' and '1.0'."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", folded)


def column_key(name: str) -> str:
    """Like `key`, but units are normalised too: 'µm', 'um' and 'microns' are equal, as are 'mm²' and 'mm^2'."""
    return re.sub(r"μm|\bmicrons?\b", "um", key(name)).replace("^", "")


def words(name: str) -> str:
    """Split a name into lower-case words, joined by spaces: 'PatientID' becomes 'patient id'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+°?|#", spaced.casefold()))


def unify(names: Sequence[str], known: Iterable[str] = ()) -> list[str]:
    """Spell all names with the same `key` alike: as in `known`, or else in their commonest spelling."""
    counts = Counter(names)
    rarest_first = sorted(counts, key=lambda name: (counts[name], name))
    spellings = {key(name): name for name in [*rarest_first, *known]}  # the last spelling of a key wins
    unified = {name: spellings[key(name)] for name in counts}
    return [unified[name] for name in names]


def natural_sort_key(name: str) -> list[tuple[str, int]]:
    """A key for natural sorting, which puts B2 before B10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name)]


def is_synthetic(patients: Iterable[str]) -> bool:
    """Whether any of these patient ids comes from generated data."""
    return any(patient.startswith(SYNTHETIC) for patient in patients)
