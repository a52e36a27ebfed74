"""A model of scans: a pretrained backbone, left as it is, under a logistic regression."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from amsler.arrays import Floats
from amsler.data.measurements import Measurements
from amsler.data.scans import Scans
from amsler.models.backbone import Backbone, pretrained
from amsler.models.linear import logistic_regressions
from amsler.models.protocol import Fit, Machine, Model, Settings, Task, Weights, nest, unnest
from amsler.models.tabular import TableModel, fit_table

BACKBONE = "convnext_pico.d1_in1k"
HEADS = logistic_regressions(0.001, 0.003, 0.01, 0.03, 0.1)


@dataclass(frozen=True)
class FrozenModel:
    family: ClassVar[str] = "frozen"
    backbone: Backbone
    head: Model

    @property
    def columns(self) -> None:
        return None

    def predict(self, inputs: Scans, machine: Machine) -> Floats:
        return self.head.predict(Measurements.unnamed(self.backbone.features(inputs, machine)), machine)

    def state(self) -> tuple[Settings, Weights]:
        settings, weights = self.head.state()
        both = nest("backbone", self.backbone.weights) | nest("head", weights)
        return {"backbone": self.backbone.settings, "head": settings}, both

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self:
        backbone = Backbone(settings["backbone"], unnest("backbone", weights))
        return cls(backbone, TableModel.restore(settings["head"], unnest("head", weights)))


def fit_frozen(task: Task) -> Fit:
    backbone = pretrained(BACKBONE)
    features = Measurements.unnamed(backbone.features(task.inputs, task.machine))
    fit = fit_table(replace(task, inputs=features), [HEADS])
    return replace(fit, model=FrozenModel(backbone, fit.model), choice=f"frozen {BACKBONE} with {fit.choice}")
