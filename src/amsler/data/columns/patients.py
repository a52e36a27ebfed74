"""Which column tells whose each row is."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from amsler.arrays import Array
from amsler.config import ReadOptions
from amsler.data.columns import column_kinds as kinds
from amsler.data.columns.resemblance import Resemblance
from amsler.data.imaging.scan_names import FEWEST_PATIENTS, patients_in_names
from amsler.errors import AmbiguityError, listing
from amsler.io.numbers import roughly
from amsler.io.tables import Table
from amsler.names import key, words

NO_COLUMN = "none"  # as --patient: every row is another patient's
MOST_EYES = 3  # on average: an id that joins no more than this of another id's values is a patient's to its eyes
FEWEST_UNNAMED = 10  # values of an id column that only its cells give away
MOST_SEARCHED = 40  # such columns, from each end of the table
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]|\d+[-_/]\d{3})[\w#/-]+(\.[a-z]{3,4})?", re.IGNORECASE)


@dataclass(frozen=True)
class PatientFinder:
    table: Table
    options: ReadOptions
    label: str | None
    free: list[str]  # the columns without another role

    def column(self, search_values: bool) -> str | None:
        """The id that joins most rows. A wrong guess here only keeps more rows together, which cannot flatter."""
        named = [name for pattern in kinds.PATIENT for name in self.free if re.fullmatch(pattern, words(name))]
        named = [name for name in dict.fromkeys(named) if self._could_be_ids(name)]
        best = next(iter(named), None)
        others = [name for name in self.free if name not in named and kinds.may_be_patient_id(name)]
        rivals = [name for name in named[1:] + others if self._repeats(name)]
        for rival in sorted(rivals, key=lambda name: -len(set(self.patients(name)))):
            if self._is_better(rival, best) if best else self._could_stand_alone(rival):
                best = rival
        if search_values and (best is None or not self._repeats(best)):
            return self._unnamed(best) or best
        return best

    def patients(self, column: str) -> list[str]:
        """Each row's patient, by this column."""
        if column not in self._patients:
            self._patients[column] = patients_in_names(
                self.table.text(column),
                self.options.patient_pattern if self.options.patient in (None, column) else None,
                lambda groups: self._resemblance.in_any_way(groups, column),
                classes=len(set(self.table.columns[self.label])) if self.label else 2,
            )
        return self._patients[column]

    def _is_better(self, rival: str, best: str) -> bool:
        ids = pd.DataFrame({"best": self._groups(best), "rival": self._groups(rival)})
        joined = ids.groupby("rival")["best"].nunique()
        is_sure = bool(re.fullmatch(kinds.PATIENT[0], words(best)))
        is_cut_from_names = self.patients(rival) != self.table.text(rival)
        if joined.max() == 1 or (is_sure and is_cut_from_names and self._repeats(best)):
            return False
        is_named = bool(re.fullmatch(kinds.PATIENT[0], words(rival)))
        if ids.groupby("best")["rival"].nunique().max() > 1:  # each joins rows that the other parts
            if kinds.is_persons_name(rival) or not (is_named or self._are_alike(rival, best)):
                return False
            raise AmbiguityError(
                f"{self.table.name}: {listing([best, rival])} could each be the patient, and they disagree.",
                {f"If it is {name!r}": {"patient": name} for name in (best, rival)},
            )
        if is_named:
            return True
        if kinds.is_persons_name(rival):  # several patients may share one
            return not is_sure and self._are_alike(rival, best)
        if is_sure or joined.mean() < 1.2:  # a few ids may agree by chance
            return self._are_alike(rival, best)
        if not self._repeats(best):  # which only numbers the rows
            return self._could_stand_alone(rival)
        return joined.mean() <= MOST_EYES or self._are_alike(rival, best)

    def _could_stand_alone(self, column: str) -> bool:
        """An id with a few large groups may be a laboratory's or a batch's."""
        patients = len(set(self.patients(column)))
        is_fine = patients >= min(2 * FEWEST_UNNAMED, len(self.table) / 12)
        return is_fine or self._resemblance.in_any_way(self._groups(column), column)

    def _are_alike(self, rival: str, best: str) -> bool:
        """Whether the rival's groups are alike for more than holding the same values of `best`."""
        groups = self._groups(rival).copy()
        repeats = pd.Series(self._groups(best)).duplicated().to_numpy()
        groups[repeats] = [f"{rival} {row}" for row in np.flatnonzero(repeats)]
        return self._resemblance.in_any_way(groups, rival)

    def _unnamed(self, best: str | None) -> str | None:
        """An id under any name, such as 'code' or 'NHC'. If it could be a measurement or a category, ask."""
        doubtful = {}
        for name in dict.fromkeys(self.free[:MOST_SEARCHED] + self.free[-MOST_SEARCHED:]):
            cells = self.table.text(name)
            if name == best or "" in cells or kinds.is_not_a_patient(name) or kinds.is_date(name, cells):
                continue
            distinct = set(cells)
            is_numeric = np.isfinite([roughly(cell) for cell in cells[:50]]).mean() > 0.5
            is_code = not is_numeric and all(map(_CODE.fullmatch, distinct))
            groups = self._groups(name) if is_code else np.array(cells, object)
            sizes = pd.Series(groups).value_counts()
            if not FEWEST_UNNAMED <= len(sizes) <= 0.9 * len(cells) or sizes.max() > len(cells) / 4:
                continue
            if is_code:
                is_many = len(sizes) >= 2 * FEWEST_UNNAMED
                if (is_many and best is None) or self._resemblance.in_any_way(groups, name):
                    return name
            elif is_numeric or len(sizes) >= 2 * FEWEST_UNNAMED:
                groups = np.array([roughly(cell) for cell in cells]) if is_numeric else groups
                if self._resemblance.in_measurements(groups, name) and not self._are_copies(groups):
                    doubtful[name] = len(sizes)
        if not doubtful:
            return None
        likeliest = max(doubtful, key=doubtful.__getitem__)
        raise AmbiguityError(
            f"{self.table.name}: rows that share a value of {listing(doubtful)} are as alike as one patient's rows. "
            "If one patient is both trained and tested on, the scores are too high.",
            {
                f"If {likeliest!r} tells patients apart": {"patient": likeliest},
                "If every row is another patient's": {"patient": best or NO_COLUMN},
            },
        )

    def _are_copies(self, groups: Array) -> bool:
        """Rows that were pasted twice are alike too, and are found as copies."""
        measurements = pd.DataFrame(self._resemblance.ranks)
        repeats = pd.Series(groups[self._resemblance.rows]).duplicated().sum()
        return measurements.shape[1] > 3 and measurements.duplicated().sum() > repeats / 2

    def _groups(self, column: str) -> Array:
        patients = self.patients(column)
        keys = {patient: key(patient) for patient in set(patients)}
        return np.array([keys[patient] for patient in patients], object)

    def _could_be_ids(self, column: str) -> bool:
        """A column 'patient' that holds only yes and no is no id."""
        values = set(map(key, set(self.table.text(column)))) - {""}
        return len(values) > 2 or (bool(values) and len(self.table) < kinds.FEWEST_ROWS_TO_JUDGE)

    def _repeats(self, column: str) -> bool:
        patients = set(self.patients(column))
        is_filled = self.table.text(column).count("") <= len(self.table) / 10
        return is_filled and len(patients - {""}) >= FEWEST_PATIENTS and len(patients) < len(self.table)

    @cached_property
    def _patients(self) -> dict[str, list[str]]:
        return {}

    @cached_property
    def _resemblance(self) -> Resemblance:
        measured = [name for name in self.free if not kinds.is_id(name)]
        return Resemblance.of(self.table, measured, self.label)
