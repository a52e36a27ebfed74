"""Every network, as a frozen part and a trained part. They take (scans, rows, columns) of greys from 0 to 255."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from amsler.data.imaging.scans import SIDE
from amsler.models.image.nets import weights, winograd
from amsler.models.interface import Settings

Start = bool | Path  # whether from pretrained weights, or the user's file of them


class Network(nn.Module):
    def __init__(self, frozen: nn.Module, trained: nn.Sequential, watched: Sequence[str]) -> None:
        super().__init__()
        self.frozen, self.trained = frozen.requires_grad_(False), trained
        self.watched = watched  # the layers that heat maps are made from
        self.eval()

    def forward(self, greys: Tensor) -> Tensor:
        return self.trained(self.frozen(greys))


class Normalise(nn.Module):
    """Repeats the grey in each channel."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float], size: Sequence[int] | None = None) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("mean", torch.tensor(mean)[:, None, None])
        self.register_buffer("std", torch.tensor(std)[:, None, None])

    def forward(self, greys: Tensor) -> Tensor:
        greys = greys[:, None] / 255
        if self.size:
            greys = functional.interpolate(greys, self.size, mode="bilinear")
        return ((greys - self.mean) / self.std).contiguous(memory_format=torch.channels_last)


def _as_pretrained(network: Any) -> Normalise:
    expected = network.pretrained_cfg
    size = expected["input_size"][1:] if expected.get("fixed_input_size") else None
    return Normalise(expected["mean"], expected["std"], size)


class MeanAndMax(nn.Module):
    """Of every channel, in one map or several."""

    def forward(self, maps: Tensor | list[Tensor]) -> Tensor:
        maps = maps if isinstance(maps, list) else [maps]
        return torch.cat([pool(one, (2, 3)) for one in maps for pool in (torch.mean, torch.amax)], 1)


