"""The frozen part of a network. Its features of a scan are computed once and cached."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from amsler.arrays import Array, Ints
from amsler.config import Machine
from amsler.data.imaging import preprocessing, scans
from amsler.data.imaging.scans import Scans
from amsler.models.interface import Settings, Weights

if TYPE_CHECKING:
    from amsler.models.image.nets.architectures import Network


@dataclass(frozen=True, eq=False)
class Backbone:
    blueprint: Settings  # architecture, preparation, and whatever else the architecture takes
    weights: Weights

    def __post_init__(self) -> None:
        if self.blueprint["preparation"] not in preprocessing.PREPARATIONS:
            raise ValueError(f"unknown preparation {self.blueprint['preparation']}")

    @property
    def is_cached(self) -> bool:
        """Whether models see only its features, as they can where scans are never augmented."""
        return bool(self.blueprint.get("cached"))

    @cached_property
    def network(self) -> "Network":
        """Its trained part is still to be filled in."""
        from amsler.models.image.nets import architectures, weights

        network = architectures.build(self.blueprint, False)
        weights.set_weights(network.frozen, self.weights)
        return network

    def in_words(self, own_weights: Path | None) -> str:
        architecture = self.blueprint["architecture"]
        pretrained = "the authors' own weights" if own_weights else "timm's pretrained weights"
        start = {"cnn": "random weights", "timm": pretrained}.get(architecture, "timm's weights from ImageNet")
        return (
            f"Each B-scan was {preprocessing.PREPARATIONS[self.blueprint['preparation']]}. "
            f"The network was {self.blueprint.get('name', architecture)}, with {start}."
        )

    def greys(self, inputs: Scans) -> Array:
        return preprocessing.prepare(inputs, self.blueprint["preparation"])

    def reader(self, inputs: Scans, machine: Machine) -> Callable[[Ints], Array]:
        """Fills the cache, and then gives any rows' features or, if those are not cached, their greys."""
        if not self.is_cached:
            preprocessing.prepare_ahead(inputs, self.blueprint["preparation"], machine.jobs)
            return lambda rows: self.greys(inputs[rows])
        self.cache_features(inputs, machine)
        return lambda rows: np.stack(
            [inputs.cache.require(self.identity, key)["features"] for key in inputs[rows].keys]
        )

    def uncached(self, inputs: Scans) -> Scans:
        return inputs[np.flatnonzero([not inputs.cache.get(self.identity, key) for key in inputs.keys])]

    def cache_features(self, inputs: Scans, machine: Machine) -> None:
        missing = self.uncached(inputs)
        if not len(missing):
            return
        from amsler.models.image.nets.device import Device

        device = Device.of(machine)
        frozen = device.hold(self.network.frozen)

        def compute(rows: Ints) -> None:
            features = frozen(device.tensor(self.greys(missing[rows]))).cpu().contiguous().numpy()
            for key, row in zip(missing[rows].keys, features, strict=True):
                inputs.cache.put(self.identity, key, {"features": row})

        device.infer(compute, len(missing), f"Computing features of {len(missing):,} scans")

    @cached_property
    def identity(self) -> str:
        makeup = [scans.PREPARATION, self.blueprint["name"], self.blueprint["preparation"], sorted(self.weights)]
        digest = hashlib.sha256(repr(makeup).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return f"features-{digest.hexdigest()[:16]}"
