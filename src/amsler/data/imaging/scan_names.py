"""The patient inside the name of a scan, an eye or a visit, such as 3001 in '3001_OD_2.png'."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from amsler.arrays import Array
from amsler.errors import InputError
from amsler.names import EYE_SPELLINGS, NO_PATIENT, key

FEWEST_PATIENTS = 6  # fewer groups than this are likelier sites or batches
MOST_SCANS = 12  # a patient, that need no further evidence
MOST_NAMES = 0.8  # of all names: so many must have the form that a rule looks for

_GAP = r"[-_ ./]"
_EYE = "|".join(EYE_SPELLINGS)
_COUNTED = r"v|vis|visit|ses|session|tp|scan|bscan|slice|frame|img|image|eye|day|week|month|rep"
_MARK = rf"{_EYE}|ou|baseline|(?:{_COUNTED}){_GAP}?\d+|(?:19|20)\d\d-?[01]\d-?[0-3]\d"
_END = rf"(?={_GAP}|\d|$)"
# OCT2017's CNV-PATIENT-N and OCTDL's amd_PATIENT_N. One patient can be in two classes, so the number alone counts.
_PUBLIC = re.compile(
    r"(?:.*[/\\])?(?:(?:CNV|DME|DRUSEN|NORMAL)-(\d+)-\d+|(?:amd|dme|erm|no|rao|rvo|vid)_(\d{7})_\d+)\b[^/\\]*",
    re.IGNORECASE,
)
_NUMBERED_PATIENT = re.compile(rf"(\D*\d.*?)(?:{_GAP}+(?:{_MARK})|(?<=\d)(?:od|os|oi|r|l)){_END}.*", re.IGNORECASE)
_NAMED_PATIENT = re.compile(rf"(.+?){_GAP}+(?:od|os|oi|right|left){_END}.*", re.IGNORECASE)
_EYE_FIRST = re.compile(rf"(?:\D*{_GAP})?(?:{_EYE}){_GAP}+([a-z]*\d+)(?:{_GAP}.*)?", re.IGNORECASE)
_COUNTER = re.compile(rf"(.*\d.*?){_GAP}+\(?[a-z]{{0,2}}\d*\)?", re.IGNORECASE)
_EYE_IN_NAME = re.compile(rf"(?:^|{_GAP}|(?<=\d))({_EYE}){_END}", re.IGNORECASE)
_FILE_ENDING = re.compile(r"\.(?=\d*[a-z])[a-z\d]{3,4}$", re.IGNORECASE)


def public_patient(name: str) -> str:
    match = _PUBLIC.fullmatch(name)
    return match[1] or match[2] if match else ""


def patients_in_names(
    names: Sequence[str], pattern: str | None, are_alike: Callable[[Array], bool], classes: int, of_files: bool = False
) -> list[str]:
    """Each name's patient, which is the name itself where it holds no more than that.

    An eye, a visit or a date shows where the patient ends. A bare number does not: '12-3' may be the third patient of
    site 12. So it is cut off only if the rows that this would join `are_alike`, or if it is the last
    number in the names `of_files`.
    """
    distinct = set(names) - {""}
    if pattern is not None:
        found = {name: match[1] for name in distinct if (match := re.search(pattern, name)) and match[1]}
        if distinct and not found:
            raise InputError(f"--patient-pattern {pattern!r} matches no name, such as {min(distinct)!r}.")
        return _each(names, found).tolist()
    distinct = {name for name in distinct if not name.startswith(NO_PATIENT)}
    if not re.search(rf"{_GAP}|\d[a-z]", "\n".join(distinct), re.IGNORECASE):  # plain ids, which have no parts
        return list(names)
    patients = _before_marks(distinct, classes)
    are_large_groups = len(set(patients.values())) < min(3 * FEWEST_PATIENTS, len(patients) / MOST_SCANS)
    if are_large_groups and not (of_files or are_alike(_each(names, patients))):  # as for 'H1-L0042'
        return list(names)
    while shorter := _without_counters(set(patients.values()), classes):
        joined = {name: shorter.get(patient, patient) for name, patient in patients.items()}
        is_file_number = of_files and len(set(patients.values())) == len(patients)
        if not (is_file_number or are_alike(_each(names, joined))):
            break
        patients = joined
    return _each(names, patients).tolist()


def eye_in_name(name: str) -> str:
    match = _EYE_IN_NAME.search(_FILE_ENDING.sub("", name))
    return EYE_SPELLINGS[match[1].lower()] if match else ""


def as_known_patients(patients: Iterable[str], known: Collection[str]) -> list[str]:
    """Later data may have one scan a patient, and so not show that 'P012_4' is of the known patient 'P012'."""
    numbered = {key(one): one for one in known if len(one) >= 3 and re.search(r"\d", one)}

    def adopted(patient: str) -> str:
        starts = (key(patient[: gap.start()]) for gap in re.finditer(rf"{_GAP}|$", patient))
        return next((numbered[start] for start in reversed(list(starts)) if start in numbered), patient)

    return list(map(adopted, patients))


def _each(names: Sequence[str], patients: dict[str, str]) -> Array:
    return np.array([patients.get(name, name) for name in names], object)


def _before_marks(names: set[str], classes: int) -> dict[str, str]:
    public = {name: patient for name in names if (patient := public_patient(name))}
    if len(public) > MOST_NAMES * len(names):
        return {name: public.get(name, name) for name in names}
    stems = {name: _FILE_ENDING.sub("", name) for name in names}
    for rule, fewest in ((_NUMBERED_PATIENT, classes + 1), (_EYE_FIRST, 1), (_NAMED_PATIENT, 2 * classes + 2)):
        found = {name: match[1] for name, stem in stems.items() if (match := rule.fullmatch(stem))}
        patients = len(set(found.values()))
        are_few = rule is _NUMBERED_PATIENT and len(names) <= MOST_SCANS * patients  # as in a file of one patient
        are_most = len(found) > MOST_NAMES * len(names)
        # Among bare ids, a second eye or visit may be marked alone: 'P12' and 'P12_OS'.
        if (are_most and (patients >= fewest or are_few)) or (found and set(found.values()) <= names):
            return {name: found.get(name, name) for name in names}
    return {name: name for name in names}


def _without_counters(names: set[str], classes: int) -> dict[str, str]:
    """The names without their last number, if that leaves what could be patients."""
    found = {name: match[1] for name in names if (match := _COUNTER.fullmatch(_FILE_ENDING.sub("", name)))}
    patients = len({found.get(name, name) for name in names})
    return found if max(FEWEST_PATIENTS, 2 * classes + 2) <= patients < len(names) else {}
