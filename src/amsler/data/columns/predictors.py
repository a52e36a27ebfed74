"""Chooses the columns of a table that a model may learn from, and says why the others were left out."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amsler.config import ReadOptions
from amsler.data.columns import column_kinds as kinds
from amsler.data.columns import redcap
from amsler.data.columns.acuity_columns import holds_acuities
from amsler.data.columns.later_visits import later_columns
from amsler.data.columns.outcome_forms import Outcome
from amsler.data.columns.roles import Roles, match_columns
from amsler.data.columns.user_split import holds_split
from amsler.data.measurements import Columns
from amsler.errors import AmbiguityError, InputError, listing
from amsler.findings import Finding
from amsler.io.headers import UNNAMED
from amsler.io.tables import Table

# Reasons for leaving a column out, as the user reads them
OUTCOME_FORM = "another form of the outcome; --predictor with its name brings it in"
EMPTY = "empty"
DATE = "a date"
IDENTIFYING = "could identify a person"
FREE_TEXT = "free text"
ID_OR_FREE_TEXT = "an id or free text"
_NEVER_USABLE = (EMPTY, DATE, IDENTIFYING, FREE_TEXT, ID_OR_FREE_TEXT)  # even if --predictor names the column

# A text column is no category if it has more values than this, and fewer rows or patients for each than this.
MAX_CATEGORIES = 10
MIN_CASES_PER_CATEGORY = 3
# A smaller number of values still identifies patients if nearly each patient has a different one.
MIN_IDENTIFYING_VALUES = 6
MIN_IDENTIFYING_VALUES_PER_PATIENT = 0.8
MAX_SPELLINGS_PER_PATIENT = 1.1  # on average, of a value that belongs to the patient


@dataclass(frozen=True)
class PredictorChoice:
    columns: Columns
    notes: list[str]
    findings: list[Finding]


def choose_predictors(table: Table, roles: Roles, options: ReadOptions) -> PredictorChoice:
    """Choose the columns that --predictor names, or else every column without another role that is safe to use."""
    chosen, outcome_forms, unused = _screen_columns(table, roles, options)
    unused_notes = [f"Not used ({reason}): {listing(names, None)}." for reason, names in unused.items()]
    if not chosen:
        problem = f"{table.name} has no measurements to learn from, and no 'path' column."
        raise InputError(" ".join([problem, *unused_notes]))

    not_yet_flagged = set(chosen) - set(outcome_forms)
    later = [column for column in later_columns(table.columns) if column in not_yet_flagged]
    if later and not options.predictor:
        raise AmbiguityError(
            f"{table.name}: by their names, {listing(later, None)} were measured after the baseline. A model that "
            "sees them could not be used at the baseline, and its scores would be too high.",
            {
                "To leave them out": {"ignore": [*options.ignore, *later]},
                "If they are known when the model is to be used": {"predictor": ["*"]},
            },
        )

    findings = []
    if outcome_forms:
        findings.append(_leak_finding(outcome_forms, "another form of the outcome"))
    if later:
        findings.append(_leak_finding(later, "from after the baseline"))
    columns, type_notes = _sort_by_type(table, chosen)
    return PredictorChoice(columns, type_notes + unused_notes, findings)


def _screen_columns(
    table: Table, roles: Roles, options: ReadOptions
) -> tuple[list[str], list[str], dict[str, list[str]]]:
    """Return the chosen columns, those of them that are forms of the outcome, and the unused ones by reason.

    A column's exact name in --predictor overrides most reasons to leave it out. A pattern overrides none.
    """
    assert roles.label is not None
    outcome = Outcome(table, roles.label)
    taken = roles.taken()
    requested = set(match_columns(table, options.predictor, "predictor", list(taken), strict=True))
    forced = {column for name in options.predictor if (column := table.find(name))}
    if clashing := forced & {roles.label, roles.patient, roles.split, *roles.ignore}:
        raise InputError(f"--predictor {listing(clashing)} is the label, patient or split, or is ignored.")

    chosen = []
    outcome_forms = []
    unused = defaultdict(list)
    for column in table.columns:
        if column in taken and column not in forced:
            continue
        if options.predictor and column not in requested:
            unused["not among --predictor"].append(column)
            continue

        reason = _reason_to_leave_out(table, column, roles)
        if reason is None and outcome.has_form(column):
            reason = OUTCOME_FORM
        if reason and column not in forced:
            unused[reason].append(column)
            continue
        if reason in _NEVER_USABLE:
            raise InputError(f"--predictor {column!r} cannot be learned from ({reason}). Leave it out.")
        chosen.append(column)
        if reason == OUTCOME_FORM:
            outcome_forms.append(column)
    return chosen, outcome_forms, unused


def _sort_by_type(table: Table, chosen: list[str]) -> tuple[Columns, list[str]]:
    """Sort the predictors into numeric and categorical ones, with notes that list each kind."""
    numeric = []
    categorical = []
    for column in chosen:
        if holds_acuities(table, column) or table.is_numeric(column):
            numeric.append(column)
        else:
            categorical.append(column)
    notes = []
    if numeric:
        notes.append(f"Predictors, read as numbers: {listing(numeric, None)}.")
    if categorical:
        notes.append(f"Predictors, read as categories: {listing(categorical, None)}.")
    return Columns(numeric, categorical), notes


def _leak_finding(columns: list[str], description: str) -> Finding:
    message = (
        f"--predictor brought in {listing(columns)}, which by name is {description}. "
        "The scores hold only if that is known before the outcome is."
    )
    return Finding("label-leak", "caution", message, [columns])


def _reason_to_leave_out(table: Table, column: str, roles: Roles) -> str | None:
    """Why the column is no predictor, if it is not.

    Ids, row numbers and dates follow the order of enrolment, which often follows the diagnosis.
    """
    cells = list(filter(None, table.measured(column)))
    if not cells:
        return EMPTY
    if kinds.is_identifying(column, cells):
        return IDENTIFYING
    if redcap.is_bookkeeping(table, column):
        return "REDCap's own"
    if holds_acuities(table, column):
        return None
    if kinds.is_date(column, cells):
        return DATE
    if kinds.is_remark(column, cells):
        return FREE_TEXT

    n_values = len(set(cells))
    can_judge = len(cells) >= kinds.MIN_ROWS_TO_JUDGE and n_values > 2
    if can_judge and not table.is_numeric(column):
        if _are_too_many_categories(n_values, len(cells)):
            return ID_OR_FREE_TEXT
        if _identifies_patients(table.text(column), roles.patients):
            return IDENTIFYING
    if column.startswith(UNNAMED) or kinds.is_id(column) or (can_judge and kinds.is_named(kinds.PATIENT, column)):
        return "an id"
    if holds_split(table, column):
        return "another split"
    if can_judge and n_values == len(cells) and _are_row_numbers(cells):
        return "a row number"
    return None


def _are_too_many_categories(n_values: int, n_cases: int) -> bool:
    return n_values > max(MAX_CATEGORIES, n_cases / MIN_CASES_PER_CATEGORY)


def _are_row_numbers(cells: list[str]) -> bool:
    """Whether cells that all differ are whole numbers that only rise, or that leave no gaps."""
    if not all(cell.isdecimal() for cell in cells):
        return False
    values = np.array(cells, float)
    return bool((np.diff(values) > 0).all() or np.ptp(values) == len(cells) - 1)


def _identifies_patients(cells: list[str], patients: list[str]) -> bool:
    """Whether each patient has one value, which few others share, however many rows repeat it."""
    pairs = pd.DataFrame({"cell": cells, "patient": patients}).query("cell != '' and patient != ''").drop_duplicates()
    n_patients = pairs["patient"].nunique()
    n_values = pairs["cell"].nunique()
    if len(pairs) > MAX_SPELLINGS_PER_PATIENT * n_patients:
        return False
    are_nearly_unique = n_values >= max(MIN_IDENTIFYING_VALUES, MIN_IDENTIFYING_VALUES_PER_PATIENT * n_patients)
    return are_nearly_unique or _are_too_many_categories(n_values, n_patients)
