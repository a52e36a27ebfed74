"""Random changes to a batch of scans, made on the device."""

import torch
from torch import Tensor
from torch.nn import functional

from amsler.models.scans.regimens import Augmentation


def augment(greys: Tensor, limits: Augmentation) -> Tensor:
    """(scans, rows, columns) of greys from 0 to 255. A scan is never turned upside down."""
    scans, rows, columns = greys.shape

    def within(limit: float) -> Tensor:
        return limit * (2 * torch.rand(scans, 1, 1, device=greys.device) - 1)

    def centres(pixels: int) -> Tensor:
        return (2 * torch.arange(pixels, device=greys.device) + 1) / pixels - 1

    across, down = centres(columns) * within(1).sign(), centres(rows)[:, None]
    angle, aspect = within(limits.degrees).deg2rad(), rows / columns
    across, down = (
        across * angle.cos() - down * aspect * angle.sin(),
        down * angle.cos() + across / aspect * angle.sin(),
    )
    greys = functional.grid_sample(greys[:, None].float(), torch.stack([across, down], -1), align_corners=False)[:, 0]

    greys = (greys * (1 + within(limits.brightness))).clamp(max=255)
    return greys.mean((1, 2), keepdim=True).lerp(greys, 1 + within(limits.contrast)).clamp(0, 255)
