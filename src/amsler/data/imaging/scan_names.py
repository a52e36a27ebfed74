"""Finds the patient id inside the name of a scan, an eye or a visit, such as 3001 in '3001_OD_2.png'."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from amsler.arrays import Array
from amsler.errors import InputError
from amsler.names import EYE_SPELLINGS, NO_PATIENT, key

MIN_PATIENTS = 6  # fewer groups than this are more likely sites or batches
MAX_SCANS_PER_PATIENT = 12  # larger groups need further evidence that they are patients
MIN_MATCHING_SHARE = 0.8  # a pattern applies if it matches more than this share of the names
MIN_KNOWN_ID_LENGTH = 3  # a shorter id could start another patient's name by chance

_SEPARATOR = r"[-_ ./]"
_EYE = "|".join(EYE_SPELLINGS)
_COUNTER_WORD = r"v|vis|visit|ses|session|tp|scan|bscan|slice|frame|img|image|eye|day|week|month|rep"
_DATE = r"(?:19|20)\d\d-?[01]\d-?[0-3]\d"
# A marker is an eye, a visit, a scan number or a date. It shows where the patient id ends.
_MARKER = rf"{_EYE}|ou|baseline|(?:{_COUNTER_WORD}){_SEPARATOR}?\d+|{_DATE}"
_WORD_END = rf"(?={_SEPARATOR}|\d|$)"

# OCT2017's CNV-PATIENT-N and OCTDL's amd_PATIENT_N. One patient can be in two classes, so the number alone counts.
_PUBLIC_DATASET = re.compile(
    r"(?:.*[/\\])?(?:(?:CNV|DME|DRUSEN|NORMAL)-(\d+)-\d+|(?:amd|dme|erm|no|rao|rvo|vid)_(\d{7})_\d+)\b[^/\\]*",
    re.IGNORECASE,
)
# 'P012_visit2', '3001R'
_NUMBERED_PATIENT = re.compile(
    rf"(\D*\d.*?)(?:{_SEPARATOR}+(?:{_MARKER})|(?<=\d)(?:od|os|oi|r|l)){_WORD_END}.*", re.IGNORECASE
)
# 'smith_left_2'
_NAMED_PATIENT = re.compile(rf"(.+?){_SEPARATOR}+(?:od|os|oi|right|left){_WORD_END}.*", re.IGNORECASE)
# 'OD_P012_3'
_EYE_FIRST = re.compile(rf"(?:\D*{_SEPARATOR})?(?:{_EYE}){_SEPARATOR}+([a-z]*\d+)(?:{_SEPARATOR}.*)?", re.IGNORECASE)
# 'P012_3', 'P012 (3)', 'P012-b'
_TRAILING_COUNTER = re.compile(rf"(.*\d.*?){_SEPARATOR}+\(?[a-z]{{0,2}}\d*\)?", re.IGNORECASE)

_SEVERAL_PARTS = re.compile(rf"{_SEPARATOR}|\d[a-z]", re.IGNORECASE)
_PART_END = re.compile(rf"{_SEPARATOR}|$")
_EYE_IN_NAME = re.compile(rf"(?:^|{_SEPARATOR}|(?<=\d))({_EYE}){_WORD_END}", re.IGNORECASE)
_FILE_EXTENSION = re.compile(r"\.(?=\d*[a-z])[a-z\d]{3,4}$", re.IGNORECASE)


def public_patient(name: str) -> str:
    """The patient number in a file name from the OCT2017 or OCTDL dataset, or '' for any other name."""
    match = _PUBLIC_DATASET.fullmatch(name)
    if not match:
        return ""
    return match[1] or match[2]


def eye_in_name(name: str) -> str:
    """'OD' or 'OS' if the name says which eye it is, or else ''."""
    match = _EYE_IN_NAME.search(_without_extension(name))
    return EYE_SPELLINGS[match[1].lower()] if match else ""


def patients_in_names(
    names: Sequence[str], pattern: str | None, are_alike: Callable[[Array], bool], classes: int, of_files: bool = False
) -> list[str]:
    """The patient id in each name. A name that holds nothing else is its own patient id.

    An eye, a visit or a date shows where the id ends. A bare number does not: '12-3' may be the third patient of
    site 12. So a number is cut off only if the rows that this joins are alike, or if it ends a file name.

    Args:
        names: One name for each row.
        pattern: The user's regular expression, whose first group is the patient id. If None, the ids are inferred.
        are_alike: Given a candidate id for each row, whether the rows that share one look like the same patient's.
        classes: The number of classes. About as few groups as this could be the classes, and not patients.
        of_files: Whether these are file names.
    """
    distinct = set(names) - {""}
    if pattern is not None:
        return _patient_of_each(names, _match_user_pattern(distinct, pattern)).tolist()

    distinct = {name for name in distinct if not name.startswith(NO_PATIENT)}
    if not _SEVERAL_PARTS.search("\n".join(distinct)):
        return list(names)

    patients = _cut_at_markers(distinct, classes)
    # A few large groups may be sites: in 'H1-L0042', the L is not the left eye of a patient H1.
    may_be_sites = _count_patients(patients) < min(3 * MIN_PATIENTS, len(patients) / MAX_SCANS_PER_PATIENT)
    if may_be_sites and not of_files and not are_alike(_patient_of_each(names, patients)):
        return list(names)

    while shortened := _cut_trailing_counters(set(patients.values()), classes):
        joined = {name: shortened.get(patient, patient) for name, patient in patients.items()}
        is_file_number = of_files and _count_patients(patients) == len(patients)
        if not is_file_number and not are_alike(_patient_of_each(names, joined)):
            break
        patients = joined
    return _patient_of_each(names, patients).tolist()


def as_known_patients(patients: Iterable[str], known: Collection[str]) -> list[str]:
    """Replace each id that starts with a `known` id by that id: 'P012_4' becomes 'P012'.

    Later data may have one scan a patient, and then its names alone do not show where the id ends.
    """
    known_by_key = {
        key(patient): patient for patient in known if len(patient) >= MIN_KNOWN_ID_LENGTH and re.search(r"\d", patient)
    }

    def longest_known_prefix(patient: str) -> str:
        prefixes = [key(patient[: end.start()]) for end in _PART_END.finditer(patient)]
        for prefix in reversed(prefixes):
            if prefix in known_by_key:
                return known_by_key[prefix]
        return patient

    return [longest_known_prefix(patient) for patient in patients]


def _match_user_pattern(names: set[str], pattern: str) -> dict[str, str]:
    """The patient id of each name that --patient-pattern matches."""
    patients = {}
    for name in names:
        match = re.search(pattern, name)
        if match and match[1]:
            patients[name] = match[1]
    if names and not patients:
        raise InputError(f"--patient-pattern {pattern!r} matches no name, such as {min(names)!r}.")
    return patients


def _cut_at_markers(names: set[str], classes: int) -> dict[str, str]:
    """Map every name to its patient id by the first naming scheme that fits, or else to itself."""
    unchanged = {name: name for name in names}
    public = {name: patient for name in names if (patient := public_patient(name))}
    if len(public) > MIN_MATCHING_SHARE * len(names):
        return unchanged | public

    stems = {name: _without_extension(name) for name in names}
    schemes = (
        (_NUMBERED_PATIENT, classes + 1),
        (_EYE_FIRST, 1),
        (_NAMED_PATIENT, _min_groups_unlike_classes(classes)),
    )
    for scheme, min_patients in schemes:
        found = {name: match[1] for name, stem in stems.items() if (match := scheme.fullmatch(stem))}
        n_patients = _count_patients(found)
        matches_most = len(found) > MIN_MATCHING_SHARE * len(names)
        # Small groups are patients however few they are, as in a file with the scans of one patient.
        has_small_groups = scheme is _NUMBERED_PATIENT and len(names) <= MAX_SCANS_PER_PATIENT * n_patients
        if matches_most and (n_patients >= min_patients or has_small_groups):
            return unchanged | found
        # Among bare ids, only a second eye or visit may have a marker: 'P12' and 'P12_OS'.
        if found and set(found.values()) <= names:
            return unchanged | found
    return unchanged


def _cut_trailing_counters(names: set[str], classes: int) -> dict[str, str]:
    """Map names to themselves without their last number. Empty unless that joins names into plausible patients."""
    found = {name: match[1] for name in names if (match := _TRAILING_COUNTER.fullmatch(_without_extension(name)))}
    n_patients = len({found.get(name, name) for name in names})
    min_patients = max(MIN_PATIENTS, _min_groups_unlike_classes(classes))
    return found if min_patients <= n_patients < len(names) else {}


def _min_groups_unlike_classes(classes: int) -> int:
    """So many groups of names are too many to be the classes."""
    return 2 * classes + 2


def _count_patients(patients: dict[str, str]) -> int:
    return len(set(patients.values()))


def _patient_of_each(names: Sequence[str], patients: dict[str, str]) -> Array:
    return np.array([patients.get(name, name) for name in names], object)


def _without_extension(name: str) -> str:
    return _FILE_EXTENSION.sub("", name)
