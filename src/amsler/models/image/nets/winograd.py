"""A 3 × 3 convolution in a quarter of the multiplications: F(4, 3) of Lavin and Gray (2016)."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn import functional

from amsler.arrays import Floats, batches

MIN_CHANNELS = 64  # with fewer, the transforms cost more than they save
MAX_PIXELS = 8_192
# Tiles at a time: enough to be worth a matrix product, and few enough to stay in the CPU's cache.
MIN_TILES = 32
MAX_TILES = 256
SMALL_PRODUCT = 1_000_000  # multiplications, up to which OpenBLAS does not first copy its matrices

_POINTS = np.array([0, 1, -1, 2, -0.5])  # at which the polynomials are evaluated, besides infinity


def _evaluation(terms: int) -> Floats:
    """The matrix that evaluates a polynomial of this many terms at the six points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


# The paper's transforms Bᵀ, G and Aᵀ: of a 6 × 6 tile, of a 3 × 3 kernel, and back to 4 × 4 outputs.
_INPUT_TRANSFORM = np.linalg.inv(_evaluation(6)).T.astype(np.float32, order="C")
_KERNEL_TRANSFORM = _evaluation(3).astype(np.float32, order="C")
_OUTPUT_TRANSFORM = _evaluation(4).T.astype(np.float32, order="C")


def _runs_on_cpu(maps: Tensor) -> bool:
    return maps.device.type == "cpu" and not torch.compiler.is_exporting()


def _tiles(lines: Floats) -> Floats:
    """Overlapping windows of six lines, every four, along the last axis but one."""
    return sliding_window_view(lines, 6, -2)[..., ::4, :, :].swapaxes(-1, -2)


class WinogradConv(nn.Module):
    """Replaces a convolution that no longer learns, and shares its weights.

    With rows and columns as the first axes, each step is a matrix product of views.
    """

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.in_channels = convolution.in_channels
        self.out_channels = convolution.out_channels
        self.weight = convolution.weight
        self.bias = convolution.bias

    @cached_property
    def _kernels(self) -> Floats:
        """(36, in_channels, out_channels)"""
        weights = self.weight.detach().permute(2, 3, 1, 0).reshape(9, -1).numpy()
        return (np.kron(_KERNEL_TRANSFORM, _KERNEL_TRANSFORM) @ weights).reshape(36, self.in_channels, -1)

    def forward(self, maps: Tensor) -> Tensor:
        if not _runs_on_cpu(maps) or maps.requires_grad:
            return functional.conv2d(maps, self.weight, self.bias, padding=1)
        batch, channels, height, width = maps.shape
        down = math.ceil(height / 4)
        across = math.ceil(width / 4)
        padded = np.zeros((4 * down + 2, 4 * across + 2, batch, channels), np.float32)
        padded[1 : height + 1, 1 : width + 1] = maps.numpy().transpose(2, 3, 0, 1)
        output = np.empty((down, 4, across, 4, batch * self.out_channels), np.float32)
        tiles_in_small_product = SMALL_PRODUCT // (channels * self.out_channels)
        tiles = tiles_in_small_product if tiles_in_small_product >= MIN_TILES else MAX_TILES
        for band in batches(np.arange(down), max(1, tiles // (across * batch))):
            self._convolve(padded[4 * band[0] : 4 * band[-1] + 6], output[band[0] : band[-1] + 1])
        cropped = output.reshape(4 * down, 4 * across, batch, -1)[:height, :width]
        return torch.from_numpy(cropped.transpose(2, 3, 0, 1))

    def _convolve(self, padded: Floats, output: Floats) -> None:
        """One band of tiles, into `output`."""
        down, _, across = output.shape[:3]
        rows = (_INPUT_TRANSFORM @ _tiles(padded.reshape(len(padded), -1))).reshape(down, 6, 4 * across + 2, -1)
        transformed = np.empty((6, 6, down, across, rows.shape[3]), np.float32)
        np.matmul(_INPUT_TRANSFORM, _tiles(rows), out=transformed.transpose(2, 0, 3, 1, 4))
        products = transformed.reshape(36, -1, self.in_channels) @ self._kernels
        if self.bias is not None:
            products[7] += self.bias.detach().numpy()  # the point (1, 1) counts once in every output
        rows = (_OUTPUT_TRANSFORM @ products.reshape(6, -1)).reshape(4, 6, down, across, -1)
        np.matmul(_OUTPUT_TRANSFORM, rows.transpose(2, 0, 3, 1, 4), out=output)


class Chunked(nn.Sequential):
    """Takes few images at a time on a CPU, where fresh memory for large maps costs more than computing them."""

    def forward(self, input: Tensor) -> Tensor:
        if not _runs_on_cpu(input):
            return self._run(input)
        images_at_once = max(1, MAX_PIXELS // input[0, 0].numel())
        outputs = [self._run(chunk).movedim(1, 3) for chunk in torch.split(input, images_at_once)]
        return torch.cat(outputs).movedim(3, 1)  # channels last in memory, for the next stage

    def _run(self, maps: Tensor) -> Tensor:
        for layer in self:
            maps = layer(maps)
        return maps


def speed_up(stages: Iterable[Iterable[nn.Module]]) -> nn.Sequential:
    """A network of these layers, whose convolutions are replaced in place. A stage's maps should be of one size."""
    network = nn.Sequential(*(Chunked(*stage) for stage in stages))
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Conv2d and _is_suitable(layer):
                setattr(parent, name, WinogradConv(layer))
    return network


def _is_suitable(layer: nn.Conv2d) -> bool:
    return (
        layer.in_channels >= MIN_CHANNELS
        and layer.kernel_size == (3, 3)
        and layer.stride == layer.padding == layer.dilation == (1, 1)
        and layer.groups == 1
        and layer.padding_mode == "zeros"
    )
