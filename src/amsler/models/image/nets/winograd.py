"""A 3 × 3 convolution in a quarter of the multiplications: F(4, 3) of Lavin and Gray (2016)."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from amsler.arrays import Floats, batches

FEWEST_CHANNELS = 64  # with fewer, the transforms cost more than they save
MOST_PIXELS = 8_192
FEWEST_TILES, MOST_TILES = 32, 256  # at a time: enough to be worth a product, and few enough to stay in the cache
SMALL_PRODUCT = 1_000_000  # multiplications, up to which OpenBLAS does not first copy its matrices

_POINTS = np.array([0, 1, -1, 2, -0.5])  # at which the polynomials are evaluated, besides infinity


def _evaluation(terms: int) -> Floats:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_TILES, _KERNELS, _RESULTS = (
    one.astype(np.float32, order="C") for one in (np.linalg.inv(_evaluation(6)).T, _evaluation(3), _evaluation(4).T)
)


def _runs_on_a_processor(input: Tensor) -> bool:
    return input.device.type == "cpu" and not torch.compiler.is_exporting()


def _tiles(lines: Floats) -> Floats:
    """Along the last axis but one: six lines, every four."""
    return sliding_window_view(lines, 6, -2)[..., ::4, :, :].swapaxes(-1, -2)


class WinogradConv(nn.Conv2d):
    """For layers that no longer learn. With rows and columns as the first axes, each step is a product of views."""

    @cached_property
    def _kernels(self) -> Floats:
        weights = self.weight.detach().permute(2, 3, 1, 0).reshape(9, -1).numpy()
        return (np.kron(_KERNELS, _KERNELS) @ weights).reshape(36, self.in_channels, -1)

    def forward(self, input: Tensor) -> Tensor:
        if not _runs_on_a_processor(input) or input.requires_grad:
            return super().forward(input)
        batch, channels, height, width = input.shape
        down, across = -(-height // 4), -(-width // 4)
        padded = np.zeros((4 * down + 2, 4 * across + 2, batch, channels), np.float32)
        padded[1 : height + 1, 1 : width + 1] = input.numpy().transpose(2, 3, 0, 1)
        output = np.empty((down, 4, across, 4, batch * self.out_channels), np.float32)
        few = SMALL_PRODUCT // (channels * self.out_channels)
        tiles = few if few >= FEWEST_TILES else MOST_TILES
        for band in batches(np.arange(down), max(1, tiles // (across * batch))):
            self._convolve(padded[4 * band[0] : 4 * band[-1] + 6], output[band[0] : band[-1] + 1])
        return torch.from_numpy(output.reshape(4 * down, 4 * across, batch, -1)[:height, :width].transpose(2, 3, 0, 1))

    def _convolve(self, padded: Floats, output: Floats) -> None:
        down, _, across = output.shape[:3]
        rows = (_TILES @ _tiles(padded.reshape(len(padded), -1))).reshape(down, 6, 4 * across + 2, -1)
        spectra = np.empty((6, 6, down, across, rows.shape[3]), np.float32)
        np.matmul(_TILES, _tiles(rows), out=spectra.transpose(2, 0, 3, 1, 4))
        products = spectra.reshape(36, -1, self.in_channels) @ self._kernels
        if self.bias is not None:
            products[7] += self.bias.detach().numpy()  # the point (1, 1) counts once in every result
        rows = (_RESULTS @ products.reshape(6, -1)).reshape(4, 6, down, across, -1)
        np.matmul(_RESULTS, rows.transpose(2, 0, 3, 1, 4), out=output)


class InParts(nn.Sequential):
    """Takes few pictures at a time on a processor, where fresh memory for large maps costs more than computing them."""

    def forward(self, input: Tensor) -> Tensor:
        if not _runs_on_a_processor(input):
            return super().forward(input)  # type: ignore[no-untyped-call]
        most = max(1, MOST_PIXELS // input[0, 0].numel())
        parts = (nn.Sequential.forward(self, part) for part in input.split(most))  # type: ignore[no-untyped-call]
        return torch.cat([part.movedim(1, 3) for part in parts]).movedim(3, 1)  # channels last, for the next stage


def speed_up(stages: Iterable[Iterable[nn.Module]]) -> nn.Sequential:
    """These very layers, changed in place. The maps within a stage should be of one size."""
    network = nn.Sequential(*(InParts(*stage) for stage in stages))
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.in_channels >= FEWEST_CHANNELS and _is_plain(layer):
            layer.__class__ = WinogradConv
    return network


def _is_plain(layer: nn.Conv2d) -> bool:
    steps = layer.stride, layer.padding, layer.dilation
    return layer.kernel_size == (3, 3) and set(steps) == {(1, 1)} and (layer.groups, layer.padding_mode) == (1, "zeros")
