"""Every network, as a frozen part and a trained part. They take (scans, rows, columns) of grey levels from 0 to 255."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from amsler.data.imaging.scans import SIDE
from amsler.models.image.backbone import ArchitectureConfig
from amsler.models.image.nets import weights, winograd
from amsler.models.image.nets.layers import Attention, Concatenate, DetachedLayerNorm, MeanAndMaxPool, Normalise

Pretrained = bool | Path  # whether to start from timm's weights, or the user's own file of weights


class Network(nn.Module):
    def __init__(self, frozen: nn.Module, trained: nn.Sequential, cam_layers: Sequence[str]) -> None:
        super().__init__()
        self.frozen = frozen.requires_grad_(False)
        self.trained = trained
        self.cam_layers = cam_layers  # the names of those that heat maps are made from
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        return self.trained(self.frozen(images))


def _normalise_for(network: Any) -> Normalise:
    """As the network's inputs were in pretraining."""
    expected = network.pretrained_cfg
    size = expected["input_size"][1:] if expected.get("fixed_input_size") else None
    return Normalise(expected["mean"], expected["std"], size)


def _mean_pool() -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten()]


def _head(features: int, hidden: int, dropout: float, classes: int) -> list[nn.Module]:
    dense = [nn.Linear(features, hidden), nn.BatchNorm1d(hidden), nn.ReLU()]
    return [*dense, nn.Dropout(dropout), nn.Linear(hidden, classes)]


def _cnn(config: ArchitectureConfig, pretrained: Pretrained) -> Network:
    trained = nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(64 * (SIDE // 4) ** 2, 512),
        nn.ReLU(),
        nn.Linear(512, config.classes),
    )
    return Network(Normalise([0.5, 0.5, 0.5], [0.5, 0.5, 0.5]), trained, ["trained.5"])


def _vgg16(config: ArchitectureConfig, pretrained: Pretrained) -> Network:
    with torch.device("meta"):  # nine tenths of its weights are in dense layers that are not wanted
        vgg = weights.create(config.name, False)
    layers = vgg.features.to_empty(device="cpu")
    if pretrained:
        with safe_open(weights.download(config.name), "pt") as file:
            layers.load_state_dict({key: file.get_tensor(f"features.{key}") for key in layers.state_dict()})
    ends = [index for index, layer in enumerate(layers, 1) if isinstance(layer, nn.MaxPool2d)]
    stages = [list(layers)[first:end] for first, end in pairwise([0, *ends])]
    frozen = nn.Sequential(_normalise_for(vgg), winograd.speed_up(stages), nn.Flatten())
    return Network(frozen, nn.Sequential(), ["frozen.1"])


def _vgg16_mlp(config: ArchitectureConfig, pretrained: Pretrained) -> Network:
    vgg = _vgg16(config, pretrained)
    mlp = nn.Sequential(nn.Linear(512 * 7 * 7, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, config.classes))
    return Network(vgg.frozen, mlp, vgg.cam_layers)


def _densenet201(config: ArchitectureConfig, pretrained: Pretrained) -> Network:
    densenet = weights.create("densenet201.tv_in1k", bool(pretrained))
    layers = list(densenet.features)
    cut = -2 * config.blocks  # a transition or a norm follows each block
    trained = nn.Sequential(nn.Sequential(*layers[cut:]), *_mean_pool(), *_head(1920, 512, 0.3, config.classes))
    return Network(nn.Sequential(_normalise_for(densenet), *layers[:cut]), trained, ["trained.0"])


def _fusion(config: ArchitectureConfig, pretrained: Pretrained) -> Network:
    def to_token(stage: nn.Module, channels: int) -> nn.Module:
        return nn.Sequential(stage, *_mean_pool(), nn.Linear(channels, 256), nn.Dropout(0.3), nn.ReLU())

    efficientnet = weights.create("efficientnet_b3.ra2_in1k", bool(pretrained))
    resnet = weights.create("resnet50.a1_in1k", bool(pretrained))
    early_stages = [
        nn.Sequential(efficientnet.conv_stem, efficientnet.bn1, *efficientnet.blocks[:5]),
        nn.Sequential(*list(resnet.children())[:7]),
    ]
    last_stages = [
        to_token(nn.Sequential(*efficientnet.blocks[5:], efficientnet.conv_head, efficientnet.bn2), 1536),
        to_token(resnet.layer4, 2048),
    ]
    frozen = nn.Sequential(_normalise_for(resnet), Concatenate(early_stages))
    trained = nn.Sequential(Attention(last_stages, (136, 1024), 256), *_head(512, 256, 0.4, config.classes))
    return Network(frozen, trained, ["trained.0.branches.0.0", "trained.0.branches.1.0"])


def _timm(config: ArchitectureConfig, pretrained: Pretrained) -> Network:
    body = weights.create(config.name, pretrained is True)
    if isinstance(pretrained, Path):
        weights.load_own(body, config.name, pretrained)
    stages = [stage["module"] for stage in getattr(body, "feature_info", [])]
    if getattr(body, "num_prefix_tokens", 0):  # only the class token leaves the last block, so use what enters it
        stages = [name for name, _ in body.named_modules() if name == f"{stages[-1]}.norm1"] or stages[:-1]
    trained = nn.Sequential(body, nn.Linear(body.head_hidden_size, config.classes))
    return Network(_normalise_for(body), trained, [f"trained.0.{stage}" for stage in stages[-1:]])


def _auto(config: ArchitectureConfig, pretrained: Pretrained) -> Network:
    body = weights.create(config.name, bool(pretrained), in_chans=1, global_pool="")
    width = 2 * body.num_features
    classifier = nn.Linear(width, config.classes)
    nn.init.zeros_(classifier.weight)
    trained = nn.Sequential(body, MeanAndMaxPool(), DetachedLayerNorm(width), nn.Dropout(0.1), classifier)
    as_green = Normalise(body.pretrained_cfg["mean"][1:2], body.pretrained_cfg["std"][1:2])
    return Network(as_green, trained, ["trained.0"])


def _pooled(config: ArchitectureConfig, pretrained: Pretrained) -> Network:
    body = weights.create(config.name, bool(pretrained), features_only=True, out_indices=(-2, -1))
    finer_stage = next(iter(body.return_layers))
    frozen = nn.Sequential(_normalise_for(body), body, MeanAndMaxPool())
    return Network(frozen, nn.Sequential(), [f"frozen.1.{finer_stage}"])


_BUILDERS: dict[str, Callable[[ArchitectureConfig, Pretrained], Network]] = {
    "cnn": _cnn,
    "vgg16": _vgg16,
    "vgg16-mlp": _vgg16_mlp,
    "densenet201": _densenet201,
    "fusion": _fusion,
    "timm": _timm,
    "auto": _auto,
    "pooled": _pooled,
}


def build(config: ArchitectureConfig, pretrained: Pretrained, seed: int = 0) -> Network:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return _BUILDERS[config.architecture](config, pretrained)
