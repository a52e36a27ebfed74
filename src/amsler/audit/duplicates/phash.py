"""The perceptual hash. Dark scans of different eyes often share one, so it only shortlists."""

import numpy as np

from amsler.arrays import Array, Floats
from amsler.audit.duplicates.filters import SIDE, resampling

FURTHEST = 5  # of 64 bits
ORDERS = 24
NEIGHBOURS = 32
_WAVES = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(32) + 0.5) / 32).astype(np.float32) @ resampling(32, SIDE)


def phash(pictures: Floats) -> Array:
    waves = (_WAVES @ pictures @ _WAVES.T).reshape(len(pictures), -1)
    return np.packbits(waves > np.median(waves, axis=1, keepdims=True)).view(np.uint64)


def close_pairs(hashes: Array) -> list[tuple[int, int]]:
    """Each scan with the nearest of those before it, if that is near enough.

    Close hashes tend to be neighbours when sorted by their bits in a random order, so not all pairs are compared.
    """
    total, bits = len(hashes), np.unpackbits(hashes.view(np.uint8)).reshape(-1, 64)
    nearest = np.full(total, (FURTHEST + 1) * total)  # distance × total + the earlier scan
    for seed in range(ORDERS):
        keys = np.packbits(bits[:, np.random.default_rng(seed).permutation(64)].ravel()).view(">u8")
        keys = keys[order := np.argsort(keys, kind="stable")].astype(np.uint64)
        for step in range(1, NEIGHBOURS + 1):
            close = np.flatnonzero((distances := np.bitwise_count(keys[step:] ^ keys[:-step])) <= FURTHEST)
            one, other = order[close], order[close + step]
            pairs = distances[close].astype(int) * total + np.minimum(one, other)
            np.minimum.at(nearest, np.maximum(one, other), pairs)
    return [(int(nearest[later] % total), int(later)) for later in np.flatnonzero(nearest // total <= FURTHEST)]
