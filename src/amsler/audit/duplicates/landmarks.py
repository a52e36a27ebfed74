"""A scan's strongest specks, each with a description of its surroundings that a copy of the scan shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amsler.arrays import Array, Floats
from amsler.audit.duplicates.filters import CENTRE, SIDE, even_out, gaussian, resampling

AT_EACH_ZOOM = 48
LANDMARKS = 2 * AT_EACH_ZOOM
ZOOM = 1.17  # a second, closer look, which is how a cropped copy sees the scan
SIGMA = 1.7
RADIUS = 8
DIMENSIONS = 24

_DOWN, _ACROSS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].astype(np.float32)
_WINDOW = np.exp(-(_DOWN**2 + _ACROSS**2) / RADIUS**2)  # the rim moves most when a picture is turned or cropped
_CLOSER = resampling(SIDE, SIDE / ZOOM)
_HANDEDNESS = (_WINDOW * np.sin(_ACROSS * 1.2 / SIGMA)).ravel()


@dataclass(frozen=True)
class Landmarks:
    """Each array is (landmarks, ...), with LANDMARKS of them for each scan in turn."""

    place: Array  # column and row, from the centre
    mirrored: Array  # whether the surroundings were mirrored, as they are to face one way
    look: Array


def find_landmarks(pictures: Floats) -> Landmarks:
    pictures = np.stack([pictures, _CLOSER @ pictures @ _CLOSER.T], 1).reshape(-1, SIDE, SIDE)
    across, down, both = (gaussian(pictures, SIGMA, *order) for order in ((0, 2), (2, 0), (1, 1)))
    speck = across * down - both * both  # 0 along a layer at any slope

    margin = RADIUS + 1
    strength = speck[:, margin - 1 : 1 - margin, margin - 1 : 1 - margin]
    around = np.maximum(np.maximum(strength[:, :-2], strength[:, 1:-1]), strength[:, 2:])
    around = np.maximum(np.maximum(around[..., :-2], around[..., 1:-1]), around[..., 2:])
    peaks = (around * (around == strength[:, 1:-1, 1:-1])).reshape(len(pictures), -1)
    top, left = np.divmod(np.argpartition(peaks, -AT_EACH_ZOOM)[:, -AT_EACH_ZOOM:].ravel(), SIDE - 2 * margin)
    scan, row, column = np.arange(len(top)) // AT_EACH_ZOOM, top + margin, left + margin

    def offset(down: int, across: int) -> Floats:
        """Where between the pixels the peak lies."""
        before, peak, after = (speck[scan, row + step * down, column + step * across] for step in (-1, 0, 1))
        return ((after - before) / (2 * abs(2 * peak - before - after) + 1e-9)).clip(-0.5, 0.5)[:, None, None]

    lower, further = offset(1, 0), offset(0, 1)
    patches = sliding_window_view(even_out(across, 0.01), (2 * margin + 1,) * 2, (1, 2))[scan, top, left]
    patches = patches[:, 1:-1] + lower / 2 * (patches[:, 2:] - patches[:, :-2])
    patches = patches[..., 1:-1] + further / 2 * (patches[..., 2:] - patches[..., :-2])
    patches *= np.sign(across[scan, row, column])[:, None, None]  # dark specks as bright ones
    mirrored = patches.reshape(len(scan), -1) @ _HANDEDNESS < 0
    patches[mirrored] = patches[mirrored][..., ::-1]
    place = np.column_stack([column + further.ravel(), row + lower.ravel()])
    place = (place - CENTRE) / ZOOM ** (scan[:, None] % 2)
    return Landmarks(place.astype(np.float16), mirrored, (patches * _WINDOW).reshape(len(scan), -1))


@dataclass(frozen=True)
class Compressor:
    """Shortens looks to the few directions in which they differ, as small integers of length 127."""

    mean: Floats
    directions: Floats

    @classmethod
    def fit(cls, looks: Floats) -> Self:
        variances, directions = np.linalg.eigh(np.cov(looks.T))
        evened = directions[:, -DIMENSIONS:] / np.maximum(variances[-DIMENSIONS:], 1e-6) ** 0.4
        return cls(looks.mean(0), evened.astype(np.float32))

    def __call__(self, landmarks: Landmarks) -> Landmarks:
        looks = (landmarks.look - self.mean) @ self.directions
        looks *= 127 / (np.linalg.norm(looks, axis=1, keepdims=True) + 1e-9)
        return Landmarks(landmarks.place, landmarks.mirrored, looks.round().astype(np.int8))
