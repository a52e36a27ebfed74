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

CALIBRATED = "p_"
RAW = "raw_"  # before calibration
BEST_PER_FOLD = "best-per-fold"  # the model that is, in each fold, the one that validated best there
OPTIONAL = ["fold", "eye", "visit", "site", "set"]
LEADING = ["id", "patient", "split", "model", "label", "predicted"]


@dataclass(frozen=True)
class Part:
    """Some of one model's rows, with trained classes summed where a merge says so."""

    rows: pd.DataFrame
    trained: list[str]
    trained_positive: str | None
    merged: dict[str, str]  # trained class to the class that stands for it

    @cached_property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(self.merged.get(name, name) for name in self.trained))

    @property
    def positive(self) -> str | None:
        if self.trained_positive and len(self.classes) == 2:
            return self.merged.get(self.trained_positive, self.trained_positive)
        return positive_class(self.classes)

    @property
    def held_out(self) -> bool:
        return self.rows["split"].iloc[0] not in ("train", "val")

    @cached_property
    def scored(self) -> Scored:
        probabilities = self.probabilities(CALIBRATED)
        summed = len(self.classes) < len(self.trained)
        called = probabilities.argmax(1) if summed else self._positions("predicted")
        return Scored(self._positions("label"), called, probabilities, pd.factorize(self.rows["patient"])[0])

    def probabilities(self, prefix: str) -> Floats:
        trained = self.rows[[prefix + name for name in self.trained]].to_numpy(float)
        owners = np.array([self.merged.get(name, name) for name in self.trained])
        return np.column_stack([trained[:, owners == name].sum(1) for name in self.classes])

    def _positions(self, column: str) -> Ints:
        codes, names = pd.factorize(self.rows[column])
        return np.array([self.classes.index(self.merged.get(name, name)) for name in names])[codes]


@dataclass(frozen=True)
class Predictions:
    """The table has LEADING and OPTIONAL as text ('' where unknown), probabilities, and described columns."""

    table: pd.DataFrame
    classes: list[str]
    positive: str | None
    merges: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def parts(self) -> dict[str, dict[str, Part]]:
        """By model, then by split in the order of the ladder."""
        several = self.table.loc[self.table["split"] == "external", "set"].nunique() > 1
        parts: dict[str, dict[str, Part]] = {}
        for model, rows in self.table.groupby("model", sort=False):
            parts[model] = {}
            splits = dict(iter(rows.groupby("split")))
            for split in filter(splits.__contains__, SPLITS):
                sets = splits[split].groupby("set", sort=False) if split == "external" else [("", splits[split])]
                for name, part in sets:
                    merged = self._merged(part) if split == "external" else {}
                    title = f"external:{name}" if split == "external" and several else split
                    parts[model][title] = Part(part, self.classes, self.positive, merged)
        return parts

    def to_frame(self) -> pd.DataFrame:
        """As users get it: only the columns that apply, under their own names."""
        table = self.table.copy()
        for part in (part for parts in self.parts.values() for part in parts.values() if part.merged):
            table.loc[part.rows.index, "label"] = np.array(part.classes)[part.scored.truth]
            table.loc[part.rows.index, "predicted"] = np.array(part.classes)[part.scored.predicted]
        probabilities = [CALIBRATED + name for name in self.classes]
        optional = [name for name in OPTIONAL if (table[name] != "").any()]
        rest = [name for name in table if name not in {*LEADING, *probabilities, *OPTIONAL}]
        return table[LEADING + probabilities + optional + rest].rename(columns=_public_name)

    def _merged(self, rows: pd.DataFrame) -> dict[str, str]:
        present = set(rows["label"].unique())
        used = {name: parts for name, parts in self.merges.items() if name in present}
        return {part: name for name, parts in used.items() for part in unify(parts, self.classes)}


def _public_name(column: str) -> str:
    own = column.removeprefix(DESCRIBED)
    taken = own.casefold() in LEADING + OPTIONAL or own.casefold().startswith((CALIBRATED, RAW))
    return column if taken else own
