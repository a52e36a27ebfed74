"""The interface that every model has, and what a model is given to be fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import pandas as pd

from amsler.arrays import Array, Floats, Ints, Mask
from amsler.config import Machine, ModelOptions
from amsler.data.dataset import Dataset, Inputs
from amsler.data.measurements import Measurements
from amsler.data.splits import Splitter
from amsler.stats.calibration import Calibration

if TYPE_CHECKING:
    from onnx import ModelProto

T = TypeVar("T")
Settings = dict[str, Any]  # must be JSON
Weights = dict[str, Array]
Decide = Callable[[Floats], tuple[Floats, Ints]]  # raw probabilities to calibrated ones and the predicted classes

PROFILE_LEVELS = 32  # from top to bottom, of the depth profile that is the first embedding of a scan
MAX_EXPLAINED_PREDICTORS = 100  # of more, those that matter least get one SHAP value between them
OTHER_PREDICTORS = "(all other features)"


class Output(NamedTuple):
    proba: Floats  # (rows, classes), before calibration
    embeddings: list[Floats]  # each (rows, dimensions); the out-of-distribution check judges each apart


class OODFlags(NamedTuple):
    """What the out-of-distribution check has found in a model's embeddings."""

    beyond: list[Mask]  # for each embedding, the rows that lie too far out; then any that are upside down
    shares: Callable[[Floats], Floats]  # of a row of the first embedding: what each dimension adds to its distance


class ShapValues(NamedTuple):
    names: list[str]  # of the predictors
    values: Floats  # (rows, predictors, classes)
    base: Floats  # the probabilities that the values start from


class Model(ABC):
    """A fitted model. Code outside `models/` knows no more of one than this."""

    family: ClassVar[str]  # its name in model.json

    @property
    @abstractmethod
    def inputs(self) -> Inputs:
        """What it reads of a dataset."""

    @abstractmethod
    def predict_with_embeddings(self, dataset: Dataset, machine: Machine) -> Output: ...

    @abstractmethod
    def predict_proba(self, dataset: Dataset, machine: Machine) -> Floats:
        """(rows, classes) of probabilities, before calibration."""

    @abstractmethod
    def doubts(self, dataset: Dataset, output: Output, ood: OODFlags, decide: Decide) -> list[str]:
        """For each row, why its answer is not to be relied on, or ''."""

    @abstractmethod
    def state(self) -> tuple[Settings, Weights]:
        """All that `restore` needs, as JSON and plain arrays."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self: ...

    @abstractmethod
    def reference_inputs(self) -> Weights:
        """A few generated cases for its self-test, as arrays that can be stored."""

    @abstractmethod
    def reference_dataset(self, arrays: Weights) -> Dataset:
        """Those arrays as a dataset."""

    # A model overrides those of the rest that apply to it.

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read from the stored model."""
        return False

    @property
    def trains_embedding(self) -> bool:
        """Whether its last embedding was fitted to the training rows, which then lie closer than new ones do."""
        return False

    @property
    def caches_features(self) -> bool:
        """Whether each scan goes through its backbone only once in a run."""
        return False

    @property
    def preprocessing(self) -> str:
        """The name of the preprocessing of its scans, or '' if it reads none."""
        return ""

    @property
    def categories(self) -> dict[str, list[str]]:
        """For each categorical column, the values that it knows."""
        return {}

    def with_background(self, training: Dataset, seed: int) -> Self:
        """A copy with the background rows that its SHAP values are measured against."""
        return self

    def shap_values(self, dataset: Dataset, calibration: Calibration, jobs: int) -> ShapValues:
        """How much each column moved each row's calibrated probabilities. Only for a model that reads columns."""
        raise NotImplementedError

    def heat_maps(self, dataset: Dataset, classes: Ints, machine: Machine) -> Floats | None:
        """(scans, rows, columns): the evidence for each scan's class in the preprocessed scan, if it can tell."""
        return None

    def to_onnx(self, calibration: Calibration, classes: int, example: Floats) -> "ModelProto":
        """A graph from preprocessed scans, such as `example`, to probabilities. Only for a model that reads scans."""
        raise NotImplementedError


@dataclass(frozen=True)
class Task:
    """A fold's training and validation rows. Its test rows are not in here, so no model can see them."""

    dataset: Dataset
    splitter: Splitter  # the rows' labels and groups, and inner folds of them
    train: Ints
    inner_splits: list[tuple[Ints, Ints]]  # (rows to fit, rows to validate), on which every choice is made
    positive: int | None = None  # of two classes
    options: ModelOptions = field(default_factory=ModelOptions)
    machine: Machine = field(default_factory=Machine)
    initial: Any = None  # the NetworkModel that a model of scans starts from
    read_features: Callable[[Ints], Measurements] | None = None  # a backbone's, to take the place of the table
    folder: Path = Path()  # for checkpoints
    title: str = "Fitting"
    fits: int = 1  # like this one, in the run
    fits_left: int = 1  # of those, this one included
    limits: tuple[int, int] | None = None  # of the run that this one repeats: the most epochs, and scans times epochs

    def features(self, rows: Ints) -> Measurements:
        """What a tabular model learns from. A backbone's features may not all fit in memory, so ask by rows."""
        return self.read_features(rows) if self.read_features else self.dataset.table[rows]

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


@dataclass(frozen=True)
class FitResult:
    model: Model
    # For each inner split's validation rows in turn, from a model that was not fitted on them.
    # None if `model` itself was not, and so can be asked.
    oof_proba: Floats | None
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
