"""Which columns of a table may predict its outcome."""

import re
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
from amsler.data.columns.own_split import holds_parts
from amsler.data.columns.roles import Roles, match_columns
from amsler.data.measurements import Columns
from amsler.errors import AmbiguityError, InputError, listing
from amsler.findings import Finding
from amsler.io.headers import UNNAMED
from amsler.io.tables import Table
from amsler.names import words

OUTCOME_FORM = "another form of the outcome; --predictor with its name brings it in"
IDENTIFYING = "could identify a person"
FREE_TEXT = "an id or free text"
_NEVER = ("empty", "a date", IDENTIFYING, FREE_TEXT, "free text")  # even when named


@dataclass(frozen=True)
class Choice:
    columns: Columns
    notes: list[str]
    findings: list[Finding]


def choose_predictors(table: Table, roles: Roles, options: ReadOptions) -> Choice:
    """Those that --predictor names, or else every column without another role that is safe to learn from."""
    assert roles.label is not None
    taken, outcome = roles.taken(), Outcome(table, roles.label)
    wanted = set(match_columns(table, options.predictor, "predictor", list(taken), strict=True))
    by_name = {column for name in options.predictor if (column := table.find(name))}
    if clashing := by_name & {roles.label, roles.patient, roles.split, *roles.ignore}:
        raise InputError(f"--predictor {listing(clashing)} is the label, patient or split, or is ignored.")

    chosen, forms, unused = [], [], defaultdict(list)
    for column in (column for column in table.columns if column not in taken or column in by_name):
        if options.predictor and column not in wanted:
            unused["not among --predictor"].append(column)
            continue
        reason = _why_no_predictor(table, column, roles) or (OUTCOME_FORM if outcome.has_form(column) else None)
        if column in by_name and reason in _NEVER:
            raise InputError(f"--predictor {column!r} cannot be learned from ({reason}). Leave it out.")
        if reason and column not in by_name:
            unused[reason].append(column)
            continue
        chosen.append(column)
        if reason == OUTCOME_FORM:
            forms.append(column)
    notes = [f"Not used ({why}): {listing(names, None)}." for why, names in unused.items()]
    if not chosen:
        raise InputError(" ".join([f"{table.name} has no measurements to learn from, and no 'path' column.", *notes]))

    later = [column for column in later_columns(table.columns) if column in set(chosen) - set(forms)]
    if later and not options.predictor:
        raise AmbiguityError(
            f"{table.name}: by their names, {listing(later, None)} were measured after the baseline. A model that "
            "sees them could not be used at the baseline, and its scores would be too high.",
            {
                "To leave them out": {"ignore": [*options.ignore, *later]},
                "If they are known when the model is to be used": {"predictor": ["*"]},
            },
        )
    numeric = {column for column in chosen if holds_acuities(table, column) or table.is_numeric(column)}
    columns = Columns([name for name in chosen if name in numeric], [name for name in chosen if name not in numeric])
    listed = [
        f"Predictors, read as {kind}: {listing(names, None)}."
        for kind, names in (("numbers", columns.numeric), ("categories", columns.categorical))
        if names
    ]
    findings = _forced(forms, "another form of the outcome") + _forced(later, "from after the baseline")
    return Choice(columns, listed + notes, findings)


def _forced(columns: list[str], what: str) -> list[Finding]:
    message = (
        f"--predictor brought in {listing(columns)}, which by name is {what}. "
        "The scores hold only if that is known before the outcome is."
    )
    return [Finding("label-leak", "caution", message, [columns])] if columns else []


def _why_no_predictor(table: Table, column: str, roles: Roles) -> str | None:
    """Ids, row numbers and dates follow the order of enrolment, which often follows the diagnosis."""
    cells = list(filter(None, table.measured(column)))
    if not cells:
        return "empty"
    if kinds.is_identifying(column, cells):
        return IDENTIFYING
    if redcap.is_bookkeeping(table, column):
        return "REDCap's own"
    if holds_acuities(table, column):
        return None
    if kinds.is_date(column, cells):
        return "a date"
    if kinds.is_remark(column, cells):
        return "free text"
    different = len(set(cells))
    can_judge = len(cells) >= kinds.FEWEST_ROWS_TO_JUDGE and different > 2
    is_text = not table.is_numeric(column)
    if can_judge and is_text and different > max(10, len(cells) / 3):
        return FREE_TEXT
    if can_judge and is_text and _names_patients(table.text(column), roles.patients):
        return IDENTIFYING
    is_patient_id = can_judge and any(re.fullmatch(pattern, words(column)) for pattern in kinds.PATIENT)
    if column.startswith(UNNAMED) or kinds.is_id(column) or is_patient_id:
        return "an id"
    if holds_parts(table, column):
        return "another split"
    if can_judge and different == len(cells) and all(map(str.isdecimal, cells)):
        values = np.array(cells, float)
        if (np.diff(values) > 0).all() or np.ptp(values) == len(cells) - 1:
            return "a row number"
    return None


def _names_patients(cells: list[str], patients: list[str]) -> bool:
    """Whether each patient has one value, which few others share, however many rows repeat it."""
    pairs = pd.DataFrame({"cell": cells, "patient": patients}).query("cell != '' and patient != ''").drop_duplicates()
    people, different = pairs["patient"].nunique(), pairs["cell"].nunique()
    is_rare = different > max(10, people / 3) or different >= max(6, 0.8 * people)
    return is_rare and len(pairs) <= 1.1 * people
