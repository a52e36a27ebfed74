"""How the names of classes, splits and eyes are compared and understood."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from amsler.errors import InputError, listing

SPLITS = ("train", "val", "test", "holdout", "external")
SPLIT_SPELLINGS = {
    **{split: split for split in SPLITS},
    **{"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"},
}
EYE_SPELLINGS = {**dict.fromkeys(("od", "r", "re", "right"), "OD"), **dict.fromkeys(("os", "l", "le", "left"), "OS")}
NO_PATIENT = "unknown:"  # before a sample's id, as the patient of a sample that names none
SYNTHETIC = "synthetic"  # generated patients' ids start with this, so the mark travels with the data

_HEALTHY = re.compile(
    r"(normals?|healthy|controls?|neg|negative|no|none|false|absent|benign|good|stable|unaffected|-|non\w+)"
    r"|(no|non|not|without|healthy|normal)[ _-].+"
)


def key(name: str) -> str:
    """What two spellings of one name share: 'Yes', 'yes ' and 'YES', or '1' and '1.0'."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", folded)


def unify(names: Sequence[str], known: Iterable[str] = ()) -> list[str]:
    """Give every name its known spelling, or else its commonest one."""
    counts = Counter(names)
    spelling = {key(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    spelling |= {key(name): name for name in known}
    unified = {name: spelling[key(name)] for name in counts}
    return [unified[name] for name in names]


def natural(name: str) -> list[tuple[str, int]]:
    """A sort key that puts B2 before B10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name)]


def healthy_class(classes: Sequence[str]) -> str | None:
    healthy = [name for name in classes if _HEALTHY.fullmatch(key(name))]
    return healthy[0] if len(healthy) == 1 else None


def positive_class(classes: Sequence[str], wanted: str | None = None, hint: str | None = None) -> str | None:
    """Of two classes, the one that sensitivity refers to."""
    if wanted is not None:
        [wanted] = unify([wanted], classes)
        if len(classes) != 2 or wanted not in classes:
            raise InputError(f"--positive {wanted!r} must be one of two classes; found {listing(classes)}.")
        return wanted
    if len(classes) != 2:
        return None
    healthy = healthy_class(classes)
    return next(name for name in classes if name != healthy) if healthy else hint or max(classes)


def is_synthetic(patients: Iterable[str]) -> bool:
    return any(patient.startswith(SYNTHETIC) for patient in patients)
