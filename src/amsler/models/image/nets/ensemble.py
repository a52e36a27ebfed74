"""Trained networks that answer together."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from amsler.models.image.nets import winograd
from amsler.models.image.nets.architectures import Network

QUICK_BATCH = 16  # scans, so that the last stage's small maps fill its matrix products


class Ensemble(nn.Module):
    """They share their frozen part, which is passed over where its output is `precomputed`."""

    def __init__(self, networks: Sequence[Network], mirrored: bool, precomputed: bool = False) -> None:
        super().__init__()
        self.frozen, self.mirrored = nn.Identity() if precomputed else networks[0].frozen, mirrored
        self.bodies = nn.ModuleList(one.trained[:-1] for one in networks)
        self.heads = nn.ModuleList(one.trained[-1] for one in networks)

    def forward(self, greys: Tensor) -> tuple[Tensor, Tensor]:
        """(views × networks, scans, classes) of scores, and the features that the first come from."""
        outputs = self.frozen(torch.cat([greys, greys.flip(2)]) if self.mirrored else greys)
        hidden, scans = [body(outputs) for body in self.bodies], greys.shape[0]
        scores = torch.cat([head(own) for head, own in zip(self.heads, hidden, strict=True)])
        return scores.reshape(len(hidden) * (1 + self.mirrored), scans, -1), hidden[0][:scans]

    def optimize_for_cpu(self, scans: int) -> int | None:
        """On a processor, run ResNets by Winograd's method if there are scans enough. Returns the batch for that."""
        bodies: list[Any] = list(self.bodies)
        if scans < 2 * QUICK_BATCH or not all(body and type(body[0]) is ResNet for body in bodies):
            return None
        for body in bodies:
            own = copy.deepcopy(body[0], {id(one): one for one in body[0].parameters()})
            first = own.conv1, own.bn1, own.act1, own.maxpool, own.layer1
            body[0] = winograd.speed_up([first, own.layer2, own.layer3, own.layer4]).append(own.global_pool)
        return QUICK_BATCH


def fold_norms(module: nn.Module) -> None:
    """Once trained, a ResNet's batch norms can be part of the convolutions before them."""
    for block in [one for one in module.modules() if isinstance(one, ResNet | BasicBlock | Bottleneck)]:
        for number in "123":
            convolution, norm = (getattr(block, name + number, None) for name in ("conv", "bn"))
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(block, f"conv{number}", fuse_conv_bn_eval(convolution, norm))
                setattr(block, f"bn{number}", nn.Identity())
