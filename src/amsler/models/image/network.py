"""A model of scans whose network was trained: one, or the mean of several folds' networks."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from amsler.arrays import Floats, Ints
from amsler.config import Machine, ModelOptions
from amsler.data.imaging.scans import Scans
from amsler.findings import count
from amsler.models.image.backbone import Backbone
from amsler.models.image.train_config import TrainConfig
from amsler.models.interface import FitResult, Settings, Task, Weights, nest, unnest

if TYPE_CHECKING:
    from amsler.models.image.nets.architectures import Network
    from amsler.models.image.nets.ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class NetworkModel:
    family: ClassVar[str] = "network"
    backbone: Backbone
    members: list[Weights]  # of the trained part

    @property
    def columns(self) -> None:
        return None

    @classmethod
    def untrained(cls, blueprint: Settings, options: ModelOptions, classes: int, seed: int) -> Self:
        from amsler.models.image.nets import architectures
        from amsler.models.image.nets.weights import weights_of

        blueprint = blueprint | {"classes": classes} | ({"blocks": options.blocks} if "blocks" in blueprint else {})
        network = architectures.build(blueprint, options.weights or True, seed)
        return cls(Backbone(blueprint, weights_of(network.frozen)), [weights_of(network.trained)])

    @classmethod
    def mean_of(cls, models: Sequence[Self]) -> Self:
        return cls(models[0].backbone, [member for model in models for member in model.members])

    @cached_property
    def networks(self) -> list["Network"]:
        from amsler.models.image.nets.ensemble import fold_norms
        from amsler.models.image.nets.weights import set_weights

        blank = self.backbone.network
        shared = [blank.frozen, *blank.trained.parameters()]  # the parameters are replaced at once
        networks = [copy.deepcopy(blank, {id(one): one for one in shared}) for _ in self.members]
        for network, weights in zip(networks, self.members, strict=True):
            set_weights(network.trained, weights)
            fold_norms(network.trained)
        return networks

    def trainable(self) -> "Network":
        """With its own copy of the first member's weights."""
        from amsler.models.image.nets.weights import set_weights

        network = replace(self.backbone).network
        set_weights(network.trained, {name: array.copy() for name, array in self.members[0].items()})
        return network

    def committee(self, precomputed: bool) -> "Ensemble":
        from amsler.models.image.nets.ensemble import Ensemble

        return Ensemble(self.networks, self.backbone.blueprint.get("mirrored", False), precomputed)

    def predict(self, inputs: Scans, machine: Machine) -> Floats:
        return self.examine(inputs, machine, most_features=0)[0]

    def examine(self, inputs: Scans, machine: Machine, most_features: int | None = None) -> tuple[Floats, Floats]:
        """Probabilities, and the features that the first network's come from."""
        from amsler.models.image.nets.device import Device

        device, read = Device.of(machine), self.backbone.reader(inputs, machine)
        committee = device.hold(self.committee(self.backbone.is_cached))
        batch = committee.optimize_for_cpu(len(inputs)) if device.where.type == "cpu" else None

        def answer(rows: Ints) -> tuple[Floats, Floats]:
            scores, features = (one.cpu() for one in committee(device.tensor(read(rows))))
            return scores.double().softmax(2).mean(0).numpy().copy(), features[:, :most_features].numpy().copy()

        answers = device.infer(answer, len(inputs), f"Classifying {len(inputs):,} scans", batch)
        probabilities, features = map(np.concatenate, zip(*answers, strict=True))
        return probabilities, features

    def heat_maps(self, inputs: Scans, classes: Ints, machine: Machine) -> Floats | None:
        from amsler.models.image.nets.device import Device
        from amsler.models.image.nets.gradcam import grad_cam

        if not self.networks[0].watched:
            return None
        count = self.backbone.blueprint["classes"]
        greys, lead = self.backbone.greys(inputs), np.eye(count)[classes] - 1 / count
        return np.mean([grad_cam(one, greys, lead, Device.of(machine)) for one in self.networks], axis=0)

    def state(self) -> tuple[Settings, Weights]:
        weights = nest("backbone", self.backbone.weights)
        for index, member in enumerate(self.members):
            weights |= nest(f"member{index}", member)
        return {"backbone": self.backbone.blueprint, "members": len(self.members)}, weights

    @classmethod
    def restore(cls, settings: Settings, weights: Weights) -> Self:
        members = [unnest(f"member{index}", weights) for index in range(settings["members"])]
        return cls(Backbone(settings["backbone"], unnest("backbone", weights)), members)


def fit_network(task: Task, regimen: TrainConfig) -> FitResult:
    from amsler.models.image.nets import loop
    from amsler.models.image.nets.device import Device
    from amsler.models.image.nets.weights import weights_of

    backbone, network = task.start.backbone, task.start.trainable()
    regimen, blueprint = replace(regimen, epochs=task.options.epochs or regimen.epochs), backbone.blueprint
    feed = loop.Feed(network, Device.of(task.machine), backbone.reader(task.inputs, task.machine), backbone.is_cached)
    history, epoch = loop.train(feed, task, regimen)
    model = NetworkModel(backbone, [weights_of(network.trained)])
    curves = pd.DataFrame(history).assign(unit="epoch")
    if regimen.patience:
        curves["kept"] = (curves["step"] == epoch).astype(int)
    return FitResult(
        model,
        model.predict(task.inputs[task.inner_splits[0][1]], task.machine),
        curves,
        f"{blueprint.get('name', blueprint['architecture'])} after epoch {epoch} of {len(history)}",
        f"{backbone.in_words(task.options.weights)} {_what_learned(blueprint)} {regimen.in_words()}"
        + " Each answer is the mean for a scan and its mirror image." * blueprint.get("mirrored", False),
        {"best_epoch": epoch if regimen.patience else None, "weighted": regimen.weighted, "hardware": feed.device.name},
    )


def _what_learned(blueprint: Settings) -> str:
    return {
        "vgg16-mlp": "A new head of 256 units, with dropout of 0.3, was trained on its frozen convolutions",
        "densenet201": f"Its last {count(blueprint.get('blocks', 1), 'block')} and a head of 512 units were trained",
        "fusion": "The last stages of its EfficientNet-B3 and ResNet-50, and a new head with attention, were trained",
        "cnn": "Its two convolutions (32 and 64 filters) and its dense layer of 512 units were trained",
    }.get(blueprint["architecture"], "All its layers and a new head were trained")
