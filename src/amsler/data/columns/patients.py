"""Finds the column that identifies each row's patient.

Splits keep a patient's rows together. A column that wrongly joins rows cannot inflate the scores, whereas a missed
patient id can. So of the plausible id columns, the one that joins the most rows is chosen.
"""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from amsler.arrays import Array
from amsler.config import ReadOptions
from amsler.data.columns import column_kinds as kinds
from amsler.data.columns.resemblance import Resemblance
from amsler.data.imaging.scan_names import MIN_PATIENTS, patients_in_names
from amsler.errors import AmbiguityError, listing
from amsler.io.numbers import guess_number
from amsler.io.tables import Table
from amsler.names import key

NO_COLUMN = "none"  # as --patient, says that every row is another patient's

# Any id column
MAX_EMPTY_SHARE = 0.1  # of its cells
MANY_PATIENTS = 20  # this many groups are unlikely to be laboratories, batches or categories
MAX_ROWS_PER_PATIENT = 12  # nor are groups this small, on average

# Two id columns, by how many values of the finer one each value of the coarser one joins, on average
MAX_JOINED_BY_CHANCE = 1.2  # below this, a few ids may just happen to agree
MAX_EYES_PER_PATIENT = 3  # up to this, the coarser id is the patient's and the finer one the eye's

