"""Random changes to a batch of scans, made on the device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from amsler.models.image.train_config import Augmentation

BLUR_RADIUS = 3


def augment(greys: Tensor, limits: Augmentation) -> Tensor:
    """(scans, rows, columns) of greys from 0 to 255. A scan is never turned upside down."""
    greys = _move(greys.float(), limits)
    if limits.gamma != 1:
        greys = 255 * (greys / 255) ** _factor(greys, 1 / limits.gamma, limits.gamma)
    if limits.blur:
        greys = _blur(greys, _within(greys, limits.blur).clamp(min=0.1))
    if limits.speckle:
        greys = greys + (greys + 25) * _within(greys, limits.speckle).relu() * torch.randn_like(greys)
    greys = (greys * (1 + _within(greys, limits.brightness))).clamp(0, 255)
    return greys.mean((1, 2), keepdim=True).lerp(greys, 1 + _within(greys, limits.contrast)).clamp(0, 255)


def _move(greys: Tensor, limits: Augmentation) -> Tensor:
    """Every change of place, in one resampling. Places run from -1 to 1."""
    rows, columns = greys.shape[1:]
    down, across = ((2 * torch.arange(pixels, device=greys.device) + 1) / pixels - 1 for pixels in (rows, columns))
    across = across * torch.where(_within(greys, 1) < 0, -1, 1)
    down = down[:, None] + _within(greys, limits.shear) * across + _within(greys, limits.bend) * (across**2 - 1 / 3)
    across = across / _factor(greys, *limits.across) + _within(greys, limits.shift)
    down = down / _factor(greys, *limits.down) + _within(greys, limits.shift)
    angle, aspect = _within(greys, limits.degrees).deg2rad(), rows / columns
    turned = across * angle.cos() - down * aspect * angle.sin(), down * angle.cos() + across / aspect * angle.sin()
    if limits.across[0] < 1:  # a wider scan has more retina at its sides, not black
        turned = (1 - ((turned[0] + 1) % 4 - 2).abs()) * (1 - 1 / columns), turned[1]
    return functional.grid_sample(greys[:, None], torch.stack(turned, -1), align_corners=False)[:, 0]


def _blur(greys: Tensor, sigma: Tensor) -> Tensor:
    kernels = (-((torch.arange(-BLUR_RADIUS, BLUR_RADIUS + 1, device=greys.device) / sigma) ** 2) / 2).softmax(-1)
    for one in (kernels[:, :, None], kernels[..., None]):
        greys = functional.conv2d(greys, one, padding="same", groups=len(greys))
    return greys


def _within(greys: Tensor, limit: float) -> Tensor:
    """For each scan, a number from -limit to limit."""
    return limit * (2 * torch.rand(len(greys), 1, 1, device=greys.device) - 1)


def _factor(greys: Tensor, low: float, high: float) -> Tensor:
    return math.sqrt(low * high) * _within(greys, math.log(high / low) / 2).exp()
