"""The perceptual hash. Dark scans of different eyes often share one, so it only shortlists."""

from collections.abc import Iterator

import numpy as np

from amsler.arrays import Array, Floats
from amsler.copies.filters import SIDE, resampling

FURTHEST = 5  # of 64 bits
_WAVES = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(32) + 0.5) / 32).astype(np.float32) @ resampling(32, SIDE)


def phash(pictures: Floats) -> Array:
    waves = (_WAVES @ pictures @ _WAVES.T).reshape(len(pictures), -1)
    return np.packbits(waves > np.median(waves, axis=1, keepdims=True)).view(np.uint64)


def close_pairs(hashes: Array) -> Iterator[tuple[int, int]]:
    """Each scan with the nearest of those before it, if that is near enough."""
    for later in range(1, len(hashes)):
        distances = np.bitwise_count(hashes[:later] ^ hashes[later])
        if distances[nearest := int(distances.argmin())] <= FURTHEST:
            yield nearest, later
