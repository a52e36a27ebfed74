"""The frozen part of a network. Its features of a scan are computed once and cached."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from amsler.arrays import Array, Floats, Ints
from amsler.data import preparation, scans
from amsler.data.scans import Scans
from amsler.models.protocol import Machine, Settings, Weights

if TYPE_CHECKING:
    from amsler.models.nets.architectures import Network


@dataclass(frozen=True, eq=False)
class Backbone:
    blueprint: Settings  # architecture, preparation, and whatever else the architecture takes
    weights: Weights

    def __post_init__(self) -> None:
        if self.blueprint["preparation"] not in preparation.PREPARATIONS:
            raise ValueError(f"unknown preparation {self.blueprint['preparation']}")

    @classmethod
    def pretrained(cls, blueprint: Settings) -> Self:
        from amsler.models.nets import architectures, weights

        return cls(blueprint, weights.weights_of(architectures.build(blueprint, True).frozen))

    @cached_property
    def network(self) -> "Network":
        """Its trained part is still to be filled in."""
        from amsler.models.nets import architectures, weights

        network = architectures.build(self.blueprint, False)
        weights.set_weights(network.frozen, self.weights)
        return network

    def greys(self, inputs: Scans) -> Array:
        return preparation.prepare(inputs, self.blueprint["preparation"])

    def features(self, inputs: Scans, machine: Machine) -> Floats:
        self.cache_features(inputs, machine)
        return np.stack([inputs.cache.require(self._identity, key)["features"] for key in inputs.keys])

    def cache_features(self, inputs: Scans, machine: Machine) -> None:
        missing = inputs[np.flatnonzero([not inputs.cache.get(self._identity, key) for key in inputs.keys])]
        if not len(missing):
            return
        from amsler.models.nets.device import Device

        device = Device.of(machine)
        frozen = device.hold(self.network.frozen)

        def compute(rows: Ints) -> None:
            features = frozen(device.tensor(self.greys(missing[rows]))).cpu().contiguous().numpy()
            for key, row in zip(missing[rows].keys, features, strict=True):
                inputs.cache.put(self._identity, key, {"features": row})

        device.infer(compute, len(missing), f"Computing features of {len(missing):,} scans")

    @cached_property
    def _identity(self) -> str:
        makeup = [scans.PREPARATION, self.blueprint["name"], self.blueprint["preparation"], sorted(self.weights)]
        digest = hashlib.sha256(repr(makeup).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return f"features-{digest.hexdigest()[:16]}"
