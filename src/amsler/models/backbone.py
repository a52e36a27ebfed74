"""Features of scans from a pretrained timm network, computed once and cached."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from amsler.arrays import Array, Floats, Ints
from amsler.data import preparation, scans
from amsler.errors import InputError, require_extra
from amsler.models.protocol import Machine, Settings, Weights
from amsler.progress import in_parallel

CPU_BATCH = 8  # larger batches leave the processor's cache and run slower
GPU_BATCH = 128
PREPARATION = [scans.PREPARATION, preparation.STEPS]


@dataclass(frozen=True, eq=False)
class Backbone:
    """The mean and maximum of every channel of the last two stages."""

    settings: Settings
    weights: Weights

    def __post_init__(self) -> None:
        if self.settings["preparation"] != PREPARATION:
            raise ValueError(f"unknown preparation {self.settings['preparation']}")

    def features(self, inputs: scans.Scans, machine: Machine) -> Floats:
        features = np.empty((len(inputs), self.settings["features"]), np.float32)
        missing = []
        for index, key in enumerate(inputs.keys):
            if entry := inputs.cache.get(self._identity, key):
                features[index] = entry["features"]
            else:
                missing.append(index)
        if missing:
            with self._extractor(machine) as (extract, size, workers):

                def compute(batch: Ints) -> None:
                    some = inputs[batch]
                    features[batch] = extract(np.stack([preparation.standardise(one) for one in some.pixels()]))
                    for key, row in zip(some.keys, features[batch], strict=True):
                        inputs.cache.put(self._identity, key, {"features": row})

                batches = np.split(np.array(missing), range(size, len(missing), size))
                list(in_parallel(compute, batches, f"Computing features of {len(missing):,} scans", workers))
        return features

    @cached_property
    def _identity(self) -> str:
        digest = hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return f"features-{digest.hexdigest()[:16]}"

    @cached_property
    def _network(self) -> Any:
        network = _create(self.settings["architecture"], download=False)
        import torch

        network.load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})
        return network.eval()

    @contextmanager
    def _extractor(self, machine: Machine) -> Iterator[tuple[Callable[[Floats], Array], int, int]]:
        """A function from pictures to features, how many it should be given, and how many to run at once."""
        network = self._network
        import torch

        try:
            device = torch.device(machine.device or ("cuda" if torch.cuda.is_available() else "cpu"))
            mean, std = (torch.tensor(self.settings[name], device=device)[:, None, None] for name in ("mean", "std"))
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"--device {machine.device!r} cannot be used here: {error}") from None
        network.to(device, memory_format=torch.channels_last)

        @torch.inference_mode()
        def extract(pictures: Floats) -> Array:
            batch = (torch.from_numpy(pictures).to(device)[:, None] - mean) / std
            stages = network(batch.contiguous(memory_format=torch.channels_last))
            return torch.cat([pool(s, (2, 3)) for s in stages for pool in (torch.mean, torch.amax)], 1).cpu().numpy()

        # A batch a core is quicker than all cores on one batch, far so on a busy machine, and --jobs changes no digit.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield (extract, CPU_BATCH, machine.jobs) if device.type == "cpu" else (extract, GPU_BATCH, 1)
        finally:
            torch.set_num_threads(threads)


@cache
def pretrained(name: str) -> Backbone:
    network = _create(name, download=True)
    settings = {
        "architecture": name,
        "preparation": PREPARATION,
        "mean": list(network.pretrained_cfg["mean"]),
        "std": list(network.pretrained_cfg["std"]),
        "features": 2 * sum(network.feature_info.channels()),
    }
    return Backbone(settings, {name: tensor.numpy() for name, tensor in network.state_dict().items()})


def _create(name: str, download: bool) -> Any:
    require_extra("images", "timm", "A model of scans")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import timm

    if ":" in name or not timm.is_model(name):  # timm would take 'hf-hub:...' as something to fetch
        raise InputError(f"timm {timm.__version__} has no network {name!r}.")
    source = {"pretrained_cfg_overlay": {"file": _download(name)}} if download else {}
    return timm.create_model(name, pretrained=download, features_only=True, out_indices=(-2, -1), **source)  # type: ignore[arg-type]


def _download(name: str) -> str:
    """The weights' file. Once it is on this machine, the network is never asked again."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    where = (f"timm/{name}", "model.safetensors")
    if isinstance(path := try_to_load_from_cache(*where), str):
        return path
    try:
        return hf_hub_download(*where)
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
        raise InputError(
            f"The pretrained weights {where[0]} could not be downloaded from huggingface.co. "
            f"The first run on scans needs a connection. ({type(error).__name__})"
        ) from None
