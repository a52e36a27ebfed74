"""Pretrained timm networks, and a module's weights as plain arrays."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from amsler.errors import InputError, listing
from amsler.models.interface import Weights


def create(name: str, pretrained: bool, **options: Any) -> Any:
    """A timm network without its classifier."""
    _configuration(name)
    source = {"file": download(name)} if pretrained else None
    return timm.create_model(name, pretrained, pretrained_cfg_overlay=source, num_classes=0, **options)


def download(name: str) -> str:
    """The weights' file. Once it is on this machine, the hub is never asked again."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = _configuration(name).hf_hub_id
    if not repository:
        raise InputError(f"timm has no pretrained weights for {name!r}. Give yours with --weights.")
    path = try_to_load_from_cache(repository, "model.safetensors")
    if isinstance(path, str):
        return path
    try:
        return hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
        raise InputError(
            f"The pretrained weights {repository} could not be downloaded from huggingface.co. "
            f"A network's first run needs a connection. ({type(error).__name__})"
        ) from None


def load_own(network: nn.Module, name: str, path: Path) -> None:
    """Every weight of the backbone must be in the file. A classifier or decoder beside it is skipped."""
    try:
        given = load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(f"--weights {path} cannot be read as a safetensors file: {error}") from None
    needed = network.state_dict()
    for key in given.keys() & needed.keys():
        if given[key].ndim == 4 and (given[key].shape[1], needed[key].shape[1]) == (1, 3):  # trained on grey
            given[key] = given[key].expand(-1, 3, -1, -1) / 3
    wrong = [key for key, weight in needed.items() if key not in given or given[key].shape != weight.shape]
    if wrong:
        raise InputError(f"--weights {path} does not fit {name}: missing or of another shape are {listing(wrong, 4)}.")
    network.load_state_dict({key: given[key] for key in needed})


def has_batch_norm(name: str) -> bool:
    with torch.device("meta"):
        return any(isinstance(layer, nn.BatchNorm2d) for layer in create(name, False).modules())


def weights_of(module: nn.Module) -> Weights:
    return {name: tensor.cpu().contiguous().numpy() for name, tensor in module.state_dict().items()}


def set_weights(module: nn.Module, weights: Weights) -> None:
    module.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()}, assign=True)


def _configuration(name: str) -> Any:
    try:
        if ":" not in name and timm.is_model(name):  # timm would take 'hf-hub:...' as something to fetch
            return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:  # an unknown tag after the dot
        pass
    raise InputError(f"timm {timm.__version__} has no network {name!r}.")
