"""Random changes to a batch of scans, made on the device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from amsler.models.image.train_config import Augmentation

BLUR_RADIUS = 3
SPECKLE_FLOOR = 25  # grey levels, so that the dark background gets some noise too


def augment(images: Tensor, limits: Augmentation) -> Tensor:
    """(scans, rows, columns) of grey levels from 0 to 255. A scan is never turned upside down."""
    images = _warp(images.float(), limits)
    if limits.gamma != 1:
        images = 255 * (images / 255) ** _log_uniform(images, 1 / limits.gamma, limits.gamma)
    if limits.blur:
        images = _blur(images, _uniform(images, limits.blur).clamp(min=0.1))
    if limits.speckle:
        strength = _uniform(images, limits.speckle).relu()  # half of the scans get none
        images = images + (images + SPECKLE_FLOOR) * strength * torch.randn_like(images)
    brightness = 1 + _uniform(images, limits.brightness)
    images = (images * brightness).clamp(0, 255)
    contrast = 1 + _uniform(images, limits.contrast)
    return images.mean((1, 2), keepdim=True).lerp(images, contrast).clamp(0, 255)


def _warp(images: Tensor, limits: Augmentation) -> Tensor:
    """Mirror, shear, bend, scale, shift and rotate, in one resampling. Coordinates run from -1 to 1."""
    rows, columns = images.shape[1:]
    x = _pixel_centres(columns, images.device) * torch.where(_uniform(images, 1) < 0, -1, 1)
    y = _pixel_centres(rows, images.device)[:, None]
    y = y + _uniform(images, limits.shear) * x + _uniform(images, limits.bend) * (x**2 - 1 / 3)
    x = x / _log_uniform(images, *limits.across) + _uniform(images, limits.shift)
    y = y / _log_uniform(images, *limits.down) + _uniform(images, limits.shift)
    angle = _uniform(images, limits.degrees).deg2rad()
    aspect = rows / columns
    source_x = x * angle.cos() - y * aspect * angle.sin()
    source_y = y * angle.cos() + x / aspect * angle.sin()
    if limits.across[0] < 1:  # a wider scan has more retina at its sides, not black, so reflect there
        source_x = (1 - ((source_x + 1) % 4 - 2).abs()) * (1 - 1 / columns)
    return functional.grid_sample(images[:, None], torch.stack([source_x, source_y], -1), align_corners=False)[:, 0]


def _pixel_centres(pixels: int, device: torch.device) -> Tensor:
    return (2 * torch.arange(pixels, device=device) + 1) / pixels - 1


def _blur(images: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian blur with each scan's own `sigma`, along one axis and then the other."""
    offsets = torch.arange(-BLUR_RADIUS, BLUR_RADIUS + 1, device=images.device)
    kernels = (-((offsets / sigma) ** 2) / 2).softmax(-1)
    for kernel in (kernels[:, :, None], kernels[..., None]):
        images = functional.conv2d(images, kernel, padding="same", groups=len(images))
    return images


def _uniform(images: Tensor, limit: float) -> Tensor:
    """For each scan, a random number from -limit to limit."""
    return limit * (2 * torch.rand(len(images), 1, 1, device=images.device) - 1)


def _log_uniform(images: Tensor, low: float, high: float) -> Tensor:
    """For each scan, a random factor from low to high."""
    return math.sqrt(low * high) * _uniform(images, math.log(high / low) / 2).exp()
