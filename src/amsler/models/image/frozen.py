"""A model of scans: a pretrained backbone, left as it is, under a tabular model of its features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from amsler.arrays import Floats, Ints, batches
from amsler.config import Machine
from amsler.data.dataset import Dataset
from amsler.data.imaging.scans import Scans
from amsler.data.measurements import Measurements
from amsler.errors import InputError
from amsler.models.image.backbone import ArchitectureConfig, Backbone
from amsler.models.image.model import ImageModel
from amsler.models.interface import FitResult, Settings, Task, Weights, nest, unnest
from amsler.models.tabular.linear import Linear
from amsler.models.tabular.model import TableModel
from amsler.stats.calibration import Calibration

if TYPE_CHECKING:
    from onnx import ModelProto

ROWS_AT_ONCE = 2_000


def feature_reader(backbone: Backbone, scans: Scans, machine: Machine) -> Callable[[Ints], Measurements]:
    """A function that gives any rows' features as a table."""
    load = backbone.loader(scans, machine)
    return lambda rows: Measurements.unnamed(load(rows), backbone.config.one_unit)


@dataclass(frozen=True, eq=False)
class FrozenModel(ImageModel):
    family: ClassVar[str] = "frozen"
    head: TableModel

    @property
    def holds_rows(self) -> bool:
        return self.head.holds_rows

    def predict_proba(self, dataset: Dataset, machine: Machine) -> Floats:
        read = feature_reader(self.backbone, dataset.require_scans(), machine)
        parts = batches(np.arange(len(dataset)), ROWS_AT_ONCE)
        return np.concatenate([self.head.predict_table(read(rows)) for rows in parts])

    def _predict_with_features(self, scans: Scans, machine: Machine) -> tuple[Floats, Floats]:
        features = feature_reader(self.backbone, scans, machine)(np.arange(len(scans)))
        return self.head.predict_table(features), features.numbers

    def heat_maps(self, dataset: Dataset, classes: Ints, machine: Machine) -> Floats | None:
        from amsler.models.image.nets.device import Device
        from amsler.models.image.nets.gradcam import grad_cam

        head = self.head.heads[0]
        if not isinstance(head, Linear):  # trees and neighbours have no gradient
            return None
        slopes = (head.coefficients.T - head.coefficients.mean(1))[classes] * self.head.encoder.scale
        images = self.backbone.images(dataset.require_scans())
        return grad_cam(self.backbone.network, images, slopes, Device.of(machine))

    def to_onnx(self, calibration: Calibration, classes: int, example: Floats) -> "ModelProto":
        from amsler.models.image.nets.onnx_export import LinearProbe, to_onnx

        head = self.head.heads[0]
        if not isinstance(head, Linear):
            raise InputError(
                f"This model's classifier is {head.kind!r}. Only networks and linear classifiers can be exported."
            )
        return to_onnx(
            LinearProbe(self.backbone.network.frozen, self.head.encoder, head), calibration, classes, example
        )

    def state(self) -> tuple[Settings, Weights]:
        head_settings, head_weights = self.head.state()
        weights = nest("backbone", self.backbone.weights) | nest("head", head_weights)
        return {"backbone": self.backbone.config.to_json(), "head": head_settings}, weights

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self:
        backbone = Backbone(ArchitectureConfig(**settings["backbone"]), unnest("backbone", weights))
        return cls(backbone, TableModel.restore(settings["head"], unnest("head", weights)))


def fit_frozen(task: Task, fit_head: Callable[[Task], FitResult]) -> FitResult:
    backbone = task.initial.backbone
    fit = fit_head(replace(task, read_features=feature_reader(backbone, task.dataset.require_scans(), task.machine)))
    assert isinstance(fit.model, TableModel)
    return replace(
        fit,
        model=FrozenModel(backbone, fit.model),
        choice=f"frozen {backbone.config.name} with {fit.choice}",
        method=f"{backbone.in_words(None)} It was left as it is, and its features were the inputs. {fit.method}",
    )
