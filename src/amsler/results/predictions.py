"""predictions.csv in memory, and its rows as arrays that can be scored."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints
from amsler.data.samples import DESCRIBED
from amsler.names import SPLITS, unify
from amsler.outcomes import positive_class
from amsler.stats.resampling import Scored

# Prefixes of the probability columns, before a class's name
CALIBRATED = "p_"
RAW = "raw_"  # before calibration

BEST_PER_FOLD = "best-per-fold"  # the model that is, in each fold, the one that validated best there
LEADING = ["id", "patient", "split", "model", "label", "predicted"]
OPTIONAL = ["fold", "eye", "visit", "site", "set"]


@dataclass(frozen=True)
class Part:
    """One model's rows in one split or external set. The probabilities of merged classes are summed."""

    rows: pd.DataFrame
    trained: list[str]  # the classes that the model was trained on
    trained_positive: str | None
    merged: dict[str, str]  # from a trained class to the class that it is merged into

    @cached_property
    def classes(self) -> list[str]:
        """The classes that are scored: the trained ones, after merging."""
        return list(dict.fromkeys(self._after_merge(name) for name in self.trained))

    @property
    def positive(self) -> str | None:
        if self.trained_positive and len(self.classes) == 2:
            return self._after_merge(self.trained_positive)
        return positive_class(self.classes)

    @property
    def held_out(self) -> bool:
        return self.rows["split"].iloc[0] not in ("train", "val")

    @cached_property
    def scored(self) -> Scored:
        probabilities = self.probabilities(CALIBRATED)
        # Summing probabilities can change which class is likeliest, so the stored prediction no longer holds.
        is_summed = len(self.classes) < len(self.trained)
        predicted = probabilities.argmax(axis=1) if is_summed else self._class_indices("predicted")
        patient = pd.factorize(self.rows["patient"])[0]
        return Scored(self._class_indices("label"), predicted, probabilities, patient)

    def probabilities(self, prefix: str) -> Floats:
        """(rows, classes), from the CALIBRATED or the RAW columns."""
        trained = self.rows[[prefix + name for name in self.trained]].to_numpy(float)
        merged_into = np.array([self._after_merge(name) for name in self.trained])
        return np.column_stack([trained[:, merged_into == name].sum(axis=1) for name in self.classes])

    def _after_merge(self, name: str) -> str:
        return self.merged.get(name, name)

    def _class_indices(self, column: str) -> Ints:
        codes, names = pd.factorize(self.rows[column])
        return np.array([self.classes.index(self._after_merge(name)) for name in names])[codes]


@dataclass(frozen=True)
class Predictions:
    """Every model's predictions on every split."""

    table: pd.DataFrame  # LEADING and OPTIONAL as text ('' where unknown), probabilities, and described columns
    classes: list[str]
    positive: str | None
    merges: dict[str, list[str]] = field(default_factory=dict)  # from an external class to the trained ones it covers

    @cached_property
    def parts(self) -> dict[str, dict[str, Part]]:
        """By model, then by split in the order of SPLITS. Several external sets are each named 'external:SET'."""
        several_sets = self.table.loc[self.table["split"] == "external", "set"].nunique() > 1
        by_model = self.table.groupby("model", sort=False)
        return {model: self._parts_of_model(rows, several_sets) for model, rows in by_model}

    def to_frame(self) -> pd.DataFrame:
        """The table as users get it: with merges applied, and only the columns in use, under their public names."""
        table = self.table.copy()
        merged_parts = [part for parts in self.parts.values() for part in parts.values() if part.merged]
        for part in merged_parts:
            classes = np.array(part.classes)
            table.loc[part.rows.index, "label"] = classes[part.scored.truth]
            table.loc[part.rows.index, "predicted"] = classes[part.scored.predicted]
        probabilities = [CALIBRATED + name for name in self.classes]
        optional = [name for name in OPTIONAL if (table[name] != "").any()]
        rest = [name for name in table if name not in {*LEADING, *probabilities, *OPTIONAL}]
        return table[LEADING + probabilities + optional + rest].rename(columns=_public_name)

    def _parts_of_model(self, rows: pd.DataFrame, several_sets: bool) -> dict[str, Part]:
        by_split = dict(iter(rows.groupby("split")))
        parts = {}
        for split in SPLITS:
            if split not in by_split:
                continue
            if split != "external":
                parts[split] = Part(by_split[split], self.classes, self.positive, merged={})
                continue
            for name, set_rows in by_split[split].groupby("set", sort=False):
                title = f"external:{name}" if several_sets else split
                parts[title] = Part(set_rows, self.classes, self.positive, self._merges_used_by(set_rows))
        return parts

    def _merges_used_by(self, rows: pd.DataFrame) -> dict[str, str]:
        """Map trained classes to the merged classes that occur among these rows' labels."""
        labels = set(rows["label"].unique())
        merged: dict[str, str] = {}
        for name, trained in self.merges.items():
            if name in labels:
                merged |= dict.fromkeys(unify(trained, self.classes), name)
        return merged


def _public_name(column: str) -> str:
    """A described column's name without its prefix, unless that could be taken for one of Amsler's columns."""
    name = column.removeprefix(DESCRIBED)
    folded = name.casefold()
    is_reserved = folded in LEADING + OPTIONAL or folded.startswith((CALIBRATED, RAW))
    return column if is_reserved else name
