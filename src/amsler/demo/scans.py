"""Synthetic B-scans: retinal layers, a foveal pit, speckle, and fluid or drusen.

Positions and sizes are shares of the image's width (x) and height (y, downwards).
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from amsler.arrays import Array, Floats
from amsler.names import SYNTHETIC
from amsler.progress import track

CLASSES = ("DRUSEN", "FLUID", "NORMAL")
# From the top down: (share of the retina's thickness, brightness)
LAYERS = (
    (0.10, 0.80),  # nerve fibre layer
    (0.13, 0.38),  # ganglion cell layer
    (0.13, 0.55),  # inner plexiform layer
    (0.12, 0.26),  # inner nuclear layer
    (0.09, 0.52),  # outer plexiform layer
    (0.24, 0.17),  # outer nuclear layer
    (0.06, 0.85),  # ellipsoid zone
    (0.05, 0.40),  # photoreceptor outer segments
    (0.08, 0.95),  # retinal pigment epithelium
)
# Indices into LAYERS
GANGLION_CELLS = 1
INNER_NUCLEAR = 3
OUTER_PLEXIFORM = 4
OUTER_NUCLEAR = 5
VESSELS_PER_SCAN = 3


@dataclass(frozen=True)
class Device:
    """How a simulated scanner's images look."""

    name: str
    size: tuple[int, int]  # (rows, columns)
    background: float  # brightness added everywhere
    gamma: float
    speckle: float  # the standard deviation of the multiplicative noise
    blur: float  # the standard deviation of a Gaussian filter, in pixels


DEVICES = (
    Device("a", size=(256, 320), background=0.04, gamma=1.0, speckle=0.25, blur=0.6),
    Device("b", size=(240, 360), background=0.09, gamma=0.85, speckle=0.35, blur=0.8),
)


def write_scans(folder: Path, patients: int, device: Device, seed: int) -> None:
    """Write two to four scans for each patient, as CLASS/PATIENT/file."""
    for number in track(range(patients), "Generating synthetic scans", patients):
        number_in_class, class_index = divmod(number, len(CLASSES))
        label = CLASSES[class_index]
        patient_folder = folder / label / f"{SYNTHETIC}-{device.name}{number + 1:03}"
        patient_folder.mkdir(parents=True, exist_ok=True)
        n_scans = 2 + number_in_class % 3
        for scan in range(n_scans):
            image = Image.fromarray(draw_scan(label, device, (seed, number), scan))
            ImageDraw.Draw(image).text((4, image.height - 14), "SYNTHETIC", fill=110)
            image.save(patient_folder / f"{SYNTHETIC}-{scan + 1}.png", compress_level=1)


def draw_scan(label: str, device: Device, patient: tuple[int, int], scan: int) -> Array:
    """One 8-bit B-scan, shaped as `device.size`. It has drusen, fluid or both if `label` names them.

    `patient` seeds the anatomy and the severity of disease, which all of a patient's scans share.
    """
    patient_random = np.random.default_rng(patient)
    thickness = patient_random.uniform(0.2, 0.27)
    severity = patient_random.uniform(0.15, 1)
    curvature = patient_random.uniform(0, 0.35)

    random = np.random.default_rng([*patient, scan + 1])
    y = np.linspace(0, 1, device.size[0])[:, None]  # (rows, 1)
    x = np.linspace(0, 1, device.size[1])  # (columns,)
    fovea = 0.5 + random.normal(0, 0.04)
    depth = random.uniform(0.55, 0.68)
    tilt = random.normal(0, 0.06)
    choroid_top = depth + tilt * (x - 0.5) - curvature * (x - 0.5) ** 2

    layer_heights = np.array([np.full_like(x, share * thickness) for share, _ in LAYERS])  # (layers, columns)
    foveal_pit = random.uniform(0.3, 0.9) * _bump(x, fovea, 0.09)
    layer_heights[:OUTER_NUCLEAR] *= 1 - foveal_pit

    fluid_centre = fovea + random.normal(0, 0.1)
    drusen_heights: Floats = np.zeros_like(x)
    if "DRUSEN" in label:
        drusen_heights = _drusen_heights(x, severity, random)
        # Drusen lift the outer layers, and the outer nuclear layer thins to make room.
        layer_heights[OUTER_NUCLEAR] = np.maximum(layer_heights[OUTER_NUCLEAR] - drusen_heights, 0.005)
    if "FLUID" in label:
        layer_heights[INNER_NUCLEAR : OUTER_NUCLEAR + 1] *= 1 + severity * _bump(x, fluid_centre, 0.16)

    stacked_heights = layer_heights[::-1].cumsum(axis=0)[::-1]  # of each layer and all those below it
    layer_tops = choroid_top - drusen_heights - stacked_heights
    image = _paint_tissue(y, choroid_top, layer_tops, layer_heights, random)
    if "FLUID" in label:
        _paint_cysts(image, x, y, fluid_centre, layer_tops[OUTER_PLEXIFORM], severity, random)
    for vessel in random.uniform(0, 1, VESSELS_PER_SCAN):
        shadow = 0.4 * _bump(x, vessel, 0.008)
        image *= np.where(y > layer_tops[GANGLION_CELLS], 1 - shadow, 1)
    return _as_scanned(image, device, random)


