"""What each column of a table is for."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amsler.data.headers import UNNAMED
from amsler.data.tables import Table
from amsler.errors import InputError, listing
from amsler.names import EYE_SPELLINGS, SPLIT_SPELLINGS, key
from amsler.study import Study

# Patterns match a column's name as lower-case words: 'PatientID' is 'patient id'.
_NUMBERED = r" ?(id|no|nr|num|number|code|#)"
_PERSON = r"(patients?|pat|pt|subjects?|subj|participant|person)"
LABEL = (r"label", r"class|diagnosis|dx|disease|outcome|target", r"group|status|y")
PATIENT = (
    rf"{_PERSON}({_NUMBERED})?|pid|mrn",
    rf"(case|study|record|hospital|chart|nhs){_NUMBERED}|.* {_PERSON}{_NUMBERED}|{_PERSON} ?ident\w+",
    r"id",
    rf"({_PERSON} |full )?name",
)
SITE = (rf"(site|centre|center|hospital|clinic|institution)({_NUMBERED}| name)?",)
EYE = (r"eye|laterality|eye side|side|od os",)
SPLIT = (r"split|partition|subset|set",)
PATH = (r"path", r"(file|image|scan) ?path")
FILE_NAME = (r"(file|image|scan) ?name|file",)
_ID = re.compile(r"(.* )?(id|uid|uuid|mrn)( \d+)?|no|nr|#|n°|index|idx|row( \w+)?|serial( \w+)?|unnamed.*|fold")
_REMARKS = re.compile(r"(.* )?(remark|comment|note)s?")
_DATE = re.compile(r"(.* )?(date|dob|birthday|timestamp)( .*)?")
_DATE_CELL = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ][a-z]{3,9}[- ,]+\d{2,4}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})([ t].*)?",
    re.IGNORECASE,
)
FEWEST_ROWS_TO_JUDGE = 12
NAMED_ROLES = ("label", "patient", "site", "eye")


@dataclass(frozen=True)
class Roles:
    label: str | None
    patient: str | None
    site: str | None
    eye: str | None
    split: str | None
    path: str | None
    file_name: str | None
    describe: list[str]
    ignore: list[str]

    def summary(self) -> str:
        named = [f"{role} {column!r}" for role, column in vars(self).items() if isinstance(column, str)]
        return "Columns: " + ", ".join(named) + "."

    def settings(self) -> dict[str, str]:
        """As options, so that another table is read with the same columns in the same roles."""
        return {role: column for role in NAMED_ROLES if (column := getattr(self, role))}

    def taken(self) -> set[str]:
        return {one for one in vars(self).values() if isinstance(one, str)} | {*self.describe, *self.ignore}


def find_roles(table: Table, study: Study, strict: bool = True) -> Roles:
    """Take the roles that the study names, and recognise obvious ones.

    Unless `strict`, named columns may be absent, as in a table from another hospital.
    """

    def named(name: str | None, option: str) -> str | None:
        if name is None:
            return None
        return table.require(name, f"given as --{option}") if strict else table.find(name)

    given = {role: named(getattr(study, role), role) for role in NAMED_ROLES}
    describe = [found for name in study.describe if (found := named(name, "describe"))]
    ignore = [found for name in study.ignore if (found := named(name, "ignore"))]
    taken = [column for column in given.values() if column]
    if len(set(taken)) < len(taken) or given["label"] in ignore:
        raise InputError(f"{table.name}: one of the columns {listing(set(taken))} was given two roles.")
    # An ignored id column still tells which rows are one patient's, so `ignore` does not hide it.
    free = {column: words(column) for column in table.columns if column not in taken}

    def recognise(patterns: tuple[str, ...], fits: Callable[[set[str]], bool], hidden: list[str]) -> list[str]:
        for pattern in patterns:
            matches = [column for column, name in free.items() if re.fullmatch(pattern, name)]
            fitting = [c for c in matches if c not in hidden and fits({key(v) for v in set(table.text(c))} - {""})]
            if fitting:
                del free[fitting[0]]
                return fitting
        return []

    def first(patterns: tuple[str, ...], fits: Callable[[set[str]], bool] = bool) -> str | None:
        return next(iter(recognise(patterns, fits, ignore)), None)

    labels = [] if given["label"] else recognise(LABEL, lambda _: True, ignore + describe)
    if len(labels) > 1 and strict:
        raise InputError(f"{table.name}: the label could be any of {listing(labels)}. Name it with --label.")
    patients = [given["patient"]] if given["patient"] else recognise(PATIENT, _could_be_ids(len(table)), [])
    return Roles(
        label=given["label"] or next(iter(labels), None),
        patient=next(iter(patients), None),
        site=given["site"] or first(SITE, _could_be_sites),
        eye=given["eye"] or first(EYE, lambda values: 0 < len(values) <= len(EYE_SPELLINGS)),
        split=first(SPLIT, lambda values: bool(values & set(SPLIT_SPELLINGS))),
        path=first(PATH),
        file_name=first(FILE_NAME),
        describe=describe,
        ignore=ignore,
    )


def words(column: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
    return " ".join(re.findall(r"[^\W_]+°?|#", spaced.casefold()))


def why_no_feature(table: Table, column: str) -> str | None:
    """Ids, row numbers and dates follow the order of enrolment, which often follows the diagnosis."""
    cells = [cell for cell in table.text(column) if cell]
    name = words(column)
    if not cells:
        return "empty"
    if column.startswith(UNNAMED) or _ID.fullmatch(name):
        return "an id"
    if _DATE.fullmatch(name) or sum(bool(_DATE_CELL.fullmatch(c)) for c in cells[:20]) > len(cells[:20]) / 2:
        return "a date"
    if _REMARKS.fullmatch(name):
        return "free text"
    different = len(set(cells))
    if len(cells) < FEWEST_ROWS_TO_JUDGE or different <= 2:
        return None
    if any(re.fullmatch(pattern, name) for pattern in PATIENT):
        return "an id"
    if not table.is_numeric(column):
        return "an id or free text" if different > max(10, len(cells) / 3) else None
    if all(map(str.isdecimal, cells)) and different == len(cells):
        values = np.array(cells, float)
        if (np.diff(values) > 0).all() or np.ptp(values) == len(cells) - 1:
            return "a row number"
    return None


def _could_be_ids(rows: int) -> Callable[[set[str]], bool]:
    """A column 'patient' that holds only yes and no is no id."""
    return lambda values: bool(values) and (len(values) > 2 or rows < FEWEST_ROWS_TO_JUDGE)


def _could_be_sites(values: set[str]) -> bool:
    """'Center' is also a sector of a thickness map."""
    measured = [value for value in values if re.fullmatch(r"\d{3}|\d+[.,]\d+", value)]
    return bool(values) and len(measured) <= len(values) / 2 and (len(values) <= 15 or not min(values).isdigit())
