"""What a column's name and cells say that it is. Patterns match a name as lower-case words."""

import re
from collections.abc import Sequence

from amsler.names import words

FEWEST_ROWS_TO_JUDGE = 12

_NUMBERED = r" ?(id|no|nr|num|number|code|#)"
_PERSON = r"(patients?|pat|pt|subjects?|subj|participant|person|paciente|paziente|proband)"
_PERSONS_NAME = (
    rf"(({_PERSON}|full|first|last|given|family|middle|maiden|fore|sur) ?)*names?|[fl]name"
    r"|apellidos?|nombre|nome|cognome|nom|pr[eé]nom|nachname|vorname|姓名"
)
_PLACE = r"(site|centre|center|hospital|clinic|institution)"
_OF_A_STUDY = r"(clinical|study|trial|recruiting|recruitment|enroll?ment|medical|imaging|data|source)"

# Each role's names, the surest first
LABEL = (r"label", r"class|diagnosis|dx|disease|outcome|target", r"group|status|y")
PATIENT = (
    rf"{_PERSON}({_NUMBERED})?|pid|mrn",
    rf"(case|study|record|hospital|chart|nhs){_NUMBERED}|.* {_PERSON}{_NUMBERED}|{_PERSON} ?ident\w+",
    r"id",
    rf"({_PERSON} |full )?name",
)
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
_EMAIL = re.compile(r"\S+@\S+\.\w+")
_REMARKS = re.compile(r"(.* )?(remark|comment|note)s?")
_DATE = re.compile(r"(.* )?(date|dob|birthday|birthdate|timestamp)( .*)?")
_DATE_CELL = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ][a-z]{3,9}[- ,]+\d{2,4}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})([ t].*)?",
    re.IGNORECASE,
)


def is_label(column: str) -> bool:
    return bool(re.fullmatch("|".join(LABEL[:2]), words(column)))


def is_id(column: str) -> bool:
    return bool(_ID.fullmatch(words(column)) or _ROW_NUMBER.fullmatch(words(column)))


def is_not_a_patient(column: str) -> bool:
    return bool(_OTHER_THAN_PATIENTS.search(words(column)))


def may_be_patient_id(column: str) -> bool:
    name = words(column)
    is_named = _ID.fullmatch(name) or any(re.fullmatch(pattern, name) for pattern in FILE_NAME)
    return bool(is_named and not is_not_a_patient(column)) or bool(re.fullmatch(r"sur ?name|last name", name))


def is_persons_name(column: str) -> bool:
    return bool(re.fullmatch(_PERSONS_NAME, words(column)))


def is_identifying(column: str, cells: Sequence[str]) -> bool:
    """A person's name or contact details. `cells` are those that are filled."""
    name, some = words(column), cells[:50]
    if _IDENTIFYING.fullmatch(name) and len(set(cells)) > 2:  # 'has phone' is yes or no
        return True
    are_names = any(re.search(r"[^\W\d]{3}", cell) for cell in some)
    return bool(_STAFF.fullmatch(name) and are_names) or any(_EMAIL.fullmatch(cell) for cell in some if "@" in cell)


def is_date(column: str, cells: Sequence[str]) -> bool:
    dates = sum(bool(_DATE_CELL.fullmatch(cell)) for cell in cells[:20])
    return bool(_DATE.fullmatch(words(column))) or dates > len(cells[:20]) / 2


def is_remark(column: str, cells: Sequence[str]) -> bool:
    some = cells[:50]
    are_sentences = sum(cell.count(" ") for cell in some) >= 4 * len(some) and len(set(some)) > len(some) / 2
    return bool(_REMARKS.fullmatch(words(column))) or are_sentences
