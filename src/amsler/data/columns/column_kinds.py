"""Recognises kinds of column by their names and cells. Patterns match a name as lower-case words."""

import re
from collections.abc import Iterable, Sequence

from amsler.names import key, words

MIN_ROWS_TO_JUDGE = 12  # with fewer, a column's cells do not show what it is
CELLS_SAMPLED = 50  # from the top of a column
CELLS_SAMPLED_FOR_DATES = 20
MIN_SPACES_PER_SENTENCE = 4

_NUMBERED = r" ?(id|no|nr|num|number|code|#)"
_PERSON = r"(patients?|pat|pt|subjects?|subj|participant|person|paciente|paziente|proband)"
_PERSONS_NAME = (
    rf"(({_PERSON}|full|first|last|given|family|middle|maiden|fore|sur) ?)*names?|[fl]name"
    r"|apellidos?|nombre|nome|cognome|nom|pr[eé]nom|nachname|vorname|姓名"
)
_PLACE = r"(site|centre|center|hospital|clinic|institution)"
_OF_A_STUDY = r"(clinical|study|trial|recruiting|recruitment|enroll?ment|medical|imaging|data|source)"

# The names of each role, the surest first
_CLEAR_LABEL = (r"label", r"class|diagnosis|dx|disease|outcome|target")
LABEL = (*_CLEAR_LABEL, r"group|status|y")
_CLEAR_PATIENT_ID = rf"{_PERSON}({_NUMBERED})?|pid|mrn"
PATIENT_ID = (
    _CLEAR_PATIENT_ID,
    rf"(case|study|record|hospital|chart|nhs){_NUMBERED}|.* {_PERSON}{_NUMBERED}|{_PERSON} ?ident\w+",
    r"id",
)
PATIENT = (*PATIENT_ID, rf"({_PERSON} |full )?name")
SITE = (rf"{_PLACE}({_NUMBERED}| name)?", rf"{_OF_A_STUDY} {_PLACE}({_NUMBERED}| name)?|(redcap )?data access group")
EYE = (r"eye|laterality|eye side|side|od os|ojo|auge",)
VISIT = (
    rf"(visit|time ?point|session)({_NUMBERED}| name)?|(redcap )?event name",
    r"(visit|exam|examination|scan|oct) (date|day|week|month)|date( of (visit|exam|examination|scan))?",
    r"(follow ?up |fu |study )?(day|week|month)s?",
)
SPLIT = (r"split|partition|subset|set",)
PATH = (r"path", r"(file|image|scan) ?path")
FILE_NAME = (r"(file|image|scan) ?name|file",)

_ID = re.compile(
    r"(.* )?(id|uid|uuid|guid|mrn|pseudonym|identifier|hash)( \d+)?|id .*|(anon|pseudo|eye|case|study|record|u?sub?j)id"
)
_ROW_NUMBER = re.compile(r"no|nr|#|n°|index|idx|row( \w+)?|serial( \w+)?|unnamed.*|fold")
_OTHER_THAN_PATIENTS = re.compile(
    rf"\b({_PLACE}|device|scanner|machine|camera|model|grader|reader|doctor|surgeon|operator|family|batch|protocol"
    r"|pair|match|household|technician|lab"
    r"|visit|session|event|fold|class|label|diagnosis|icd\d*|drug|treatment|arm|group|country|region|zip|post ?code)\b"
)
_IDENTIFYING = re.compile(
    rf"({_PERSON} )?({_PERSONS_NAME}|initials)|(.* )?(surname|address|street|post ?code|postal code|zip( ?code)?"
    r"|(tele)?phone|mobile|e ?mail|ssn|passport|next of kin)( (no|number|\d))?"
    rf"|(nhs|insurance|social security|medical record|accession|national){_NUMBERED}"
)
_STAFF = re.compile(
    r"(\w+ )?(doctor|physician|surgeon|clinician|consultant|ophthalmologist|operator|technician|examiner|gp)( name)?"
    r"|(mother|father|parent|spouse|carer|guardian|contact|grader|reader)( s)? name"
)
_SURNAME = re.compile(r"sur ?name|last name")
_THREE_LETTERS = re.compile(r"[^\W\d]{3}")
_EMAIL = re.compile(r"\S+@\S+\.\w+")
_REMARKS = re.compile(r"(.* )?(remark|comment|note)s?")
_DATE = re.compile(r"(.* )?(date|dob|birthday|birthdate|timestamp)( .*)?")
_DATE_CELL = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ][a-z]{3,9}[- ,]+\d{2,4}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})([ t].*)?",
    re.IGNORECASE,
)