# An id column that only its cells give away
MAX_COLUMNS_SEARCHED = 40  # from each end of the table
MIN_GROUPS = 10
MAX_GROUPS_PER_ROW = 0.9
MAX_GROUP_SHARE = 0.25  # of all rows, in the largest group
MIN_COLUMNS_FOR_DUPLICATES = 4  # with fewer measurements, different rows can be equal
# Digits with a letter or a separator, and perhaps a file ending: 'K17', '12-0345' or 'a1.png'
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]|\d+[-_/]\d{3})[\w#/-]+(\.[a-z]{3,4})?", re.IGNORECASE)


class PatientFinder:
    """Chooses a table's patient column among the `free` columns, which have no other role."""

    def __init__(self, table: Table, options: ReadOptions, label: str | None, free: list[str]) -> None:
        self.table = table
        self.options = options
        self.label = label
        self.free = free
        self._patients_by_column: dict[str, list[str]] = {}

    def find_column(self, search_values: bool) -> str | None:
        """The patient column, if there is one. With `search_values`, its name need not suggest an id."""
        best = self._find_by_name()
        if search_values and (best is None or not self._has_repeats(best)):
            return self._find_by_values(best) or best
        return best

    def patients(self, column: str) -> list[str]:
        """Each row's patient according to this column. It may be a part of the cell, as in '3001_OD'."""
        if column not in self._patients_by_column:
            pattern = self.options.patient_pattern if self.options.patient in (None, column) else None
            self._patients_by_column[column] = patients_in_names(
                self.table.text(column),
                pattern,
                lambda groups: self._resemblance.in_outcome_or_measurements(groups, column),
                classes=len(set(self.table.columns[self.label])) if self.label else 2,
            )
        return self._patients_by_column[column]

    def _find_by_name(self) -> str | None:
        """Start with the surest name, and let each other id column challenge it, from the finest to the coarsest."""
        named = [column for column in kinds.columns_named(kinds.PATIENT, self.free) if self._could_be_ids(column)]
        other_ids = [column for column in self.free if column not in named and kinds.may_be_patient_id(column)]
        candidates = [column for column in named[1:] + other_ids if self._has_repeats(column)]

        best = named[0] if named else None
        for candidate in sorted(candidates, key=self._count_patients, reverse=True):
            is_better = self._is_better(candidate, best) if best else self._is_plausible_alone(candidate)
            if is_better:
                best = candidate
        return best

    def _is_better(self, candidate: str, best: str) -> bool:
        """Whether the candidate is a coarser id than `best`, and a patient's. Raise if the two contradict."""
        ids = pd.DataFrame({"best": self._groups(best), "candidate": self._groups(candidate)})
        n_joined = ids.groupby("candidate")["best"].nunique()  # values of `best` under each value of the candidate
        if n_joined.max() == 1:
            return False
        is_best_sure = kinds.is_patient_id(best)
        is_cut_from_names = self.patients(candidate) != self.table.text(candidate)
        if is_best_sure and is_cut_from_names and self._has_repeats(best):
            return False

        each_joins_what_the_other_separates = ids.groupby("best")["candidate"].nunique().max() > 1
        if each_joins_what_the_other_separates:
            self._raise_if_both_plausible(candidate, best)
            return False

        if kinds.is_patient_id(candidate):
            return True
        if kinds.is_persons_name(candidate):  # several patients may share a name
            return not is_best_sure and self._joins_similar_rows(candidate, best)
        if is_best_sure or n_joined.mean() < MAX_JOINED_BY_CHANCE:
            return self._joins_similar_rows(candidate, best)
        if not self._has_repeats(best):  # then it only numbers the rows
            return self._is_plausible_alone(candidate)
        return n_joined.mean() <= MAX_EYES_PER_PATIENT or self._joins_similar_rows(candidate, best)

    def _raise_if_both_plausible(self, candidate: str, best: str) -> None:
        """Ask the user about two columns that disagree, unless there is little to say for the candidate."""
        if kinds.is_persons_name(candidate):
            return
        if kinds.is_patient_id(candidate) or self._joins_similar_rows(candidate, best):
            raise AmbiguityError(
                f"{self.table.name}: {listing([best, candidate])} could each be the patient, and they disagree.",
                {f"If it is {column!r}": {"patient": column} for column in (best, candidate)},
            )

    def _is_plausible_alone(self, column: str) -> bool:
        """An id with a few large groups may be a laboratory's or a batch's, so its rows must also be similar."""
        if self._count_patients(column) >= min(MANY_PATIENTS, len(self.table) / MAX_ROWS_PER_PATIENT):
            return True
        return self._resemblance.in_outcome_or_measurements(self._groups(column), column)

    def _joins_similar_rows(self, candidate: str, best: str) -> bool:
        """Whether the candidate joins similar rows, beyond those that `best` joins already."""
        groups = self._groups(candidate)
        # One row stands for each value of `best`. Its other rows each get a group to themselves.
        is_repeat = pd.Series(self._groups(best)).duplicated().to_numpy()
        groups[is_repeat] = [f"{candidate} {row}" for row in np.flatnonzero(is_repeat)]
        return self._resemblance.in_outcome_or_measurements(groups, candidate)

    def _find_by_values(self, best: str | None) -> str | None:
        """Find an id under any name, such as 'code' or 'NHC'. If it could be a measurement or a category, ask."""
        doubtful = {}  # the number of groups in each such column
        for column in self._columns_to_search(best):
            cells = self.table.text(column)
            is_numeric = _is_mostly_numeric(cells)
            is_code = not is_numeric and all(_CODE.fullmatch(cell) for cell in set(cells))
            if not is_code and len(set(cells)) > MAX_GROUPS_PER_ROW * len(cells):  # most measurements end here, quickly
                continue
            groups = self._groups(column) if is_code else np.array(cells, object)
            sizes = pd.Series(groups).value_counts()
            if not _could_be_rows_per_patient(sizes):
                continue

            has_many_groups = len(sizes) >= MANY_PATIENTS
            if is_code:
                if (has_many_groups and best is None) or self._resemblance.in_outcome_or_measurements(groups, column):
                    return column
            elif is_numeric or has_many_groups:
                if is_numeric:  # so that the groups sort by value
                    groups = np.array([guess_number(cell) for cell in cells])
                if self._resemblance.in_measurements(groups, column) and not self._are_duplicates(groups):
                    doubtful[column] = len(sizes)
        if doubtful:
            raise self._possible_id_error(doubtful, best)
        return None

    def _columns_to_search(self, best: str | None) -> list[str]:
        """The fully filled columns near either end of the table that are not known to be something else."""
        columns = []
        for column in dict.fromkeys(self.free[:MAX_COLUMNS_SEARCHED] + self.free[-MAX_COLUMNS_SEARCHED:]):
            cells = self.table.text(column)
            if column == best or "" in cells or kinds.is_not_a_patient(column) or kinds.is_date(column, cells):
                continue
            columns.append(column)
        return columns

    def _possible_id_error(self, n_groups: dict[str, int], best: str | None) -> AmbiguityError:
        likeliest = max(n_groups, key=lambda column: n_groups[column])
        return AmbiguityError(
            f"{self.table.name}: rows that share a value of {listing(n_groups)} are as alike as one patient's rows. "
            "If one patient is both trained and tested on, the scores are too high.",
            {
                f"If {likeliest!r} tells patients apart": {"patient": likeliest},
                "If every row is another patient's": {"patient": best or NO_COLUMN},
            },
        )

    def _are_duplicates(self, groups: Array) -> bool:
        """Whether the groups are mostly rows that were pasted twice, which the check for duplicates deals with."""
        measurements = pd.DataFrame(self._resemblance.ranks)
        if measurements.shape[1] < MIN_COLUMNS_FOR_DUPLICATES:
            return False
        n_repeats = pd.Series(groups[self._resemblance.rows]).duplicated().sum()
        return measurements.duplicated().sum() > n_repeats / 2

    def _groups(self, column: str) -> Array:
        """A new array (rows,) of each row's patient, in one spelling."""
        patients = self.patients(column)
        keys = {patient: key(patient) for patient in set(patients)}
        return np.array([keys[patient] for patient in patients], object)

    def _count_patients(self, column: str) -> int:
        return len(set(self.patients(column)))

    def _could_be_ids(self, column: str) -> bool:
        """A column 'patient' that holds only yes and no is not an id, but a tiny table may have just two patients."""
        values = kinds.distinct_values(self.table.text(column))
        if len(self.table) < kinds.MIN_ROWS_TO_JUDGE:
            return bool(values)
        return len(values) > 2

    def _has_repeats(self, column: str) -> bool:
        """Whether the column is mostly filled, names enough patients, and gives some of them several rows."""
        patients = set(self.patients(column))
        is_filled = self.table.text(column).count("") <= MAX_EMPTY_SHARE * len(self.table)
        return is_filled and len(patients - {""}) >= MIN_PATIENTS and len(patients) < len(self.table)

    @cached_property
    def _resemblance(self) -> Resemblance:
        measured = [column for column in self.free if not kinds.is_id(column)]
        return Resemblance.from_table(self.table, measured, self.label)


def _is_mostly_numeric(cells: list[str]) -> bool:
    return np.isfinite([guess_number(cell) for cell in cells[: kinds.CELLS_SAMPLED]]).mean() > 0.5


def _could_be_rows_per_patient(sizes: pd.Series) -> bool:
    """Whether groups of these sizes are numerous enough, repeat often enough, and include no very large one."""
    n_rows = sizes.sum()
    return MIN_GROUPS <= len(sizes) <= MAX_GROUPS_PER_ROW * n_rows and sizes.max() <= MAX_GROUP_SHARE * n_rows
