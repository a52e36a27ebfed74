"""What every model is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import pandas as pd

from amsler.arrays import Array, Floats, Ints
from amsler.data.measurements import Columns

Settings = dict[str, Any]  # must be JSON
Weights = dict[str, Array]


@dataclass(frozen=True)
class Machine:
    jobs: int = 1
    device: str | None = None


@dataclass(frozen=True)
class Task:
    """A fold's training and validation rows. Its test rows are not in here, so no model can see them."""

    inputs: Any  # Scans or Measurements, as the registry entry says
    labels: Ints
    groups: Ints
    classes: int
    train: Ints
    checks: list[tuple[Ints, Ints]]  # (rows to fit, rows to validate), for every choice
    seed: int
    machine: Machine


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
class Fit:
    model: Model
    validation: Floats  # for each check's validation rows in turn, from a model not fitted on them
    history: pd.DataFrame  # step, unit, train_accuracy, val_accuracy, train_loss, val_loss
    choice: str  # what was chosen on the validation rows, in words


def nest(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}.{name}": array for name, array in weights.items()}


def unnest(prefix: str, weights: Weights) -> Weights:
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in weights.items() if name.startswith(start)}