class SteadyNorm(nn.LayerNorm):
    """Once trained, its scale counts as a constant. Otherwise a heat map's evidence would always sum to nothing."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return super().forward(input)
        variance, mean = torch.var_mean(input.float(), 1, correction=0, keepdim=True)
        return (input - mean) / (variance.detach() + self.eps).sqrt() * self.weight + self.bias


class SideBySide(nn.ModuleList):
    def forward(self, pictures: Tensor) -> Tensor:
        return torch.cat([branch(pictures) for branch in self], 1)


class Attention(nn.Module):
    """Each branch turns its share of the channels into a token, and the tokens attend to one another."""

    def __init__(self, branches: Sequence[nn.Module], channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.branches, self.channels = nn.ModuleList(branches), channels
        self.query_key_value = nn.Linear(width, 3 * width)

    def forward(self, maps: Tensor) -> Tensor:
        shares = zip(self.branches, maps.split(list(self.channels), 1), strict=True)  # type: ignore[no-untyped-call]
        tokens = torch.stack([branch(share) for branch, share in shares], 1)
        query, key, value = self.query_key_value(tokens).chunk(3, -1)
        attended = (query @ key.mT / query.shape[-1] ** 0.5).softmax(-1) @ value
        return (tokens + attended).flatten(1)


def _mean() -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten()]


def _head(features: int, hidden: int, dropout: float, classes: int) -> list[nn.Module]:
    dense = [nn.Linear(features, hidden), nn.BatchNorm1d(hidden), nn.ReLU()]
    return [*dense, nn.Dropout(dropout), nn.Linear(hidden, classes)]


def _cnn(blueprint: Settings, start: Start) -> Network:
    trained = nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * (SIDE // 4) ** 2, 512), nn.ReLU(), nn.Linear(512, blueprint["classes"])),
    )
    return Network(Normalise([0.5] * 3, [0.5] * 3), trained, ["trained.5"])


def _vgg16(blueprint: Settings, start: Start) -> Network:
    name = blueprint["name"]
    with torch.device("meta"):  # nine tenths of its weights are in dense layers that are not wanted
        vgg = weights.create(name, False)
    layers = vgg.features.to_empty(device="cpu")
    if start:
        with safe_open(weights.download(name), "pt") as file:
            layers.load_state_dict({key: file.get_tensor(f"features.{key}") for key in layers.state_dict()})
    ends = [index for index, layer in enumerate(layers, 1) if isinstance(layer, nn.MaxPool2d)]
    stages = (list(layers)[first:end] for first, end in pairwise([0, *ends]))
    frozen = nn.Sequential(_as_pretrained(vgg), winograd.speed_up(stages), nn.Flatten())
    return Network(frozen, nn.Sequential(), ["frozen.1"])


def _vgg16_mlp(blueprint: Settings, start: Start) -> Network:
    vgg = _vgg16(blueprint, start)
    dense = nn.Linear(512 * 7 * 7, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, blueprint["classes"])
    return Network(vgg.frozen, nn.Sequential(*dense), vgg.watched)


def _densenet201(blueprint: Settings, start: Start) -> Network:
    densenet = weights.create("densenet201.tv_in1k", bool(start))
    layers, cut = list(densenet.features), -2 * blueprint["blocks"]  # a transition or a norm follows each block
    trained = nn.Sequential(nn.Sequential(*layers[cut:]), *_mean(), *_head(1920, 512, 0.3, blueprint["classes"]))
    return Network(nn.Sequential(_as_pretrained(densenet), *layers[:cut]), trained, ["trained.0"])


def _fusion(blueprint: Settings, start: Start) -> Network:
    def token(stage: nn.Module, channels: int) -> nn.Module:
        return nn.Sequential(stage, *_mean(), nn.Linear(channels, 256), nn.Dropout(0.3), nn.ReLU())

    b3, r50 = (weights.create(name, bool(start)) for name in ("efficientnet_b3.ra2_in1k", "resnet50.a1_in1k"))
    early = nn.Sequential(b3.conv_stem, b3.bn1, *b3.blocks[:5]), nn.Sequential(*list(r50.children())[:7])
    last = token(nn.Sequential(*b3.blocks[5:], b3.conv_head, b3.bn2), 1536), token(r50.layer4, 2048)
    trained = nn.Sequential(Attention(last, (136, 1024), 256), *_head(512, 256, 0.4, blueprint["classes"]))
    watched = ["trained.0.branches.0.0", "trained.0.branches.1.0"]
    return Network(nn.Sequential(_as_pretrained(r50), SideBySide(early)), trained, watched)


def _timm(blueprint: Settings, start: Start) -> Network:
    body = weights.create(blueprint["name"], start is True)
    if isinstance(start, Path):
        weights.load_own(body, blueprint["name"], start)
    stages = [stage["module"] for stage in getattr(body, "feature_info", [])]
    if getattr(body, "num_prefix_tokens", 0):  # only the class token leaves the last block, so watch what enters it
        stages = [name for name, _ in body.named_modules() if name == f"{stages[-1]}.norm1"] or stages[:-1]
    trained = nn.Sequential(body, nn.Linear(body.head_hidden_size, blueprint["classes"]))
    return Network(_as_pretrained(body), trained, [f"trained.0.{stage}" for stage in stages[-1:]])


def _auto(blueprint: Settings, start: Start) -> Network:
    body = weights.create(blueprint["name"], bool(start), in_chans=1, global_pool="")
    expected, width = body.pretrained_cfg, 2 * body.num_features
    head = MeanAndMax(), SteadyNorm(width), nn.Dropout(0.1), nn.Linear(width, blueprint["classes"])
    nn.init.zeros_(head[-1].weight)
    return Network(Normalise(expected["mean"][1:2], expected["std"][1:2]), nn.Sequential(body, *head), ["trained.0"])


def _pooled(blueprint: Settings, start: Start) -> Network:
    body = weights.create(blueprint["name"], bool(start), features_only=True, out_indices=(-2, -1))
    watched = [f"frozen.1.{next(iter(body.return_layers))}"]  # the finer stage
    return Network(nn.Sequential(_as_pretrained(body), body, MeanAndMax()), nn.Sequential(), watched)


_BUILDERS: dict[str, Callable[[Settings, Start], Network]] = {
    "cnn": _cnn,
    "vgg16": _vgg16,
    "vgg16-mlp": _vgg16_mlp,
    "densenet201": _densenet201,
    "fusion": _fusion,
    "timm": _timm,
    "auto": _auto,
    "pooled": _pooled,
}


def build(blueprint: Settings, start: Start, seed: int = 0) -> Network:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return _BUILDERS[blueprint["architecture"]](blueprint, start)
