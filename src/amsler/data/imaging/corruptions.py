"""Corruptions for the robustness test: changes to a scan such as another device or operator would cause."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

Corruption = Callable[[Image.Image], Image.Image]

# The new value of each grey level: a gamma of 0.7, squeezed into the 153 levels (60%) from 30 up.
_LOW_CONTRAST_TABLE = [round(30 + 153 * (level / 255) ** 0.7) for level in range(256)]


def _add_noise(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image)
    rng = np.random.default_rng(int(pixels.sum()))  # seeded by the scan, so that it always gets the same noise
    noisy = pixels + rng.normal(loc=0, scale=20, size=pixels.shape)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def _blur(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(radius=image.height / 250))


def _lower_contrast(image: Image.Image) -> Image.Image:
    return image.point(_LOW_CONTRAST_TABLE)


def _shift(image: Image.Image) -> Image.Image:
    return image.rotate(0, translate=(image.width // 10, image.height // 10))


def _lower_resolution(image: Image.Image) -> Image.Image:
    return image.resize((160, 160), Image.Resampling.BOX)


# By name, each corruption's description for the report, and its function.
CORRUPTIONS: dict[str, tuple[str, Corruption]] = {
    "noise": ("Gaussian, with an SD of 20 grey levels", _add_noise),
    "blur": ("Gaussian, over 0.4% of the height", _blur),
    "contrast": ("gamma 0.7, then 60% of the range", _lower_contrast),
    "shift": ("a tenth of the picture, right and down", _shift),
    "resolution": ("160 × 160 pixels", _lower_resolution),
}
