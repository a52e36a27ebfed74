"""What every model is given, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeVar

import pandas as pd

from amsler.arrays import Array, Floats, Ints
from amsler.config import Machine, ModelOptions
from amsler.data.measurements import Columns
from amsler.data.splits import Splitter

T = TypeVar("T")
Settings = dict[str, Any]  # must be JSON
Weights = dict[str, Array]


@dataclass(frozen=True)
class Task:
    """A fold's training and validation rows. Its test rows are not in here, so no model can see them."""

    inputs: Any  # Scans or Measurements, as the registry entry says
    splitter: Splitter  # the rows' labels and groups, and inner folds of them
    train: Ints
    inner_splits: list[tuple[Ints, Ints]]  # (rows to fit, rows to validate), for every choice
    positive: int | None = None  # of two classes
    options: ModelOptions = field(default_factory=ModelOptions)
    machine: Machine = field(default_factory=Machine)
    start: Any = None  # for scans, the NetworkModel before any training
    folder: Path = Path()  # for checkpoints
    title: str = "Fitting"
    fits: int = 1  # like this one, in the run
    repeats: int = 1  # of those, still to do
    limits: tuple[int, int] | None = None  # of the run that this one repeats: the most epochs, and scans times epochs

    @property
    def labels(self) -> Ints:
        return self.splitter.labels

    @property
    def groups(self) -> Ints:
        return self.splitter.groups

    @property
    def classes(self) -> int:
        return len(self.splitter.classes)

    @property
    def seed(self) -> int:
        return self.splitter.seed


class Model(Protocol):
    family: ClassVar[str]

    @property
    def columns(self) -> Columns | None:
        """The table columns it needs, or None for scans."""

    def predict(self, inputs: Any, machine: Machine) -> Floats:
        """(rows, classes) of probabilities, before calibration."""

    def state(self) -> tuple[Settings, Weights]: ...

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self: ...


@dataclass(frozen=True)
class FitResult:
    model: Model
    validation: Floats  # for each check's validation rows in turn, from a model not fitted on them
    history: pd.DataFrame  # step, unit, train_accuracy, val_accuracy, train_loss, val_loss
    choice: str  # what was chosen on the validation rows, in words
    method: str = ""  # how it was fitted, in sentences for a manuscript
    details: Settings = field(default_factory=dict)  # further fields of `FitSummary` in results.json
    members: dict[str, "FitResult"] = field(default_factory=dict)  # parts of an ensemble, which are reported beside it
    trained_on: Ints | None = None  # of the task's training rows, if not on all


def nest(prefix: str, weights: dict[str, T]) -> dict[str, T]:
    return {f"{prefix}.{name}": array for name, array in weights.items()}


def unnest(prefix: str, weights: dict[str, T]) -> dict[str, T]:
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in weights.items() if name.startswith(start)}
