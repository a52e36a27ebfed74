"""Scans as the page shows them."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from amsler.arrays import Array, Floats
from amsler.results.explanations import HeatMap

HEAT_COLOUR = np.array([255, 120, 0])
MOST_OPAQUE = 0.55


def data_uri(pixels: Array) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=75)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def overlay(greys: Array, heat: Floats) -> Array:
    opacity = MOST_OPAQUE * heat[..., None] ** 2
    return (greys[..., None] * (1 - opacity) + HEAT_COLOUR * opacity).astype(np.uint8)


def save_heat_map(one: HeatMap, stem: Path, synthetic: bool) -> str:
    """Write a PNG for a manuscript, and return the picture for the page."""
    picture = Image.fromarray(overlay(one.greys, one.heat))
    if synthetic:
        ImageDraw.Draw(picture).text((4, 2), "SYNTHETIC DATA")
    picture.save(stem.with_name(f"{stem.name}.png"), dpi=(300, 300), compress_level=1)
    return data_uri(np.asarray(picture))
