"""Simulated changes to a scan, such as another device or operator would bring."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

Corruption = Callable[[Image.Image], Image.Image]
_FADED = [round(30 + 153 * (grey / 255) ** 0.7) for grey in range(256)]


def _noisy(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image)
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 20, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def _shifted(image: Image.Image) -> Image.Image:
    return image.rotate(0, translate=(image.width // 10, image.height // 10))


def _coarse(image: Image.Image) -> Image.Image:
    return image.resize((160, 160), Image.Resampling.BOX)


CORRUPTIONS: dict[str, tuple[str, Corruption]] = {
    "noise": ("Gaussian, with an SD of 20 grey levels", _noisy),
    "blur": ("Gaussian, over 0.4% of the height", lambda one: one.filter(ImageFilter.GaussianBlur(one.height / 250))),
    "contrast": ("gamma 0.7, then 60% of the range", lambda one: one.point(_FADED)),
    "shift": ("a tenth of the picture, right and down", _shifted),
    "resolution": ("160 × 160 pixels", _coarse),
}
