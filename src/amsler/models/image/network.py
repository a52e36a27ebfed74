"""A model of scans whose network was trained: one network, or an ensemble of several folds' networks."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints
from amsler.config import Machine, ModelOptions
from amsler.data.dataset import Dataset
from amsler.data.imaging.scans import Scans
from amsler.findings import count
from amsler.models.image.backbone import ArchitectureConfig, Backbone
from amsler.models.image.model import ImageModel
from amsler.models.image.train_config import TrainConfig
from amsler.models.interface import FitResult, Model, Settings, Task, Weights, nest, unnest
from amsler.stats.calibration import Calibration

if TYPE_CHECKING:
    from onnx import ModelProto

    from amsler.models.image.nets.architectures import Network


@dataclass(frozen=True, eq=False)
class NetworkModel(ImageModel):
    family: ClassVar[str] = "network"
    members: list[Weights]  # of each network's trained part

    @classmethod
    def untrained(cls, config: ArchitectureConfig, options: ModelOptions, classes: int, seed: int) -> Self:
        from amsler.models.image.nets import architectures
        from amsler.models.image.nets.weights import weights_of

        config = replace(config, classes=classes, blocks=options.blocks if config.blocks else 0)
        network = architectures.build(config, pretrained=options.weights or True, seed=seed)
        return cls(Backbone(config, weights_of(network.frozen)), [weights_of(network.trained)])

    @classmethod
    def mean_of(cls, models: Sequence[Model]) -> Self:
        networks = [model for model in models if isinstance(model, cls)]
        return cls(networks[0].backbone, [member for model in networks for member in model.members])

    @property
    def trains_embedding(self) -> bool:
        return True

    @cached_property
    def networks(self) -> list["Network"]:
        """Ready to predict. They share their frozen part."""
        from amsler.models.image.nets.ensemble import fold_batch_norms
        from amsler.models.image.nets.weights import set_weights

        blank = self.backbone.network
        not_copied = [blank.frozen, *blank.trained.parameters()]  # the parameters are replaced at once
        networks = []
        for weights in self.members:
            network = copy.deepcopy(blank, memo={id(part): part for part in not_copied})
            set_weights(network.trained, weights)
            fold_batch_norms(network.trained)
            networks.append(network)
        return networks

    def trainable(self) -> "Network":
        """A network with its own copy of the first member's weights."""
        from amsler.models.image.nets.weights import set_weights

        network = self.backbone.build()
        set_weights(network.trained, {name: array.copy() for name, array in self.members[0].items()})
        return network

    def predict_proba(self, dataset: Dataset, machine: Machine) -> Floats:
        proba, _ = self._predict_with_features(dataset.require_scans(), machine, max_features=0)
        return proba

    def _predict_with_features(
        self, scans: Scans, machine: Machine, max_features: int | None = None
    ) -> tuple[Floats, Floats]:
        from amsler.models.image.nets.device import Device
        from amsler.models.image.nets.ensemble import Ensemble

        config = self.backbone.config
        device = Device.of(machine)
        load = self.backbone.loader(scans, machine)
        ensemble = device.place(Ensemble(self.networks, config.mirrored, precomputed=config.cached))
        batch_size = ensemble.optimize_for_cpu(len(scans)) if device.is_cpu else None

        def predict_batch(rows: Ints) -> tuple[Floats, Floats]:
            logits, features = ensemble(device.tensor(load(rows)))
            proba = logits.cpu().double().softmax(2).mean(0)
            # Copies, so that torch's larger buffers are freed.
            return proba.numpy().copy(), features.cpu()[:, :max_features].numpy().copy()

        results = device.infer(predict_batch, len(scans), f"Classifying {len(scans):,} scans", batch_size)
        return np.concatenate([proba for proba, _ in results]), np.concatenate([features for _, features in results])

    def heat_maps(self, dataset: Dataset, classes: Ints, machine: Machine) -> Floats | None:
        from amsler.models.image.nets.device import Device
        from amsler.models.image.nets.gradcam import grad_cam

        if not self.networks[0].cam_layers:
            return None
        images = self.backbone.images(dataset.require_scans())
        total = self.backbone.config.classes
        above_the_mean = np.eye(total)[classes] - 1 / total  # only differences between logits matter
        device = Device.of(machine)
        return np.mean([grad_cam(network, images, above_the_mean, device) for network in self.networks], axis=0)

    def to_onnx(self, calibration: Calibration, classes: int, example: Floats) -> "ModelProto":
        from amsler.models.image.nets.ensemble import Ensemble
        from amsler.models.image.nets.onnx_export import to_onnx

        return to_onnx(Ensemble(self.networks, self.backbone.config.mirrored), calibration, classes, example)

    def state(self) -> tuple[Settings, Weights]:
        weights = nest("backbone", self.backbone.weights)
        for index, member in enumerate(self.members):
            weights |= nest(f"member{index}", member)
        return {"backbone": self.backbone.config.to_json(), "members": len(self.members)}, weights

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self:
        backbone = Backbone(ArchitectureConfig(**settings["backbone"]), unnest("backbone", weights))
        return cls(backbone, [unnest(f"member{index}", weights) for index in range(settings["members"])])


def fit_network(task: Task, config: TrainConfig) -> FitResult:
    from amsler.models.image.nets import loop
    from amsler.models.image.nets.device import Device
    from amsler.models.image.nets.weights import weights_of

    config = replace(config, epochs=task.options.epochs or config.epochs)
    backbone = task.initial.backbone
    network = task.initial.trainable()
    device = Device.of(task.machine)
    load = backbone.loader(task.dataset.require_scans(), task.machine)
    history, kept_epoch = loop.train(loop.Feed(network, device, load, backbone.config.cached), task, config)

    curves = pd.DataFrame(history).assign(unit="epoch")
    if config.patience:
        curves["kept"] = (curves["step"] == kept_epoch).astype(int)
    method = f"{backbone.in_words(task.options.weights)} {_trained_parts(backbone.config)} {config.in_words()}"
    if backbone.config.mirrored:
        method += " Each answer is the mean for a scan and its mirror image."
    best_epoch = kept_epoch if config.patience else None
    return FitResult(
        NetworkModel(backbone, [weights_of(network.trained)]),
        oof_proba=None,
        history=curves,
        choice=f"{backbone.config.title} after epoch {kept_epoch} of {len(history)}",
        method=method,
        details={"best_epoch": best_epoch, "weighted": config.weighted, "hardware": device.name},
    )


def _trained_parts(config: ArchitectureConfig) -> str:
    descriptions = {
        "vgg16-mlp": "A new head of 256 units, with dropout of 0.3, was trained on its frozen convolutions",
        "densenet201": f"Its last {count(config.blocks, 'block')} and a head of 512 units were trained",
        "fusion": "The last stages of its EfficientNet-B3 and ResNet-50, and a new head with attention, were trained",
        "cnn": "Its two convolutions (32 and 64 filters) and its dense layer of 512 units were trained",
    }
    return descriptions.get(config.architecture, "All its layers and a new head were trained")
