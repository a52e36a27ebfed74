"""Grad-CAM (Selvaraju and others, 2017): where in a scan a network finds its evidence.

Gradients are not averaged over the picture, as in HiResCAM (Draelos and Carin, 2020). Under a head that takes the
mean this is the same. Under a dense head, a maximum or attention, the average points at the wrong place.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from amsler.arrays import Array, Floats
from amsler.models.image.nets.architectures import Network
from amsler.models.image.nets.device import Device

FINEST = 16  # cells a side. A shallow network's evidence is mere specks.


def grad_cam(network: Network, greys: Array, directions: Floats, device: Device) -> Floats:
    """Maps from 0 to 1, shaped as `greys`, of what moves each scan's outputs along its direction."""
    seen: list[Tensor] = []

    def watch(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        seen.append(output.clone().requires_grad_())
        return seen[-1].clone()  # the next layer may work in place

    hooks = [network.get_submodule(name).register_forward_hook(watch) for name in network.watched]
    try:
        with device.repeatable(device.jobs), torch.enable_grad():
            outputs = device.hold(network)(device.tensor(greys))
            gradients = torch.autograd.grad(outputs, seen, device.tensor(directions.astype("float32")))
    finally:
        for hook in hooks:
            hook.remove()
    heat = torch.zeros(greys.shape)
    for activation, gradient in zip(map(_as_map, seen), map(_as_map, gradients), strict=True):
        evidence = (gradient * activation).sum(1, keepdim=True)
        evidence = functional.adaptive_avg_pool2d(evidence, [min(side, FINEST) for side in evidence.shape[2:]])  # type: ignore[arg-type]
        heat += functional.interpolate(evidence, greys.shape[1:], mode="bilinear")[:, 0]
    return (heat.relu() / heat.amax((1, 2), keepdim=True).clamp(min=1e-12)).numpy()


def _as_map(output: Tensor) -> Tensor:
    """(scans, channels, rows, columns), which a transformer's tokens can be laid out as too."""
    output = output.detach().cpu()
    if output.ndim == 3:
        side = math.isqrt(output.shape[1])
        output = output[:, -side * side :].unflatten(1, (side, side))  # type: ignore[no-untyped-call]
    channels_last = output.shape[1] == output.shape[2] != output.shape[3]
    return output.permute(0, 3, 1, 2) if channels_last else output
