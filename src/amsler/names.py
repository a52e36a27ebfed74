"""How the names of classes, columns, splits and eyes are compared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

SPLITS = ("train", "val", "test", "holdout", "external")
SPLIT_SPELLINGS = {
    **{split: split for split in SPLITS},
    **{"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"},
}
EYE_SPELLINGS = {
    **dict.fromkeys(("od", "r", "re", "right"), "OD"),
    **dict.fromkeys(("os", "oi", "oe", "og", "l", "le", "left"), "OS"),  # with Spanish, Portuguese and French
}
NO_PATIENT = "unknown:"  # before a sample's id, as the patient of a sample that names none
SYNTHETIC = "synthetic"  # generated patients' ids start with this, so the mark travels with the data


def key(name: str) -> str:
    """What two spellings of one name share: 'Yes', 'yes ' and 'YES', or '1' and '1.0'."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", folded)


def column_key(name: str) -> str:
    """Like `key`, and the same for 'µm', 'um' and 'microns', and for 'mm²' and 'mm^2'."""
    return re.sub(r"μm|\bmicrons?\b", "um", key(name)).replace("^", "")


def words(name: str) -> str:
    """A name as lower-case words: 'PatientID' is 'patient id'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+°?|#", spaced.casefold()))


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


def is_synthetic(patients: Iterable[str]) -> bool:
    return any(patient.startswith(SYNTHETIC) for patient in patients)
