"""A 3 × 3 convolution in a quarter of the multiplications: F(4, 3) of Lavin and Gray (2016)."""

from functools import cached_property

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from amsler.arrays import Floats

FEWEST_CHANNELS = 128  # with fewer, the transforms cost more than they save

_POINTS = np.array([0, 1, -1, 2, -0.5])  # at which the polynomials are evaluated, besides infinity


def _evaluation(terms: int) -> Floats:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_TILES, _KERNELS, _RESULTS = (
    np.kron(one, one).astype(np.float32) for one in (np.linalg.inv(_evaluation(6)).T, _evaluation(3), _evaluation(4).T)
)


class WinogradConv(nn.Conv2d):
    """For frozen layers. NumPy multiplies, since torch's own matrix product is slow on AMD processors."""

    @cached_property
    def _kernels(self) -> Floats:
        kernels = self.weight.detach().numpy().transpose(2, 3, 1, 0).reshape(9, -1)
        return (_KERNELS @ kernels).reshape(36, self.in_channels, self.out_channels)

    def forward(self, input: Tensor) -> Tensor:
        if input.device.type != "cpu" or input.requires_grad:
            return super().forward(input)
        batch, channels, height, width = input.shape
        down, across = -(-height // 4), -(-width // 4)
        padded = np.zeros((4 * down + 2, 4 * across + 2, channels), np.float32)
        tiles = sliding_window_view(padded, (6, 6), (0, 1))[::4, ::4].transpose(3, 4, 0, 1, 2)
        spectra = np.empty((36, batch, down * across * channels), np.float32)
        for index, picture in enumerate(input.permute(0, 2, 3, 1).numpy()):  # one at a time stays in the cache
            padded[1 : height + 1, 1 : width + 1] = picture
            np.matmul(_TILES, tiles.reshape(36, -1), out=spectra[:, index])
        products = (spectra.reshape(36, -1, channels) @ self._kernels).reshape(36, batch, -1)
        output = np.empty((batch, down, 4, across, 4, self.out_channels), np.float32)
        for index in range(batch):
            results = (_RESULTS @ products[:, index]).reshape(4, 4, down, across, -1).transpose(2, 0, 3, 1, 4)
            np.add(results, 0 if self.bias is None else self.bias.detach().numpy(), out=output[index])
        return torch.from_numpy(output.reshape(batch, 4 * down, 4 * across, -1)[:, :height, :width]).permute(0, 3, 1, 2)


def speed_up(layers: nn.Sequential) -> nn.Sequential:
    """Its convolutions must be 3 × 3, with a stride and padding of 1."""
    for layer in layers:
        if isinstance(layer, nn.Conv2d) and layer.in_channels >= FEWEST_CHANNELS:
            layer.__class__ = WinogradConv
    return layers
