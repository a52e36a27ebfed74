"""The layers that the networks need beyond PyTorch's and timm's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class Normalise(nn.Module):
    """(scans, rows, columns) of grey levels to standardised (scans, channels, rows, columns), resized if need be."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float], size: Sequence[int] | None = None) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("mean", torch.tensor(mean)[:, None, None])
        self.register_buffer("std", torch.tensor(std)[:, None, None])

    def forward(self, images: Tensor) -> Tensor:
        images = images[:, None] / 255
        if self.size:
            images = functional.interpolate(images, self.size, mode="bilinear")
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)


class MeanAndMaxPool(nn.Module):
    """The mean and the maximum of every channel, in one map or several."""

    def forward(self, maps: Tensor | list[Tensor]) -> Tensor:
        pooled = []
        for stage in maps if isinstance(maps, list) else [maps]:
            pooled += [stage.mean((2, 3)), stage.amax((2, 3))]
        return torch.cat(pooled, 1)


class DetachedLayerNorm(nn.LayerNorm):
    """After training no gradient flows through its variance. Otherwise a heat map's evidence would always sum to 0."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return super().forward(input)
        variance, mean = torch.var_mean(input.float(), 1, correction=0, keepdim=True)
        return (input - mean) / (variance.detach() + self.eps).sqrt() * self.weight + self.bias


class Concatenate(nn.ModuleList):
    """Runs its branches side by side, and joins their channels."""

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([branch(images) for branch in self], 1)


class Attention(nn.Module):
    """Each branch turns its share of the channels into a token, and the tokens attend to one another."""

    def __init__(self, branches: Sequence[nn.Module], channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)
        self.channels = list(channels)
        self.query_key_value = nn.Linear(width, 3 * width)

    def forward(self, maps: Tensor) -> Tensor:
        shares = torch.split(maps, self.channels, 1)
        tokens = torch.stack([branch(share) for branch, share in zip(self.branches, shares, strict=True)], 1)
        query, key, value = self.query_key_value(tokens).chunk(3, -1)
        attended = (query @ key.mT / query.shape[-1] ** 0.5).softmax(-1) @ value
        return (tokens + attended).flatten(1)
