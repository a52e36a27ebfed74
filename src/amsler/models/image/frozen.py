"""A model of scans: a pretrained backbone, left as it is, under a model of its features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from amsler.arrays import Floats, Ints, batches
from amsler.config import Machine
from amsler.data.imaging.scans import Scans
from amsler.data.measurements import Measurements
from amsler.models.image.backbone import Backbone
from amsler.models.interface import FitResult, Settings, Task, Weights, nest, unnest
from amsler.models.tabular.linear import Linear
from amsler.models.tabular.model import TableModel

ROWS_AT_ONCE = 2_000


class Features:
    """Stands in for Measurements, and reads only the rows that are asked for."""

    def __init__(self, backbone: Backbone, scans: Scans, machine: Machine) -> None:
        self.read, self.one_unit = backbone.reader(scans, machine), backbone.blueprint.get("one_unit", False)

    def __getitem__(self, rows: Ints) -> Measurements:
        return Measurements.unnamed(self.read(rows), self.one_unit)


@dataclass(frozen=True)
class FrozenModel:
    family: ClassVar[str] = "frozen"
    backbone: Backbone
    head: TableModel

    @property
    def columns(self) -> None:
        return None

    def predict(self, inputs: Scans, machine: Machine) -> Floats:
        features, parts = Features(self.backbone, inputs, machine), batches(np.arange(len(inputs)), ROWS_AT_ONCE)
        return np.concatenate([self.head.predict(features[rows], machine) for rows in parts])

    def examine(self, inputs: Scans, machine: Machine) -> tuple[Floats, Floats]:
        """Probabilities, and the features that they come from."""
        features = Features(self.backbone, inputs, machine)[np.arange(len(inputs))]
        return self.head.predict(features, machine), features.numbers

    def heat_maps(self, inputs: Scans, classes: Ints, machine: Machine) -> Floats | None:
        """Of a linear head. Trees and neighbours have no gradient."""
        from amsler.models.image.nets.device import Device
        from amsler.models.image.nets.gradcam import grad_cam

        if not isinstance(head := self.head.heads[0], Linear):
            return None
        slopes = (head.coefficients.T - head.coefficients.mean(1))[classes] * self.head.encoder.scale
        return grad_cam(self.backbone.network, self.backbone.greys(inputs), slopes, Device.of(machine))

    def state(self) -> tuple[Settings, Weights]:
        settings, weights = self.head.state()
        both = nest("backbone", self.backbone.weights) | nest("head", weights)
        return {"backbone": self.backbone.blueprint, "head": settings}, both

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self:
        backbone = Backbone(settings["backbone"] | {"cached": True}, unnest("backbone", weights))
        return cls(backbone, TableModel.restore(settings["head"], unnest("head", weights)))


def fit_frozen(task: Task, fit_head: Callable[[Task], FitResult]) -> FitResult:
    backbone = task.start.backbone
    fit = fit_head(replace(task, inputs=Features(backbone, task.inputs, task.machine)))
    assert isinstance(fit.model, TableModel)
    return replace(
        fit,
        model=FrozenModel(backbone, fit.model),
        choice=f"frozen {backbone.blueprint['name']} with {fit.choice}",
        method=f"{backbone.in_words(None)} It was left as it is, and its features were the inputs. {fit.method}",
    )
