"""Synthetic B-scans: layers, a foveal pit, speckle, and fluid or drusen."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from amsler.arrays import Array, Floats
from amsler.names import SYNTHETIC
from amsler.progress import track

CLASSES = ("DRUSEN", "FLUID", "NORMAL")
# From the nerve fibres down to the pigment epithelium: (share of the thickness, brightness)
LAYERS = (
    *((0.10, 0.80), (0.13, 0.38), (0.13, 0.55), (0.12, 0.26), (0.09, 0.52)),
    *((0.24, 0.17), (0.06, 0.85), (0.05, 0.40), (0.08, 0.95)),
)
INNER_LAYERS = 5  # these thin out at the fovea


@dataclass(frozen=True)
class Device:
    name: str
    size: tuple[int, int]  # (rows, columns)
    background: float
    gamma: float
    speckle: float
    blur: float


DEVICES = (Device("a", (256, 320), 0.04, 1.0, 0.25, 0.6), Device("b", (240, 360), 0.09, 0.85, 0.35, 0.8))


def write_scans(folder: Path, patients: int, device: Device, seed: int) -> None:
    """As CLASS/PATIENT/file, two to four scans a patient."""
    for number in track(range(patients), "Generating synthetic scans", patients):
        label, patient = CLASSES[number % len(CLASSES)], f"{SYNTHETIC}-{device.name}{number + 1:03}"
        home = folder / label / patient
        home.mkdir(parents=True, exist_ok=True)
        for scan in range(2 + number // len(CLASSES) % 3):
            image = Image.fromarray(draw_scan(label, device, (seed, number), scan))
            ImageDraw.Draw(image).text((4, image.height - 14), "SYNTHETIC", fill=110)
            image.save(home / f"{SYNTHETIC}-{scan + 1}.png", compress_level=1)


def draw_scan(label: str, device: Device, patient: tuple[int, int], scan: int) -> Array:
    """One patient's scans share their anatomy and severity."""
    eye, random = np.random.default_rng(patient), np.random.default_rng([*patient, scan + 1])
    y, x = np.linspace(0, 1, device.size[0])[:, None], np.linspace(0, 1, device.size[1])

    def bump(centre: float, width: float) -> Floats:
        return np.exp(-(((x - centre) / width) ** 2))

    thickness, severity = eye.uniform(0.2, 0.27), eye.uniform(0.15, 1)
    fovea = 0.5 + random.normal(0, 0.04)
    floor = random.uniform(0.55, 0.68) + random.normal(0, 0.06) * (x - 0.5) - eye.uniform(0, 0.35) * (x - 0.5) ** 2
    widths = np.array([share * thickness + 0 * x for share, _ in LAYERS])
    widths[:INNER_LAYERS] *= 1 - random.uniform(0.3, 0.9) * bump(fovea, 0.09)
    lift, swelling = 0 * x, fovea + random.normal(0, 0.1)
    if "DRUSEN" in label:
        for centre in random.uniform(0.15, 0.85, 2 + int(5 * severity)):
            lift = np.maximum(lift, random.uniform(0.6, 1) * 0.05 * severity * bump(centre, random.uniform(0.02, 0.04)))
        widths[INNER_LAYERS] = np.maximum(widths[INNER_LAYERS] - lift, 0.005)
    if "FLUID" in label:
        widths[3 : INNER_LAYERS + 1] *= 1 + severity * bump(swelling, 0.16)

    tops = floor - lift - widths[::-1].cumsum(0)[::-1]
    texture = ndimage.gaussian_filter(random.normal(0, 1, device.size), (2, 4))
    picture = np.where(y > floor, (0.45 + texture) * np.exp(-abs(y - floor) / 0.1), 0.35)
    picture[y < tops[0]] = 0
    for top, width, (_, brightness) in zip(tops, widths, LAYERS, strict=True):
        picture[(y >= top) & (y < top + width)] = brightness
    for centre in random.normal(swelling, 0.07, 1 + int(5 * severity)) if "FLUID" in label else []:
        depth, radius = np.interp(centre, x, tops[4]), 0.04 * severity * random.uniform(0.6, 1)
        picture[((x - centre) / (0.7 * radius)) ** 2 + ((y - depth) / radius) ** 2 < 1] = 0.03
    for vessel in random.uniform(0, 1, 3):
        picture *= 1 - 0.4 * bump(vessel, 0.008) * (y > tops[1])

    speckle = random.gamma(device.speckle**-2, device.speckle**2, device.size)
    picture = ndimage.gaussian_filter((picture.clip(0) + device.background) * speckle, device.blur)
    return (225 * picture.clip(0, 1.1) ** device.gamma).astype(np.uint8)
