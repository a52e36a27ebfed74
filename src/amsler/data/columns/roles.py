"""Finds the columns that hold the label, patient, site, eye, visit, split and scan of each row."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from amsler.config import ReadOptions
from amsler.data.columns import column_kinds as kinds
from amsler.data.columns.patients import NO_COLUMN, PatientFinder
from amsler.data.columns.user_split import find_split
from amsler.errors import AmbiguityError, InputError, listing
from amsler.io.tables import Table
from amsler.names import EYE_SPELLINGS, key, words

NAMED_ROLES = ("label", "patient", "site", "eye", "visit", "split")  # each has an option of the same name
MAX_NUMBERED_SITES = 15


@dataclass(frozen=True)
class Roles:
    """The column that has each role, or None where the table has no such column."""

    label: str | None
    patient: str | None
    site: str | None
    eye: str | None
    visit: str | None
    split: str | None
    path: str | None
    file_name: str | None
    describe: list[str]
    ignore: list[str]
    patients: list[str]  # not a column, but each row's patient, which may be a part of its cell

    def summary(self) -> list[str]:
        """Notes that tell the user how the columns were read."""
        notes = []
        named = [f"{role.replace('_', ' ')} {column!r}" for role, column in columns_by_role(self).items()]
        if named:
            notes.append(f"Columns: {', '.join(named)}.")
        if self.describe:
            notes.append(f"For subgroups: {listing(self.describe, None)}.")
        if self.ignore:
            notes.append(f"Not used (--ignore): {listing(self.ignore, None)}.")
        return notes

    def settings(self) -> dict[str, str]:
        """The roles as options, so that another table is read with the same columns in the same roles."""
        columns = columns_by_role(self)
        return {role: column for role, column in columns.items() if role in NAMED_ROLES and role != "split"}

    def taken(self) -> set[str]:
        """Every column that has a role."""
        return {*columns_by_role(self).values(), *self.describe, *self.ignore}


def columns_by_role(roles: object) -> dict[str, str]:
    """The fields of a dataclass of roles that hold the name of a single column."""
    return {role: column for role, column in vars(roles).items() if isinstance(column, str)}


def find_roles(
    table: Table, options: ReadOptions, strict: bool = True, reserved: frozenset[str] = frozenset()
) -> Roles:
    """Take the roles that the user names, and recognise obvious ones among the columns that are not `reserved`.

    Unless `strict`, named columns may be absent, as in a table from another hospital.
    """
    no_patients = key(options.patient or "") == NO_COLUMN and not table.find(NO_COLUMN)
    given = _given_columns(table, options, strict, no_patients)
    taken = [column for column in given.values() if column]
    describe = match_columns(table, options.describe, "describe", taken, strict)
    ignore = match_columns(table, options.ignore, "ignore", taken, strict)
    if len(set(taken)) < len(taken) or given["label"] in ignore:
        raise InputError(f"{table.name}: one of the columns {listing(dict.fromkeys(taken))} was given two roles.")

    free = _FreeColumns(table, excluded={*taken, *reserved}, ignored=ignore)
    split = given["split"] or find_split(table, free.not_ignored(), strict)
    free.remove(split)
    label = given["label"] or _take_label(table, free, describe, strict)
    site = given["site"] or free.take(kinds.SITE, _could_be_sites)
    eye = given["eye"] or free.take(kinds.EYE, _could_be_eyes)
    path = free.take(kinds.PATH)

    # An ignored id column still tells which rows are one patient's, so the finder sees it too.
    finder = PatientFinder(table, options, label, list(free.names))
    patient = given["patient"]
    if not patient and not no_patients:
        patient = finder.find_column(search_values=strict and not reserved)
    free.remove(patient)
    patients = finder.patients(patient) if patient else [""] * len(table)

    visit = given["visit"]
    if not visit and patient:
        visit = _find_visit(table, free.not_ignored(), patients, eye)
    file_name = free.take(kinds.FILE_NAME)
    if not file_name and patient and patient not in ignore and kinds.is_named(kinds.FILE_NAME, patient):
        file_name = patient
    return Roles(label, patient, site, eye, visit, split, path, file_name, describe, ignore, patients)


def match_columns(table: Table, patterns: list[str], option: str, taken: list[str], strict: bool) -> list[str]:
    """The columns that an option names. A wildcard skips those that are `taken` for a role; an exact name does not."""
    columns = []
    for pattern in patterns:
        matches = table.matching(pattern)
        if strict and not matches:
            table.require(pattern, f"given as --{option}")
        is_exact_name = bool(table.find(pattern))
        columns += [column for column in matches if is_exact_name or column not in taken]
    return list(dict.fromkeys(columns))


class _FreeColumns:
    """The columns that have no role yet."""

    def __init__(self, table: Table, excluded: set[str], ignored: list[str]) -> None:
        self.table = table
        self.ignored = set(ignored)
        self.names = {column: words(column) for column in table.columns if column not in excluded}

    def not_ignored(self) -> list[str]:
        return [column for column in self.names if column not in self.ignored]

    def remove(self, column: str | None) -> None:
        if column:
            self.names.pop(column, None)

    def matching(
        self, patterns: tuple[str, ...], fits: Callable[[set[str]], bool], skip: Collection[str] = ()
    ) -> list[str]:
        """The columns whose distinct values pass `fits`, for the first of the patterns that names any."""
        columns = [column for column in self.not_ignored() if column not in skip]
        for pattern in patterns:
            named = [column for column in columns if re.fullmatch(pattern, self.names[column])]
            fitting = [column for column in named if fits(kinds.distinct_values(self.table.text(column)))]
            if fitting:
                return fitting
        return []

    def take(self, patterns: tuple[str, ...], fits: Callable[[set[str]], bool] = bool) -> str | None:
        """Remove and return the first matching column. By default, any column fits that is not empty."""
        column = next(iter(self.matching(patterns, fits)), None)
        self.remove(column)
        return column


def _given_columns(table: Table, options: ReadOptions, strict: bool, no_patients: bool) -> dict[str, str | None]:
    """The column that the user gave for each role, or None."""
    given: dict[str, str | None] = {}
    for role in NAMED_ROLES:
        name = getattr(options, role)
        if not name or (role == "patient" and no_patients):
            given[role] = None
        elif strict:
            given[role] = table.require(name, f"given as --{role}")
        else:
            given[role] = table.find(name)
    return given


def _take_label(table: Table, free: _FreeColumns, describe: list[str], strict: bool) -> str | None:
    labels = free.matching(kinds.LABEL, lambda values: len(values) > 1, skip=describe)
    if not labels:
        # A column with one value, such as the study's disease, is the label only if no other could be.
        labels = free.matching(kinds.LABEL, lambda _: True, skip=describe)
    if len(labels) > 1 and strict:
        raise AmbiguityError(
            f"{table.name}: the label could be any of {listing(labels)}. Name it with --label.",
            {f"If it is {name!r}": {"label": name} for name in labels},
        )
    label = labels[0] if labels else None
    free.remove(label)
    return label


def _find_visit(table: Table, columns: list[str], patients: list[str], eye: str | None) -> str | None:
    """A visit column must tell one eye's rows apart. Otherwise 'months' is likelier a duration, and a predictor."""
    eyes = list(zip(patients, table.columns[eye], strict=True)) if eye else patients
    for column in kinds.columns_named(kinds.VISIT, columns):
        visits = set(zip(eyes, table.columns[column], strict=True))
        if len(visits) > len(set(eyes)):
            return column
    return None


def _could_be_sites(values: set[str]) -> bool:
    """'Center' is also a sector of a thickness map, so the values must not look like measurements."""
    if not values:
        return False
    measurements = [value for value in values if re.fullmatch(r"\d{3}|\d+[.,]\d+", value)]
    are_many_numbers = len(values) > MAX_NUMBERED_SITES and min(values).isdigit()
    return len(measurements) <= len(values) / 2 and not are_many_numbers


def _could_be_eyes(values: set[str]) -> bool:
    return 0 < len(values) <= len(EYE_SPELLINGS)
