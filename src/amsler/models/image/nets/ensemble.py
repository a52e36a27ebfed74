"""Trained networks that predict together."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from amsler.models.image.nets import winograd
from amsler.models.image.nets.architectures import Network

WINOGRAD_BATCH = 16  # scans, so that the last stage's small maps fill its matrix products


class Ensemble(nn.Module):
    """The networks share their frozen part, which is skipped where its output is `precomputed`."""

    def __init__(self, networks: Sequence[Network], mirrored: bool, precomputed: bool = False) -> None:
        super().__init__()
        self.frozen = nn.Identity() if precomputed else networks[0].frozen
        self.mirrored = mirrored
        self.bodies = nn.ModuleList(network.trained[:-1] for network in networks)
        self.heads = nn.ModuleList(network.trained[-1] for network in networks)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(networks × views, scans, classes) of logits, and the first network's features of the unmirrored scans."""
        scans = images.shape[0]
        views = [images, images.flip(2)] if self.mirrored else [images]
        shared = self.frozen(torch.cat(views))
        features = [body(shared) for body in self.bodies]
        logits = torch.cat([head(own) for head, own in zip(self.heads, features, strict=True)])
        return logits.reshape(len(features) * len(views), scans, -1), features[0][:scans]

    def optimize_for_cpu(self, scans: int) -> int | None:
        """Run ResNets by Winograd's method if there are scans enough to repay it. Returns the batch size for that."""
        bodies: list[Any] = list(self.bodies)
        if scans < 2 * WINOGRAD_BATCH or not all(body and type(body[0]) is ResNet for body in bodies):
            return None
        for body in bodies:
            # The layers are copied, since heat maps use the originals. Their weights are shared.
            resnet = copy.deepcopy(body[0], memo={id(weight): weight for weight in body[0].parameters()})
            stem = [resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool, resnet.layer1]
            body[0] = winograd.speed_up([stem, resnet.layer2, resnet.layer3, resnet.layer4]).append(resnet.global_pool)
        return WINOGRAD_BATCH


def fold_batch_norms(module: nn.Module) -> None:
    """Once trained, a ResNet's batch norms can be part of the convolutions before them."""
    blocks = [part for part in module.modules() if isinstance(part, ResNet | BasicBlock | Bottleneck)]
    for block in blocks:
        for number in (1, 2, 3):
            convolution = getattr(block, f"conv{number}", None)
            norm = getattr(block, f"bn{number}", None)
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(block, f"conv{number}", fuse_conv_bn_eval(convolution, norm))
                setattr(block, f"bn{number}", nn.Identity())
