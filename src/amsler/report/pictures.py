"""Scans and heat maps as images for a web page."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from amsler.arrays import Array, Floats
from amsler.results.explanations import HeatMap

HEAT_COLOUR = np.array([255, 120, 0])  # orange
MAX_OPACITY = 0.55


def data_uri(pixels: Array) -> str:
    """An 8-bit image, (height, width) or (height, width, 3), as a JPEG to embed in a page."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=75)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def overlay(image: Array, heat: Floats) -> Array:
    """Tint a greyscale image by `heat`, from 0 to 1. Both are (height, width); the result is (height, width, 3)."""
    opacity = MAX_OPACITY * heat[..., None] ** 2
    return (image[..., None] * (1 - opacity) + HEAT_COLOUR * opacity).astype(np.uint8)


def save_heat_map(heat_map: HeatMap, stem: Path, synthetic: bool) -> str:
    """Write a PNG for a manuscript, and return the same picture as a data URI for the page."""
    picture = Image.fromarray(overlay(heat_map.image, heat_map.heat))
    if synthetic:
        ImageDraw.Draw(picture).text((4, 2), "SYNTHETIC DATA")
    picture.save(stem.with_name(f"{stem.name}.png"), dpi=(300, 300), compress_level=1)
    return data_uri(np.asarray(picture))
