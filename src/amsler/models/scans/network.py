"""A model of scans whose network was trained: one, or the mean of several folds' networks."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from amsler.arrays import Array, Floats, Ints
from amsler.data.preparation import prepare_ahead
from amsler.data.scans import Scans
from amsler.models.protocol import Fit, Machine, Settings, Task, Weights, nest, unnest
from amsler.models.scans.backbone import Backbone
from amsler.models.scans.regimens import Regimen

if TYPE_CHECKING:
    from amsler.models.nets.architectures import Network


@dataclass(frozen=True, eq=False)
class NetworkModel:
    family: ClassVar[str] = "network"
    backbone: Backbone
    members: list[Weights]  # of the trained part

    @property
    def columns(self) -> None:
        return None

    @classmethod
    def mean_of(cls, models: Sequence[Self]) -> Self:
        return cls(models[0].backbone, [member for model in models for member in model.members])

    @cached_property
    def networks(self) -> list["Network"]:
        from amsler.models.nets.weights import set_weights

        blank = self.backbone.network
        shared = [blank.frozen, *blank.trained.parameters()]  # the parameters are replaced at once
        networks = [copy.deepcopy(blank, {id(one): one for one in shared}) for _ in self.members]
        for network, weights in zip(networks, self.members, strict=True):
            set_weights(network.trained, weights)
        return networks

    def predict(self, inputs: Scans, machine: Machine) -> Floats:
        return self.examine(inputs, machine)[0]

    def examine(self, inputs: Scans, machine: Machine) -> tuple[Floats, Floats]:
        """Probabilities, and the features that the first network's come from."""
        from amsler.models.nets.device import Device

        device, feed = Device.of(machine), Inputs(self.backbone, inputs, machine)
        networks = [device.hold(network) for network in self.networks]

        def answer(rows: Ints) -> tuple[Floats, Floats]:
            given, answers, hidden = device.tensor(feed(rows)), [], []
            for view in (given, given.flip(2)) if self.backbone.blueprint.get("mirrored") else (given,):
                outputs = view if feed.are_features else networks[0].frozen(view)
                for one in networks:
                    hidden.append(one.trained[:-1](outputs))
                    answers.append(one.trained[-1](hidden[-1]).cpu().double().softmax(1).numpy())
            return np.mean(answers, axis=0), hidden[0].cpu().numpy()

        probabilities, features = zip(
            *device.infer(answer, len(inputs), f"Classifying {len(inputs):,} scans"), strict=True
        )
        return np.concatenate(probabilities), np.concatenate(features)

    def heat_maps(self, inputs: Scans, classes: Ints, machine: Machine) -> Floats | None:
        from amsler.models.nets.device import Device
        from amsler.models.nets.gradcam import grad_cam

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


class Inputs:
    """Some rows' greys; or their cached features, where the blueprint says that scans are never augmented."""

    def __init__(self, backbone: Backbone, scans: Scans, machine: Machine) -> None:
        self.backbone, self.scans, self.machine = backbone, scans, machine
        self.are_features = bool(backbone.blueprint.get("cached"))
        prepare_ahead(scans, backbone.blueprint["preparation"], machine.jobs)
        if self.are_features:
            backbone.cache_features(scans, machine)

    def __call__(self, rows: Ints) -> Array:
        some = self.scans[rows]
        return self.backbone.features(some, self.machine) if self.are_features else self.backbone.greys(some)


def fit_network(task: Task, blueprint: Settings, regimen: Regimen) -> Fit:
    from amsler.models.nets import architectures, loop
    from amsler.models.nets.device import Device
    from amsler.models.nets.weights import weights_of

    blueprint = (
        blueprint | {"classes": task.classes} | ({"blocks": task.options.blocks} if "blocks" in blueprint else {})
    )
    regimen = replace(regimen, epochs=task.options.epochs or regimen.epochs)
    network = architectures.build(blueprint, task.options.weights or True, task.seed)
    backbone = Backbone(blueprint, weights_of(network.frozen))
    inputs = Inputs(backbone, task.inputs, task.machine)
    history, epoch = loop.train(loop.Feed(network, Device.of(task.machine), inputs, inputs.are_features), task, regimen)
    model = NetworkModel(backbone, [weights_of(network.trained)])
    choice = f"{blueprint.get('name', blueprint['architecture'])} after epoch {epoch} of {len(history)}"
    validation = model.predict(task.inputs[task.checks[0][1]], task.machine)
    details = {"best_epoch": epoch} if regimen.patience else {}
    return Fit(model, validation, pd.DataFrame(history).assign(unit="epoch"), choice, details)
