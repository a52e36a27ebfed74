"""Every model by name. An entry here is enrolled in the contract test."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from amsler.errors import InputError, listing
from amsler.models.forest import FORESTS
from amsler.models.frozen import FrozenModel, fit_frozen
from amsler.models.linear import LOGISTIC_REGRESSIONS
from amsler.models.protocol import Fit, Model, Task
from amsler.models.tabular import TableModel, fit_table

Kind = Literal["scans", "table"]


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    fit: Callable[[Task], Fit]


ENTRIES = [
    Entry("auto", "scans", fit_frozen),
    Entry("frozen", "scans", fit_frozen),
    Entry("auto", "table", partial(fit_table, families=[LOGISTIC_REGRESSIONS, FORESTS])),
    Entry("lr", "table", partial(fit_table, families=[LOGISTIC_REGRESSIONS])),
    Entry("rf", "table", partial(fit_table, families=[FORESTS])),
]
FAMILIES: dict[str, type[Model]] = {TableModel.family: TableModel, FrozenModel.family: FrozenModel}


def find_entry(name: str, kind: Kind) -> Entry:
    entries = {entry.name: entry for entry in ENTRIES if entry.kind == kind}
    if name not in entries:
        data = "scans" if kind == "scans" else "a table"
        raise InputError(f"There is no model {name!r} for {data}. Choose from {listing(entries, 30)}.")
    return entries[name]
