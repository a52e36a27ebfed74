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

MAX_CELLS = 16  # along each side. Any finer, and a shallow network's evidence is mere specks.


def grad_cam(network: Network, images: Array, directions: Floats, device: Device) -> Floats:
    """Maps from 0 to 1, shaped as `images`, of what moves each scan's outputs along its row of `directions`."""
    activations: list[Tensor] = []

    def record(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        activations.append(output.clone().requires_grad_())
        return activations[-1].clone()  # the next layer may work in place

    hooks = [network.get_submodule(name).register_forward_hook(record) for name in network.cam_layers]
    try:
        with device.deterministic(device.jobs), torch.enable_grad():
            outputs = device.place(network)(device.tensor(images))
            gradients = torch.autograd.grad(outputs, activations, device.tensor(directions.astype("float32")))
    finally:
        for hook in hooks:
            hook.remove()
    heat = torch.zeros(images.shape)
    for activation, gradient in zip(activations, gradients, strict=True):
        evidence = (_as_map(gradient) * _as_map(activation)).sum(1, keepdim=True)
        rows, columns = evidence.shape[2:]
        evidence = functional.adaptive_avg_pool2d(evidence, (min(rows, MAX_CELLS), min(columns, MAX_CELLS)))
        heat += functional.interpolate(evidence, images.shape[1:], mode="bilinear")[:, 0]
    return (heat.relu() / heat.amax((1, 2), keepdim=True).clamp(min=1e-12)).numpy()


def _as_map(output: Tensor) -> Tensor:
    """(scans, channels, rows, columns), which a transformer's tokens can be laid out as too."""
    output = output.detach().cpu()
    if output.ndim == 3:
        side = math.isqrt(output.shape[1])
        output = torch.unflatten(output[:, -side * side :], 1, (side, side))  # without the class tokens
    channels_last = output.shape[1] == output.shape[2] != output.shape[3]
    return output.permute(0, 3, 1, 2) if channels_last else output
