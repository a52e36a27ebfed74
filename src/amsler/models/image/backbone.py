"""The frozen part of a network. Where scans are not augmented, its features of a scan are computed once and cached."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from amsler.arrays import Array, Ints
from amsler.config import Machine
from amsler.data.imaging.preprocessing import DESCRIPTIONS, PLAIN, preprocess
from amsler.data.imaging.scans import RESIZED, Scans
from amsler.models.interface import Settings, Weights

if TYPE_CHECKING:
    from amsler.models.image.nets.architectures import Network


@dataclass(frozen=True)
class ArchitectureConfig:
    """What it takes to build a network again. The fields are keys of model.json."""

    architecture: str  # the builder in `nets/architectures.py`
    name: str = ""  # timm's name of the pretrained network, unless the builder has its own
    preparation: str = PLAIN  # the name of the preprocessing
    classes: int = 0
    blocks: int = 0  # of DenseNet's, how many are trained
    cached: bool = False  # the trained part sees only the backbone's cached features
    mirrored: bool = False  # each prediction is the mean for a scan and its mirror image
    one_unit: bool = False  # its features need no z-scores

    def __post_init__(self) -> None:
        if self.preparation not in DESCRIPTIONS:
            raise ValueError(f"unknown preparation {self.preparation}")

    @property
    def title(self) -> str:
        return self.name or self.architecture

    def to_json(self) -> Settings:
        return {name: value for name, value in asdict(self).items() if value}


@dataclass(frozen=True, eq=False)
class Backbone:
    config: ArchitectureConfig
    weights: Weights

    def build(self) -> "Network":
        """A new network, whose trained part is still to be filled in."""
        from amsler.models.image.nets import architectures, weights

        network = architectures.build(self.config, pretrained=False)
        weights.set_weights(network.frozen, self.weights)
        return network

    @cached_property
    def network(self) -> "Network":
        return self.build()

    def in_words(self, own_weights: Path | None) -> str:
        if self.config.architecture == "cnn":
            start = "random weights"
        elif self.config.architecture == "timm":
            start = "the authors' own weights" if own_weights else "timm's pretrained weights"
        else:
            start = "timm's weights from ImageNet"
        preprocessing = DESCRIPTIONS[self.config.preparation]
        return f"Each B-scan was {preprocessing}. The network was {self.config.title}, with {start}."

    def images(self, scans: Scans) -> Array:
        return preprocess(scans, self.config.preparation)

    def loader(self, scans: Scans, machine: Machine) -> Callable[[Ints], Array]:
        """A function that gives any rows' cached features or, if those are not cached, their preprocessed images."""
        if not self.config.cached:
            return lambda rows: self.images(scans[rows])
        self.cache_features(scans, machine)
        return lambda rows: np.stack(
            [scans.cache.require(self.cache_kind, key)["features"] for key in scans[rows].keys]
        )

    def cache_features(self, scans: Scans, machine: Machine) -> None:
        missing = scans.lacking(self.cache_kind)
        if not len(missing):
            return
        from amsler.models.image.nets.device import Device

        device = Device.of(machine)
        frozen = device.place(self.network.frozen)

        def compute(rows: Ints) -> None:
            batch = missing[rows]
            features = frozen(device.tensor(self.images(batch))).cpu().contiguous().numpy()
            for key, row in zip(batch.keys, features, strict=True):
                scans.cache.put(self.cache_kind, key, {"features": row})

        device.infer(compute, len(missing), f"Computing features of {len(missing):,} scans")

    @cached_property
    def cache_kind(self) -> str:
        """A hash of all that the features depend on, besides the scan."""
        names = sorted(self.weights)
        digest = hashlib.sha256(repr([RESIZED, self.config.name, self.config.preparation, names]).encode())
        for name in names:
            digest.update(self.weights[name].tobytes())
        return f"features-{digest.hexdigest()[:16]}"
