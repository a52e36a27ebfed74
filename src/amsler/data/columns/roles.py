"""What each column of a table is for."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from amsler.config import ReadOptions
from amsler.data.columns import column_kinds as kinds
from amsler.data.columns.own_split import find_split
from amsler.data.columns.patients import NO_COLUMN, PatientFinder
from amsler.errors import AmbiguityError, InputError, listing
from amsler.io.tables import Table
from amsler.names import EYE_SPELLINGS, key, words

NAMED_ROLES = ("label", "patient", "site", "eye", "visit", "split")


@dataclass(frozen=True)
class Roles:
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
    patients: list[str]  # each row's, which may be a part of its cell

    def single(self) -> dict[str, str]:
        """The column of each role that one column has."""
        return {role: column for role, column in vars(self).items() if isinstance(column, str)}

    def summary(self) -> list[str]:
        named = ", ".join(f"{role.replace('_', ' ')} {column!r}" for role, column in self.single().items())
        notes = [f"Columns: {named}."] if named else []
        if self.describe:
            notes.append(f"For subgroups: {listing(self.describe, None)}.")
        if self.ignore:
            notes.append(f"Not used (--ignore): {listing(self.ignore, None)}.")
        return notes

    def settings(self) -> dict[str, str]:
        """As options, so that another table is read with the same columns in the same roles."""
        return {role: column for role, column in self.single().items() if role in NAMED_ROLES and role != "split"}

    def taken(self) -> set[str]:
        return {*self.single().values(), *self.describe, *self.ignore}


def find_roles(
    table: Table, options: ReadOptions, strict: bool = True, reserved: frozenset[str] = frozenset()
) -> Roles:
    """Take the roles that the user names, and recognise obvious ones among the columns that are not `reserved`.

    Unless `strict`, named columns may be absent, as in a table from another hospital.
    """
    no_patients = key(options.patient or "") == NO_COLUMN and not table.find(NO_COLUMN)
    given: dict[str, str | None] = dict.fromkeys(NAMED_ROLES)
    for role in NAMED_ROLES:
        if (name := getattr(options, role)) and not (role == "patient" and no_patients):
            given[role] = table.require(name, f"given as --{role}") if strict else table.find(name)
    taken = [column for column in given.values() if column]
    describe = match_columns(table, options.describe, "describe", taken, strict)
    ignore = match_columns(table, options.ignore, "ignore", taken, strict)
    if len(set(taken)) < len(taken) or given["label"] in ignore:
        raise InputError(f"{table.name}: one of the columns {listing(dict.fromkeys(taken))} was given two roles.")
    free = {column: words(column) for column in table.columns if column not in taken and column not in reserved}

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

    split = given["split"] or find_split(table, [column for column in free if column not in ignore], strict)
    free.pop(split or "", None)
    labels = [given["label"]] if given["label"] else []
    # A column with one value, such as the study's disease, is the label only if no other could be.
    labels = labels or recognise(kinds.LABEL, lambda values: len(values) > 1, ignore + describe)
    labels = labels or recognise(kinds.LABEL, lambda _: True, ignore + describe)
    if len(labels) > 1 and strict:
        raise AmbiguityError(
            f"{table.name}: the label could be any of {listing(labels)}. Name it with --label.",
            {f"If it is {name!r}": {"label": name} for name in labels},
        )
    label = next(iter(labels), None)
    site = given["site"] or first(kinds.SITE, _could_be_sites)
    eye = given["eye"] or first(kinds.EYE, lambda values: 0 < len(values) <= len(EYE_SPELLINGS))
    path = first(kinds.PATH)

    # An ignored id column still tells which rows are one patient's, so `ignore` does not hide it.
    finder = PatientFinder(table, options, label, list(free))
    patient = given["patient"] or (None if no_patients else finder.column(search_values=strict and not reserved))
    free.pop(patient or "", None)
    patients = finder.patients(patient) if patient else [""] * len(table)
    visit = given["visit"] or (_find_visit(table, free, patients, eye, ignore) if patient else None)
    is_file_name = patient and any(re.fullmatch(pattern, words(patient)) for pattern in kinds.FILE_NAME)
    file_name = first(kinds.FILE_NAME) or (patient if is_file_name and patient not in ignore else None)
    return Roles(label, patient, site, eye, visit, split, path, file_name, describe, ignore, patients)


def match_columns(table: Table, patterns: list[str], option: str, taken: list[str], strict: bool) -> list[str]:
    """The columns that an option names. A pattern passes over those that are `taken` for a role."""
    columns = []
    for pattern in patterns:
        matches = table.matching(pattern)
        if strict and not matches:
            table.require(pattern, f"given as --{option}")
        columns += matches if table.find(pattern) else [column for column in matches if column not in taken]
    return list(dict.fromkeys(columns))


def _find_visit(
    table: Table, free: dict[str, str], patients: list[str], eye: str | None, hidden: list[str]
) -> str | None:
    """It tells one eye's rows apart. Otherwise 'months' is likelier a duration, and a predictor."""
    named = [column for pattern in kinds.VISIT for column, name in free.items() if re.fullmatch(pattern, name)]
    if not (named := [column for column in named if column not in hidden]):
        return None
    eyes = list(zip(patients, table.columns[eye], strict=True)) if eye else patients
    return next((one for one in named if len(set(zip(eyes, table.columns[one], strict=True))) > len(set(eyes))), None)


def _could_be_sites(values: set[str]) -> bool:
    """'Center' is also a sector of a thickness map."""
    measured = [value for value in values if re.fullmatch(r"\d{3}|\d+[.,]\d+", value)]
    return bool(values) and len(measured) <= len(values) / 2 and (len(values) <= 15 or not min(values).isdigit())
