"""A 3 × 3 convolution in a quarter of the multiplications: F(4, 3) of Lavin and Gray (2016)."""

from functools import cached_property

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn import functional

from amsler.arrays import Floats

FEWEST_CHANNELS = 128  # with fewer, the transforms cost more than they save
MOST_PIXELS = 3_200

_HAS_ONEDNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
_POINTS = np.array([0, 1, -1, 2, -0.5])  # at which the polynomials are evaluated, besides infinity


def _evaluation(terms: int) -> Floats:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_TILES, _KERNELS, _RESULTS = (
    np.kron(one, one).astype(np.float32) for one in (np.linalg.inv(_evaluation(6)).T, _evaluation(3), _evaluation(4).T)
)


def _runs_on_a_processor(input: Tensor) -> bool:
    return input.device.type == "cpu" and not torch.compiler.is_exporting()


class WinogradConv(nn.Conv2d):
    """For frozen layers. The 36 products go through oneDNN, which is twice as fast as BLAS on AMD processors."""

    @cached_property
    def _kernels(self) -> list[Tensor]:
        kernels = _KERNELS @ self.weight.detach().numpy().reshape(-1, 9).T
        return [torch.from_numpy(one).reshape(self.out_channels, -1).to_mkldnn() for one in kernels]

    def forward(self, input: Tensor) -> Tensor:
        if not _runs_on_a_processor(input) or input.requires_grad or not _HAS_ONEDNN:
            return super().forward(input)
        batch, channels, height, width = input.shape
        down, across = -(-height // 4), -(-width // 4)
        padded = np.zeros((batch, 4 * down + 2, 4 * across + 2, channels), np.float32)
        padded[:, 1 : height + 1, 1 : width + 1] = input.permute(0, 2, 3, 1).numpy()
        tiles = sliding_window_view(padded, (6, 6), (1, 2))[:, ::4, ::4].transpose(0, 1, 4, 5, 2, 3)
        spectra = np.empty((36, batch * down, across * max(channels, self.out_channels)), np.float32)
        inputs, products = (spectra[..., : across * size] for size in (channels, self.out_channels))
        for index, band in enumerate(np.ndindex(batch, down)):  # a band of tiles stays in the processor's cache
            np.matmul(_TILES, tiles[band].reshape(36, -1), out=inputs[:, index])
        for own, kernel, product in zip(inputs, self._kernels, products, strict=True):
            rows = torch.from_numpy(own.reshape(-1, channels)).to_mkldnn()
            product[:] = functional.linear(rows, kernel).to_dense().numpy().reshape(product.shape)
        output = np.empty((batch * down, 4, across, 4, self.out_channels), np.float32)
        bias = 0 if self.bias is None else self.bias.detach().numpy()
        for index, band_output in enumerate(output):
            np.add((_RESULTS @ products[:, index]).reshape(4, 4, across, -1).swapaxes(1, 2), bias, out=band_output)
        return torch.from_numpy(output.reshape(batch, 4 * down, 4 * across, -1)[:, :height, :width]).permute(0, 3, 1, 2)


class InParts(nn.Sequential):
    """Takes few pictures at a time on a processor, where fresh memory for large maps costs more than computing them."""

    def forward(self, input: Tensor) -> Tensor:
        if not _runs_on_a_processor(input):
            return super().forward(input)  # type: ignore[no-untyped-call]
        most = max(1, MOST_PIXELS // input[0, 0].numel())
        return torch.cat([nn.Sequential.forward(self, part) for part in input.split(most)])  # type: ignore[no-untyped-call]


def speed_up(layers: nn.Sequential) -> nn.Sequential:
    """The same layers, in stages that end with their pooling. Convolutions must be 3 × 3, stride 1 and padded."""
    stages = [InParts()]
    for layer in layers:
        if isinstance(layer, nn.Conv2d) and layer.in_channels >= FEWEST_CHANNELS:
            layer.__class__ = WinogradConv
        stages[-1].append(layer)
        stages += [InParts()] * isinstance(layer, nn.MaxPool2d)
    return nn.Sequential(*filter(len, stages))
