"""The one form in which every stage and every model sees data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from amsler.arrays import Ints, Mask
from amsler.data.imaging.scans import Scans
from amsler.data.measurements import Columns, Measurements, Ranges

VOLUME_FIELDS = ["volume", "slice"]


@dataclass(frozen=True)
class Inputs:
    """What a model reads, and so what later data must hold."""

    scans: bool = False
    columns: Columns = field(default_factory=Columns)
    usual: Ranges = field(default_factory=dict)  # of each numeric column, in training


@dataclass(frozen=True)
class Dataset:
    """Cases, each one eye at one visit, with their ordered scans and their table columns.

    A case has a row for each of its B-scans, or one row if it has none. `samples`, `table` and `scans` share those
    rows. `samples` has the text columns id, label, patient, eye, visit, site and split ('' where unknown), and any
    described columns. Its `volume` and `slice` place a B-scan in its volume; they are '' and 0 for other rows.
    """

    samples: pd.DataFrame
    table: Measurements  # it may have no columns
    scans: Scans | None = None

    @classmethod
    def of(
        cls, samples: pd.DataFrame | None = None, table: Measurements | None = None, scans: Scans | None = None
    ) -> Self:
        """From the parts that there are. Without `samples`, the rows are anonymous."""
        rows = max(len(part) for part in (samples, table, scans) if part is not None)
        if samples is None:
            samples = pd.DataFrame(index=range(rows))
        if "volume" not in samples:
            samples = samples.assign(volume="", slice=0)
        if table is None:
            table = Measurements.unnamed(np.empty((rows, 0)))
        return cls(samples, table, scans)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of datasets that have the same inputs."""
        samples = pd.concat([part.samples for part in parts], ignore_index=True).fillna("")
        table = Measurements.join([part.table for part in parts])
        scans = [part.scans for part in parts if part.scans is not None]
        return cls(samples, table, Scans.join(scans) if scans else None)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: Ints | slice) -> Self:
        samples = self.samples.iloc[rows].reset_index(drop=True)
        scans = None if self.scans is None else self.scans[rows]
        return type(self)(samples, self.table[rows], scans)

    def require_scans(self) -> Scans:
        if self.scans is None:
            raise ValueError("the dataset has no scans")
        return self.scans

    def inputs(self) -> Inputs:
        numbers = pd.DataFrame(self.table.numbers)
        usual = self.table.columns.usual_ranges(numbers.mean(), numbers.std(ddof=0))
        return Inputs(self.scans is not None, self.table.columns, usual)

    def volumes(self) -> list[Ints]:
        """The rows of each case that is a volume, in the order of its slices. A file may hold both eyes."""
        is_slice = self.samples["slice"].to_numpy() > 0
        if not is_slice.any():
            return []
        slices = self.samples[is_slice].sort_values("slice", kind="stable")
        return [case.index.to_numpy() for _, case in slices.groupby(["volume", "eye"], sort=False)]

    def is_empty(self) -> Mask:
        """The rows that give a model nothing to go on."""
        if self.scans is not None:
            return np.zeros(len(self), bool)
        return np.isnan(self.table.numbers).all(1) & (self.table.categories == "").all(1)


def file_ids(samples: pd.DataFrame) -> pd.Series:
    """Each row's id, or that of its volume."""
    return samples["volume"].where(samples["volume"] != "", samples["id"])