def _bump(x: Floats, centre: float, width: float) -> Floats:
    """A bell curve of height 1."""
    return np.exp(-(((x - centre) / width) ** 2))


def _drusen_heights(x: Floats, severity: float, random: np.random.Generator) -> Floats:
    """How far drusen lift the pigment epithelium in each column."""
    heights = np.zeros_like(x)
    n_drusen = 2 + int(5 * severity)
    for centre in random.uniform(0.15, 0.85, n_drusen):
        height = random.uniform(0.6, 1) * 0.05 * severity
        width = random.uniform(0.02, 0.04)
        heights = np.maximum(heights, height * _bump(x, centre, width))
    return heights


def _paint_tissue(
    y: Floats, choroid_top: Floats, layer_tops: Floats, layer_heights: Floats, random: np.random.Generator
) -> Floats:
    """A noise-free image, (rows, columns): the dark vitreous, the layers, any drusen, and the fading choroid."""
    texture = ndimage.gaussian_filter(random.normal(0, 1, (len(y), len(choroid_top))), (2, 4))
    choroid = (0.45 + texture) * np.exp(-abs(y - choroid_top) / 0.1)
    drusen_brightness = 0.35  # remains wherever the layers are lifted off the choroid
    image = np.where(y > choroid_top, choroid, drusen_brightness)
    image[y < layer_tops[0]] = 0
    for top, height, (_, brightness) in zip(layer_tops, layer_heights, LAYERS, strict=True):
        image[(y >= top) & (y < top + height)] = brightness
    return image


def _paint_cysts(
    image: Floats, x: Floats, y: Floats, centre: float, depths: Floats, severity: float, random: np.random.Generator
) -> None:
    """Paint dark ellipses of fluid near the column `centre`, along the line that `depths` gives for each column."""
    n_cysts = 1 + int(5 * severity)
    for cyst_x in random.normal(centre, 0.07, n_cysts):
        cyst_y = np.interp(cyst_x, x, depths)
        radius = 0.04 * severity * random.uniform(0.6, 1)
        is_inside = ((x - cyst_x) / (0.7 * radius)) ** 2 + ((y - cyst_y) / radius) ** 2 < 1
        image[is_inside] = 0.03


def _as_scanned(image: Floats, device: Device, random: np.random.Generator) -> Array:
    """Apply the device's background, speckle, blur and gamma, and convert to 8 bits."""
    speckle = random.gamma(device.speckle**-2, device.speckle**2, device.size)  # with a mean of 1
    image = (image.clip(min=0) + device.background) * speckle
    image = ndimage.gaussian_filter(image, device.blur)
    return (225 * image.clip(0, 1.1) ** device.gamma).astype(np.uint8)