def is_named(patterns: Iterable[str], column: str) -> bool:
    """Whether the column's whole name matches any of the patterns."""
    name = words(column)
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def columns_named(patterns: Iterable[str], columns: Iterable[str]) -> list[str]:
    """The columns whose names match any of the patterns. Those that match an earlier pattern come first."""
    names = {column: words(column) for column in columns}
    matches = [column for pattern in patterns for column, name in names.items() if re.fullmatch(pattern, name)]
    return list(dict.fromkeys(matches))


def distinct_values(cells: Iterable[str]) -> set[str]:
    """The different values of the filled cells, with spellings such as 'Yes' and 'yes' counted as one."""
    return {key(cell) for cell in set(cells)} - {""}


def is_label(column: str) -> bool:
    """Whether the name clearly says that this is the outcome, as 'group' and 'status' do not."""
    return is_named(_CLEAR_LABEL, column)


def is_id(column: str) -> bool:
    """Whether the name is that of any id or row number."""
    name = words(column)
    return bool(_ID.fullmatch(name) or _ROW_NUMBER.fullmatch(name))


def is_patient_id(column: str) -> bool:
    """Whether the name clearly says that this is the patient, as 'id' and 'case no' do not."""
    return is_named([_CLEAR_PATIENT_ID], column)


def is_not_a_patient(column: str) -> bool:
    """Whether the name mentions something else that rows are grouped by, such as a site or a device."""
    return bool(_OTHER_THAN_PATIENTS.search(words(column)))


def may_be_patient_id(column: str) -> bool:
    """Whether the name is that of a surname, or of an id or file name that is not clearly something else's."""
    name = words(column)
    if _ID.fullmatch(name) or is_named(FILE_NAME, column):
        return not is_not_a_patient(column)
    return bool(_SURNAME.fullmatch(name))


def is_persons_name(column: str) -> bool:
    return is_named([_PERSONS_NAME], column)


def is_identifying(column: str, cells: Sequence[str]) -> bool:
    """Whether the column holds a person's name or contact details. `cells` are those that are filled."""
    name = words(column)
    sample = cells[:CELLS_SAMPLED]
    if _IDENTIFYING.fullmatch(name) and len(set(cells)) > 2:  # 'has phone' is yes or no
        return True
    if _STAFF.fullmatch(name) and any(_THREE_LETTERS.search(cell) for cell in sample):  # names, and not numbers
        return True
    return any(_EMAIL.fullmatch(cell) for cell in sample if "@" in cell)


def is_date(column: str, cells: Sequence[str]) -> bool:
    """Whether the column is named as a date, or most of its first cells look like dates."""
    if _DATE.fullmatch(words(column)):
        return True
    sample = cells[:CELLS_SAMPLED_FOR_DATES]
    n_dates = sum(bool(_DATE_CELL.fullmatch(cell)) for cell in sample)
    return n_dates > len(sample) / 2


def is_remark(column: str, cells: Sequence[str]) -> bool:
    """Whether the column is named as a comment, or its first cells are mostly different sentences."""
    if _REMARKS.fullmatch(words(column)):
        return True
    sample = cells[:CELLS_SAMPLED]
    are_sentences = sum(cell.count(" ") for cell in sample) >= MIN_SPACES_PER_SENTENCE * len(sample)
    return are_sentences and len(set(sample)) > len(sample) / 2
